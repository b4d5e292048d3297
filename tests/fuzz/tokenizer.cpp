#include "tokenizer/tokenizer.h"

#include "fuzzing.h"

/// A tokenizer.json, a null byte, and a text.
void parse(std::string_view input) {
  const std::size_t end = std::min(input.find('\0'), input.size());
  accept_or_refuse<std::runtime_error>([&] {
    const examples::Tokenizer tokenizer(
        examples::Json::read(file_of(input.substr(0, end), "tokenizer.json")));
    examples::TextStream text(tokenizer);
    for (const examples::Token token : tokenizer.encode(input.substr(end))) text.add(token);
    for (const char byte : input.substr(end)) text.add(byte);
    text.finish();
  });
}
