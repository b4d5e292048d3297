#include "kernels/quant/nibble_lanes.h"

#include <algorithm>

#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

constexpr int codes_operand = 1;

/// The upper half of a word is shifted down first, so that no worth is large enough to flush an input to 0.
constexpr int shift_of(int place) { return place % 4 * 4; }

}  // namespace

int NibbleLanes::lanes_for(const PackedProduct& product, const runtime::Capabilities& capabilities) {
  const PackedLayout& layout = product.right.layout;
  if (capabilities.native != runtime::NativeTarget::host || product.left.layout.format ||
      (layout.format != Format::int4 && layout.format != Format::uint4)) {
    return 0;
  }
  const int widest = std::min(capabilities.vector_lanes, 16);
  for (const int lanes : {widest, widest / 2}) {
    const int run = word_codes * lanes;
    const bool holds_whole_groups = layout.block_columns % word_codes == 0 && run % layout.block_columns == 0;
    if (product.k % run == 0 && (holds_whole_groups || layout.longest_run(run) == run)) return lanes;
  }
  return 0;
}

ir::Kernel NibbleLanes::trace_rearrangement(const Problem& problem, int lanes) {
  const PackedProduct& product = product_of(problem);
  Builder builder("rearrange");
  const Array plain = builder.global(0, problem.operand_dtypes[0]);
  const Array rearranged = builder.global(1, float32);
  const std::int64_t runs = product.k / word_codes / lanes;
  const Value first = builder.group_id(int64) * runs;
  builder.loop(first, first + runs, 1, [&](Value run) {
    const Value word = (run * lanes + builder.iota(int64, lanes)) * word_codes;
    const Value target = run * rearranged_size(std::int64_t{word_codes} * lanes);
    Value total;
    for (int place = 0; place < word_codes; ++place) {
      const Value x =
          cast(plain.load(word + (place ^ (product.right.layout.high_nibble_first ? 1 : 0))), float32);
      const Value divided = x * (1.0 / (1 << shift_of(place)));
      rearranged.store(target + place * lanes, divided);
      total = total ? total + x : x;
    }
    rearranged.store(target + word_codes * lanes, total);
  });
  return builder.take();
}

NibbleLanes::NibbleLanes(FusedCode& code, int lanes, int rows_ahead)
    : code_(code),
      layout_(product_of(code.problem()).right.layout),
      rearranged_(code.next_array(float32)),
      lanes_(lanes),
      rows_ahead_(rows_ahead) {}

Value NibbleLanes::group_entries(int operand, Value row, Value k) const {
  const auto groups =
      static_cast<int>(std::max<std::int64_t>(std::int64_t{word_codes} * lanes_ / layout_.block_columns, 1));
  const Value entries = cast(operand_array(code_, operand).load(block_of(layout_, row, k), groups), float32);
  const Value lane = code_.builder().iota(int32, lanes_);
  Value spread = extract(entries, 0);
  for (int group = 1; group < groups; ++group)
    spread = select(lane >= group * lanes_ / groups, extract(entries, group), spread);
  return spread;
}

NibbleLanes::Run NibbleLanes::read_codes(Value row, Value k) const {
  const Array words = code_.builder().global(codes_operand, uint32);
  Run run{words.load(row * (layout_.row_bytes / 4) + (k >> 3), lanes_, {}, rows_ahead_ * layout_.row_bytes)};
  const bool is_signed = layout_.format == Format::int4;
  if (is_signed) run.words = run.words ^ 0x88888888;
  if (layout_.has_scales) run.scales = group_entries(codes_operand + 1, row, k);
  run.zero_points = code_.builder().constant(8, float32);
  if (layout_.has_zero_points) {
    const Value given = group_entries(layout_.operands(), row, k);
    run.zero_points = is_signed ? given + 8 : given;
  }
  return run;
}

std::vector<Value> NibbleLanes::read_plain(Value row, Value k) const {
  const Value first = row * rearranged_size(layout_.columns) + k + (k >> 3);
  std::vector<Value> vectors(word_codes + 1);
  for (int i = 0; i <= word_codes; ++i) vectors[i] = rearranged_.load(first + i * lanes_, lanes_);
  return vectors;
}

Value NibbleLanes::add_products(Value sum, const std::vector<Value>& plain, const Run& run) {
  Value partial = plain[word_codes] * -run.zero_points;
  for (int place = 0; place < word_codes; ++place) {
    const Value code = (run.words >> (place / 4 * 16)) & (15 << shift_of(place));
    partial = fma(plain[place], cast(bitcast(code, int32), float32), partial);
  }
  return run.scales ? fma(partial, run.scales, sum) : sum + partial;
}

}  // namespace raddle::kernels
