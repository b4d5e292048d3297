#include "core/numbers.h"
#include "kernels/contraction/contraction_kernels.h"

namespace raddle::kernels {

ir::Kernel trace_portable_contraction(const Problem& problem, lang::TeamShape shape, int subgroup_size) {
  Builder builder("portable_contraction", shape.threads());
  FusedCode code(builder, problem);
  const ContractionCode in(code);
  lang::Team team(builder, subgroup_size, shape, problem.index_dtype);
  const auto tasks = code.next_arguments<2>();
  const DType wide = accumulator_of(problem.contraction.dtype);
  const int lanes = problem.lanes;

  team.for_each_task(tasks[0], tasks[1], [&](Value task) {
    const Value runs = (in.b.outer_extent + (lanes - 1)) / lanes;
    const Value batch = task / runs / in.a.outer_extent;
    const Value row = task / runs % in.a.outer_extent;
    Span span{.index = task % runs * lanes, .lanes = lanes};
    if (!team.is_gpu() && lanes > 1) span.count = minimum(in.b.outer_extent - span.index, lanes);

    const Value a_first = in.batch_offset(in.a, batch) + row * in.a.outer_stride;
    Value b_first = in.batch_offset(in.b, batch) + span.index * in.b.outer_stride;
    if (team.is_gpu() || problem.contraction.b_strides[3] != 1) {
      b_first = b_first + builder.iota(problem.index_dtype, lanes) * in.b.outer_stride;
    }
    const Variable sum(splat(builder.constant(0, wide), lanes));
    builder.loop(0, in.k, 1, [&](Value k) {
      const Value left = cast(in.a.array.load(a_first + k * in.a.k_stride), wide);
      const Value right = cast(in.b.array.load(b_first + k * in.b.k_stride, lanes, span.count), wide);
      sum.set(is_floating(wide) ? fma(left, right, sum.get()) : left * right + sum.get());
    });
    const Point point = code.along(code.along(code.origin(), problem.axes[0], batch), problem.axes[1], row);
    team.once([&] { code.finish_anchor(point, span, sum.get()); });
  });
  return builder.take();
}

}  // namespace raddle::kernels
