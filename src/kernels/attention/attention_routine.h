#pragma once

#include "kernels/attention/attention_geometry.h"
#include "kernels/attention/score_program.h"
#include "kernels/routine.h"

namespace raddle::kernels {

/// Operands: q, k, v, and those that the geometry and the program name.
class AttentionRoutine final : public Routine {
 public:
  /// Splitting the keys takes one more binding, for a workspace. `checked_extent` is for the program's
  /// gathers.
  AttentionRoutine(const AttentionGeometry& geometry, ScoreProgram program, bool may_split_keys,
                   std::optional<std::int64_t> checked_extent);

  const AttentionGeometry& geometry() const { return geometry_; }
  const ScoreProgram& program() const { return program_; }

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;
  std::unique_ptr<Variant> reference(const runtime::Capabilities& capabilities) const override;

 private:
  AttentionGeometry geometry_;
  ScoreProgram program_;
  bool may_split_keys_;
};

inline const AttentionGeometry& attention_of(const Problem& problem) {
  return routine_of<AttentionRoutine>(problem).geometry();
}
inline const ScoreProgram& program_of(const Problem& problem) {
  return routine_of<AttentionRoutine>(problem).program();
}

/// Whether q, k and v can all be read 16 bytes at a time.
inline bool has_aligned_operands(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  std::int64_t bits = at.key_size | at.value_size;
  for (const auto& strides : {at.q_strides, at.k_strides, at.v_strides})
    bits |= strides[0] | strides[1] | strides[2];
  return bits * size_of(at.dtype) % piece_bytes == 0 && is_piece_aligned(problem, 0) &&
         is_piece_aligned(problem, 1) && is_piece_aligned(problem, 2);
}

/// Whether a kernel may keep bare products as its scores, and scale them inside their exponentials. That
/// saves an instruction a score.
inline bool can_scale_late(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  return at.mask != MaskKind::additive && at.scale > 0 && program_of(problem).new_score < 0;
}

/// Whether the values are the first columns of the keys, as in latent attention.
inline bool has_values_in_keys(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  return problem.bindings[1].memory == problem.bindings[2].memory &&
         problem.bindings[1].offset == problem.bindings[2].offset && at.k_strides == at.v_strides &&
         at.value_size < at.key_size;
}

}  // namespace raddle::kernels
