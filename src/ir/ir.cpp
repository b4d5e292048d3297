#include "ir/ir.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"

namespace raddle::ir {

std::vector<std::int64_t> shared_offsets(const Kernel& kernel) {
  std::vector<std::int64_t> offsets(kernel.memories.size() + 1);
  std::map<int, std::int64_t> phase_ends;
  // Arrays that live throughout come first; every phase starts after them.
  for (const bool phased : {false, true}) {
    const std::int64_t start = offsets.back();
    for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
      const Memory& memory = kernel.memories[i];
      if (memory.space != Space::shared || (memory.phase != 0) != phased) continue;
      std::int64_t& end = phase_ends.try_emplace(memory.phase, start).first->second;
      offsets[i] = end;
      end += round_up(memory.elements * size_of(memory.dtype), 16);
      offsets.back() = std::max(offsets.back(), end);
    }
  }
  return offsets;
}

}  // namespace raddle::ir
