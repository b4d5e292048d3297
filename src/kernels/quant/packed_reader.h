#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/fused_code.h"
#include "kernels/quant/packed_layout.h"

// Each format's decoding, which every quantised kernel traces.

namespace raddle::kernels {

/// Neighbouring elements of one row, still packed in registers.
struct PackedRun {
  /// Elements that share a scale.
  struct Part {
    /// Scalars that each pack `word_bits` of codes, or on a CPU vectors with a code in each lane. For a plain
    /// matrix, vectors of its elements.
    std::vector<Value> words;
    int word_bits = 8;
    Value scale = {};
    Value minimum = {};  ///< Subtracted after scaling.
  };

  std::optional<Format> format = {};
  std::vector<Part> parts = {};
  int part_columns = 0;
  int spacing = 8;  ///< From one code to the next, in bits.
  int width = 8;    ///< Of a code.
  bool swaps_nibbles = false;
  bool is_signed = false;  ///< The codes are in two's complement.
  Value zero_point = {};   ///< If it may be other than 0.
  /// The uint32 1, which a GPU's compiler does not know to be so. Masks that are made of it stay in
  /// registers, and then one instruction both masks a code and sets its exponent: it can hold only one
  /// constant.
  Value one = {};

  const Part& part_at(int first) const { return parts[first / part_columns]; }
  /// The float32 codes from `first` on, less their zero point.
  Value codes(int first, int lanes) const;
  /// The same, scaled.
  Value values(int first, int lanes) const;
};

/// The index of an element's scale and zero point.
Value block_of(const PackedLayout& layout, Value row, Value column);

/// Lets a kernel start a run's loads long before it decodes them: it traces `read` once to record the loads,
/// and again to replay them. What either leaves unused is dropped from the kernel.
class LoadTape {
 public:
  LoadTape() = default;
  explicit LoadTape(std::vector<Value> recorded) : loads_(std::move(recorded)) {}

  Value load(Array array, Value index, int lanes, std::int64_t bytes_ahead);
  const std::vector<Value>& loads() const { return loads_; }

 private:
  std::vector<Value> loads_;
  std::size_t next_ = 0;
};

/// A packed matrix inside a kernel.
class PackedReader {
 public:
  /// Its operands start at `first_operand` of the problem's.
  PackedReader(Builder& builder, const Problem& problem, const PackedLayout& layout, int first_operand);

  /// Makes a CPU fetch the codes that lie this many rows further on.
  void prefetch_rows(int rows) { bytes_ahead_ = rows * layout_.row_bytes; }

  /// `count` divides `column` and a `longest_run`. The run must be decoded `lanes` at a time: a divisor of
  /// `count` that is at most `most_lanes`.
  PackedRun read(Value row, Value column, int count, int lanes, LoadTape* tape = nullptr) const;

  static constexpr int most_lanes = 16;

 private:
  class RunReader;

  PackedLayout layout_;
  bool is_gpu_;
  Value one_;
  std::int64_t bytes_ahead_ = 0;
  Array elements_;              ///< Of a plain matrix.
  std::array<Array, 3> units_;  ///< The data as 1, 2 and 4 bytes.
  Array scales_;
  Array zero_points_;
};

}  // namespace raddle::kernels
