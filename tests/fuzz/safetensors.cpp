#include "fuzzing.h"

void parse(std::string_view input) {
  const auto load = [](std::string_view content) {
    accept_or_refuse<rd::FileError>([&] {
      for (const auto& [name, x] : rd::load(file_of(content, "a.safetensors"), rd::Device::cpu())) touch(x);
    });
  };
  load(input);
  // An edit to the header seldom leaves its length right.
  if (const std::uint64_t end = input.find("}}", sizeof end); end != std::string_view::npos) {
    const std::uint64_t length = end + 2 - sizeof length;
    load(std::string(reinterpret_cast<const char*>(&length), sizeof length)
             .append(input.substr(sizeof length)));
  }
}
