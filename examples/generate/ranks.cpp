#include "ranks.h"

#include <raddle/raddle.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace examples::generate {

using rd::distributed::Group;

void require_splittable(const Config& config) {
  if (!is_split()) return;
  const int ranks = Group::world().size();
  if (config.family != Family::llama)
    fail("only the Llama family can be split across ranks. Run one process.");
  if (config.key_value_heads % ranks != 0) {
    fail("this model's ", config.heads, " heads and ", config.key_value_heads,
         " key/value heads do not divide among ", ranks, " ranks. Start a number of ranks that divides ",
         config.key_value_heads, ".");
  }
}

rd::Device take_device(const std::optional<std::string>& name) {
  const rd::Device device = name ? rd::Device(*name) : rd::default_device();
  const Group world = Group::world();
  if (world.local_size() == 1) return device;
  if (std::getenv("RADDLE_THREADS") == nullptr) {
    const auto processors = static_cast<int>(std::thread::hardware_concurrency());
    rd::set_threads(std::clamp(processors / world.local_size(), 1, rd::threads()));
  }
  const char* variable = std::getenv("RADDLE_DEVICE");
  if (device == rd::Device::cpu() ||
      name.value_or(variable != nullptr ? variable : "").find(':') != std::string::npos)
    return device;
  std::vector<rd::Device> alike = rd::devices();
  std::erase_if(alike, [&](rd::Device other) {
    return other.runtime_name() != device.runtime_name() || other.info().software != device.info().software;
  });
  return alike.empty() ? device : alike[world.local_rank() % alike.size()];
}

Share share_of(std::int64_t count, int axis, std::int64_t unit) {
  const Group world = Group::world();
  while (unit > 1 && (count % unit != 0 || count / unit < world.size())) unit /= 2;
  const auto start_of = [&](int rank) { return count / unit * rank / world.size() * unit; };
  return {axis, start_of(world.rank()), start_of(world.rank() + 1)};
}

rd::Tensor summed(const rd::Tensor& x) { return is_split() ? rd::distributed::all_reduce(x) : x; }

rd::Tensor joined(const rd::Tensor& x, std::int64_t count) {
  if (!is_split()) return x;
  const int ranks = Group::world().size();
  if (count % ranks == 0) return rd::distributed::all_gather(x, -1);
  // The shares differ by one, and a collective takes equal ones.
  const std::int64_t longest = count / ranks + 1;
  std::vector<rd::Tensor> shares =
      rd::unstack(rd::distributed::all_gather(rd::expand_dims(rd::nn::pad(x, {0, longest - x.shape(-1)}))));
  for (int rank = 0; rank < ranks; ++rank) {
    const std::int64_t length = count * (rank + 1) / ranks - count * rank / ranks;
    shares[rank] = rd::slice(shares[rank], {rd::ellipsis, rd::Slice{0, length}});
  }
  return rd::concat(shares, -1);
}

}  // namespace examples::generate
