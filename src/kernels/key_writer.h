#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/hash.h"
#include "core/layout.h"
#include "runtime/backend.h"

namespace raddle::kernels {

/// What a GPU moves in one access.
inline constexpr int piece_bytes = 16;

/// Kernels are specialised on strides of 0 and 1, and take the others as arguments.
constexpr std::uint64_t stride_class(std::int64_t stride) { return stride == 0 || stride == 1 ? stride : 2; }

/// Collects a problem's key, and the largest index that its kernels will form.
class KeyWriter {
 public:
  explicit KeyWriter(std::vector<std::uint64_t>& words) : words_(words) { words.clear(); }

  /// Packs up to four fields of 16 bits into a word.
  template <typename... Fields>
  requires(sizeof...(Fields) <= 4) void fields(Fields... values) {
    std::uint64_t word = 0;
    ((word = word << 16 | static_cast<std::uint16_t>(values)), ...);
    words_.push_back(word);
  }
  void word(std::uint64_t value) { words_.push_back(value); }
  void name(std::string_view letters) { word(digest_of(letters).low); }
  void reach(std::int64_t index) { largest_index_ = std::max(largest_index_, index); }

  /// An anchor's operand with at least two axes. Returns whether its lines are made of whole, aligned pieces.
  bool operand(const runtime::Binding& binding, DType dtype, const Shape& extents, const Strides& strides) {
    reach(reach_of(extents, strides).count());
    const int size = size_of(dtype);
    const int last = extents.size() - 1;
    const int line = strides[last] == 1 || strides[last - 1] != 1 ? last : last - 1;
    std::int64_t bits = binding.offset | (extents[line] * size);
    for (int axis = 0; axis <= last; ++axis) bits |= axis == line ? 0 : strides[axis] * size;
    const bool aligned = strides[line] == 1 && bits % piece_bytes == 0;
    fields(aligned, stride_class(strides[last - 1]), stride_class(strides[last]));
    return aligned;
  }

  std::int64_t largest_index() const { return largest_index_; }

 private:
  std::vector<std::uint64_t>& words_;
  std::int64_t largest_index_ = 0;
};

}  // namespace raddle::kernels
