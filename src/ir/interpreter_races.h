#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/ir.h"

namespace raddle::ir {

/// Finds two threads that use one element of shared memory with no barrier between them, unless both read or
/// both are atomic. It watches the arrays that ask for it.
class RaceDetector {
 public:
  enum class Use : std::uint8_t { read, write, atomic };

  struct Touch {
    std::int64_t interval = -1;
    int thread = 0;
    ValueId place = no_value;
    Use use = Use::read;
  };

  explicit RaceDetector(const Kernel& kernel);

  void pass_barrier() { ++interval_; }
  /// The earlier use that this one races with, if there is any. The element is in bounds.
  std::optional<Touch> note(int memory, std::int64_t element, Use use, int thread, ValueId place);

 private:
  /// For each use. Of two different threads, one differs from any that comes later.
  using Cell = std::array<std::array<Touch, 2>, 3>;

  std::int64_t interval_ = 0;
  std::vector<std::vector<Cell>> cells_;
};

}  // namespace raddle::ir
