#pragma once

#include <map>
#include <tuple>

#include "kernels/fused_code.h"

// Rows of two halves in which each element also needs its partner in the other half, as RoPE's do. A thread
// that takes both reads each once, and with them what the two share.

namespace raddle::kernels {

/// The access that `access` repeats with the halves swapped, or -1. The halves are the last dimension but
/// one.
int mirrored_access(const Problem& problem, int access);

/// Whether some access mirrors another, and a thread can take both halves.
bool has_paired_halves(const Problem& problem);

/// The loads of a team that has no loop over its row. Equal steps on them merge when the kernel is
/// simplified.
class PairedHalves {
 public:
  explicit PairedHalves(const FusedCode& code) : code_(code) {}

  /// `row` at `span` of one half, with its loads filled in.
  Point enter(const Point& row, int half, const Span& span);

 private:
  Point locate(Point row, int half, const Span& span) const;

  const FusedCode& code_;
  std::map<std::tuple<int, int, int>, Value> loaded_;  ///< By access, half and item.
};

}  // namespace raddle::kernels
