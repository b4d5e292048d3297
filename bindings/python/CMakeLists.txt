# Leaves an importable package in <build>/python/raddle, and installs it as the component "python".

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR AND NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python module needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

set(package_root ${PROJECT_BINARY_DIR}/python)
set(package ${package_root}/raddle)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# A sanitizer's report needs the symbols.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set(keep_symbols NOSTRIP)
endif()
nanobind_add_module(raddle_python NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${keep_symbols} ${sources})
target_link_libraries(raddle_python PRIVATE raddle::raddle)
# The generator expression keeps multi-configuration generators from adding a folder.
set_target_properties(raddle_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
install(TARGETS raddle_python LIBRARY DESTINATION raddle COMPONENT python EXCLUDE_FROM_ALL)

if(TARGET raddle_cli)
  install(TARGETS raddle_cli RUNTIME DESTINATION raddle COMPONENT python EXCLUDE_FROM_ALL)
endif()

foreach(name __init__.py __main__.py _capture.py _lapack.py _namespace_info.py _types.py py.typed)
  configure_file(raddle/${name} ${package}/${name} COPYONLY)
  install(FILES raddle/${name} DESTINATION raddle COMPONENT python EXCLUDE_FROM_ALL)
endforeach()

# Stubs are made by importing the module, which a cross build cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  set(modules _core audio backends distributed fft kernel linalg moe nn quant random recurrent)
  foreach(name IN LISTS modules)
    nanobind_add_stub(raddle_stub_${name} MODULE raddle.${name} OUTPUT ${package}/${name}.pyi
                      PYTHON_PATH ${package_root} PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt
                      DEPENDS raddle_python)
    install(FILES ${package}/${name}.pyi DESTINATION raddle COMPONENT python EXCLUDE_FROM_ALL)
  endforeach()
endif()
