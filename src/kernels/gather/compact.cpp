#include "kernels/gather/compact.h"

#include <vector>

#include "core/arithmetic.h"
#include "lang/scan.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// A byte can count this many, so one word scans four items at once.
constexpr int gpu_threads = 128;
constexpr int gpu_items = mask_tile / gpu_threads;
constexpr int cpu_tiles = 16;

class Compaction final : public SingleKernelRoutine {
 public:
  Compaction(std::int64_t length, bool lists)
      : SingleKernelRoutine({.name = lists ? "list_true" : "count_true"}), length_(length), lists_(lists) {}

  void write_key(const Problem&, const Capabilities&, KeyWriter&) const override {}

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const override {
    const bool is_gpu = capabilities.is_gpu();
    const lang::TeamShape shape{.size = is_gpu ? gpu_threads : 1, .unroll = is_gpu ? 8 : 1};
    Builder builder(lists_ ? "list_true" : "count_true", shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    const Value length = code.next_argument();
    team.for_each_task(code.next_argument(), code.index(cpu_tiles), [&](Value tile) {
      const Value first = tile * mask_tile;
      const Value stop = minimum(first + mask_tile, length);
      if (lists_) {
        const Value before = operand_array(code, 1).load(maximum(tile - 1, 0));
        const Value start = select(tile > 0, cast(before, problem.index_dtype), 0);
        return is_gpu ? list_on_gpu(code, team, first, stop, start, capabilities.subgroup_size)
                      : list_on_cpu(code, team, first, stop, start, capabilities.vector_lanes);
      }
      lang::Accumulator count(team, Op::add, int32, capabilities.vector_lanes, true);
      team.for_each(first, stop, capabilities.vector_lanes, [&](const Span& span) {
        count.add(span, cast(operand_array(code, 0).load(span.index, span.lanes, span.count), int32));
      });
      const Value total = count.result();
      team.once([&] { result_array(code).store(tile, total); });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const override {
    const std::int64_t tiles = ceil_div(length_, mask_tile);
    launcher.add({length_, tiles});
    return launcher.backend().capabilities().is_gpu() ? tiles : ceil_div(tiles, cpu_tiles);
  }

 private:
  static void list_on_gpu(const FusedCode& code, lang::Team& team, Value first, Value stop, Value start,
                          int subgroup_size) {
    Builder& builder = code.builder();
    std::vector<Span> spans;
    std::vector<Value> words(gpu_items / 4, builder.constant(0, uint32));
    team.for_each_unrolled(first, stop, 1, gpu_items, [&](const Span& span) {
      Span& found = spans.emplace_back(span);
      found.active = span.active & operand_array(code, 0).load(span.index);
      words[span.item / 4] = words[span.item / 4] | (cast(found.active, uint32) << span.item % 4 * 8);
    });
    const std::vector<lang::Prefix> prefixes = scan_team(lang::counting(), words, gpu_threads, subgroup_size);
    for (const Span& span : spans) {
      const auto own_byte = [&](Value word) {
        return cast((word >> span.item % 4 * 8) & 0xff, start.dtype());
      };
      const lang::Prefix& prefix = prefixes[span.item / 4];
      builder.when(span.active, [&] {
        result_array(code).store(start + own_byte(prefix.before), cast(span.index, int64));
      });
      start = start + own_byte(prefix.total);
    }
  }

  /// Writes every position and keeps the true ones, since a branch on a mask is mispredicted half the time.
  static void list_on_cpu(const FusedCode& code, lang::Team& team, Value first, Value stop, Value start,
                          int lanes) {
    Builder& builder = code.builder();
    const Array found = builder.local(int64, mask_tile);
    const Variable count(code.index(0));
    builder.loop(first, stop, 1, [&](Value position) {
      const Value next = count.get();
      found.store(next, position);
      count.set(next + cast(operand_array(code, 0).load(position), int64));
    });
    team.for_each(code.index(0), count.get(), lanes, [&](const Span& span) {
      result_array(code).store(start + span.index, found.load(span.index, lanes, span.count), span.count);
    });
  }

  std::int64_t length_;
  bool lists_;
};

}  // namespace

std::shared_ptr<const Routine> count_true(std::int64_t length) {
  return std::make_shared<Compaction>(length, false);
}
std::shared_ptr<const Routine> list_true(std::int64_t length) {
  return std::make_shared<Compaction>(length, true);
}

}  // namespace raddle::kernels
