project('sample', 'c', 'cpp', default_options: ['cpp_std=c++20', 'b_lto=true', 'werror=true'])
shared_module('plugin', 'plugin.c')
executable('prog', 'main.cpp', link_with: shared_library('core', 'core.c', version: '1.2.3'))
