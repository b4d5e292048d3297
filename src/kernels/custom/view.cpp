#include "kernels/custom/view.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/routine.h"
#include "kernels/row/few_columns.h"

namespace raddle::kernels {
namespace {

int run_of(std::int64_t size) { return 1 << std::countr_zero(static_cast<std::uint64_t>(size | 16)); }

Problem program_of(const View& view, const Problem& problem) {
  if (view.program.steps.empty()) return problem;
  Problem program = view.program;
  program.index_dtype = problem.index_dtype;
  for (Access& access : program.accesses) {
    if (access.binding == View::result) access.binding = static_cast<std::int16_t>(result_binding(problem));
  }
  return program;
}

bool runs_on_through_rows(const Problem& program) {
  if (program.extent(program.axes[1]) == 1) return true;
  if (program.axes[1].dimensions() > 1 || program.axes[2].dimensions() > 1) return false;
  const int row = program.axes[1].first;
  return std::all_of(program.accesses.begin(), program.accesses.end(), [&](const Access& access) {
    return access.strides[row] == access.strides.back() * program.extents.back();
  });
}

/// The bytes that each row starts at a multiple of; if `is_flat`, only the first.
int alignment_of(const Access& access, const Problem& program, const Problem& problem, bool is_flat,
                 bool is_gpu) {
  if (access.binding < 0 || access.strides.back() != 1) return 0;
  const int size = size_of(access.dtype);
  const int binding = access.binding;
  std::int64_t bits =
      problem.bindings[binding].offset | (access.gather_stride * size) | (is_gpu ? piece_bytes : 64);
  for (int dimension = is_flat ? program.axes[2].first : 0; dimension + 1 < access.strides.size();
       ++dimension)
    bits |= access.strides[dimension] * size;
  return 1 << std::countr_zero(static_cast<std::uint64_t>(bits));
}

int argument_count(const Problem& program) {
  return static_cast<int>(program.scalars.size() + program.extents.size() * (1 + program.accesses.size()));
}

}  // namespace

View View::through(const Shape& shape, DType dtype, Problem program) {
  std::vector<Access>& accesses = program.accesses;
  std::vector<Strides> given;
  given.reserve(accesses.size());
  for (Access& access : accesses) given.push_back(std::exchange(access.strides, {}));
  const auto add_dimension = [&](int axis) {
    const bool is_real = axis >= 0 && shape[axis] != 1;
    program.extents.push_back(is_real ? shape[axis] : 1);
    for (std::size_t i = 0; i < accesses.size(); ++i)
      accesses[i].strides.push_back(is_real ? given[i][axis] : 0);
  };
  for (int axis = 0; axis + 1 < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool merges = !program.extents.empty();
    for (std::size_t i = 0; merges && i < accesses.size(); ++i)
      merges = accesses[i].strides.back() == given[i][axis] * shape[axis];
    if (!merges) {
      add_dimension(axis);
      continue;
    }
    program.extents.back() *= shape[axis];
    for (std::size_t i = 0; i < accesses.size(); ++i) accesses[i].strides.back() = given[i][axis];
  }
  if (program.extents.empty()) add_dimension(-1);
  const int row_dimensions = program.extents.size();
  add_dimension(shape.size() - 1);
  program.skeleton = Skeleton::routine;
  program.axes = {{{0, 0}, {0, row_dimensions}, {row_dimensions, row_dimensions + 1}}};
  program.vector_dimension = row_dimensions;
  return {.shape = shape, .dtype = dtype, .program = std::move(program)};
}

View View::stored(const Shape& shape, const Strides& strides, DType dtype, int binding) {
  Problem program;
  program.steps = {{.kind = StepKind::load, .dtype = dtype, .access = 0}};
  program.accesses = {{.strides = strides, .binding = static_cast<std::int16_t>(binding), .dtype = dtype}};
  View view = through(shape, dtype, std::move(program));
  view.strides = strides;
  return view;
}

View View::written(const Shape& shape, DType dtype, int binding) {
  View view = stored(shape, row_major_strides(shape), dtype, binding);
  view.program.steps = {{.kind = StepKind::anchor, .dtype = dtype}};
  view.program.stores = {{}};
  return view;
}

std::int64_t View::rows() const {
  std::int64_t product = 1;
  for (int axis = 0; axis + 1 < shape.size(); ++axis) product *= shape[axis];
  return product;
}

void View::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                     KeyWriter& key) const {
  // The problem's own key has the epilogue's steps.
  const Problem& steps = program.steps.empty() ? problem : program;
  write_steps(program, key);
  key.fields(dtype, shape.size(), program.extents.size(), program.scalars.size());
  key.fields(run_of(steps.extents.back()), run_of(element_count(shape)), runs_on_through_rows(steps),
             rows() == 1);
  key.word(power_of_two_above(rows()));
  key.word(size_class(columns()));
  key.reach(element_count(shape));
  for (Access access : steps.accesses) {
    if (access.binding == result) access.binding = static_cast<std::int16_t>(result_binding(problem));
    key.fields(access.binding, access.dtype,
               alignment_of(access, steps, problem, false, capabilities.is_gpu()),
               alignment_of(access, steps, problem, true, capabilities.is_gpu()));
    key.fields(is_small_stride(access.strides.back()) ? access.strides.back() : 0);
    for (const std::int64_t stride : access.strides) key.fields(stride_class(stride));
  }
}

void View::add_arguments(Launcher& launcher) const {
  for (const std::uint64_t scalar : program.scalars) launcher.add({static_cast<std::int64_t>(scalar)});
  launcher.add(program.extents);
  for (const Access& access : program.accesses) launcher.add(access.strides);
  launcher.add(shape);
}

ViewCode::ViewCode(FusedCode& main, const View& view, const runtime::Capabilities& capabilities)
    : view_(view),
      problem_(main.problem()),
      is_gpu_(capabilities.is_gpu()),
      program_(program_of(view, problem_)),
      code_(main.builder(), program_,
            view.program.steps.empty() ? 0 : main.reserve_arguments(argument_count(program_))),
      sizes_(view.shape.size()) {
  for (Value& size : sizes_) size = main.next_argument();
}

Value ViewCode::size(int first, int stop) const {
  Value product = code_.index(1);
  for (int axis = first; axis < stop; ++axis) product = product * sizes_[axis];
  return product;
}

int ViewCode::row_run() const { return run_of(program_.extents.back()); }
int ViewCode::whole_run() const { return run_of(element_count(view_.shape)); }
bool ViewCode::is_flat() const { return runs_on_through_rows(program_); }

bool ViewCode::moves_narrow() const {
  return std::any_of(program_.accesses.begin(), program_.accesses.end(), [](const Access& access) {
    return access.strides.back() == 1 && size_of(access.dtype) <= 2;
  });
}

Point ViewCode::enter_row(const Place& place, bool needs_alignment) {
  // The caller chooses the lanes for each access, so `classify` could not settle these.
  for (Access& access : program_.accesses) {
    const int alignment = alignment_of(access, program_, problem_, place.is_flat, is_gpu_);
    const int bytes = place.lanes * size_of(access.dtype);
    access.aligned = alignment >= bytes;
    access.consecutive = alignment >= (needs_alignment ? std::min(bytes, piece_bytes) : 1);
  }
  const Point batch = code_.along(code_.origin(), program_.axes[0], code_.index(0));
  return code_.along(batch, program_.axes[1], place.row);
}

Value ViewCode::load(const Place& place, bool needs_alignment) {
  const Span span{.index = place.column, .lanes = place.lanes, .count = place.count};
  const Point point = code_.along(enter_row(place, needs_alignment), program_.axes[2], span);
  return splat(point.values.back(), std::max({place.lanes, place.row.lanes(), place.column.lanes()}));
}

void ViewCode::store(const Place& place, Value value, bool needs_alignment) {
  code_.finish_anchor(enter_row(place, needs_alignment),
                      {.index = place.column, .lanes = place.lanes, .count = place.count},
                      cast(value, accumulator_of(view_.dtype)));
}

}  // namespace raddle::kernels
