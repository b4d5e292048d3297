# The library uses only the headers of these, so a built Raddle depends on none of them.

find_package(Threads REQUIRED)
add_library(raddle_headers INTERFACE)

# Takes HEADER from the system, or else from a checkout of the project's release TAG.
function(raddle_use_headers name header repository tag folder)
  find_path(RADDLE_${name}_INCLUDE_DIR ${header})
  set(found ${RADDLE_${name}_INCLUDE_DIR})
  if(NOT found)
    message(STATUS "${header} is not installed; fetching ${name} ${tag}. To build offline, install "
                   "libfmt-dev, libhwy-dev, libxxhash-dev, nlohmann-json3-dev and libcli11-dev.")
    include(FetchContent)
    # A folder with no CMakeLists.txt keeps the project's own build out of ours.
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(found ${${name}_SOURCE_DIR}/${folder})
  endif()
  target_include_directories(raddle_headers SYSTEM INTERFACE ${found})
endfunction()

raddle_use_headers(fmt fmt/core.h https://github.com/fmtlib/fmt 9.1.0 include)
raddle_use_headers(highway hwy/highway.h https://github.com/google/highway 1.0.7 .)
raddle_use_headers(xxhash xxhash.h https://github.com/Cyan4973/xxHash v0.8.2 .)
raddle_use_headers(json nlohmann/json.hpp https://github.com/nlohmann/json v3.11.3 single_include)
if(RADDLE_BUILD_CLI)
  raddle_use_headers(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11 v2.4.2 include)
endif()
