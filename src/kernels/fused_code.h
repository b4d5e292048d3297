#pragma once

#include <utility>
#include <vector>

#include "kernels/problem.h"
#include "lang/team.h"

namespace raddle::kernels {

using ir::Array;
using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Variable;
using lang::Span;

/// A place in the iteration space, with some of its dimensions fixed, and the steps that are known there.
struct Point {
  std::uint64_t fixed = 0;     ///< One bit for each dimension.
  std::vector<Value> offsets;  ///< For each access.
  std::vector<Value> values;   ///< For each step.
  Span span;                   ///< Along the vector dimension, once that is fixed.
};

/// Splices a problem's steps into a skeleton. The skeleton fixes the axes one by one, and each step is traced
/// as soon as the axes that it varies along are fixed, so nothing is computed inside a loop that it does not
/// depend on.
class FusedCode {
 public:
  /// The problem's own arguments start at `first_argument`.
  FusedCode(Builder& builder, const Problem& problem, int first_argument = 0);

  Builder& builder() const { return builder_; }
  const Problem& problem() const { return problem_; }
  Value index(std::int64_t constant) const { return builder_.constant(constant, problem_.index_dtype); }
  Value extent(Axis axis) const;

  /// The skeleton's own arguments: see `Launcher::add`.
  Array next_array(DType dtype) { return builder_.global(next_binding_++, dtype); }
  Value next_argument() { return next_argument(problem_.index_dtype); }
  Value next_argument(DType dtype) { return builder_.argument(next_scalar_++, dtype); }
  /// Returns the slot of the first.
  int reserve_arguments(int count) { return std::exchange(next_scalar_, next_scalar_ + count); }
  template <std::size_t count>
  std::array<Value, count> next_arguments() {
    std::array<Value, count> values;
    for (Value& value : values) value = next_argument();
    return values;
  }

  /// Treats the accesses that span the whole space as too large for the caches: from now on loads prefetch
  /// `bytes_ahead`, and stores bypass the caches.
  void stream(std::int64_t bytes_ahead) { bytes_ahead_ = bytes_ahead; }

  /// No dimension is fixed.
  const Point& origin() const { return origin_; }
  Point along(Point point, Axis axis, Value coordinate) const;
  Point along(Point point, Axis axis, const Span& span) const;
  /// As `along`, but traces no step, so that the caller can first fill in `values` that it has already.
  void fix(Point& point, Axis axis, const Span& span) const;
  /// Traces every step that the point's dimensions and values allow.
  void evaluate(Point& point) const;
  /// Traces one step, whose dimensions are fixed and whose arguments are known.
  Value trace(const Point& point, const Step& step) const;

  /// What a reduce step folds at this point, which is `span` along the inner axis.
  Value reduction_term(const Point& point, const Span& span, const Step& step) const;
  void store(const Point& point, Store store) const;
  /// The whole epilogue: takes the anchor's result along the last axis, and writes every output.
  void finish_anchor(Point point, const Span& span, Value result) const {
    finish_anchor(std::move(point), problem_.axes[2], span, result);
  }
  /// The same where `axis` is the one that is left to fix.
  void finish_anchor(Point point, Axis axis, const Span& span, Value result) const;

  /// Sets the step's fault word if the scalar `is_bad` holds.
  void report_fault(const Step& step, Value is_bad, Failure failure = Failure::bad_index) const;

  bool varies_along(const Access& access, Axis axis) const {
    return (dimensions_of(access) & bits_of(axis)) != 0;
  }
  bool varies_along(int step, Axis axis) const { return (step_dimensions_[step] & bits_of(axis)) != 0; }

 private:
  static std::uint64_t bits_of(Axis axis) {
    return ((std::uint64_t{1} << axis.dimensions()) - 1) << axis.first;
  }
  static std::uint64_t dimensions_of(const Access& access);

  Value scalar(int slot, DType dtype) const { return builder_.argument(first_argument_ + slot, dtype); }
  bool is_streamed(const Access& access) const;
  /// Where `access` is at `point`: a scalar if its lanes are equal or consecutive, else a vector.
  Value locate(const Point& point, int access, bool allow_consecutive) const;
  Value load(const Point& point, int access, Value shift) const;
  Value gather(const Point& point, const Step& step) const;

  Builder& builder_;
  const Problem& problem_;
  std::vector<Value> extents_;
  std::vector<std::vector<Value>> strides_;
  std::vector<Array> arrays_;
  std::vector<std::uint64_t> step_dimensions_;
  Point origin_;
  int first_argument_;
  int next_binding_;
  int next_scalar_;
  std::int64_t bytes_ahead_ = 0;
};

}  // namespace raddle::kernels
