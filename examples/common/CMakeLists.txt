find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(text_libraries REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)

# What the programs that run Hugging Face checkpoints share.
add_library(examples_common STATIC
  json.cpp
  weights.cpp
  tokenizer/added_tokens.cpp
  tokenizer/bpe.cpp
  tokenizer/regex.cpp
  tokenizer/steps.cpp
  tokenizer/tokenizer.cpp
  tokenizer/unicode.cpp
)
target_include_directories(examples_common PUBLIC .)
target_link_libraries(examples_common
  PUBLIC raddle::raddle nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::text_libraries)
