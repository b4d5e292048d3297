# Prints the library's sources for -DRADDLE_FAMILIES=...

cmake_minimum_required(VERSION 3.24)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/families.cmake)
cmake_path(SET folder NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../src)
file(GLOB_RECURSE sources RELATIVE ${folder} ${folder}/*.cpp)
raddle_drop_left_out_families(sources)
message("${sources}")
