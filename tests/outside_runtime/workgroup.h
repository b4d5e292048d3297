#pragma once

#include <raddle/outside_runtime.h>

#include <cstdint>
#include <vector>

namespace lockstep {

struct Program {
  int threads = 0;
  std::int64_t shared_bytes = 0;
  std::vector<raddle_memory> memories;
  std::vector<raddle_instruction> body;
};

/// Runs each workgroup on the calling thread. All its threads take each instruction together, under a mask,
/// so a barrier has nothing to do. Throws std::runtime_error for an access out of bounds.
void run(const Program& program, std::int64_t workgroups, const raddle_binding* bindings,
         const std::uint64_t* scalars);

}  // namespace lockstep
