#include "fuzzing.h"

void parse(std::string_view input) {
  const std::string path = file_of(input, "a.npz");
  accept_or_refuse<rd::FileError>([&] {
    if (rd::is_npy(path)) return touch(rd::load_npy(path, rd::Device::cpu()));
    for (const auto& [name, x] : rd::load(path, rd::Device::cpu())) touch(x);
  });
}
