# Stand-ins for cuTENSOR and hipTensor that compute on the host. See docs/backends.md.

foreach(target cutensor_stand_in hiptensor_stand_in)
  add_library(${target} MODULE stand_in.cpp)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} SUFFIX .so
                                             CXX_VISIBILITY_PRESET default)
  add_dependencies(raddle_tests ${target})
endforeach()
target_compile_definitions(hiptensor_stand_in PRIVATE IS_HIPTENSOR)
set_source_files_properties(../tensor_library_test.cpp TARGET_DIRECTORY raddle_tests
                            PROPERTIES COMPILE_DEFINITIONS STAND_IN_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
