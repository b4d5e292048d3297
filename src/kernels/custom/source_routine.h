#pragma once

#include <functional>

#include "codegen/hand_written.h"
#include "kernels/routine.h"

namespace raddle::kernels {

/// One launch of hand-written source. The routine's operands are the inputs, and then the outputs after the
/// first, all in row-major order.
struct SourceLaunch {
  /// Gives the kernel. It is called only to compile, since copying the source costs more than a launch.
  std::function<codegen::HandWritten()> describe;
  Digest identity;  ///< Of all that `describe` gives.
  const char* origin = "";
  std::int64_t workgroups = 1;
  std::vector<std::int64_t> scalars = {};
  std::vector<std::int64_t> bytes = {};  ///< Of each input, and then of each output.
  int inputs = 0;
  bool zeroes_outputs = false;
};

std::shared_ptr<const Routine> source_routine(SourceLaunch launch);

}  // namespace raddle::kernels
