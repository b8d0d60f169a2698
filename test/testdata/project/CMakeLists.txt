cmake_minimum_required(VERSION 3.20)
project(sample C CXX)
set(CMAKE_CXX_STANDARD 20)
add_library(core SHARED core.c)
add_library(plugin MODULE plugin.c)
add_executable(prog main.cpp)
# This lies in a folder that CMake knows only from the compiler's link line.
find_library(MATH m REQUIRED)
target_link_libraries(prog core ${MATH} ${CMAKE_DL_LIBS})
