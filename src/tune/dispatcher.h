#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "kernels/variant.h"

namespace raddle::tune {

class BackgroundBuilds;

/// Chooses for one stream, and remembers the variant for each key. Not thread-safe.
class Dispatcher {
 public:
  /// Starts to compile what follows the problem, and gives those builds, if there are any.
  using LookAhead = FunctionRef<BackgroundBuilds*()>;

  Dispatcher(runtime::Backend& backend, runtime::CommandStream& stream, runtime::Allocator& allocator)
      : launcher_(backend, stream, allocator) {}

  /// Classifies the problem, and gives its variant, which lives as long as the dispatcher. `look_ahead` is
  /// called only if the key is new.
  const kernels::Variant& choose(kernels::Problem& problem, const char* operation, LookAhead look_ahead);
  /// Null if `choose` would have to decide.
  const kernels::Variant* find(const Digest& key) const;
  kernels::Launcher& launcher() { return launcher_; }

 private:
  struct Plan {
    bool is_current() const;

    std::unique_ptr<kernels::Variant> variant;
    std::uint64_t enlistments = 0;
    std::uint64_t spent_budget = 0;  ///< The `budget_epoch` that left it untuned, if any did.
  };

  kernels::Launcher launcher_;
  std::vector<std::uint64_t> key_words_;
  /// One table for each value of `autotune_enabled()`.
  std::array<std::unordered_map<Digest, Plan, DigestHash>, 2> plans_;
  kernels::Variants replaced_;  ///< Recordings may still launch them.
};

}  // namespace raddle::tune
