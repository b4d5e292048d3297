#include "kernels/epilogue.h"

#include <algorithm>

#include "core/counters.h"
#include "ir/passes.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

bool sums_in(const Problem& problem, DType dtype) {
  return std::any_of(problem.steps.begin(), problem.steps.end(),
                     [&](const Step& step) { return step.kind == StepKind::anchor && step.dtype == dtype; });
}

/// Native kernels pass the bits of int32 sums where float32 ones would be.
Value native_sums(const Problem& problem, Value values) {
  return sums_in(problem, int32) ? bitcast(values, int32) : values;
}

DType tile_dtype(const Problem& problem) {
  for (const DType dtype : {float64, complex64, complex128}) {
    if (sums_in(problem, dtype)) return dtype;
  }
  return float32;
}

ir::Kernel trace_host_epilogue(const Problem& problem) {
  Builder builder("epilogue");
  FusedCode code(builder, problem);
  lang::Team team(builder, 1, {}, problem.index_dtype);
  const Array tile = code.next_array(tile_dtype(problem));
  const auto [batch, first_row, first_column, columns, row_stride] = code.next_arguments<5>();
  const Value row = builder.group_id(problem.index_dtype);
  const Point point =
      code.along(code.along(code.origin(), problem.axes[0], batch), problem.axes[1], first_row + row);
  const Value origin = row * row_stride - first_column;
  team.for_each(first_column, first_column + columns, problem.lanes, [&](const Span& span) {
    code.finish_anchor(point, span,
                       native_sums(problem, tile.load(origin + span.index, span.lanes, span.count)));
  });
  return builder.take();
}

}  // namespace

SharedResult::SharedResult(Builder& builder, DType dtype, int rows, int columns)
    : array_(builder.shared(dtype, rows * (columns + padding), 2)), rows_(rows), columns_(columns) {}

void SharedResult::for_each_run(Value rows, Value columns, int lanes,
                                FunctionRef<void(Value, Value, Value)> body) const {
  Builder& builder = array_.builder();
  const int runs = columns_ / lanes;
  lang::barrier(builder);
  const Value stop = cast(minimum(rows, rows_), int32) * runs;
  builder.loop(builder.thread_id(), stop, builder.kernel().threads, [&](Value run) {
    const Value row = run / runs;
    const Value column = run % runs * lanes;
    builder.when(cast(column, columns.dtype()) < columns, [&] {
      body(cast(row, rows.dtype()), cast(column, rows.dtype()), array_.load(row * stride() + column, lanes));
    });
  });
}

void finish_run(const FusedCode& code, Value batch, Value row, Value column, Value values) {
  const std::array<Axis, 3>& axes = code.problem().axes;
  code.finish_anchor(code.along(code.along(code.origin(), axes[0], batch), axes[1], row),
                     {.index = column, .lanes = values.lanes()}, values);
}

ir::Kernel trace_epilogue_function(const Problem& problem) {
  Builder builder("epilogue");
  const FusedCode code(builder, problem);
  std::array<Value, 3> place;
  for (Value& coordinate : place) coordinate = cast(builder.input({int32}), problem.index_dtype);
  const Value values = builder.input({tile_dtype(problem), static_cast<std::uint16_t>(problem.lanes)});
  finish_run(code, place[0], place[1], place[2], native_sums(problem, values));
  return ir::finalize(builder.take());
}

void HostEpilogue::build(const Problem& problem, runtime::Backend& backend) {
  if (problem.stores_result_as_is) return;
  executable_ = &static_cast<const runtime::HostExecutable&>(compile(backend, trace_host_epilogue(problem)));
}

void HostEpilogue::run(const Problem& problem, Launcher& launcher,
                       FunctionRef<void(const HostOutput&)> kernel) const {
  launcher.begin(problem);
  const std::int64_t sum_bytes = size_of(tile_dtype(problem));
  const auto consume = [&](const HostTile& tile) {
    // Each thread needs arguments of its own, and keeps the memory for them.
    thread_local std::vector<runtime::Binding> bindings;
    thread_local std::vector<std::uint64_t> scalars;
    bindings.assign(launcher.bindings().begin(), launcher.bindings().end());
    const std::int64_t bytes = ((tile.rows - 1) * tile.row_stride + tile.columns) * sum_bytes;
    bindings.push_back({const_cast<float*>(tile.values), 0, bytes});
    scalars.assign(launcher.scalars().begin(), launcher.scalars().end());
    for (const std::int64_t value : {tile.batch, tile.row, tile.column, tile.columns, tile.row_stride}) {
      scalars.push_back(value);
    }
    executable_->run(bindings, scalars, 0, tile.rows);
  };
  HostOutput output{.consume = consume};
  if (executable_ == nullptr) {
    output.direct = reinterpret_cast<float*>(problem.bindings[problem.accesses[0].binding].address());
  }
  kernel(output);
  counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace raddle::kernels
