#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "raddle/tensor.h"

namespace raddle::nn {

/// Llama 3's stretch of the slow rotations. The names are those of a checkpoint's `rope_scaling`.
struct Llama3Scaling {
  double factor = 8;
  double low_freq_factor = 1;
  double high_freq_factor = 4;
  std::int64_t original_max_position_embeddings = 8192;
};

/// YaRN's stretch of the slow rotations, with the names of a checkpoint's `rope_scaling`.
struct YarnScaling {
  double factor = 1;
  std::int64_t original_max_position_embeddings = 4096;
  double beta_fast = 32;  ///< Pairs that turn more often than this in the original context are left alone.
  double beta_slow = 1;   ///< Those that turn less often are stretched by the whole factor.
  /// Scales the rotated elements. By default `m(1)`, where `m(s) = 1 + 0.1 * s * log(factor)`, or
  /// `m(mscale) / m(mscale_all_dim)` if neither is 0.
  std::optional<double> attention_factor = {};
  double mscale = 0;
  double mscale_all_dim = 0;
  bool truncate = true;  ///< Widens the blend between the two to whole pairs.
};

/// How the axes of a position share the pairs.
enum class SectionLayout : std::uint8_t {
  consecutive,  ///< Each has a run of the usual frequencies, as in Qwen2-VL's text model.
  cyclic,       ///< They take the usual frequencies in turn, and the first has what is left, as in Qwen3-VL.
  independent,  ///< Each has a run with its own frequencies from 1 down, as in vision encoders.
};

struct RopeOptions {
  std::int64_t offset = 0;  ///< The position of the first row, or what is added to `positions`.
  double base = 10000;
  bool interleaved = false;  ///< Rotates neighbours, instead of element `i` with `i + size / 2`.
  std::optional<Llama3Scaling> scaling = {};
  std::optional<YarnScaling> yarn = {};
  /// Each row's position, integer or float: `[length]`, or with all but the last axis of `x`, any of size 1.
  /// With `sections`, a first axis more holds the position along each of them.
  Tensor positions = {};
  std::optional<std::int64_t> rotary_size = {};  ///< Rotates only this many leading elements of a row.
  std::vector<std::int64_t> sections = {};       ///< How many pairs each axis of a position turns.
  SectionLayout section_layout = SectionLayout::consecutive;
};

/// Rotary position embedding on `[..., length, size]`.
RADDLE_API Tensor rope(const Tensor& x, const RopeOptions& options = {});

/// ALiBi's slope for each head. For a power of two they fall evenly in the exponent, to `2^-max_bias`.
RADDLE_API Tensor alibi_slopes(std::int64_t heads, double max_bias = 8, DType dtype = float32,
                               Device device = {});
/// `[heads, queries, keys]` to add to attention's scores: each head's slope times minus the distance between
/// query and key. The last query is aligned with the last key.
RADDLE_API Tensor alibi_bias(const Tensor& slopes, std::int64_t queries, std::int64_t keys);

struct SinusoidalOptions {
  double base = 10000;
  bool interleaved = false;  ///< Each sine is next to its cosine, instead of all the sines coming first.
  bool endpoint = false;     ///< The last frequency is `1 / base` itself, as in Whisper.
  DType dtype = float32;
};

/// The sines and cosines of `positions` at `size / 2` frequencies, along a new last axis.
RADDLE_API Tensor sinusoidal(const Tensor& positions, std::int64_t size, SinusoidalOptions options = {});

}  // namespace raddle::nn
