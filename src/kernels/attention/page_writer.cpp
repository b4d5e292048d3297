#include "kernels/attention/page_writer.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/attention/attention_tables.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

class PageWriter final : public SingleKernelRoutine {
 public:
  explicit PageWriter(const PageWrite& write)
      : SingleKernelRoutine({.name = "write_pages", .checked_extent = write.length}), at_(write) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(at_.is_ragged, lanes_of(problem, capabilities));
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    const lang::TeamShape shape = capabilities.is_gpu() ? gpu_team : lang::TeamShape{};
    const int lanes = lanes_of(problem, capabilities);
    Builder builder("write_pages", shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    const auto tasks = code.next_arguments<2>();
    const Value batch = code.next_argument();
    const Value rounds = code.next_argument();
    const Value heads = code.next_argument();
    const Value length = code.next_argument();
    const Value size = code.next_argument();
    const Value page_size = code.next_argument();
    const Value sequence_stride = code.next_argument();
    const auto from = code.next_arguments<4>();
    const auto to = code.next_arguments<4>();
    const auto entry = [&](Value sequence, ir::Term column) {
      return cast(operand_array(code, 1).load(sequence * sequence_stride + column), problem.index_dtype);
    };

    team.for_each_task(tasks[0], tasks[1], [&](Value task) {
      const Value head = task % heads;
      const Value token = task / heads % length;
      const Value sequence =
          at_.is_ragged
              ? search_sequences(batch, rounds,
                                 [&](Value at) { return entry(at, int{first_query_column}) <= token; })
              : task / heads / length;
      const Value keys = entry(sequence, int{keys_column});
      const Value written = entry(sequence, int{queries_column});
      const Value position = token - entry(sequence, int{first_query_column}) + keys - written;
      report_bad_index(code, (sequence < batch) & (keys < written));
      const Value is_inside = (keys >= written) & (position >= 0) & (position < keys);
      const Value page = entry(sequence, select(is_inside, position / page_size, 0) + int{first_page_column});
      const Value source = sequence * from[0] + head * from[1] + token * from[2];
      const Value target = page * to[0] + head * to[1] + position % page_size * to[2];
      team.for_each(code.index(0), size, lanes, [&](const Span& span) {
        const auto step = [&](Value stride) { return lanes > 1 ? span.index : span.index * stride; };
        const Value values = operand_array(code, 0).load(source + step(from[3]), lanes, span.count);
        team.commit(span, [&, span, values, place = target + step(to[3])] {
          builder.when(is_inside & (page >= 0), [&] { result_array(code).store(place, values, span.count); });
        });
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    const std::int64_t tasks = (at_.is_ragged ? 1 : at_.batch) * at_.length * at_.heads;
    const std::int64_t per_group = launcher.backend().capabilities().is_gpu() ? gpu_team.teams : cpu_tasks;
    launcher.add({tasks, per_group, at_.batch, search_rounds(at_.batch), at_.heads, at_.length, at_.size,
                  at_.page_size, at_.sequence_stride});
    launcher.add(at_.value_strides);
    launcher.add(at_.page_strides);
    return ceil_div(tasks, per_group);
  }

 private:
  static constexpr lang::TeamShape gpu_team{.size = 16, .teams = 8};
  static constexpr int cpu_tasks = 256;

  int lanes_of(const Problem& problem, const Capabilities& capabilities) const {
    if (at_.value_strides[3] != 1 || at_.page_strides[3] != 1) return 1;
    if (!capabilities.is_gpu()) return capabilities.vector_lanes;
    const int bytes = size_of(problem.operand_dtypes[0]);
    std::int64_t bits = at_.size;
    for (int axis = 0; axis < 3; ++axis) bits |= at_.value_strides[axis] | at_.page_strides[axis];
    const bool is_aligned = bits * bytes % piece_bytes == 0 && is_piece_aligned(problem, 0) &&
                            is_piece_aligned(problem, result_binding(problem));
    return is_aligned ? std::min(piece_bytes / bytes, 8) : 1;
  }

  PageWrite at_;
};

}  // namespace

std::shared_ptr<const Routine> page_writer(const PageWrite& write) {
  return std::make_shared<PageWriter>(write);
}

}  // namespace raddle::kernels
