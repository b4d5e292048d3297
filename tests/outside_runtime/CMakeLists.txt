# A runtime as a stranger would write it: with the public C header alone. See docs/outside-runtimes.md.

add_library(lockstep_runtime MODULE runtime.cpp workgroup.cpp)
target_include_directories(lockstep_runtime PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(lockstep_runtime PRIVATE -O2 -ffp-contract=off)
set_target_properties(lockstep_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} SUFFIX .so)
