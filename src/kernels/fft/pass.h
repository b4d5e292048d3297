#pragma once

#include <cstdint>

#include "kernels/routine.h"

// One trip through memory of a Fourier transform: many lines, each short enough to stay on the chip. Every
// array is of real numbers, and a complex point is two of them.

namespace raddle::kernels::fft {

/// A real signal has a spectrum of `n / 2 + 1` bins. One of even length is transformed as half as many
/// complex points, each a pair of samples.
enum class Form : std::uint8_t { complex, from_real, from_pairs, to_real, to_pairs };

/// The steps of Bluestein's algorithm that ride on the passes of a convolution too long for one. Each
/// multiplies points by the complex entries of `weight_operand` at their places in the padded signal.
enum class Weighting : std::uint8_t {
  none,
  input,     ///< Before the transform. Places past the signal hold zeros.
  spectrum,  ///< After it. The products are conjugated and transformed again, which starts the way back.
  output,    ///< After it, and after conjugating. Places past the signal are not written.
};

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
  bool windowed = false;  ///< Each real sample is first multiplied by its entry in `weight_operand`.
  bool squared = false;   ///< The output is each bin's squared magnitude.
  /// A GPU takes the last lines first, which are still in its cache if the pass before wrote them last.
  bool runs_backward = false;
  Weighting weighting = Weighting::none;
  std::int64_t columns = 1;        ///< For weights, point `r` of a line has the place `r * columns + j`.
  std::int64_t signal_length = 0;  ///< At most half of the places, rounded up.

  bool in_pairs() const { return form == Form::from_pairs || form == Form::to_pairs; }
  bool reads_complex() const { return form != Form::from_real; }
  bool writes_complex() const { return form != Form::to_real && !squared; }
  std::int64_t input_points() const {
    if (weighting == Weighting::input) return (length + 1) / 2;
    return form == Form::to_real ? length / 2 + 1 : length + (form == Form::to_pairs ? 1 : 0);
  }
  std::int64_t output_points() const {
    if (weighting == Weighting::output) return (length + 1) / 2;
    return form == Form::from_real ? length / 2 + 1 : length + (form == Form::from_pairs ? 1 : 0);
  }
};

inline constexpr int input_operand = 0;
inline constexpr int table_operand = 1;  ///< See `Tables`.
inline constexpr int weight_operand = 2;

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
