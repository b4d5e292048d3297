#include "kernels/gather/compact.h"

#include <vector>

#include "core/arithmetic.h"
#include "lang/gpu.h"
#include "lang/scan.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

constexpr int gpu_threads = 128;
constexpr int gpu_lanes = 8;
constexpr int gpu_run = mask_tile / gpu_threads;  ///< The consecutive entries of a thread.
constexpr int cpu_tiles = 16;

class Compaction final : public SingleKernelRoutine {
 public:
  Compaction(std::int64_t length, bool lists)
      : SingleKernelRoutine({.name = lists ? "list_true" : "count_true", .takes_complex = true}),
        length_(length),
        lists_(lists) {}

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
      const Value total = is_gpu ? team.reduce(Op::add, count_of(load_run(code, first, stop)))
                                 : count_on_cpu(code, team, first, stop, capabilities.vector_lanes);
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
  /// What the result has for true `positions`.
  static Value listed(const FusedCode& code, Value positions, Value count = {}) {
    if (code.problem().operand_dtypes.size() < 3) return cast(positions, int64);
    return operand_array(code, 2).load(positions, positions.lanes(), count);
  }

  static Value count_on_cpu(const FusedCode& code, lang::Team& team, Value first, Value stop, int lanes) {
    lang::Accumulator count(team, Op::add, int32, lanes, true);
    team.for_each(first, stop, lanes, [&](const Span& span) {
      count.add(span, cast(operand_array(code, 0).load(span.index, span.lanes, span.count), int32));
    });
    return count.result();
  }

  /// A thread's entries of the tile, which are false past `stop`.
  static std::vector<Value> load_run(const FusedCode& code, Value first, Value stop) {
    Builder& builder = code.builder();
    const Array mask = operand_array(code, 0);
    const Value start = first + cast(builder.thread_id(), first.dtype()) * gpu_run;
    std::vector<Variable> parts;
    for (int i = 0; i < gpu_run; i += gpu_lanes)
      parts.emplace_back(splat(builder.constant(false, bool_), gpu_lanes));
    const auto load = [&](bool is_whole) {
      for (int i = 0; i < std::ssize(parts); ++i) {
        const Value at = start + i * gpu_lanes;
        const Value places = at + builder.iota(at.dtype(), gpu_lanes);
        parts[i].set(is_whole ? mask.load(at, gpu_lanes)
                              : mask.load(minimum(places, stop - 1)) & (places < stop));
      }
    };
    if (is_piece_aligned(code.problem(), 0)) {
      builder.when(
          start + gpu_run <= stop, [&] { load(true); }, [&] { load(false); });
    } else {
      load(false);
    }
    std::vector<Value> entries;
    for (const Variable& part : parts) {
      const Value lanes = part.get();
      for (int lane = 0; lane < gpu_lanes; ++lane) entries.push_back(extract(lanes, lane));
    }
    return entries;
  }

  static Value count_of(const std::vector<Value>& entries) {
    Value count = entries[0].builder().constant(0, int32);
    for (const Value entry : entries) count = count + cast(entry, int32);
    return count;
  }

  /// The true places gather in shared memory, so that the stores coalesce.
  static void list_on_gpu(const FusedCode& code, lang::Team& team, Value first, Value stop, Value start,
                          int subgroup_size) {
    Builder& builder = code.builder();
    const Array found = builder.shared(int32, mask_tile);
    const std::vector<Value> entries = load_run(code, first, stop);
    const lang::Prefix prefix = scan_team(lang::counting(), count_of(entries), gpu_threads, subgroup_size);
    Value next = prefix.before;
    for (int i = 0; i < gpu_run; ++i) {
      builder.when(entries[i], [&] { found.store(next, builder.thread_id() * gpu_run + i); });
      next = next + cast(entries[i], int32);
    }
    lang::barrier(builder);
    team.for_each(code.index(0), cast(prefix.total, first.dtype()), 1, [&](const Span& span) {
      const Value entry = listed(code, first + cast(found.load(span.index), first.dtype()));
      team.commit(span, [=, &code] { result_array(code).store(start + span.index, entry); });
    });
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
      result_array(code).store(start + span.index,
                               listed(code, found.load(span.index, lanes, span.count), span.count),
                               span.count);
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
