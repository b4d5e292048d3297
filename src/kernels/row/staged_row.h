#pragma once

#include <vector>

#include "kernels/fused_code.h"
#include "kernels/variant.h"

// Rows of several passes that are too long for registers. A workgroup copies its row to shared memory, so
// that memory is read once. On Hopper, a cluster of workgroups can share the row out.

namespace raddle::kernels {

/// A workgroup's part of a row, as the inputs that several passes read.
class StagedRow {
 public:
  /// `parts` workgroups share each row. It must be the first to take shared memory.
  StagedRow(const FusedCode& code, int parts);

  /// Copies the positions from `first` to `stop` of the row.
  void fetch(lang::Team& team, const Point& row, Value first, Value stop) const;
  /// Fills in the staged loads at a position that counts from `first`.
  void read(Point& point, Value position) const;

  /// Leaves the part's result of a reduce step for the cluster's other workgroups.
  void send(int step, Value partial) const;
  /// The whole row's, in a later call of the kernel's function.
  Value receive(int step) const;

 private:
  const FusedCode& code_;
  int parts_;
  std::vector<int> loads_;
  std::vector<Array> arrays_;  ///< For each step: a load's elements, or a reduction's mailbox.
};

/// None unless the device can copy the inputs asynchronously, and has the room.
Variants staged_row_variants(const Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
