# A stranger's project, built against an installed Raddle or one that it fetches.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)

if(RADDLE_URL)
  include(FetchContent)
  FetchContent_Declare(raddle GIT_REPOSITORY ${RADDLE_URL} GIT_TAG ${RADDLE_COMMIT})
  FetchContent_MakeAvailable(raddle)
else()
  find_package(raddle 0.1 REQUIRED)
endif()
add_executable(consumer ../../examples/own_memory/host.cpp)
target_link_libraries(consumer PRIVATE raddle::raddle)
