#include "core/numbers.h"
#include "kernels/recurrent/delta_kernels.h"

namespace raddle::kernels {

DeltaCode::DeltaCode(FusedCode& fused, const DeltaGeometry& geometry)
    : code(fused),
      wide(fused.problem().operand_dtypes[last_state]),
      key_size(static_cast<int>(geometry.key_size)),
      value_size(geometry.value_size),
      heads_per_key(geometry.heads / geometry.key_heads),
      normalizes(geometry.normalizes),
      length(fused.next_argument()),
      heads(fused.next_argument()),
      scale(fused.next_argument(wide)) {
  for (std::array<Value, 3>& three : strides) three = fused.next_arguments<3>();
}

void DeltaCode::add_arguments(const Problem& problem, const DeltaGeometry& geometry, Launcher& launcher) {
  const std::uint64_t scale_bits = to_bits(geometry.scale, problem.operand_dtypes[last_state]);
  launcher.add({geometry.length, geometry.heads, static_cast<std::int64_t>(scale_bits)});
  for (const Strides3& three : geometry.strides) launcher.add(three);
}

DeltaCode::Head DeltaCode::head(Value row) const {
  const Value batch = row / heads;
  const Value own = row % heads;
  Head result{.row = row, .origins = {}, .output = (batch * length * heads + own) * value_size};
  for (const Operand operand : {q, k, v, g, beta}) {
    const Value within = (operand <= k ? own / heads_per_key : own) * strides[operand][2];
    result.origins[operand] = batch * strides[operand][0] + within;
  }
  return result;
}

Value DeltaCode::norm_factor(FunctionRef<Value()> squared_length) const {
  return normalizes ? 1 / sqrt(squared_length() + 1e-6) : code.builder().constant(1, wide);
}

}  // namespace raddle::kernels
