#pragma once

#include <raddle/distributed.h>

#include <cstdint>
#include <optional>
#include <string>

#include "config.h"
#include "weights.h"

// Under `mpirun`, each process holds a share of a Llama model's heads, feed-forward units and vocabulary.

namespace examples::generate {

inline bool is_split() { return rd::distributed::Group::world().size() > 1; }
/// Only this rank prints, and writes files.
inline bool is_first_rank() { return rd::distributed::Group::world().rank() == 0; }

/// Fails unless the ranks can share this model.
void require_splittable(const Config& config);
/// The device that is named, or the default. The ranks of a machine take turns with its GPUs, unless the name
/// has an index, and share its processors.
rd::Device take_device(const std::optional<std::string>& name);

/// This rank's part of `count` things along `axis`, cut at multiples of `unit`, or else of a smaller power
/// of two.
Share share_of(std::int64_t count, int axis = 0, std::int64_t unit = 1);
/// The sum of every rank's `x`.
rd::Tensor summed(const rd::Tensor& x);
/// Joins every rank's `share_of(count)` of the last axis.
rd::Tensor joined(const rd::Tensor& x, std::int64_t count);

}  // namespace examples::generate
