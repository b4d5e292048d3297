#pragma once

#include "core/format.h"
#include "kernels/recurrent/gated_delta.h"
#include "lang/team.h"

// The gated delta rule takes a chunk of times at once. With `S` the state before it, `E[i]` the decay up to
// time `i` and `D[i][j]` that from `j` to `i`, and with `n` and `m` the factors that normalise keys and scale
// queries:
//
//   w[i] = n[i] beta[i] (v[i] - n[i] (E[i] k[i] S + sum over j < i of D[i][j] (k[i] . k[j]) w[j]))
//   o[i] = m[i] (E[i] q[i] S + sum over j <= i of D[i][j] (q[i] . k[j]) w[j])
//   S'   = E[last] S + sum over j of D[last][j] outer(k[j], w[j])
//
// All that touches `S` is then a matrix product, and its columns are independent. Decays are products, not
// exponentials of differences, so a gate that forgets everything is exact.

namespace raddle::kernels {

/// The arguments and arrays of each of its kernels.
struct DeltaCode {
  enum Operand : std::uint8_t { q, k, v, g, beta, last_state, first_state };

  /// A head of one sample.
  struct Head {
    Value row;  ///< Among all the samples' heads.
    std::array<Value, 5> origins;
    Value output;
  };

  DeltaCode(FusedCode& fused, const DeltaGeometry& geometry);
  static void add_arguments(const Problem& problem, const DeltaGeometry& geometry, Launcher& launcher);

  Head head(Value row) const;
  Array array(Operand operand) const { return operand_array(code, operand); }
  Value at(Operand operand, const Head& head, Value time) const {
    return head.origins[operand] + time * strides[operand][1];
  }
  Value output_at(const Head& head, Value time) const { return head.output + time * heads * value_size; }
  Value state_at(const Head& head, Value key_row, Value column) const {
    return (head.row * key_size + key_row) * value_size + column;
  }
  bool has_first_state() const { return code.problem().operand_dtypes.size() > first_state; }

  /// The element of `g` or `beta` as it is stored. A time past the end repeats the last.
  Value gate(Operand operand, const Head& head, Value time) const {
    return array(operand).load(at(operand, head, minimum(time, length - 1)));
  }
  // Past the end, these leave the state as it is.
  Value decay(Value stored, Value time) const { return select(time < length, exp(cast(stored, wide)), 1); }
  Value rate(Value stored, Value time) const { return select(time < length, cast(stored, wide), 0); }
  /// What brings a vector to unit length, if that is asked for.
  Value norm_factor(FunctionRef<Value()> squared_length) const;

  const FusedCode& code;
  DType wide;
  int key_size;
  std::int64_t value_size;
  std::int64_t heads_per_key;
  bool normalizes;
  Value length;
  Value heads;
  Value scale;
  std::array<std::array<Value, 3>, 5> strides;
};

/// On a CPU: a task keeps `width` columns of a head's state, and multiplies in registers.
struct VectorTiling {
  int chunk = 1;
  int lanes = 1;
  int width = 1;
  int key_lanes = 1;

  std::string name() const { return text("chunks of {}, {} columns by {}", chunk, width, lanes); }
};
ir::Kernel trace_delta_in_vectors(const Problem& problem, const DeltaGeometry& geometry,
                                  const VectorTiling& tiling);

/// On any GPU, with chunks of one, which need the fewest multiplications: a team keeps `lanes` columns in
/// registers.
struct StepTiling {
  lang::TeamShape team;
  int lanes = 1;
  int key_lanes = 1;
  int ahead = 1;  ///< The times whose loads are in flight.

  std::string name() const {
    return text("steps, {} teams of {} by {}, {} ahead", team.teams, team.size, lanes, ahead);
  }
};
/// Its last argument is the number of teams.
ir::Kernel trace_delta_in_steps(const Problem& problem, const DeltaGeometry& geometry,
                                const StepTiling& tiling, int subgroup_size);

/// With matrix fragments: each subgroup keeps 16 columns, and a chunk is 16 times. A first kernel solves
/// every chunk's triangle at once, into two workspaces.
struct FragmentTiling {
  static constexpr int matrix_elements =
      2 * ir::tile_size * ir::tile_size;                     ///< Of a chunk, in the operands' dtype.
  static constexpr int factor_elements = 4 * ir::tile_size;  ///< In float32.

  int subgroups = 1;
  int stages = 2;

  int width() const { return subgroups * ir::tile_size; }
  std::int64_t shared_bytes(int key_size) const;
};
ir::Kernel trace_delta_triangles(const Problem& problem, const DeltaGeometry& geometry, int subgroup_size);
ir::Kernel trace_delta_in_fragments(const Problem& problem, const DeltaGeometry& geometry,
                                    const FragmentTiling& tiling, int subgroup_size);

}  // namespace raddle::kernels
