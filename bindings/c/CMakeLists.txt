# The C interface, as the shared library libraddle_c.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(raddle_c SHARED ${sources})
add_library(raddle::c ALIAS raddle_c)
target_link_libraries(raddle_c PRIVATE raddle::raddle)
target_include_directories(raddle_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(raddle_c PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(raddle_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exported.map)
endif()
