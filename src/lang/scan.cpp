#include "lang/scan.h"

#include <algorithm>

#include "lang/gpu.h"

namespace raddle::lang {
namespace {

/// From runs of `width` threads to runs `fan` times as long, through shared memory.
void widen_runs(const Monoid& monoid, std::vector<Prefix>& prefixes, int width, int fan) {
  Builder& builder = prefixes[0].total.builder();
  const DType dtype = prefixes[0].total.dtype();
  const int runs = builder.kernel().threads / width;
  const int count = static_cast<int>(prefixes.size());
  const Array totals = builder.shared(dtype, std::int64_t{runs} * count);
  const Value run = builder.thread_id() / width;
  builder.when(builder.thread_id() % width == 0, [&] {
    for (int i = 0; i < count; ++i) totals.store(run + i * runs, prefixes[i].total);
  });
  barrier(builder);
  for (int i = 0; i < count; ++i) {
    const Value neighbours = totals.load(run / fan * fan + i * runs, fan);
    Value before = builder.constant(monoid.identity, dtype);
    Value total = extract(neighbours, 0);
    for (int next = 1; next < fan; ++next) {
      before = select(run % fan == next, total, before);
      total = monoid.combine(total, extract(neighbours, next));
    }
    prefixes[i] = {monoid.combine(before, prefixes[i].before), total};
  }
}

}  // namespace

Monoid counting() {
  return {[](Value a, Value b) { return a + b; }, 0};
}

Value scan_lanes(const Monoid& monoid, Value values) {
  for (int distance = 1; distance < values.lanes(); distance *= 2)
    values = monoid.combine(shift_lanes(values, distance, monoid.identity), values);
  return values;
}

std::vector<Prefix> scan_team(const Monoid& monoid, std::span<const Value> values, int size,
                              int subgroup_size) {
  constexpr int widest_fan = 8;
  Builder& builder = values[0].builder();
  int width = std::min(size, subgroup_size);
  std::vector<Prefix> prefixes;
  prefixes.reserve(values.size());
  for (Value total : values) {
    Value before = builder.constant(monoid.identity, total.dtype());
    for (int distance = 1; distance < width; distance *= 2) {
      const Value other = builder.append(Op::shuffle_xor, total.type(), {total}, distance);
      before = select((builder.thread_id() & distance) != 0, monoid.combine(other, before), before);
      total = monoid.combine(total, other);
    }
    prefixes.push_back({before, total});
  }
  for (; width < size; width *= widest_fan)
    widen_runs(monoid, prefixes, width, std::min(size / width, widest_fan));
  return prefixes;
}

}  // namespace raddle::lang
