#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "raddle/kernel_values.h"

// What a kernel's body works with. None of it may be kept after the body, or the callback that was given it,
// returns. Sizes and ids are int32 or int64, whichever suits the device and the tensors.

namespace raddle::kernel {

namespace detail {
class Tracer;
struct Position;
struct Tile;
}  // namespace detail

/// What the kernel is being compiled for.
struct Target {
  bool is_gpu = false;
  int max_threads = 0;            ///< In a workgroup: at least 256.
  std::int64_t shared_bytes = 0;  ///< For a workgroup: at least 16 KiB.
  int subgroup_size = 0;          ///< A power of two from 8 to 128. A device that has none imitates 32.
  bool has_float64 = false;
  bool has_float_atomics = false;
  bool has_matrix_units =
      false;  ///< For float16. Without them, fragments are multiplied in plain arithmetic.
};

/// A run of neighbouring elements that a skeleton hands to one thread. A tensor counts as rows and columns:
/// its last axis, and all the others as one.
class RADDLE_API At {
 public:
  At(const At&) = delete;
  At& operator=(const At&) = delete;

  int lanes() const;
  Value row() const;
  /// With a lane for each element.
  Value column() const;
  /// The row-major position of each.
  Value index() const;

 private:
  friend struct detail::Access;
  explicit At(const detail::Position& position) : position_(position) {}
  const detail::Position& position_;
};

/// The coordinates of an element. The last ones are for the last axes, and the first runs over all the axes
/// that are left: `{i}` is a row-major position, and `{row, column}` suits any tensor. Vectors gather.
using Coordinates = std::initializer_list<Term>;

/// One of the call's tensors, in any layout.
class RADDLE_API Argument {
 public:
  DType dtype() const;
  int ndim() const;
  Value size() const;
  /// Negative axes count from the end.
  Value size(int axis, Where where = Where::here()) const;
  Value rows() const;
  Value columns() const;
  /// The widest vector of at most 16 bytes that its rows are made of.
  int lanes() const;

 protected:
  friend struct detail::Access;
  Argument() = default;
  detail::Tracer* tracer_ = nullptr;
  int view_ = 0;
};

/// The elementwise operations that make it, if nothing else needs their result, run inside its loads.
class RADDLE_API Input : public Argument {
 public:
  /// A tensor with one row or one column is broadcast.
  Value load(const At& at, Where where = Where::here()) const;
  /// A vector lies within one row, at a multiple of its lanes.
  Value load(Coordinates coordinates, int lanes = 1, Where where = Where::here()) const;
  /// The same, with `outside` for the elements that are out of bounds.
  Value load_or(Coordinates coordinates, const Term& outside, int lanes = 1) const;
};

/// Store each element exactly once. The elementwise operations after the first output run inside its stores.
class RADDLE_API Output : public Argument {
 public:
  void store(const At& at, const Term& value) const;
  /// A vector goes to consecutive elements, under the rule of `Input::load`.
  void store(Coordinates coordinates, const Term& value) const;
  /// For a kernel that `accumulates`: a sum of int32, uint32 or float32, or a maximum of uint32.
  void atomic(Fold fold, Coordinates coordinates, const Term& value) const;
};

/// A part of a 16 x 16 matrix product. Use it before the next barrier.
class Fragment {
 private:
  friend struct detail::Access;
  Fragment() = default;
  const detail::Tile* tile_ = nullptr;
};

/// Shared or local memory, which starts with no values.
class RADDLE_API Array {
 public:
  /// A vector lies at a multiple of its lanes. A vector of indices gathers.
  Value load(const Term& index, int lanes = 1) const;
  void store(const Term& index, const Term& value) const;
  /// In shared memory, with the folds of `Output::atomic`.
  void atomic(Fold fold, const Term& index, const Term& value) const;

  /// The 16 x 16 tile of a shared array whose element (row, column) is at `index + row * stride + column`, or
  /// if `transposed` at `index + column * stride + row`. The index is the same in a whole subgroup, and both
  /// are multiples of 16 bytes.
  Fragment left_fragment(const Term& index, int stride, bool transposed = false) const;
  /// The same for the right factor.
  Fragment right_fragment(const Term& index, int stride, bool transposed = false) const;

 private:
  friend struct detail::Access;
  Array() = default;
  detail::Tracer* tracer_ = nullptr;
  int memory_ = -1;
  DType dtype_ = float32;
};

/// A subgroup's 16 x 16 float32 sums, which start at 0. Copies refer to the same.
class RADDLE_API Accumulator {
 public:
  /// Adds `left @ right`, on the matrix units if there are any for the dtype.
  void add_product(const Fragment& left, const Fragment& right, Where where = Where::here()) const;
  /// Into a shared array of float32, laid out as for a fragment.
  void store(const Array& shared, const Term& index, int stride) const;

 private:
  friend struct detail::Access;
  Accumulator() = default;
  const detail::Tile* tile_ = nullptr;
};

/// One row, which a team of threads or a CPU's vectors work through in passes. What is stored between the
/// passes is stored once. A loop around a reduction or a scan must be as long for every row.
class RADDLE_API Row {
 public:
  using Element = std::function<Value(const At& at)>;

  Row(const Row&) = delete;
  Row& operator=(const Row&) = delete;

  Value index() const;
  Value length() const;
  void for_each(const std::function<void(const At& at)>& body, Where where = Where::here()) const;
  Value reduce(Fold fold, const Element& element, Where where = Where::here()) const;
  Value sum(const Element& element, Where where = Where::here()) const {
    return reduce(Fold::sum, element, where);
  }
  Value max(const Element& element, Where where = Where::here()) const {
    return reduce(Fold::maximum, element, where);
  }
  /// Gives `use` each element folded with all those before it.
  void scan(Fold fold, const Element& element, const std::function<void(const At& at, Value total)>& use,
            Where where = Where::here()) const;

 private:
  friend struct detail::Access;
  explicit Row(detail::Tracer& tracer) : tracer_(tracer) {}
  detail::Tracer& tracer_;
};

/// Threads that share memory. Every one of them must reach a barrier, a shuffle and a reduction.
class RADDLE_API Workgroup {
 public:
  Workgroup(const Workgroup&) = delete;
  Workgroup& operator=(const Workgroup&) = delete;

  Value id() const;
  /// Consecutive threads form subgroups of `Target::subgroup_size`.
  Value thread() const;
  Array shared(DType dtype, std::int64_t elements, Where where = Where::here()) const;
  void barrier(Where where = Where::here()) const;

  /// The value in the thread of the same subgroup whose id differs by these bits.
  Value shuffle_xor(const Term& value, int bits) const;
  /// Every thread gets its subgroup's total.
  Value reduce_subgroup(Fold fold, const Term& value) const;
  /// Every thread gets the total. The number of threads is a power of two.
  Value reduce(Fold fold, const Term& value) const;
  /// For fragments of float16, bfloat16 or float32.
  Accumulator accumulator(DType factors, Where where = Where::here()) const;

 private:
  friend struct detail::Access;
  explicit Workgroup(detail::Tracer& tracer) : tracer_(tracer) {}
  detail::Tracer& tracer_;
};

/// A kernel that is being written. Its body calls one of the three `for_each` skeletons, once.
class RADDLE_API Code {
 public:
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  const Target& target() const;
  /// Of the variant, or else of the call. Each value gets a kernel of its own.
  std::int64_t constant(std::string_view name, Where where = Where::here()) const;
  /// One of the call's `scalars`, whose values do not change the kernel.
  Value scalar(int index, DType dtype = float32, Where where = Where::here()) const;
  int input_count() const;
  Input input(int index, Where where = Where::here()) const;
  Output output(int index = 0, Where where = Where::here()) const;

  /// A number as a value.
  Value value(const Term& number, DType dtype) const;
  /// A number starts as bool, float32, or the dtype of sizes.
  Variable variable(const Term& first) const;
  /// An array for each thread.
  Array local(DType dtype, std::int64_t elements, Where where = Where::here()) const;
  /// `for (i = first; i < stop; i += step)`, with a positive step.
  void loop(const Term& first, const Term& stop, const Term& step,
            const std::function<void(Value i)>& body) const;
  /// The condition is a scalar.
  void when(const Term& condition, const std::function<void()>& body,
            const std::function<void()>& otherwise = {}) const;

  /// Visits every element of a tensor's shape, in vectors, on all of the device.
  void for_each_element(const Argument& tensor, const std::function<void(const At& at)>& body,
                        Where where = Where::here()) const;
  /// Visits every row of a tensor's shape.
  void for_each_row(const Argument& tensor, const std::function<void(const Row& row)>& body,
                    Where where = Where::here()) const;
  /// Runs `count` workgroups, which may depend on sizes and scalars. A CPU interprets such a kernel, slowly.
  void for_each_workgroup(const Term& count, int threads,
                          const std::function<void(const Workgroup& group)>& body) const;

 private:
  friend struct detail::Access;
  explicit Code(detail::Tracer& tracer) : tracer_(tracer) {}
  detail::Tracer& tracer_;
};

}  // namespace raddle::kernel
