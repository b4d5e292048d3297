#pragma once

#include "kernels/quant/packed_product.h"

namespace raddle::kernels {

/// How a CPU multiplies plain rows by 4-bit integers. Each lane loads a word, and takes its eight codes where
/// they lie, with one mask and one conversion each. The plain rows are first rearranged to match: each run
/// becomes a vector for each place in the word, divided by that place's worth, and a vector of their sums.
class NibbleLanes {
 public:
  static constexpr int word_codes = 8;

  /// The lanes that suit the product, or 0 if this way does not.
  static int lanes_for(const PackedProduct& product, const runtime::Capabilities& capabilities);
  static std::int64_t rearranged_size(std::int64_t columns) {
    return columns / word_codes * (word_codes + 1);
  }
  /// A workgroup for each row. It binds the plain operand, and then its float32 rearrangement.
  static ir::Kernel trace_rearrangement(const Problem& problem, int lanes);

  NibbleLanes(FusedCode& code, int lanes, int rows_ahead);

  struct Run {
    Value words;  ///< Of unsigned codes.
    Value scales = {};
    Value zero_points = {};
  };
  Run read_codes(Value row, Value k) const;
  std::vector<Value> read_plain(Value row, Value k) const;
  static Value add_products(Value sum, const std::vector<Value>& plain, const Run& run);

 private:
  /// For each lane, the entry of its group.
  Value group_entries(int operand, Value row, Value k) const;

  const FusedCode& code_;
  const PackedLayout& layout_;
  Array rearranged_;
  int lanes_;
  int rows_ahead_;
};

}  // namespace raddle::kernels
