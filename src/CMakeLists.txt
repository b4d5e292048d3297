file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
raddle_drop_left_out_families(sources)
# Each GPU runtime has a folder, a dialect, and perhaps a bridge to renderers.
set(gpu_runtimes CUDA HIP METAL VULKAN WEBGPU)
set(gpu_languages cuda hip msl spirv wgsl)
foreach(runtime language IN ZIP_LISTS gpu_runtimes gpu_languages)
  string(TOLOWER ${runtime} folder)
  if(NOT RADDLE_WITH_${runtime})
    list(FILTER sources EXCLUDE REGEX "^runtime/${folder}/|^codegen/${language}_|^interop/${folder}_")
  endif()
endforeach()
if(NOT RADDLE_WITH_CUDA AND NOT RADDLE_WITH_HIP)
  list(FILTER sources EXCLUDE REGEX "^runtime/driver/|^codegen/pointer_")
endif()
if(NOT RADDLE_WITH_CPU_JIT)
  list(FILTER sources EXCLUDE REGEX "/llvm_")
endif()
if(NOT RADDLE_WITH_INTERPRETER)
  list(FILTER sources EXCLUDE REGEX "/interpreter")
endif()
if(NOT RADDLE_WITH_AUTOTUNE)
  list(REMOVE_ITEM sources tune/trials.cpp)
endif()

# What the library's sources, and tests of its internals, are compiled with.
add_library(raddle_internals INTERFACE)
target_include_directories(raddle_internals INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(raddle_internals INTERFACE raddle_headers)
foreach(option ${gpu_runtimes} CPU_JIT INTERPRETER FUSION AUTOTUNE)
  target_compile_definitions(raddle_internals INTERFACE RADDLE_WITH_${option}=$<BOOL:${RADDLE_WITH_${option}}>)
endforeach()

add_library(raddle ${sources})
add_library(raddle::raddle ALIAS raddle)
# A release keeps the C++ API, and not its binary layout.
set_target_properties(raddle PROPERTIES SOVERSION ${PROJECT_VERSION})
target_compile_features(raddle PUBLIC cxx_std_20)
target_include_directories(raddle PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(raddle PRIVATE $<BUILD_INTERFACE:raddle_internals> Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(core/settings.cpp PROPERTIES COMPILE_DEFINITIONS RADDLE_VERSION="${PROJECT_VERSION}")
# Every kernel may need the other dtypes, for indices, masks and sums.
set(optional_dtypes int8 int16 uint16 float16 bfloat16 float64)
set(left_out_dtypes ${optional_dtypes})
foreach(dtype IN LISTS RADDLE_PRECOMPILED_DTYPES)
  if(NOT dtype IN_LIST optional_dtypes AND NOT dtype MATCHES "^(bool|uint8|u?int(32|64)|float32)$")
    message(FATAL_ERROR "RADDLE_PRECOMPILED_DTYPES: ${dtype} has no precompiled loops. Choose from ${optional_dtypes}.")
  endif()
  list(REMOVE_ITEM left_out_dtypes ${dtype})
endforeach()
list(JOIN left_out_dtypes "," left_out_dtypes)
set_property(SOURCE runtime/cpu/block_loops.cpp kernels/contraction/host_pack.cpp
                    kernels/contraction/host_streaming.cpp
             APPEND PROPERTY COMPILE_DEFINITIONS "RADDLE_LEFT_OUT_DTYPES=${left_out_dtypes}")
# The pool's workers run until the process ends, so dlclose must not unmap their code.
target_link_options(raddle PUBLIC $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)

# The disk cache holds WGSL under the IR that it came from, so its key must change with the emitter.
file(GLOB wgsl_emitter codegen/wgsl_* codegen/c_writer.* codegen/hidden_negation.h ir/lower_* ir/simplify.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wgsl_emitter})
foreach(file IN LISTS wgsl_emitter)
  file(SHA1 ${file} digest)
  string(SHA1 wgsl_digest "${wgsl_digest}${digest}")
endforeach()
set_source_files_properties(runtime/webgpu/shader.cpp PROPERTIES
                            COMPILE_DEFINITIONS RADDLE_WGSL_EMITTER_DIGEST="${wgsl_digest}")

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     *.cu *.hip *.metal *.wgsl)
foreach(file IN LISTS kernel_sources)
  raddle_embed(raddle ${file})
endforeach()

# The tuned tables, which are all for CUDA, as a list of string views.
set(tables "")
if(RADDLE_WITH_CUDA AND RADDLE_WITH_AUTOTUNE)
  file(GLOB table_files CONFIGURE_DEPENDS tune/tables/*.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table_files})
  foreach(file IN LISTS table_files)
    file(READ ${file} content)
    string(APPEND tables "R\"embedded(${content})embedded\"sv,\n")
  endforeach()
endif()
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/embedded/tune/tables.inc CONTENT "@tables@" @ONLY)
