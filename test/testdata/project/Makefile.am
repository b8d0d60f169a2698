bin_PROGRAMS = prog
prog_SOURCES = main.cpp
prog_CXXFLAGS = -std=c++20
prog_LDADD = libcore.la
lib_LTLIBRARIES = libcore.la libplugin.la
libcore_la_SOURCES = core.c
libplugin_la_SOURCES = plugin.c
libplugin_la_LDFLAGS = -module -avoid-version
