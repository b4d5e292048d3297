#pragma once

#include <memory>
#include <vector>

#include "kernels/routine.h"

// How a routine borrows the GPU's matrix products: it says how its operands are read and where its tiles lie,
// and gets the tilings, tensor cores and fused epilogue. For the CPU's packed product, see host_problem.h.
// Coordinates are scalars of the problem's index dtype.

namespace raddle::kernels {

/// One operand inside a kernel, as a matrix of `outer` (m or n) by k.
class GemmOperand {
 public:
  /// Values that only the operand understands.
  using State = std::vector<Value>;

  struct Layout {
    bool along_k = true;  ///< The axis that runs of elements lie along: k, or the outer one.
    /// Whether runs may be longer than one element: a power of two up to 8 and to 16 bytes of the product's
    /// dtype, at a multiple of their length. The extent along them must be a multiple of the longest.
    bool has_runs = false;
  };

  explicit GemmOperand(Layout given) : layout(given) {}
  virtual ~GemmOperand() = default;

  /// What depends on the outer index alone, which is in range. Traced before the loop over k.
  virtual State locate(Value outer) const = 0;
  /// Starts the loads for a run of `lanes` elements. `k` is in range, or 0.
  virtual State fetch(const State& line, Value k, int lanes) const = 0;
  /// The run's elements, in any dtype that casts to the product's. Traced a block after `fetch`, so that
  /// nothing waits for memory.
  virtual Value decode(const State& line, Value k, const State& fetched) const = 0;

  const Layout layout;
};

/// An operand whose elements are in memory as they are. If they have the product's dtype, tensor-core kernels
/// copy its runs straight to shared memory.
class StoredOperand : public GemmOperand {
 public:
  struct Address {
    Value index;
    Value real = {};  ///< If set and false, the run is zeros, and `index` may be anything.
  };

  StoredOperand(Array elements, Layout given) : GemmOperand(given), array(elements) {}

  /// Touches no memory, since here `k` may be past the end.
  virtual Address address(const State& line, Value k) const = 0;

  State fetch(const State& line, Value k, int lanes) const final;
  Value decode(const State& line, Value k, const State& fetched) const override;

  const Array array;
};

/// Element (`outer`, `k`) is at `origin + outer * outer_stride + k * k_stride`. To gather lines, override
/// `locate`.
class StridedOperand : public StoredOperand {
 public:
  StridedOperand(Array elements, Layout given, Value origin, Value outer_stride, Value k_stride)
      : StoredOperand(elements, given), origin_(origin), outer_stride_(outer_stride), k_stride_(k_stride) {}

  State locate(Value outer) const override { return {origin_ + outer * outer_stride_}; }
  Address address(const State& line, Value k) const override { return {line[0] + k * k_stride_}; }

 private:
  Value origin_;
  Value outer_stride_;
  Value k_stride_;
};

/// A workgroup's share of the product. It is the same in all its threads, and may come from device memory.
struct GemmTile {
  Value batch;
  Value row;  ///< Its first.
  Value column;
  Value row_stop;  ///< Rows from here on are neither read nor written. More than `row`.
  Value column_stop;
  Value k;
  Value active = {};  ///< If set and false, the workgroup does nothing.
};

/// A product inside a kernel. Its constructor reads its arguments.
class GemmCode {
 public:
  explicit GemmCode(FusedCode& fused) : code(fused) {}
  virtual ~GemmCode() = default;

  /// Tile number `index`, of at most `rows` by `columns`: 1 by 1 for the reference, else multiples of 16.
  virtual GemmTile locate_tile(Value index, int rows, int columns) const = 0;
  virtual std::unique_ptr<GemmOperand> left(const GemmTile& tile) const = 0;
  virtual std::unique_ptr<GemmOperand> right(const GemmTile& tile) const = 0;
  /// Takes a run of `Problem::lanes` sums, or one. By default the product's place is the epilogue's.
  virtual void finish(const GemmTile& tile, Value row, Value column, Value sums) const;

  FusedCode& code;
};

/// Tile number `index` of a batch of `m` by `n` products, in an order that suits the caches.
GemmTile regular_tile(Value index, Value m, Value n, Value k, int rows, int columns);

/// What tilings are chosen by. The key must fix the dtype, the semiring, and each size's
/// `power_of_two_above`.
struct GemmSizes {
  DType dtype = float32;  ///< The operands are cast to it, and the sums are in its accumulator.
  std::int64_t batches = 1;
  std::int64_t m = 0;
  std::int64_t n = 0;
  Semiring semiring = Semiring::plus_times;

  GemmSizes rounded() const;
  /// How many `regular_tile` has.
  std::int64_t tiles(int rows, int columns) const;
};

/// A product as its variants see it.
class Gemm {
 public:
  virtual ~Gemm() = default;

  virtual GemmSizes sizes(const Problem& problem) const = 0;
  virtual std::unique_ptr<GemmCode> trace(FusedCode& code) const = 0;
  /// Adds the arguments that `trace` reads, and returns the number of tiles of this size.
  virtual std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                                      int columns) const = 0;
};

/// It needs an `epilogue_space`.
class GemmRoutine : public Routine, public Gemm {
 public:
  using Routine::Routine;

  /// The tiled kernels, or else the reference. Override this to add a native variant.
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;
  /// One sum for each thread, on any device.
  std::unique_ptr<Variant> reference(const runtime::Capabilities& capabilities) const override;
};

}  // namespace raddle::kernels
