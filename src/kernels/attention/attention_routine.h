#pragma once

#include "kernels/attention/attention_geometry.h"
#include "kernels/routine.h"

namespace raddle::kernels {

/// Operands: q, k, v and any mask.
class AttentionRoutine final : public Routine {
 public:
  explicit AttentionRoutine(const AttentionGeometry& geometry);

  const AttentionGeometry& geometry() const { return geometry_; }

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;
  std::unique_ptr<Variant> reference(const runtime::Capabilities& capabilities) const override;

 private:
  AttentionGeometry geometry_;
};

inline const AttentionGeometry& attention_of(const Problem& problem) {
  return routine_of<AttentionRoutine>(problem).geometry();
}

}  // namespace raddle::kernels
