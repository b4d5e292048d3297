find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(text_libraries REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)

add_executable(generate
  config.cpp
  generation.cpp
  gpt2.cpp
  json.cpp
  llama.cpp
  main.cpp
  options.cpp
  report.cpp
  weights.cpp
  tokenizer/added_tokens.cpp
  tokenizer/bpe.cpp
  tokenizer/regex.cpp
  tokenizer/steps.cpp
  tokenizer/tokenizer.cpp
  tokenizer/unicode.cpp
)
target_include_directories(generate PRIVATE .)
target_link_libraries(generate PRIVATE
  raddle::raddle CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::text_libraries)
