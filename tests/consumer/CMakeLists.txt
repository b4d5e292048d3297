# A stranger's project, which scripts/check_install.sh builds against an installed Raddle.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)

find_package(raddle 0.1 REQUIRED)
add_executable(consumer ../../examples/own_memory/host.cpp)
target_link_libraries(consumer PRIVATE raddle::raddle)
