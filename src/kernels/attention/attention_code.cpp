#include <numbers>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"

namespace raddle::kernels {

std::int64_t AttentionCode::workspace_row_length(const AttentionGeometry& geometry) {
  return round_up(geometry.value_size + 1, 8);
}

AttentionCode::AttentionCode(FusedCode& code, bool splits_keys)
    : mask_kind_(attention_of(code.problem()).mask),
      causal_(attention_of(code.problem()).causal),
      row_length_(workspace_row_length(attention_of(code.problem()))) {
  const DType dtype = attention_of(code.problem()).dtype;
  for (Value* size : {&heads, &queries, &keys, &parts, &part_length}) *size = code.next_argument();
  if (!splits_keys) parts = code.index(1);
  scale = code.next_argument(accumulator_of(dtype));
  int binding = 0;
  for (Operand* operand : {&q, &k, &v})
    *operand = {code.builder().global(binding++, dtype), code.next_arguments<3>()};
  mask_.strides = code.next_arguments<3>();
  mask_key_stride_ = code.next_argument();
  if (mask_kind_ != MaskKind::none) {
    mask_.array =
        code.builder().global(binding, mask_kind_ == MaskKind::keep ? bool_ : accumulator_of(dtype));
  }
  if (splits_keys) workspace = code.next_array(accumulator_of(dtype));
}

void AttentionCode::add_arguments(const AttentionGeometry& geometry, std::int64_t part_length,
                                  const runtime::Block& workspace, Launcher& launcher) {
  const std::uint64_t scale = to_bits(geometry.scale * std::numbers::log2e, accumulator_of(geometry.dtype));
  launcher.add({geometry.heads, geometry.queries, geometry.keys, ceil_div(geometry.keys, part_length),
                part_length, static_cast<std::int64_t>(scale)});
  for (const auto& strides : {geometry.q_strides, geometry.k_strides, geometry.v_strides})
    launcher.add(strides);
  launcher.add(geometry.mask_strides);
  if (workspace) launcher.add(workspace.binding());
}

Value AttentionCode::masked(Value score, Value batch, Value head, Value query, Value key) const {
  if (mask_kind_ == MaskKind::none) return score;
  const Scalar hidden = lowest_of(score.dtype());
  const Value entry = mask_.array.load(mask_.at(batch, head, query) + key * mask_key_stride_);
  if (mask_kind_ == MaskKind::keep) return select(entry, score, hidden);
  // The largest finite entries, which callers use in place of infinity, must stay finite in base 2.
  const double largest = score.dtype() == float32 ? 2e38 : 1e308;
  return select(entry == hidden, hidden, fma(maximum(entry, -largest), std::numbers::log2e, score));
}

}  // namespace raddle::kernels
