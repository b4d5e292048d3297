#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "kernels/fused_code.h"
#include "kernels/key_writer.h"
#include "kernels/variant.h"

namespace raddle::kernels {

class FusesReads;

/// An anchor that brings its own variants, so that only programs that use it link its kernels. An object
/// holds the sizes and strides of one call, and never changes.
///
/// Its operands are the problem's first bindings. Variants outlive it and serve every call that has its key,
/// so they read sizes from `routine_of(problem)` at each launch.
class Routine {
 public:
  struct Traits {
    std::string_view name;  ///< Unique, since it keys the kernels.
    /// `[batch, rows, columns]`, if the kernels hand their result to `FusedCode::finish_anchor`, so that
    /// later steps fuse. Without it they write `result_array` themselves.
    std::optional<Shape> epilogue_space = {};
    /// If its kernels check indices and call `report_bad_index`, the size of the axis that they select from.
    std::optional<std::int64_t> checked_extent = {};
    /// Roughly its multiplications or elements moved. Small problems are not tuned.
    std::int64_t work = 0;
    /// What a launch binds besides operands and outputs: a fault word, and workspaces.
    int own_bindings = 1;
    /// Without this, a complex operand or result is refused.
    bool takes_complex = false;
    double multiplications = 0;  ///< Of real numbers in its matrix products, for profiles.
  };

  explicit Routine(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Routine() = default;

  const Traits& traits() const { return traits_; }

  /// Adds all that the choice of variants or their code depends on. The key already has the operands' dtypes
  /// and `is_piece_aligned`, the result's size class, and an index dtype that spans every buffer.
  virtual void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                         KeyWriter& key) const = 0;
  /// The heuristic's choice first. Trials run each several times, so none may depend on what it writes.
  virtual Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const = 0;
  /// A plain variant of one launch to check trials against. Null leaves that to the first of `variants`.
  virtual std::unique_ptr<Variant> reference(const runtime::Capabilities& /*capabilities*/) const {
    return nullptr;
  }
  /// Null unless it is a contraction of its two operands.
  virtual const ModeGeometry* as_contraction() const { return nullptr; }
  /// Null unless the steps before it can still move into its reads.
  virtual const FusesReads* fuses_reads() const { return nullptr; }
  /// If it has one, its tuning results are stored under this and not the problem's key.
  virtual std::optional<Digest> tune_key() const { return std::nullopt; }

 private:
  Traits traits_;
};

/// A routine that has one kernel on each device, and nothing to tune.
class SingleKernelRoutine : public Routine {
 public:
  using Routine::Routine;

  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const final;

  virtual ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const = 0;
  /// Adds the kernel's own arguments, which follow the problem's, and returns the number of workgroups.
  virtual std::int64_t prepare_launch(const Problem& problem, Launcher& launcher) const = 0;
};

/// For a count that may not fit an integer.
inline double product_of(std::initializer_list<std::int64_t> sizes) {
  double product = 1;
  for (const std::int64_t size : sizes) product *= static_cast<double>(size);
  return product;
}

template <typename T>
const T& routine_of(const Problem& problem) {
  return static_cast<const T&>(*problem.routine);
}

/// Whether an operand's first element is at a multiple of 16 bytes.
inline bool is_piece_aligned(const Problem& problem, int operand) {
  return problem.bindings[operand].offset % piece_bytes == 0;
}

/// Where a routine with no epilogue writes its result, in row-major order.
inline int result_binding(const Problem& problem) { return problem.accesses[0].binding; }
inline Array result_array(const FusedCode& code) {
  return code.builder().global(result_binding(code.problem()), code.problem().accesses[0].dtype);
}
inline Array operand_array(const FusedCode& code, int operand) {
  return code.builder().global(operand, code.problem().operand_dtypes[operand]);
}

/// Makes the result raise IndexError when it is read, if the scalar `is_bad` holds.
void report_bad_index(const FusedCode& code, Value is_bad);
/// The same for any failure. The routine needs a `checked_extent` all the same.
void report_failure(const FusedCode& code, Value has_failed, Failure failure);

}  // namespace raddle::kernels
