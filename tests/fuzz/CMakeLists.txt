# A libFuzzer program for each parser. See docs/testing.md.

find_package(PkgConfig REQUIRED)
pkg_check_modules(text_libraries REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)
set(examples ${PROJECT_SOURCE_DIR}/examples)
file(GLOB example_parsers ${examples}/common/tokenizer/*.cpp ${examples}/qview/qasm/*.cpp)
add_library(example_parsers STATIC EXCLUDE_FROM_ALL ${example_parsers} ${examples}/common/json.cpp
            ${examples}/generate/gguf_config.cpp ${examples}/generate/gguf_tokenizer.cpp
            ${examples}/qview/circuit.cpp ${examples}/qview/gates.cpp)
target_include_directories(example_parsers PUBLIC ${examples}/common ${examples}/generate ${examples}/qview)
target_link_libraries(example_parsers PUBLIC raddle raddle_internals PkgConfig::text_libraries)

# Other builds only list them, for clang-tidy.
add_custom_target(fuzzers)
foreach(name audio bundle einsum gguf index numpy qasm safetensors tokenizer)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE example_parsers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
