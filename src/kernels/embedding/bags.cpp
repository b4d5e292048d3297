#include "kernels/embedding/bags.h"

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "core/numbers.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

constexpr int gpu_threads = 128;
constexpr int rows_in_flight = 8;

class Bags final : public SingleKernelRoutine {
 public:
  explicit Bags(const BagGeometry& geometry)
      : SingleKernelRoutine({.name = "fold_bags", .checked_extent = geometry.table_rows}),
        geometry_(geometry) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(geometry_.combine, geometry_.averages, lanes(problem, capabilities),
               team_shape(problem, capabilities).size);
    key.fields(geometry_.is_ragged);
    key.reach(geometry_.indices);
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    const lang::TeamShape shape = team_shape(problem, capabilities);
    Builder builder("fold_bags", shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, 1, shape, problem.index_dtype);
    const Value bags = code.next_argument();
    const Value per_group = code.next_argument();
    const Value indices = code.next_argument();
    const Value table_rows = code.next_argument();
    const Value width = code.next_argument();
    const Value bag_size = code.next_argument();
    team.for_each_task(bags, per_group, [&](Value bag) {
      const auto start_of = [&](Value which) {
        if (!geometry_.is_ragged) return which * bag_size;
        return cast(minimum(maximum(operand_array(code, 2).load(which), 0), cast(indices, int64)),
                    indices.dtype());
      };
      const Value first = start_of(bag);
      const Value stop = select(bag + 1 < bags, start_of(minimum(bag + 1, bags - 1)), indices);
      team.for_each(code.index(0), width, lanes(problem, capabilities), [&](const Span& span) {
        Value total = fold(code, first, stop, table_rows, width, span, team.is_gpu() ? rows_in_flight : 1);
        if (geometry_.averages) total = total / cast(stop - first, total.dtype());
        const Array result = result_array(code);
        team.commit(span, [=] {
          result.store(bag * width + span.index, cast(select(first < stop, total, 0), result.dtype()),
                       span.count);
        });
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher) const override {
    constexpr std::int64_t group_elements = 32 << 10;
    const BagGeometry& at = geometry_;
    const Capabilities& capabilities = launcher.backend().capabilities();
    const std::int64_t per_group = capabilities.is_gpu()
                                       ? team_shape(problem, capabilities).teams
                                       : ceil_div(group_elements, (at.indices / at.bags + 1) * at.width);
    launcher.add({at.bags, per_group, at.indices, at.table_rows, at.width, at.indices / at.bags});
    return ceil_div(at.bags, per_group);
  }

 private:
  /// As many sums as stay in registers.
  int lanes(const Problem& problem, const Capabilities& capabilities) const {
    if (capabilities.is_gpu()) {
      const int size = size_of(problem.operand_dtypes[0]);
      const std::int64_t bytes = (geometry_.width * size) | problem.bindings[0].offset | piece_bytes;
      return static_cast<int>((bytes & -bytes) / size);
    }
    const int widest = std::min(8 * capabilities.vector_lanes, 256);
    return static_cast<int>(std::min<std::int64_t>(widest, power_of_two_above(geometry_.width)));
  }

  lang::TeamShape team_shape(const Problem& problem, const Capabilities& capabilities) const {
    if (!capabilities.is_gpu()) return {};
    const auto size = static_cast<int>(std::min<std::int64_t>(
        power_of_two_above(geometry_.width / lanes(problem, capabilities)), gpu_threads));
    return {.size = size, .teams = gpu_threads / size};
  }

  /// Takes `batch` rows at a time. Past the bag's end, they repeat its last and are dropped.
  Value fold(const FusedCode& code, Value first, Value stop, Value table_rows, Value width, const Span& span,
             int batch) const {
    Builder& builder = code.builder();
    const Array table = operand_array(code, 0);
    const DType wide = accumulator_of(table.dtype());
    const Variable total(
        splat(builder.constant(lang::identity_of(geometry_.combine, wide), wide), span.lanes));
    const int factors = geometry_.is_ragged ? 3 : 2;
    const Variable has_bad(builder.constant(false, bool_));
    builder.loop(first, stop, batch, [&](Value start) {
      std::vector<Value> rows;
      for (int i = 0; i < batch; ++i) {
        const Value at = maximum(minimum(start + i, stop - 1), 0);
        const Value row = cast(operand_array(code, 1).load(at), int64);
        const Value is_bad = bitcast(row, uint64) >= cast(table_rows, uint64);
        has_bad.set(has_bad.get() | is_bad);
        const Value offset = select(is_bad, 0, cast(row, width.dtype())) * width + span.index;
        Value& values = rows.emplace_back(cast(table.load(offset, span.lanes, span.count), wide));
        if (std::ssize(code.problem().operand_dtypes) > factors)
          values = values * cast(operand_array(code, factors).load(at), wide);
      }
      for (int i = 0; i < batch; ++i) {
        const Value more = ir::apply(geometry_.combine, {total.get(), rows[i]});
        total.set(i == 0 ? more : select(start + i < stop, more, total.get()));
      }
    });
    report_bad_index(code, has_bad.get());
    return total.get();
  }

  BagGeometry geometry_;
};

}  // namespace

std::shared_ptr<const Routine> fold_bags(const BagGeometry& geometry) {
  return std::make_shared<Bags>(geometry);
}

}  // namespace raddle::kernels
