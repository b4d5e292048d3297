# A stranger's project. It takes an installed Raddle, or with RADDLE_REPOSITORY fetches it.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)

if(RADDLE_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(raddle GIT_REPOSITORY ${RADDLE_REPOSITORY} GIT_TAG ${RADDLE_COMMIT})
  FetchContent_MakeAvailable(raddle)
else()
  find_package(raddle 0.1 REQUIRED)
endif()

add_executable(consumer ../../examples/own_memory/host.cpp)
target_link_libraries(consumer PRIVATE raddle::raddle)
