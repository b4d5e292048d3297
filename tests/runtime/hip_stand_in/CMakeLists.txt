# A stand-in for ROCm that runs HIP kernels on the CPU. See docs/hip.md.

set(folder ${PROJECT_BINARY_DIR}/hip_stand_in)
# Modules have no soname, so the loader never takes them for the real libraries.
add_library(amdhip64 MODULE runtime.cpp waves.cpp)
add_library(hiprtc MODULE compiler.cpp)
foreach(target amdhip64 hiprtc)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} SUFFIX .so.6
                                             CXX_VISIBILITY_PRESET default)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  # Sanitizers cannot follow its switches between stacks.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  add_dependencies(raddle_tests ${target})
endforeach()
add_custom_command(TARGET hiprtc POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libhiprtc.so.6 ${folder}/libamd_comgr.so.2)

raddle_embed(hiprtc kernel.h)
raddle_embed(hiprtc built_ins.hip)
raddle_embed(hiprtc hiprtc_header.hip)
target_compile_definitions(hiprtc PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}")
set_source_files_properties(../cuda_backend_test.cpp ../driver_backend_test.cpp ../hip_backend_test.cpp
                            TARGET_DIRECTORY raddle_tests
                            PROPERTIES COMPILE_DEFINITIONS HIP_STAND_IN="${folder}/libamdhip64.so.6")
