#pragma once

#include <vector>

#include "kernels/contraction/gemm.h"
#include "kernels/divider.h"

// A `ModeGeometry` inside a kernel.

namespace raddle::kernels {

/// All that a kernel's code takes from a geometry, besides its dtype and its arithmetic.
struct ModeClass {
  ModeClass(const Problem& problem, const ModeGeometry& geometry);

  /// So small that any kernel will do. These share a few.
  bool is_tiny;
  bool divides_quickly;
  /// Of batch, m, n and k. Modes of extent 1 fill them up, so that fewer kernels serve.
  std::array<int, 4> counts;
  std::array<GemmOperand::Layout, 2> layouts;
};

/// Turns an index into an offset in each operand.
class ModeIndex {
 public:
  ModeIndex(FusedCode& code, int count, bool divides_quickly);
  static void add_arguments(const Modes& modes, int count, Launcher& launcher);

  Value size() const { return size_; }
  Value offset(int operand, Value index) const;

 private:
  struct Mode {
    Divider extent;
    std::array<Value, 2> strides;
  };

  Value size_;
  std::vector<Mode> modes_;  ///< Innermost first.
};

class ModeCode final : public GemmCode {
 public:
  ModeCode(FusedCode& fused, const ModeGeometry& geometry, const ModeClass& form);
  /// Adds the arguments that the constructor reads.
  static void add_arguments(const ModeGeometry& geometry, const ModeClass& form, Launcher& launcher);

  GemmTile locate_tile(Value index, int rows, int columns) const override;
  std::unique_ptr<GemmOperand> left(const GemmTile& tile) const override { return read(0, tile.batch); }
  std::unique_ptr<GemmOperand> right(const GemmTile& tile) const override { return read(1, tile.batch); }

  /// Where a row of `a`, or a column of `b`, starts.
  Value line_offset(int operand, Value batch_index, Value outer) const;
  /// An operand's elements as the product takes them.
  Value as_factor(int operand, Value elements) const;

  const ModeIndex batch;
  const ModeIndex m;
  const ModeIndex n;
  const ModeIndex k;

 private:
  std::unique_ptr<GemmOperand> read(int operand, Value batch_index) const;

  std::array<bool, 2> conjugates_;
  std::array<GemmOperand::Layout, 2> layouts_;
};

}  // namespace raddle::kernels
