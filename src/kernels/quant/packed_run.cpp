// From codes in registers to floats.

#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

constexpr int mantissa_bits = 23;
/// The exponent field under which a float's last bit is worth 1.
constexpr int integer_exponent = 127 + mantissa_bits;

/// Codes that lie `shift` bits up in their words.
struct Fields {
  Value words;
  Value shift;
};

/// All but the words themselves are constants to the device's compiler.
Fields fields_of(const PackedRun& run, int first, int lanes) {
  const PackedRun::Part& part = run.part_at(first);
  first %= run.part_columns;
  Builder& builder = part.words[0].builder();
  if (part.words[0].lanes() > 1) return {part.words[first / lanes], builder.constant(0, uint32)};

  const int per_word = part.word_bits / run.spacing;
  const Value lane = lanes == 1 ? builder.constant(0, uint32) : builder.iota(uint32, lanes);
  Value words = splat(part.words[first / per_word], lanes);
  for (int at = per_word; at < lanes; at += per_word)
    words = select(lane >= at, part.words[(first + at) / per_word], words);
  const Value position =
      ((lane + first % per_word) * run.spacing ^ (run.swaps_nibbles ? 4 : 0)) & (part.word_bits - 1);
  // One shift serves every code in a word's upper half.
  if (part.word_bits > 16) words = words >> (position & 16);
  return {words, position & 15};
}

/// Gives each code an exponent under which it counts in ones, where it lies. GPUs convert integers to floats
/// at a fraction of their rate of adding.
Value decode_integers(const PackedRun& run, const Fields& fields) {
  const Value one = fields.words.builder().constant(1, uint32);
  const int sign = run.is_signed ? 1 << (run.width - 1) : 0;
  const Value exponent = (integer_exponent - fields.shift) << mantissa_bits;
  const Value mask = (run.one * ((1 << run.width) - 1)) << fields.shift;
  const Value bits = (fields.words & mask) ^ (exponent | ((one * sign) << fields.shift));
  const Value origin = bitcast(exponent, float32) + sign;
  return bitcast(bits, float32) - (run.zero_point ? origin + run.zero_point : origin);
}

Value decode_float4(Value code) {
  // A nibble for each magnitude, in halves.
  constexpr std::uint32_t halves = 0xc8643210;
  constexpr float half_in_last_bit = 0x1p22F;
  const Value magnitude = (halves >> ((code << 2) & 28)) & 15;
  const Value value =
      bitcast(magnitude | ((integer_exponent - 1) << mantissa_bits), float32) - half_in_last_bit;
  return bitcast(bitcast(value, uint32) | ((code & 8) << 28), float32);
}

}  // namespace

Value PackedRun::codes(int first, int lanes) const {
  if (!format) {
    const int loaded = parts[0].words[0].lanes();
    const Value elements = cast(parts[0].words[first / loaded], float32);
    return lanes == loaded ? elements : extract(elements, first % loaded);
  }
  const Fields fields = fields_of(*this, first, lanes);
  if (info(*format).kind != CodeKind::floating && !zero_point && part_at(first).words[0].lanes() > 1) {
    // A CPU converts as fast as it adds.
    const Value code = is_signed ? bitcast(cast(fields.words, uint8), int8)
                                 : bitcast(fields.words & ((1 << width) - 1), int32);
    return cast(cast(code, int32), float32);
  }
  if (info(*format).kind != CodeKind::floating) return decode_integers(*this, fields);
  const Value code = fields.words >> fields.shift;
  if (*format == Format::float4_e2m1) return decode_float4(code);
  return cast(bitcast(cast(code, uint8), info(*format).stored), float32);
}

Value PackedRun::values(int first, int lanes) const {
  const Part& part = part_at(first);
  const Value unscaled = codes(first, lanes);
  if (part.minimum) return fma(unscaled, part.scale, -part.minimum);
  return part.scale ? unscaled * part.scale : unscaled;
}

}  // namespace raddle::kernels
