// Where each format keeps a run's codes and scales.

#include "kernels/quant/packed_reader.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"

namespace raddle::kernels {
namespace {

using Part = PackedRun::Part;

constexpr std::uint32_t in_each_byte(std::uint32_t bits) { return bits * 0x01010101; }

int alignment_of(std::int64_t offsets) {
  offsets |= piece_bytes;
  return static_cast<int>(offsets & -offsets);
}

/// Of a number that is not negative, which spares the correction that signed division needs.
Value quotient(Value number, std::int64_t divisor) {
  const auto magnitude = static_cast<std::uint64_t>(divisor);
  return std::has_single_bit(magnitude) ? number >> std::countr_zero(magnitude) : number / divisor;
}

Value as_half(Value bits) { return cast(bitcast(cast(bits, uint16), float16), float32); }

Part shifted(Part part, Value bits) {
  for (Value& word : part.words) word = word >> cast(bits, word.dtype());
  return part;
}

}  // namespace

Value block_of(const PackedLayout& layout, Value row, Value column) {
  const std::int64_t groups = ceil_div(layout.columns, layout.block_columns);
  const Value group =
      groups == 1 ? row.builder().constant(0, row.dtype()) : quotient(column, layout.block_columns);
  return layout.block_rows > 0 ? quotient(row, layout.block_rows) * groups + group : group;
}

Value LoadTape::load(Array array, Value index, int lanes, std::int64_t bytes_ahead) {
  if (next_ == loads_.size()) loads_.push_back(array.load(index, lanes, {}, bytes_ahead));
  return loads_[next_++];
}

class PackedReader::RunReader {
 public:
  RunReader(const PackedReader& matrix, Value row, Value column, int count, int lanes, LoadTape& tape)
      : matrix_(matrix),
        layout_(matrix.layout_),
        row_(row),
        column_(column),
        count_(count),
        lanes_(lanes),
        tape_(tape),
        run_{.format = layout_.format, .part_columns = count, .one = matrix.one_} {}

  PackedRun read() {
    if (!layout_.format) {
      read_plain();
    } else if (layout_.is_gguf()) {
      read_block(*layout_.format);
    } else {
      read_codes(info(*layout_.format));
    }
    return std::move(run_);
  }

 private:
  Value constant(Scalar value, DType dtype) const { return row_.builder().constant(value, dtype); }
  Value load(Array array, Value index, int lanes = 1) { return tape_.load(array, index, lanes, 0); }

  /// One request for each cache line is enough.
  std::int64_t prefetch_distance(int bytes) {
    constexpr int line_bytes = 64;
    return std::exchange(bytes_read_, bytes_read_ + bytes) % line_bytes == 0 ? matrix_.bytes_ahead_ : 0;
  }

  /// `count` bytes in the widest words that their alignment allows.
  Part words(Value offset, int count, int alignment) {
    const int piece = std::min(alignment, count);
    const int unit = std::min(piece, 4);
    const int log_unit = std::countr_zero(static_cast<unsigned>(unit));
    // A CPU spreads a word over its lanes fastest straight from memory.
    const int lanes = matrix_.is_gpu_ ? piece / unit : 1;
    Part part{.words = {}, .word_bits = 8 * unit};
    for (int at = 0; at < count / unit; at += lanes) {
      const Value loaded = tape_.load(matrix_.units_[log_unit], (offset >> log_unit) + at, lanes,
                                      prefetch_distance(lanes * unit));
      for (int lane = 0; lane < lanes; ++lane) part.words.push_back(cast(extract(loaded, lane), uint32));
    }
    return part;
  }

  /// Bytes that each hold a part of one element.
  Part bytes(Value offset, int count, int alignment) {
    if (matrix_.is_gpu_ || lanes_ == 1) return words(offset, count, alignment);
    Part part;
    for (int at = 0; at < count; at += lanes_) {
      part.words.push_back(
          cast(tape_.load(matrix_.units_[0], offset + at, lanes_, prefetch_distance(lanes_)), uint32));
    }
    return part;
  }

  Value half(Value offset) { return as_half(load(matrix_.units_[1], offset >> 1)); }

  void read_plain() {
    const int size = size_of(matrix_.elements_.dtype());
    const int lanes = matrix_.is_gpu_ ? std::min(count_, alignment_of(layout_.row_bytes) / size) : lanes_;
    const Value first = row_ * (layout_.row_bytes / size) + column_;
    Part& part = run_.parts.emplace_back();
    for (int at = 0; at < count_; at += lanes)
      part.words.push_back(load(matrix_.elements_, first + at, lanes));
  }

  void read_codes(const FormatInfo& format) {
    run_.spacing = run_.width = format.bits();
    run_.is_signed = format.kind == CodeKind::signed_integer;
    const Value offset = row_ * layout_.row_bytes + (column_ >> (format.block_codes - 1));
    const int alignment = alignment_of(layout_.row_bytes);
    Part part;
    if (format.bits() == 8) {
      part = bytes(offset, count_, alignment);
    } else if (count_ == 1) {
      part = shifted(words(offset, 1, 1), ((column_ & 1) ^ (layout_.high_nibble_first ? 1 : 0)) * 4);
    } else {
      part = words(offset, count_ / 2, alignment);
      run_.swaps_nibbles = layout_.high_nibble_first;
    }

    const Value block = block_of(layout_, row_, column_);
    if (layout_.has_scales) part.scale = cast(load(matrix_.scales_, block), float32);
    if (layout_.has_zero_points) {
      run_.zero_point = cast(load(matrix_.zero_points_, block), float32);
    } else if (format.kind == CodeKind::unsigned_integer) {
      run_.zero_point = constant(1 << (format.bits() - 1), float32);
    }
    run_.parts.push_back(std::move(part));
  }

  void read_block(Format format) {
    const FormatInfo& block = info(format);
    const Value start = row_ * layout_.row_bytes + quotient(column_, block.block_codes) * block.block_bytes;
    // A whole block's places are known while tracing.
    const Value within =
        count_ == block.block_codes ? constant(0, column_.dtype()) : column_ & (block.block_codes - 1);
    switch (format) {
      case Format::q8_0: return read_q8_0(start, within);
      case Format::q5_0: return read_q5_0(start, within);
      case Format::q4_0: return read_q4_0(start, within);
      case Format::q4_k: return read_q4_k(start, within);
      default: return read_q6_k(start, within);
    }
  }

  void set_codes(int part_columns, int width, int zero_point) {
    run_.part_columns = std::min(count_, part_columns);
    run_.width = width;
    if (zero_point != 0) run_.zero_point = constant(zero_point, float32);
  }

  /// A CPU works out all the scales of a long block in one vector.
  bool takes_whole_block() const { return !matrix_.is_gpu_ && count_ == layout_.block_columns; }

  /// Parts of a vector come cheapest from memory, since loads spread and widen them on the way.
  static Array in_memory(Value vector) {
    const Array array = vector.builder().local(vector.dtype(), vector.lanes());
    array.store(0, vector);
    return array;
  }

  /// A float16 scale, and 32 signed bytes.
  void read_q8_0(Value start, Value within) {
    set_codes(32, 8, 0);
    run_.is_signed = true;
    run_.parts.push_back(bytes(start + 2 + within, count_, 2));
    run_.parts[0].scale = half(start);
  }

  /// A float16 scale, and 16 bytes whose low nibbles come before their high ones.
  void read_q4_0(Value start, Value within) {
    set_codes(16, 4, 8);
    Part both = bytes(start + 2 + (within & 15), run_.part_columns, 2);
    both.scale = half(start);
    for (int at = 0; at < count_; at += 16) run_.parts.push_back(shifted(both, ((within + at) & 16) >> 2));
  }

  /// As Q4_0, with four bytes after the scale that hold each code's fifth bit.
  void read_q5_0(Value start, Value within) {
    set_codes(16, 5, 16);
    Part nibbles = bytes(start + 6 + (within & 15), run_.part_columns, 2);
    nibbles.scale = half(start);
    for (int at = 0; at < count_; at += 16) {
      const Value side = (within + at) & 16;
      const Value fifths = cast(load(matrix_.units_[1], (start + 2 + (side >> 3)) >> 1), uint32);
      Value first = cast(within & 15, uint32);
      Part part = shifted(nibbles, side >> 2);
      for (Value& word : part.words) {
        const int lanes = word.lanes();
        // The product moves each of four bits to a byte of its own.
        const Value bits = lanes > 1 ? splat(fifths >> first, lanes) >> row_.builder().iota(uint32, lanes)
                                     : ((fifths >> first) & 15) * 0x00204081;
        word = (word & in_each_byte(15)) | ((bits & (lanes > 1 ? 1 : in_each_byte(1))) << 4);
        first = first + lanes * part.word_bits / 8;
      }
      run_.parts.push_back(std::move(part));
    }
  }

  /// Two float16 factors; 12 bytes with a 6-bit scale and minimum for each 32 codes; and four times 32 bytes
  /// whose low nibbles come before their high ones.
  void read_q4_k(Value start, Value within) {
    set_codes(32, 4, 0);
    const std::vector<Value> head = words(start, 16, 16).words;
    // The last four groups keep their low nibbles in the third word, and their top bits above the others'.
    const auto factor_of = [&](Value group, int which) {
      const Value shift = (group & 3) * 8;
      const Value word = head[1 + which] >> shift;
      const Value late = ((head[3] >> (shift + 4 * which)) & 15) | ((word >> 2) & 48);
      const Value six_bits = cast(bitcast(select(group < 4, word & 63, late), int32), float32);
      return as_half(head[0] >> (16 * which)) * six_bits;
    };
    std::array<Array, 2> factors;
    for (int which = 0; which < 2 && takes_whole_block(); ++which)
      factors[which] = in_memory(factor_of(row_.builder().iota(uint32, 8), which));
    for (int at = 0; at < count_; at += 32) {
      const Value place = within + at;
      const Value group = cast(place >> 5, uint32);
      const Value offset = start + 16 + (place >> 6) * 32 + (place & 31);
      Part part = shifted(bytes(offset, run_.part_columns, 16), (group & 1) * 4);
      part.scale = takes_whole_block() ? factors[0].load(at / 32) : factor_of(group, 0);
      part.minimum = takes_whole_block() ? factors[1].load(at / 32) : factor_of(group, 1);
      run_.parts.push_back(std::move(part));
    }
  }

  /// 128 bytes of low nibbles, 64 of top pairs of bits, a signed byte to scale each 16 codes, and a float16
  /// factor. Each half of the block has its own half of each.
  void read_q6_k(Value start, Value within) {
    // A CPU puts 32 codes together in the bytes of one vector, before it widens them.
    const bool joins_bytes = !matrix_.is_gpu_ && count_ >= 32;
    set_codes(16, joins_bytes ? 8 : 6, joins_bytes ? 0 : 32);
    run_.is_signed = joins_bytes;
    const auto codes_at = [&](Value place) {
      const auto bits_at = [&](Value offset, Value shift) {
        return shifted(joins_bytes ? Part{{tape_.load(matrix_.units_[0], offset, 32, prefetch_distance(32))}}
                                   : bytes(offset, run_.part_columns, 2),
                       shift);
      };
      const Value side = place >> 7;
      Part part = bits_at(start + side * 64 + (place & 63), (place & 64) >> 4);
      const Part top = bits_at(start + 128 + side * 32 + (place & 31), (place & 96) >> 4);
      for (std::size_t i = 0; i < part.words.size(); ++i)
        part.words[i] = (part.words[i] & in_each_byte(15)) | ((top.words[i] & in_each_byte(3)) << 4);
      return part;
    };
    const Value factor = half(start + 208);
    const auto scales_at = [&](Value place, int lanes) {
      return factor *
             cast(bitcast(load(matrix_.units_[0], start + 192 + (place >> 4), lanes), int8), float32);
    };
    const Array scales = takes_whole_block() ? in_memory(scales_at(within, 16)) : Array();
    Array joined;
    for (int at = 0; at < count_; at += 16) {
      if (joins_bytes && at % 32 == 0) joined = in_memory(codes_at(within + at).words[0] - 32);
      Part part = joins_bytes ? Part() : codes_at(within + at);
      for (int lane = 0; joins_bytes && lane < 16; lane += lanes_)
        part.words.push_back(cast(joined.load(at % 32 + lane, lanes_), uint32));
      part.scale = takes_whole_block() ? scales.load(at / 16) : scales_at(within + at, 1);
      run_.parts.push_back(std::move(part));
    }
  }

  const PackedReader& matrix_;
  const PackedLayout& layout_;
  Value row_;
  Value column_;
  int count_;
  int lanes_;
  LoadTape& tape_;
  PackedRun run_;
  int bytes_read_ = 0;
};

PackedReader::PackedReader(Builder& builder, const Problem& problem, const PackedLayout& layout,
                           int first_operand)
    : layout_(layout), is_gpu_(builder.kernel().threads > 1), one_(builder.constant(1, uint32)) {
  if (is_gpu_) {
    const Value batches = builder.argument(static_cast<int>(problem.scalars.size()), int32);
    one_ = bitcast(minimum(builder.thread_id() + batches, 1), uint32);
  }
  const auto array = [&](int operand) { return builder.global(operand, problem.operand_dtypes[operand]); };
  if (layout.format) {
    units_ = {builder.global(first_operand, uint8), builder.global(first_operand, uint16),
              builder.global(first_operand, uint32)};
  } else {
    elements_ = array(first_operand);
  }
  if (layout.has_scales) scales_ = array(first_operand + 1);
  if (layout.has_zero_points) zero_points_ = array(first_operand + layout.operands() - 1);
}

PackedRun PackedReader::read(Value row, Value column, int count, int lanes, LoadTape* tape) const {
  LoadTape unused;
  return RunReader(*this, row, column, count, lanes, tape != nullptr ? *tape : unused).read();
}

}  // namespace raddle::kernels
