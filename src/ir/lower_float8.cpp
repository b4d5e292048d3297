// 8-bit floats as bytes. Few devices convert them, and those that do saturate, so casts are spelled out.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/float8.h"
#include "core/numbers.h"
#include "ir/analysis.h"
#include "ir/builder.h"
#include "ir/passes.h"

namespace raddle::ir {
namespace {

/// Through float16, which most devices widen in one instruction, subnormals included.
Value widen(Value byte, DType dtype) {
  const auto as_float16 = [](Value bits) { return cast(bitcast(cast(bits, uint16), float16), float32); };
  const Value bits = cast(bitcast(byte, int8), int32);
  if (dtype == float8_e5m2) return as_float16(bits << 8);
  // The sign has spread into the fifth bit of the exponent, which e4m3 lacks.
  const Value value = as_float16((bits << 7) & 0xbf80) * 256;
  return select(abs(value) == 480, from_bits(0x7fc00000, float32), value);
}

Value narrow(Value x, DType dtype) {
  const Float8Format format = float8_format(dtype);
  const Value magnitude = abs(x);
  const Value bits = bitcast(magnitude, int32);
  const int dropped = format.dropped_bits();
  const int below_half = (1 << (dropped - 1)) - 1;
  const Value normal = (bits + ((bits >> dropped) & 1) + (below_half - format.bias_difference())) >> dropped;
  // Floats this large are as far apart as the subnormals, so the addition does the rounding.
  const Value subnormal = bitcast(magnitude + format.least_subnormal() * 0x1p23, int32);
  Value rounded = select(magnitude < format.least_normal, subnormal, minimum(normal, format.overflow));
  if (format.nan != format.overflow) rounded = select(bits > 0x7f800000, format.nan, rounded);
  return cast(rounded | ((bitcast(x, int32) >> 24) & 0x80), uint8);
}

Value convert(Value x, DType from, DType to) {
  if (is_float8(from)) x = widen(x, from);
  return is_float8(to) ? narrow(cast(x, float32), to) : cast(x, to);
}

}  // namespace

Kernel lower_float8(Kernel kernel) {
  for (Memory& memory : kernel.memories) {
    if (is_float8(memory.dtype)) memory.dtype = uint8;
  }
  const auto makes_float8 = [](const Instruction& instruction) { return is_float8(instruction.type.dtype); };
  if (std::none_of(kernel.body.begin(), kernel.body.end(), makes_float8)) return kernel;

  const std::vector<Instruction> body = std::exchange(kernel.body, {});
  Builder builder(kernel.name);
  builder.kernel() = std::move(kernel);
  std::vector<ValueId> names;
  names.reserve(body.size());
  for (const Instruction& original : body) {
    Instruction copy = renamed(original, names);
    const DType to = original.type.dtype;
    const DType from = original.operands[0] == no_value ? to : body[original.operands[0]].type.dtype;
    if (original.op == Op::cast) {
      names.push_back(convert({&builder, copy.operands[0]}, from, to).id());
      continue;
    }
    // As bytes they would pass for integers.
    const Form form = info(original.op).form;
    expect(!is_float8(from) || form == Form::special || form == Form::effect,
           "8-bit floats take no arithmetic");
    if (is_float8(to)) copy.type.dtype = uint8;
    names.push_back(builder.append(copy).id());
  }
  return builder.take();
}

}  // namespace raddle::ir
