#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/analysis.h"
#include "ir/ir.h"

namespace raddle::ir {

/// The reference meaning of the IR. It runs slowly, and throws DeviceError for what hardware would let pass:
/// an access out of bounds or out of alignment, an undefined division, and a barrier or subgroup operation
/// that some threads miss. Memory that has no value yet holds poison. For an instruction with an origin it
/// throws KernelError.
class Interpreter {
 public:
  /// An allocation of `size` bytes, with a kernel's index 0 at `offset`.
  struct Buffer {
    std::byte* memory = nullptr;
    std::int64_t offset = 0;
    std::int64_t size = 0;
  };

  /// One thread in subgroups of 1 stands for a CPU, whose accesses need no alignment. The widest is 128.
  Interpreter(Kernel kernel, int subgroup_size);

  const Kernel& kernel() const { return kernel_; }

  /// Runs the workgroups from `first` up to `stop`. Any number of threads may call it at once.
  void run(std::span<const Buffer> buffers, std::span<const std::uint64_t> scalars, std::int64_t first,
           std::int64_t stop) const;

 private:
  friend class Subgroup;

  Kernel kernel_;
  int subgroup_size_;
  std::vector<ValueId> partners_;
  RegisterFile registers_;  ///< In lanes, for one thread.
};

}  // namespace raddle::ir
