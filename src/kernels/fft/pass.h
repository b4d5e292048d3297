#pragma once

#include <cstdint>

#include "kernels/routine.h"

// One trip through memory of a Fourier transform: many lines, each short enough to stay on the chip. Every
// array is of real numbers, and a complex point is two of them.

namespace raddle::kernels::fft {

/// A real signal has a spectrum of `n / 2 + 1` bins. One of even length is transformed as half as many
/// complex points, each a pair of samples.
enum class Form : std::uint8_t { complex, from_real, from_pairs, to_real, to_pairs };

/// Where the input or the output lies.
struct Side {
  Strides line_strides = {};
  std::int64_t point_stride = 2;
  std::int64_t part_stride = 1;  ///< From a point's real part to its imaginary one.
  bool conjugated = false;       ///< Kernels only go forward: the inverse conjugates both sides.
};

struct Pass {
  Form form = Form::complex;
  std::int64_t length = 1;  ///< In complex points.
  Shape lines = {};         ///< At least one axis.
  Side input = {};
  Side output = {};
  double scale = 1;
  /// In the later passes of a long transform, point `r` of a line is first multiplied by the root of unity
  /// of this order to the power `r * j`, where `j` is the line's place under `twiddle_strides`.
  std::int64_t twiddle_order = 1;
  Strides twiddle_strides = {};
  bool windowed = false;  ///< Each real sample is first multiplied by its entry in `window_operand`.
  bool squared = false;   ///< The output is each bin's squared magnitude.

  bool in_pairs() const { return form == Form::from_pairs || form == Form::to_pairs; }
  bool reads_complex() const { return form != Form::from_real; }
  bool writes_complex() const { return form != Form::to_real && !squared; }
  std::int64_t input_points() const {
    return form == Form::to_real ? length / 2 + 1 : length + (form == Form::to_pairs ? 1 : 0);
  }
  std::int64_t output_points() const {
    return form == Form::from_real ? length / 2 + 1 : length + (form == Form::from_pairs ? 1 : 0);
  }
};

inline constexpr int input_operand = 0;
inline constexpr int table_operand = 1;  ///< See `Tables`.
inline constexpr int window_operand = 2;

class PassRoutine final : public Routine {
 public:
  explicit PassRoutine(Pass pass);

  const Pass& pass() const { return pass_; }
  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;

 private:
  Pass pass_;
};

inline const Pass& pass_of(const Problem& problem) { return routine_of<PassRoutine>(problem).pass(); }
/// The dtype of every array, as kernels see it.
inline DType precision_of(const Problem& problem) { return real_dtype_of(problem.operand_dtypes[0]); }

/// The longest padded length of a pass whose lines are each contiguous.
std::int64_t longest_pass(const runtime::Capabilities& capabilities, DType dtype);

}  // namespace raddle::kernels::fft
