#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "kernels/variant.h"

namespace raddle::tune {

/// Runs problems on one stream, and remembers the variant that it chose for each key. Not thread-safe.
class Dispatcher {
 public:
  Dispatcher(runtime::Backend& backend, runtime::CommandStream& stream, runtime::Allocator& allocator)
      : launcher_(backend, stream, allocator) {}

  /// The variant that it ran lives as long as the dispatcher.
  const kernels::Variant& run(kernels::Problem& problem);

 private:
  kernels::Launcher launcher_;
  std::vector<std::uint64_t> key_words_;
  /// One table for each value of `autotune_enabled()`.
  std::array<std::unordered_map<Digest, std::unique_ptr<kernels::Variant>, DigestHash>, 2> plans_;
};

}  // namespace raddle::tune
