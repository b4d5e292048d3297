#include "fuzzing.h"

void parse(std::string_view input) {
  [[maybe_unused]] static const bool has_shard = [] {
    rd::save("shard.safetensors", {{"a", rd::empty({2}, rd::float32, rd::Device::cpu())}});
    return true;
  }();
  accept_or_refuse<rd::FileError>([&] { rd::load(file_of(input, "a.index.json"), rd::Device::cpu()); });
}
