find_package(CLI11 2.1 REQUIRED)

add_executable(generate
  config.cpp
  generation.cpp
  gpt2.cpp
  llama.cpp
  main.cpp
  options.cpp
  report.cpp
)
target_link_libraries(generate PRIVATE examples_common CLI11::CLI11)
