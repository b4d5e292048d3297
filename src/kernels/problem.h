#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/hash.h"
#include "ir/builder.h"
#include "kernels/geometry.h"
#include "raddle/shape.h"
#include "runtime/backend.h"

// What fusion hands to a skeleton: an iteration space, and a small program that says how each point of it is
// read, computed and written.

namespace raddle::kernels {

class KeyWriter;
class Routine;

/// An elementwise operation, as code that traces it. Operands arrive in their accumulator dtype.
struct ElementwiseOp {
  enum Flags : std::uint8_t {
    plain = 0,
    costly = 1,    ///< Worth keeping rather than computing again.
    compares = 2,  ///< Jumps at thresholds, so it sees 16-bit floats rounded: `x == max(x)` holds however it
                   ///< is fused.
    selects = 4,   ///< Its first operand is a bool.
  };
  using Trace = ir::Value (*)(ir::Value a, ir::Value b, ir::Value c);

  constexpr ElementwiseOp(std::string_view op_name, Trace op_trace, Flags op_flags = plain,
                          Trace op_complex_trace = nullptr)
      : name(op_name), trace(op_trace), complex_trace(op_complex_trace), flags(op_flags) {
    for (const char letter : name) id = (id ^ static_cast<std::uint8_t>(letter)) * 0x100000001b3;
  }

  std::string_view name;  ///< Unique, since it keys the kernel.
  Trace trace;
  Trace complex_trace;  ///< For complex operands. Without it they are refused.
  Flags flags;
  std::uint64_t id = 0xcbf29ce484222325;

  // A caller's own operation has these in place of `trace`.
  const void* context = nullptr;
  ir::Value (*trace_with)(const void* context, ir::Value a, ir::Value b, ir::Value c) = nullptr;
};

enum class StepKind : std::uint8_t {
  load,      ///< The element of `access`.
  position,  ///< Where `access` would be, plus the scalar: `arange` through any view.
  scalar,
  apply,
  cast,    ///< Rounds to the step's dtype.
  gather,  ///< Loads `access`, moved by an index. Its scalars are the axis's size, its stride, and what a
           ///< negative index has added to it.
  anchor,  ///< The result of the contraction or the routine.
  reduce,  ///< Folds a term along the inner axis.
};

/// What a reduction folds.
enum class Term : std::uint8_t {
  value,    ///< Its one argument.
  product,  ///< Of its two.
  match,    ///< The position, where its two are equal or the first is NaN; elsewhere the largest one.
};

/// What a kernel leaves in its fault word.
enum class Failure : std::uint8_t {
  none,
  bad_index,
  singular,
  not_positive_definite,
  not_finite,
  unconverged
};

struct Step {
  StepKind kind = StepKind::load;
  DType dtype = float32;
  DType operand_dtype = float32;  ///< What the arguments are promoted to.
  ir::Op combine = ir::Op::add;
  Term term = Term::value;
  const ElementwiseOp* op = nullptr;
  std::array<std::int16_t, 3> arguments = {-1, -1, -1};  ///< Earlier steps.
  std::int16_t access = -1;
  std::int16_t scalar = -1;  ///< Its first entry in `Problem::scalars`.
  std::int16_t fault = -1;   ///< If it checks indices, the binding of a word that a bad one sets.
};

struct Access {
  Strides strides;            ///< One for each dimension of the space.
  std::int16_t binding = -1;  ///< -1 for a position.
  DType dtype = float32;
  std::int64_t gather_stride = 0;
  std::int64_t gather_extent = 1;
  bool aligned =
      false;  ///< Set by `classify`: consecutive, and each vector is aligned as the device likes it.
  bool consecutive = false;  ///< Set by `classify`: whole vectors can be moved at once.
};

struct Store {
  std::int16_t step = 0;
  std::int16_t access = 0;
};

/// Neighbouring dimensions of a space that a kernel counts as one, in row-major order.
struct Axis {
  int first = 0;
  int stop = 0;

  int dimensions() const { return stop - first; }
};

enum class Skeleton : std::uint8_t {
  row,          ///< Axes: rows, inner. With no reduce step it is a plain map.
  contraction,  ///< Axes: batch, m, n. Operands: a, b.
  routine,      ///< Axes: batch, rows, columns. The rest is up to its `Routine`.
};

struct Problem {
  Skeleton skeleton = Skeleton::row;
  Shape extents;
  std::array<Axis, 3> axes;  ///< Each that the skeleton has holds at least one dimension.
  std::vector<Step> steps;
  std::vector<Access> accesses;
  std::vector<Store> stores;
  std::vector<runtime::Binding> bindings;  ///< The anchor's operands come first.
  std::vector<std::uint64_t> scalars;
  ContractionGeometry contraction;
  std::shared_ptr<const Routine> routine;
  std::vector<DType> operand_dtypes;  ///< The anchor's.

  // Set by `classify`.
  int vector_dimension = 0;
  int lanes = 1;
  bool has_tail = false;  ///< Only when the lanes run across rows: they do not divide the vector dimension.
  DType index_dtype = int64;
  bool stores_result_as_is = false;  ///< The only output is the anchor's float32 result, in row-major order.
  std::array<bool, 2> aligned_operands = {};  ///< Of a contraction: can be read 16 bytes at a time.

  std::int64_t extent(Axis axis) const {
    std::int64_t product = 1;
    for (int dimension = axis.first; dimension < axis.stop; ++dimension) product *= extents[dimension];
    return product;
  }
};

/// Whether the only output is the anchor's own result, in row-major order.
bool stores_only_result(const Problem& problem);

/// Sizes are rounded up to 2^n or 1.5 * 2^n, and problems that then agree share their kernels.
std::int64_t size_class(std::int64_t size);

void write_steps(const Problem& problem, KeyWriter& key);

/// Chooses how to vectorise, and returns a key over all that a variant's code or validity may depend on: the
/// steps, the classes of strides and alignments, and the classes of sizes. `words` is working memory.
Digest classify(Problem& problem, const runtime::Capabilities& capabilities,
                std::vector<std::uint64_t>& words);

}  // namespace raddle::kernels
