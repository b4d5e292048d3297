#include "gguf.h"

#include "fuzzing.h"
#include "tokenizer/tokenizer.h"

void parse(std::string_view input) {
  const std::string path = file_of(input, "a.gguf");
  accept_or_refuse<rd::FileError>([&] {
    for (const auto& [name, x] : rd::load_gguf(path, rd::Device::cpu()).tensors) {
      const auto* plain = std::get_if<rd::Tensor>(&x);
      touch(plain != nullptr ? *plain : std::get<rd::quant::QuantizedTensor>(x).data());
    }
  });
  accept_or_refuse<std::runtime_error>([&] { examples::generate::read_gguf_config(path); });
  accept_or_refuse<std::runtime_error>([&] {
    examples::Tokenizer(examples::generate::read_gguf_tokenizer(path)).encode("ab a<s>\xC3\xA9 1");
  });
}
