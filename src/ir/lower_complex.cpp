// Complex values as pairs of real ones. Memory holds a complex64 as one 64-bit integer, so that vectors of
// them move as widely as any others, and a complex128 as two float64.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "ir/builder.h"
#include "ir/passes.h"

namespace raddle::ir {
namespace {

/// What a value has become. A complex one with no imaginary part was cast from a real one: scaling by it is
/// cheaper, and makes no NaN of 0 times infinity.
struct Parts {
  Value real;
  Value imaginary = {};

  Value imaginary_or_zero() const { return imaginary ? imaginary : real.builder().constant(0, real.type()); }
};

Parts negated(const Parts& a) { return {-a.real, a.imaginary ? -a.imaginary : Value()}; }

Parts sum(const Parts& a, const Parts& b) {
  if (a.imaginary && b.imaginary) return {a.real + b.real, a.imaginary + b.imaginary};
  return {a.real + b.real, a.imaginary ? a.imaginary : b.imaginary};
}

Parts product(const Parts& a, const Parts& b) {
  if (!b.imaginary) return {a.real * b.real, a.imaginary ? a.imaginary * b.real : Value()};
  if (!a.imaginary) return product(b, a);
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

Parts product_plus(const Parts& a, const Parts& b, const Parts& c) {
  if (!a.imaginary || !b.imaginary || !c.imaginary) return sum(product(a, b), c);
  return {fma(-a.imaginary, b.imaginary, fma(a.real, b.real, c.real)),
          fma(a.imaginary, b.real, fma(a.real, b.imaginary, c.imaginary))};
}

/// Smith's method, which squares nothing that could overflow.
Parts quotient(const Parts& a, const Parts& b) {
  if (!b.imaginary) return {a.real / b.real, a.imaginary ? a.imaginary / b.real : Value()};
  const Value is_flat = abs(b.real) >= abs(b.imaginary);
  const Value large = select(is_flat, b.real, b.imaginary);
  const Value small = select(is_flat, b.imaginary, b.real);
  const Value ratio = select(large == 0, 0, small / large);
  const Value divisor = select(large == 0, 0, large + small * ratio);
  const Value x = select(is_flat, a.real, a.imaginary_or_zero());
  const Value y = select(is_flat, a.imaginary_or_zero(), -a.real);
  const Value turn = select(is_flat, ratio, -ratio);
  const auto scaled = [&](Value other) { return select(large == 0, 0, other * turn); };
  return {(x + scaled(y)) / divisor, (y - scaled(x)) / divisor};
}

Parts folded(Op combine, const Parts& z) {
  if (combine == Op::add)
    return {reduce_lanes(combine, z.real), reduce_lanes(combine, z.imaginary_or_zero())};
  expect(combine == Op::multiply, "complex numbers fold only into sums and products");
  const Value imaginary = z.imaginary_or_zero();
  Parts total{extract(z.real, 0), extract(imaginary, 0)};
  for (int lane = 1; lane < z.real.lanes(); ++lane)
    total = product(total, {extract(z.real, lane), extract(imaginary, lane)});
  return total;
}

Parts converted(const Parts& z, DType dtype) {
  if (dtype == bool_) return {(z.real != 0) | (z.imaginary_or_zero() != 0)};
  const DType part = real_dtype_of(dtype);
  return {cast(z.real, part), z.imaginary && is_complex(dtype) ? cast(z.imaginary, part) : Value()};
}

Parts unpacked(Value bits) {
  return {bitcast(cast(bits, uint32), float32), bitcast(cast(bits >> 32, uint32), float32)};
}

Value packed(const Parts& z) {
  return cast(bitcast(z.real, uint32), uint64) | cast(bitcast(z.imaginary_or_zero(), uint32), uint64) << 32;
}

/// A GPU's vector is just registers, so its compiler folds these selects away.
Value with_lane(Value vector, int lane, Value element) {
  return select(vector.builder().iota(int32, vector.lanes()) == lane, element, vector);
}

class Splitter {
 public:
  explicit Splitter(Kernel kernel) : body_(std::exchange(kernel.body, {})), builder_(kernel.name) {
    for (Memory& memory : kernel.memories) {
      holds_complex128_.push_back(memory.dtype == complex128);
      if (memory.dtype == complex128) memory.elements *= 2;
      if (is_complex(memory.dtype)) memory.dtype = memory.dtype == complex64 ? uint64 : float64;
    }
    builder_.kernel() = std::move(kernel);
  }

  Kernel run() {
    values_.reserve(body_.size());
    for (const Instruction& instruction : body_) {
      bool touches_complex = is_complex(instruction.type.dtype);
      for (const ValueId id : instruction.operands)
        touches_complex |= id != no_value && is_complex(body_[id].type.dtype);
      if (instruction.op == Op::copy_async && holds_complex128_[instruction.memory]) {
        builder_.append(Op::copy_async, {},
                        {operand(instruction, 0).real * 2, operand(instruction, 1).real * 2,
                         operand(instruction, 2).real},
                        instruction.immediate, instruction.memory);
        values_.emplace_back();
      } else {
        values_.push_back(touches_complex ? split(instruction) : Parts{on_part(instruction, false)});
      }
    }
    return builder_.take();
  }

 private:
  Parts operand(const Instruction& instruction, int slot) const {
    return instruction.operands[slot] == no_value ? Parts{} : values_[instruction.operands[slot]];
  }

  /// The same instruction, on one part of each complex operand.
  Value on_part(Instruction instruction, bool is_imaginary) {
    for (ValueId& id : instruction.operands) {
      if (id == no_value) continue;
      const bool has_parts = is_complex(body_[id].type.dtype);
      id = (is_imaginary && has_parts ? values_[id].imaginary_or_zero() : values_[id].real).id();
    }
    instruction.type.dtype = real_dtype_of(instruction.type.dtype);
    return builder_.append(instruction);
  }

  Parts split(const Instruction& instruction) {
    const Parts a = operand(instruction, 0);
    const Parts b = operand(instruction, 1);
    const DType dtype = instruction.type.dtype;
    switch (instruction.op) {
      case Op::make_complex: return {a.real, b.real};
      case Op::complex_part: return {instruction.immediate == 0 ? a.real : a.imaginary_or_zero()};
      case Op::cast: return converted(a, dtype);
      case Op::bitcast:
        return dtype == complex64 ? unpacked(bitcast(a.real, uint64)) : Parts{bitcast(packed(a), dtype)};
      case Op::negate: return negated({a.real, a.imaginary_or_zero()});
      case Op::add: return sum(a, b);
      case Op::subtract: return sum(a, negated(b));
      case Op::multiply: return product(a, b);
      case Op::divide: return quotient(a, b);
      case Op::fma: return product_plus(a, b, operand(instruction, 2));
      case Op::equal: return {on_part(instruction, false) & on_part(instruction, true)};
      case Op::not_equal: return {on_part(instruction, false) | on_part(instruction, true)};
      case Op::reduce_lanes: return folded(static_cast<Op>(instruction.immediate), a);
      case Op::load: return load(instruction, a.real, b.real);
      case Op::store: store(instruction, a.real, b, operand(instruction, 2).real); return {};
      case Op::splat:
      case Op::extract:
        return {on_part(instruction, false), a.imaginary ? on_part(instruction, true) : Value()};
      case Op::select:
      case Op::variable:
      case Op::get:
      case Op::set:
      case Op::shift_lanes:
      case Op::shuffle_xor: return {on_part(instruction, false), on_part(instruction, true)};
      default:
        fail<InternalError>("kernel '{}': {} does not take complex numbers.", builder_.kernel().name,
                            info(instruction.op).name);
    }
  }

  /// Where the real part of each lane is, among float64.
  Value real_positions(Value index, int lanes) {
    return (index.lanes() < lanes ? index + builder_.iota(index.dtype(), lanes) : index) * 2;
  }

  /// A GPU moves both parts of a complex128 at once. A CPU gathers each part for all lanes.
  bool moves_pairs(Value count) { return builder_.kernel().threads > 1 && !count; }

  Parts load(const Instruction& instruction, Value index, Value count) {
    const Array array(&builder_, instruction.memory);
    const int lanes = instruction.type.lanes;
    if (instruction.type.dtype == complex64)
      return unpacked(array.load(index, lanes, count, static_cast<std::int64_t>(instruction.immediate)));
    const Value at = real_positions(index, lanes);
    if (!moves_pairs(count)) return {array.load(at, lanes, count), array.load(at + 1, lanes, count)};
    const Value zero = builder_.constant(0, instruction.type.with(float64));
    Parts z{zero, zero};
    for (int lane = 0; lane < lanes; ++lane) {
      const Value pair = array.load(extract(at, lane), 2);
      z = {with_lane(z.real, lane, extract(pair, 0)), with_lane(z.imaginary, lane, extract(pair, 1))};
    }
    return z;
  }

  void store(const Instruction& instruction, Value index, const Parts& z, Value count) {
    const Array array(&builder_, instruction.memory);
    if (!holds_complex128_[instruction.memory])
      return array.store(index, packed(z), count, instruction.immediate != 0);
    const Value at = real_positions(index, z.real.lanes());
    const Value imaginary = z.imaginary_or_zero();
    if (!moves_pairs(count)) {
      array.store(at, z.real, count);
      return array.store(at + 1, imaginary, count);
    }
    for (int lane = 0; lane < z.real.lanes(); ++lane)
      array.store(extract(at, lane), with_lane(splat(extract(z.real, lane), 2), 1, extract(imaginary, lane)));
  }

  std::vector<Instruction> body_;
  Builder builder_;
  std::vector<bool> holds_complex128_;  ///< For each memory.
  std::vector<Parts> values_;
};

}  // namespace

Kernel lower_complex(Kernel kernel) {
  const auto holds_complex = [](const Memory& memory) { return is_complex(memory.dtype); };
  const auto makes_complex = [](const Instruction& instruction) {
    return is_complex(instruction.type.dtype);
  };
  if (std::none_of(kernel.memories.begin(), kernel.memories.end(), holds_complex) &&
      std::none_of(kernel.body.begin(), kernel.body.end(), makes_complex)) {
    return kernel;
  }
  return Splitter(std::move(kernel)).run();
}

}  // namespace raddle::ir
