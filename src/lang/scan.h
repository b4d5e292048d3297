#pragma once

#include <span>
#include <vector>

#include "ir/builder.h"

// Running totals across a vector's lanes and across a team's threads.

namespace raddle::lang {

/// An associative and commutative operation, and the value that it leaves others unchanged with.
struct Monoid {
  ir::Value (*combine)(ir::Value, ir::Value);
  Scalar identity;
};

/// Addition, for counting.
Monoid counting();

/// Each lane combined with the lanes before it.
ir::Value scan_lanes(const Monoid& monoid, ir::Value values);
inline ir::Value last_lane(ir::Value values) { return extract(values, values.lanes() - 1); }

struct Prefix {
  ir::Value before;  ///< Of the team's earlier threads.
  ir::Value total;   ///< Of the whole team.
};

/// Scans each of the scalars `values` across teams of `size` consecutive threads. A team that spans subgroups
/// takes barriers and shared memory, and inside a loop must pass a barrier before it comes round again.
std::vector<Prefix> scan_team(const Monoid& monoid, std::span<const ir::Value> values, int size,
                              int subgroup_size);
inline Prefix scan_team(const Monoid& monoid, ir::Value value, int size, int subgroup_size) {
  return scan_team(monoid, std::span(&value, 1), size, subgroup_size).front();
}

}  // namespace raddle::lang
