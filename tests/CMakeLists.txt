if(CMAKE_CROSSCOMPILING)
  # Debian ships the sources beside a build for the host alone.
  find_path(RADDLE_GOOGLETEST_DIR googlemock/CMakeLists.txt PATHS /usr/src/googletest REQUIRED)
  set(INSTALL_GTEST OFF)
  add_subdirectory(${RADDLE_GOOGLETEST_DIR} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/hiprtc/[^/]*$")
add_executable(raddle_tests ${sources})
target_include_directories(raddle_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(raddle_tests PRIVATE raddle raddle_internals GTest::gmock GTest::gtest_main)
if(TARGET raddle_sweep)
  target_link_libraries(raddle_tests PRIVATE raddle_sweep)
endif()
# Tests take longer to optimise than to run.
target_compile_options(raddle_tests PRIVATE -O1)

# With the toolkit's headers at hand, our declarations of the driver's ABI are checked against them.
find_path(RADDLE_CUDA_INCLUDE_DIR nvrtc.h HINTS ENV CUDA_HOME /usr/local/cuda ENV CONDA_PREFIX
          PATH_SUFFIXES targets/x86_64-linux/include include)
if(RADDLE_CUDA_INCLUDE_DIR)
  target_include_directories(raddle_tests SYSTEM PRIVATE ${RADDLE_CUDA_INCLUDE_DIR})
endif()

# The same for the other runtimes, whose headers come with environment.yml.
find_path(RADDLE_CONDA_INCLUDE_DIR wgpu.h HINTS ENV CONDA_PREFIX PATH_SUFFIXES include NO_SYSTEM_ENVIRONMENT_PATH)
if(RADDLE_CONDA_INCLUDE_DIR)
  # After the system's folders, since the environment has copies of many unrelated headers.
  target_compile_options(raddle_tests PRIVATE -idirafter${RADDLE_CONDA_INCLUDE_DIR})
  # But its Vulkan headers come before the system's, which may be too old.
  set(newer_headers ${CMAKE_CURRENT_BINARY_DIR}/newer_headers)
  file(MAKE_DIRECTORY ${newer_headers})
  foreach(folder vulkan vk_video)
    file(CREATE_LINK ${RADDLE_CONDA_INCLUDE_DIR}/${folder} ${newer_headers}/${folder} SYMBOLIC)
  endforeach()
  target_include_directories(raddle_tests SYSTEM PRIVATE ${newer_headers})
  set_source_files_properties(runtime/vulkan_abi_test.cpp PROPERTIES COMPILE_DEFINITIONS RADDLE_HAS_NEW_VULKAN_HEADERS)
endif()

add_subdirectory(outside_runtime)
add_subdirectory(kernels/tensor_stand_in)
find_path(RADDLE_CUTENSOR_INCLUDE_DIR cutensor.h HINTS ${PROJECT_SOURCE_DIR}/.conda-tests/include)
if(RADDLE_CUTENSOR_INCLUDE_DIR AND RADDLE_CUDA_INCLUDE_DIR)
  set_source_files_properties(kernels/cutensor_abi_test.cpp PROPERTIES
                              COMPILE_OPTIONS -idirafter${RADDLE_CUTENSOR_INCLUDE_DIR})
endif()

if(RADDLE_WITH_METAL)
  add_subdirectory(metal_stand_in)
endif()

# conda-forge has no HIP 6 header, but Triton, which comes with PyTorch, carries AMD's.
file(GLOB triton_folders ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages/triton/backends/amd)
find_path(RADDLE_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH /opt/rocm ${triton_folders}
          PATH_SUFFIXES include)
if(RADDLE_HIP_INCLUDE_DIR)
  set_source_files_properties(runtime/hip_abi_test.cpp PROPERTIES COMPILE_OPTIONS -isystem${RADDLE_HIP_INCLUDE_DIR})
endif()

# So does PyTorch carry NCCL's.
file(GLOB nccl_folders ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages/nvidia/nccl/include)
find_path(RADDLE_NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_folders})
if(RADDLE_NCCL_INCLUDE_DIR AND RADDLE_CUDA_INCLUDE_DIR)
  set_source_files_properties(interop/nccl_abi_test.cpp PROPERTIES COMPILE_OPTIONS -isystem${RADDLE_NCCL_INCLUDE_DIR})
endif()

if(RADDLE_WITH_HIP AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(hiprtc)
endif()

# The stand-in compiles kernels with this compiler, which therefore needs _Float16.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("_Float16 half; int main() {}" RADDLE_HAS_FLOAT16)
if(RADDLE_WITH_HIP AND RADDLE_HAS_FLOAT16 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_NAME STREQUAL Linux
   AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(runtime/hip_stand_in)
  add_subdirectory(interop/rccl_stand_in)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_executable(two_families families/two_families.cpp)
  target_link_libraries(two_families PRIVATE raddle)
  target_link_options(two_families PRIVATE LINKER:-Map=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/two_families.map)
endif()

if(TARGET raddle_c)
  add_subdirectory(c)
endif()

add_test(NAME raddle_tests COMMAND raddle_tests)
