find_package(CLI11 2.1 REQUIRED)

add_executable(generate
  checkpoint.cpp
  config.cpp
  generation.cpp
  gguf_config.cpp
  gguf_tokenizer.cpp
  gpt2.cpp
  llama.cpp
  main.cpp
  options.cpp
  perplexity.cpp
  ranks.cpp
  report.cpp
)
target_link_libraries(generate PRIVATE examples_common CLI11::CLI11)
