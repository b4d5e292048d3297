find_package(PkgConfig REQUIRED)
pkg_check_modules(qview_libraries QUIET IMPORTED_TARGET glfw3 imgui stb vulkan)
find_program(RADDLE_GLSLANG glslangValidator)
if(NOT RADDLE_WITH_VULKAN OR NOT qview_libraries_FOUND OR NOT RADDLE_GLSLANG)
  message(STATUS "qview is not built: it needs RADDLE_WITH_VULKAN, GLFW, Dear ImGui, stb, Vulkan's headers and glslang.")
  return()
endif()
find_package(CLI11 2.1 REQUIRED)
find_file(RADDLE_QVIEW_FONT DejaVuSans.ttf PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts TTF)

foreach(circuit ghz qft grover)
  file(READ circuits/${circuit}.qasm ${circuit})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS circuits/${circuit}.qasm)
endforeach()
configure_file(built_in.cpp.in built_in.cpp @ONLY)

foreach(stage vert frag)
  set(shader ${CMAKE_CURRENT_SOURCE_DIR}/render/paint.${stage})
  add_custom_command(OUTPUT paint.${stage}.h DEPENDS ${shader}
                     COMMAND ${RADDLE_GLSLANG} -V --quiet --vn paint_${stage} -o paint.${stage}.h ${shader} VERBATIM)
endforeach()

add_executable(qview
  circuit.cpp
  gates.cpp
  main.cpp
  options.cpp
  qasm/expression.cpp
  qasm/lexer.cpp
  qasm/parser.cpp
  render/canvas.cpp
  render/gpu.cpp
  render/pipeline.cpp
  render/swapchain.cpp
  render/window.cpp
  simulator.cpp
  snapshot.cpp
  views/amplitudes.cpp
  views/angle_list.cpp
  views/diagram.cpp
  views/spheres.cpp
  views/theme.cpp
  workbench.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  paint.frag.h
  paint.vert.h
)
target_include_directories(qview PRIVATE . ../common)
target_include_directories(qview SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(qview PRIVATE FMT_HEADER_ONLY QVIEW_FONT="${RADDLE_QVIEW_FONT}")
target_link_libraries(qview PRIVATE raddle::raddle CLI11::CLI11 raddle_headers PkgConfig::qview_libraries)
