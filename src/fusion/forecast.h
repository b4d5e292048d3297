#pragma once

#include <span>

#include "fusion/group.h"
#include "fusion/kernel_work.h"

// What a queue will run, worked out without running it.

namespace raddle::fusion {

struct GroupForecast {
  /// An array in memory that the kernel reads.
  struct Source {
    int group = -1;  ///< The earlier one that writes it, if any.
    const void* identity = nullptr;
    DType dtype = float32;
    Shape shape = {};
  };

  /// Its bindings have the sizes and alignments that they will have, but may be no real memory.
  kernels::Problem problem;
  KernelWork work;
  const char* stop = "";  ///< Why its result is not computed inside the kernel that reads it.
  std::vector<Source> sources = {};
  std::string planned_variant = {};  ///< If the stream has chosen for such a problem before.
};

/// Only the problem and the work. The group is not a storage node's.
GroupForecast forecast_of(const Group& group, const runtime::Capabilities& capabilities);

/// The groups that these nodes of `queue` wait for, in order.
std::vector<GroupForecast> forecast(Queue& queue, std::span<const Node* const> wanted);

}  // namespace raddle::fusion
