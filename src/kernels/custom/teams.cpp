// The portable skeletons: for each element, and for each row.

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/custom/tracer.h"
#include "lang/gpu.h"
#include "lang/scan.h"

namespace raddle::kernel {
namespace {

using detail::Access;
using detail::Position;
using detail::Tracer;
using kernels::ViewCode;

constexpr std::int64_t cpu_group_elements = 32 << 10;
constexpr int small_group = 128;
constexpr std::int64_t near_prefetch = 2 << 10;

struct Tiling {
  std::string name() const {
    return text("team {}x{} items {}{}", team.size, team.teams, items, streams ? " streaming" : "");
  }

  lang::TeamShape team;
  int items = 0;  ///< If not 0, each thread has at most this many spans of a task, and no loop.
  bool streams = false;
};

int clamped_power(std::int64_t value, int most) {
  return static_cast<int>(std::min<std::int64_t>(power_of_two_above(value), most));
}

lang::TeamShape gpu_team(int size) {
  return {.size = size, .teams = std::max(small_group / size, 1), .unroll = 4};
}

/// The sizes of a tensor's class, which are all that a tiling may depend on.
struct Sizes {
  Sizes(const Tracer& tracer, const ViewCode& view, bool is_flat)
      : rows(power_of_two_above(view.view().rows())), length(kernels::size_class(view.view().columns())) {
    if (is_flat) length *= std::exchange(rows, 1);
    bool moves_narrow = false;
    lanes = tracer.target.is_gpu ? (is_flat ? view.whole_run() : view.row_run())
                                 : tracer.capabilities.vector_lanes;
    for (const ViewCode& other : tracer.views) {
      moves_narrow |= other.moves_narrow();
      if (!other.has_plain_rows()) lanes = std::min(lanes, other.row_run());
    }
    if (tracer.target.is_gpu) lanes = std::min(lanes, moves_narrow ? 8 : 4);
    spans = raddle::ceil_div(length, lanes);
  }

  std::int64_t rows;
  std::int64_t length;
  int lanes;
  std::int64_t spans;
};

/// Whether streaming pays depends on the caches, so large problems try both ways.
std::vector<Tiling> cpu_tilings(const Sizes& sizes, int unroll) {
  constexpr std::int64_t may_outgrow_caches = 4 << 20;
  const std::int64_t elements = sizes.rows * sizes.length;
  if (elements < may_outgrow_caches || sizes.lanes > 16) return {{.team = {.unroll = unroll}}};
  const bool streams = elements >= 4 * may_outgrow_caches;
  return {{.team = {.unroll = unroll}, .streams = streams},
          {.team = {.unroll = unroll}, .streams = !streams}};
}

std::vector<Tiling> map_tilings(const Sizes& sizes, const runtime::Capabilities& capabilities) {
  if (!capabilities.is_gpu()) return cpu_tilings(sizes, 1);
  const bool fills_device = sizes.rows * sizes.spans >= std::int64_t{4096} * capabilities.compute_units;
  std::vector<Tiling> tilings;
  for (const int wanted : fills_device ? std::vector{sizes.lanes < 4 ? 8 : 2, 4} : std::vector{1}) {
    const int items = static_cast<int>(std::clamp<std::int64_t>(sizes.spans / 16, 1, wanted));
    tilings.push_back({gpu_team(clamped_power(raddle::ceil_div(sizes.spans, items), small_group)), items});
  }
  return tilings;
}

std::vector<Tiling> row_tilings(const Sizes& sizes, const runtime::Capabilities& capabilities) {
  if (!capabilities.is_gpu()) return cpu_tilings(sizes, sizes.lanes <= 16 && sizes.spans >= 8 ? 4 : 1);
  // With no subgroups, each reduction takes shared memory for every thread.
  const int most_threads =
      capabilities.subgroup_size < 8 ? small_group : std::min(capabilities.max_threads, 1024);
  std::vector<Tiling> tilings;
  for (const int wanted :
       sizes.rows < capabilities.compute_units ? std::vector{1, 2} : std::vector{4, 2, 8}) {
    const int size =
        clamped_power(raddle::ceil_div(sizes.spans, wanted), std::bit_floor<unsigned>(most_threads));
    const std::int64_t items = raddle::ceil_div(sizes.spans, size);
    const bool stays_in_registers = items <= 16 && items * sizes.lanes <= (size <= 512 ? 64 : 32);
    tilings.push_back({gpu_team(size), stays_in_registers ? static_cast<int>(items) : 0});
    if (!stays_in_registers) tilings.push_back({gpu_team(size / 2)});
  }
  return tilings;
}

Tiling choose(Tracer& tracer, const std::vector<Tiling>& offered) {
  std::vector<Tiling> tilings;
  for (const Tiling& tiling : offered) {
    if (std::none_of(tilings.begin(), tilings.end(),
                     [&](const Tiling& other) { return other.name() == tiling.name(); }))
      tilings.push_back(tiling);
  }
  tracer.tiling_count = static_cast<int>(tilings.size());
  tracer.tiling_name = tilings[tracer.tiling].name();
  return tilings[tracer.tiling];
}

/// `work` is the elements of one task.
void for_each_task(Tracer& tracer, const Tiling& tiling, ir::Value tasks, ir::Value work, Where where,
                   FunctionRef<void(ir::Value)> body) {
  const ir::Value per_group =
      tracer.target.is_gpu ? tracer.index(tiling.team.teams) : cpu_group_elements / (work + 16) + 1;
  tracer.launch((tasks + per_group - 1) / per_group, tiling.team.threads(), where);
  lang::Team team(tracer.builder, tracer.capabilities.subgroup_size, tiling.team, tracer.index_dtype);
  tracer.team = &team;
  team.for_each_task(tasks, per_group, body);
  tracer.team = nullptr;
  tracer.is_in_skeleton = false;
}

void visit(const Position& position, FunctionRef<void(const At&)> body) {
  Tracer& tracer = position.tracer;
  tracer.position = &position;
  tracer.blocks_at_position = tracer.blocks;
  body(Access::view_of<At>(position));
  tracer.position = nullptr;
}

void for_each_span(Tracer& tracer, const Tiling& tiling, ir::Value first, ir::Value stop, int lanes,
                   FunctionRef<void(const lang::Span&)> body) {
  tiling.items > 0 ? tracer.team->for_each_unrolled(first, stop, lanes, tiling.items, body)
                   : tracer.team->for_each(first, stop, lanes, body);
}

void stream(Tracer& tracer, std::int64_t bytes_ahead) {
  for (ViewCode& view : tracer.views) view.stream(bytes_ahead);
}

}  // namespace

struct detail::Tracer::RowState {
  void require_between_passes(Where where) const {
    if (tracer.position != nullptr) mistake(where, "a pass over a row cannot start inside another.");
    detail::locate(tracer.builder, where);
  }

  void pass(FunctionRef<void(const At&, const lang::Span&)> body) {
    // Later passes find their row in the cache, so they fetch the next one while they compute.
    const bool fetches_next_row = passes++ > 0 && row_bytes <= 256 << 10;
    if (tiling.streams) stream(tracer, fetches_next_row ? std::max(row_bytes, near_prefetch) : near_prefetch);
    for_each_span(tracer, tiling, tracer.index(0), length, lanes, [&](const lang::Span& span) {
      visit({tracer, index, span, length}, [&](const At& at) { body(at, span); });
    });
  }

  /// What the whole team is about to fold.
  DType dtype_of(const Row::Element& element, Where where) const {
    require_between_passes(where);
    if (tracer.branches > 0)
      mistake(where, "a row is folded outside any branch, since all threads take part.");
    DType dtype = float32;
    tracer.probe([&] {
      visit({tracer, index, {tracer.index(0), lanes}, length},
            [&](const At& at) { dtype = Access::unwrap(element(at), where).dtype(); });
    });
    return dtype == bool_ ? int32 : dtype;
  }

  ir::Value value_of(const Row::Element& element, const At& at, DType dtype, Where where) const {
    const ir::Value value = ir::cast(Access::unwrap(element(at), where), dtype);
    if (value.lanes() != 1 && value.lanes() != lanes)
      mistake(where, "a run of {} elements gave a vector of {}.", lanes, value.lanes());
    return ir::splat(value, lanes);
  }

  /// Shared memory that an earlier round of a loop still reads must not be written yet.
  void part_rounds() const {
    if (tiling.team.size > tracer.capabilities.subgroup_size) lang::barrier(tracer.builder);
  }

  Tracer& tracer;
  Tiling tiling;
  int lanes;
  std::int64_t row_bytes;
  ir::Value index;
  ir::Value length;
  int passes = 0;
};

void Code::for_each_element(const Argument& tensor, const std::function<void(const At&)>& body,
                            Where where) const {
  tracer_.begin_skeleton(where);
  const int own = Access::view(tensor);
  const ViewCode& view = tracer_.views[own];
  const ir::Value columns = view.columns();
  // Short rows would leave most lanes idle, so rows are told apart only if the body needs that.
  tracer_.probe([&] { visit({tracer_, tracer_.index(0), {tracer_.index(0)}, columns, own}, body); });
  const bool is_flat = !tracer_.needs_rows;
  const Sizes sizes(tracer_, view, is_flat);
  const Tiling tiling = choose(tracer_, map_tilings(sizes, tracer_.capabilities));
  if (tiling.streams) stream(tracer_, near_prefetch);

  detail::locate(tracer_.builder, where);
  const ir::Value length = is_flat ? view.size(0, tensor.ndim()) : columns;
  const std::int64_t reach =
      tiling.items > 0 ? tiling.team.size * tiling.items * sizes.lanes : cpu_group_elements;
  const bool is_split = sizes.length > reach;
  const ir::Value parts = is_split ? (length + (reach - 1)) / reach : ir::minimum(length, 1);
  const ir::Value tasks = is_flat ? parts : view.rows() * parts;
  for_each_task(tracer_, tiling, tasks, ir::minimum(length, reach), where, [&](ir::Value task) {
    const ir::Value row = is_flat ? tracer_.index(0) : is_split ? task / parts : task;
    const ir::Value first = is_split ? (task - row * parts) * reach : tracer_.index(0);
    for_each_span(tracer_, tiling, first, ir::minimum(first + reach, length), sizes.lanes,
                  [&](const lang::Span& span) {
                    visit({tracer_, row, span, columns, is_flat ? own : -1}, body);
                  });
  });
}

void Code::for_each_row(const Argument& tensor, const std::function<void(const Row&)>& body,
                        Where where) const {
  tracer_.begin_skeleton(where);
  const ViewCode& view = tracer_.views[Access::view(tensor)];
  const Sizes sizes(tracer_, view, false);
  const Tiling tiling = choose(tracer_, row_tilings(sizes, tracer_.capabilities));
  const ir::Value length = view.columns();
  for_each_task(tracer_, tiling, view.rows(), length, where, [&](ir::Value task) {
    Tracer::RowState state{tracer_, tiling, sizes.lanes, sizes.length * size_of(tensor.dtype()),
                           task,    length};
    std::map<std::pair<int, int>, ir::Value> loaded;
    tracer_.row = &state;
    tracer_.loaded = tiling.items > 0 ? &loaded : nullptr;
    body(Access::view_of<Row>(tracer_));
    tracer_.row = nullptr;
    tracer_.loaded = nullptr;
  });
}

Value Row::index() const { return Access::wrap(tracer_.row->index); }
Value Row::length() const { return Access::wrap(tracer_.row->length); }

void Row::for_each(const std::function<void(const At&)>& body, Where where) const {
  tracer_.row->require_between_passes(where);
  tracer_.row->pass([&](const At& at, const lang::Span& /*span*/) { body(at); });
}

Value Row::reduce(Fold fold, const Element& element, Where where) const {
  Tracer::RowState& row = *tracer_.row;
  const DType dtype = row.dtype_of(element, where);
  lang::Accumulator total(*tracer_.team, detail::opcode_of(fold), dtype, row.lanes, true);
  row.pass([&](const At& at, const lang::Span& span) {
    total.add(span, row.value_of(element, at, dtype, where));
  });
  if (tracer_.blocks > 0) row.part_rounds();
  return Access::wrap(total.result());
}

void Row::scan(Fold fold, const Element& element, const std::function<void(const At&, Value)>& use,
               Where where) const {
  constexpr std::array<ir::Value (*)(ir::Value, ir::Value), 4> folds = {
      [](ir::Value a, ir::Value b) { return a + b; }, [](ir::Value a, ir::Value b) { return a * b; },
      [](ir::Value a, ir::Value b) { return ir::minimum(a, b); },
      [](ir::Value a, ir::Value b) { return ir::maximum(a, b); }};
  Tracer::RowState& row = *tracer_.row;
  const DType dtype = row.dtype_of(element, where);
  const lang::Monoid monoid{folds.at(static_cast<int>(fold)),
                            lang::identity_of(detail::opcode_of(fold), dtype)};
  const ir::Variable carried(tracer_.builder.constant(monoid.identity, dtype));
  row.pass([&](const At& at, const lang::Span& span) {
    const ir::Value within =
        scan_lanes(monoid, span.mask(row.value_of(element, at, dtype, where), monoid.identity));
    if (tracer_.blocks > 0 || row.tiling.items == 0) row.part_rounds();
    const lang::Prefix team =
        scan_team(monoid, lang::last_lane(within), row.tiling.team.size, tracer_.capabilities.subgroup_size);
    const ir::Value earlier = carried.get();
    carried.set(monoid.combine(earlier, team.total));
    use(at, Access::wrap(monoid.combine(monoid.combine(earlier, team.before), within)));
  });
}

}  // namespace raddle::kernel
