# Stands in for Metal where there is none. It switches stacks in x86-64 assembly, and compiles MSL with Clang.
find_program(RADDLE_CLANG NAMES clang-14 clang)
if(NOT RADDLE_CLANG OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

add_library(metal_stand_in MODULE
  device.cpp encoders.cpp foundation.cpp objects.cpp pipelines.cpp queue.cpp shader.cpp threads.cpp)
set_target_properties(metal_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_include_directories(metal_stand_in PRIVATE ..)
target_compile_definitions(metal_stand_in PRIVATE
  RADDLE_CLANG="${RADDLE_CLANG}"
  RADDLE_STAND_IN_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}"
  RADDLE_STAND_IN_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels")
# Sanitizers cannot follow its threads from stack to stack.
target_compile_options(metal_stand_in PRIVATE -O1 -fno-sanitize=all)
add_dependencies(raddle_tests metal_stand_in)

file(GLOB users ../*/metal_*_test.cpp ../*/msl_*_test.cpp)
set_property(SOURCE ${users} TARGET_DIRECTORY raddle_tests
             APPEND PROPERTY COMPILE_DEFINITIONS RADDLE_METAL_STAND_IN="$<TARGET_FILE:metal_stand_in>")
