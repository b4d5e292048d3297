#include "codegen/spirv_scalars.h"

#include "core/fail.h"
#include "core/numbers.h"

namespace raddle::codegen::spirv {
namespace {

using ir::Op;

bool is_wide(DType dtype) { return size_of(dtype) == 8; }
bool is_real(DType dtype) { return dtype == float32 || dtype == float64; }
Word width_of(DType dtype) { return 8 * size_of(dtype); }
Word mask_of(DType dtype) { return ~Word{0} >> (32 - width_of(dtype)); }

[[noreturn]] void unexpected(Op op, DType dtype) {
  fail<InternalError>("spirv: {} of {} has no instruction.", ir::info(op).name, dtype);
}

}  // namespace

Id Scalars::type_of(DType dtype) {
  if (dtype == bool_) return module_.boolean();
  const Word bits = is_wide(dtype) ? 64 : 32;
  return is_real(dtype) ? module_.real(bits) : module_.integer(bits);
}

Id Scalars::constant(DType dtype, std::uint64_t bits) {
  if (dtype == bool_) return module_.constant(bits != 0 ? OpConstantTrue : OpConstantFalse, type_of(dtype));
  if (is_signed(dtype)) bits = from_bits(bits, dtype).as<std::int64_t>();
  Words words = {static_cast<Word>(bits)};
  if (is_wide(dtype)) words.push_back(bits >> 32);
  return module_.constant(OpConstant, type_of(dtype), words);
}

Id Scalars::with(Word opcode, Id x, Word number) {
  return module_.emit(opcode, module_.integer(), {x, module_.u32(number)});
}

Id Scalars::wrap(DType dtype, Id x) {
  if (size_of(dtype) >= 4) return x;
  if (!is_signed(dtype)) return with(OpBitwiseAnd, x, mask_of(dtype));
  return module_.emit(OpBitFieldSExtract, type_of(dtype), {x, module_.u32(0), module_.u32(width_of(dtype))});
}

Id Scalars::select(DType dtype, Id condition, Id if_true, Id if_false) {
  return module_.emit(OpSelect, type_of(dtype), {condition, if_true, if_false});
}

Id Scalars::unary(Op op, DType dtype, Id x) {
  const Id type = type_of(dtype);
  const auto call = [&](Word function) { return module_.emit(OpExtInst, type, module_.glsl(function, {x})); };
  if (dtype == bool_) return module_.emit(OpLogicalNot, type, {x});
  if (is_integer(dtype)) {
    if (op == Op::abs) return is_signed(dtype) ? wrap(dtype, call(GLSLstd450SAbs)) : x;
    return wrap(dtype, module_.emit(op == Op::negate ? OpSNegate : OpNot, type, {x}));
  }
  switch (op) {
    case Op::negate: return module_.exact(OpFNegate, type, {x});
    case Op::abs: return call(GLSLstd450FAbs);
    case Op::sqrt: return call(GLSLstd450Sqrt);
    case Op::floor: return call(GLSLstd450Floor);
    case Op::ceil: return call(GLSLstd450Ceil);
    case Op::trunc: return call(GLSLstd450Trunc);
    case Op::round: return call(GLSLstd450RoundEven);
    case Op::exp2: return call(GLSLstd450Exp2);
    case Op::reciprocal: return module_.emit(OpFDiv, type, {constant(dtype, to_bits(1, dtype)), x});
    default: unexpected(op, dtype);
  }
}

Id Scalars::binary(Op op, DType dtype, Id a, Id b) {
  if (dtype == bool_) return bool_binary(op, a, b);
  return is_integer(dtype) ? integer_binary(op, dtype, a, b) : float_binary(op, dtype, a, b);
}

Id Scalars::float_binary(Op op, DType dtype, Id a, Id b) {
  const auto compute = [&](Word opcode) { return module_.exact(opcode, type_of(dtype), {a, b}); };
  const auto compare = [&](Word opcode) { return module_.emit(opcode, module_.boolean(), {a, b}); };
  switch (op) {
    case Op::add: return compute(OpFAdd);
    case Op::subtract: return compute(OpFSub);
    case Op::multiply: return compute(OpFMul);
    case Op::divide: return compute(OpFDiv);
    case Op::equal: return compare(OpFOrdEqual);
    case Op::not_equal: return compare(OpFUnordNotEqual);
    case Op::less: return compare(OpFOrdLessThan);
    case Op::less_equal: return compare(OpFOrdLessThanEqual);
    case Op::minimum:
    case Op::maximum: {
      // The test for NaN is on `b`, where a constant usually stands, so that it folds away.
      const Id wins = compare(op == Op::minimum ? OpFOrdGreaterThan : OpFOrdLessThan);
      return select(dtype, bool_binary(Op::bit_or, wins, module_.emit(OpIsNan, module_.boolean(), {b})), b,
                    a);
    }
    default: unexpected(op, dtype);
  }
}

Id Scalars::integer_binary(Op op, DType dtype, Id a, Id b) {
  const bool has_sign = is_signed(dtype);
  const Id type = type_of(dtype);
  const auto compute = [&](Word opcode) { return module_.emit(opcode, type, {a, b}); };
  const auto compare = [&](Word opcode) { return module_.emit(opcode, module_.boolean(), {a, b}); };
  const auto call = [&](Word function) {
    return module_.emit(OpExtInst, type, module_.glsl(function, {a, b}));
  };
  switch (op) {
    case Op::add: return wrap(dtype, compute(OpIAdd));
    case Op::subtract: return wrap(dtype, compute(OpISub));
    case Op::multiply: return wrap(dtype, compute(OpIMul));
    case Op::divide: return has_sign ? signed_quotient(dtype, a, b) : compute(OpUDiv);
    case Op::modulo:
      if (!has_sign) return compute(OpUMod);
      // Vulkan leaves OpSRem undefined for negative operands.
      return module_.emit(OpISub, type, {a, module_.emit(OpIMul, type, {signed_quotient(dtype, a, b), b})});
    case Op::minimum: return call(has_sign ? GLSLstd450SMin : GLSLstd450UMin);
    case Op::maximum: return call(has_sign ? GLSLstd450SMax : GLSLstd450UMax);
    case Op::bit_and: return compute(OpBitwiseAnd);
    case Op::bit_or: return compute(OpBitwiseOr);
    case Op::bit_xor: return compute(OpBitwiseXor);
    case Op::shift_left: return wrap(dtype, compute(OpShiftLeftLogical));
    case Op::shift_right: return compute(has_sign ? OpShiftRightArithmetic : OpShiftRightLogical);
    case Op::equal: return compare(OpIEqual);
    case Op::not_equal: return compare(OpINotEqual);
    case Op::less: return compare(has_sign ? OpSLessThan : OpULessThan);
    case Op::less_equal: return compare(has_sign ? OpSLessThanEqual : OpULessThanEqual);
    default: unexpected(op, dtype);
  }
}

Id Scalars::signed_quotient(DType dtype, Id a, Id b) {
  const Id type = type_of(dtype);
  if (!is_wide(dtype)) return module_.emit(OpSDiv, type, {a, b});
  // NVIDIA's driver miscompiles some code around a 64-bit OpSDiv, so the magnitudes are divided.
  const Id size = module_.emit(OpUDiv, type, {unary(Op::abs, dtype, a), unary(Op::abs, dtype, b)});
  const Id signs_differ = binary(Op::less, dtype, binary(Op::bit_xor, dtype, a, b), constant(dtype, 0));
  return select(dtype, signs_differ, unary(Op::negate, dtype, size), size);
}

Id Scalars::bool_binary(Op op, Id a, Id b) {
  const auto compute = [&](Word opcode, Id first) {
    return module_.emit(opcode, module_.boolean(), {first, b});
  };
  switch (op) {
    case Op::bit_and: return compute(OpLogicalAnd, a);
    case Op::bit_or: return compute(OpLogicalOr, a);
    case Op::equal: return compute(OpLogicalEqual, a);
    case Op::bit_xor:
    case Op::not_equal: return compute(OpLogicalNotEqual, a);
    case Op::less: return compute(OpLogicalAnd, unary(Op::bit_not, bool_, a));
    case Op::less_equal: return compute(OpLogicalOr, unary(Op::bit_not, bool_, a));
    default: unexpected(op, bool_);
  }
}

Id Scalars::fma(DType dtype, Id a, Id b, Id c) {
  return module_.exact(OpExtInst, type_of(dtype), module_.glsl(GLSLstd450Fma, {a, b, c}));
}

Id Scalars::saturate(DType from, DType to, Id x) {
  const auto limit = [&](DType dtype, Scalar value) { return constant(dtype, to_bits(value, dtype)); };
  Id result = module_.emit(is_signed(to) ? OpConvertFToS : OpConvertFToU, type_of(to), {x});
  const Id is_low = float_binary(Op::less_equal, from, x, limit(from, lowest_of(to)));
  result = select(to, is_low, limit(to, lowest_of(to)), result);
  const Id is_high = float_binary(Op::less_equal, from, limit(from, highest_of(to)), x);
  result = select(to, is_high, limit(to, highest_of(to)), result);
  return select(to, module_.emit(OpIsNan, module_.boolean(), {x}), constant(to, 0), result);
}

Id Scalars::cast(DType from, DType to, Id x) {
  if (from == to) return x;
  if (to == bool_ && is_real(from)) {
    // A comparison may take a subnormal number for zero.
    const DType bits = is_wide(from) ? uint64 : uint32;
    return cast(bits, bool_, binary(Op::shift_left, bits, bitcast(from, bits, x), constant(bits, 1)));
  }
  if (to == bool_) return binary(Op::not_equal, from, x, constant(from, 0));
  if (from == bool_) return select(to, x, constant(to, to_bits(1, to)), constant(to, 0));
  if (is_real(from)) return is_real(to) ? module_.exact(OpFConvert, type_of(to), {x}) : saturate(from, to, x);
  if (is_real(to)) return module_.emit(is_signed(from) ? OpConvertSToF : OpConvertUToF, type_of(to), {x});
  if (is_wide(from) != is_wide(to))
    x = module_.emit(is_signed(from) ? OpSConvert : OpUConvert, type_of(to), {x});
  return wrap(to, x);
}

Id Scalars::bitcast(DType from, DType to, Id x) {
  return is_real(from) == is_real(to) ? wrap(to, x) : module_.emit(OpBitcast, type_of(to), {x});
}

Id Scalars::shuffle_xor(DType dtype, Id x, Word bits) {
  module_.require(CapabilityGroupNonUniformShuffle);
  Words words = pack(dtype, {&x, 1});
  for (Id& word : words) {
    word = module_.emit(OpGroupNonUniformShuffleXor, module_.integer(),
                        {module_.u32(ScopeSubgroup), word, module_.u32(bits)});
  }
  return unpack(dtype, words, 0);
}

Id Scalars::narrow_type(DType dtype) {
  if (dtype == float16) return module_.real(16);
  module_.require(CapabilityBFloat16TypeKHR, "SPV_KHR_bfloat16");
  return module_.type(OpTypeFloat, {16, FPEncodingBFloat16KHR});
}

// Pairs are as wide as a word, so these need no 16-bit integers.
Id Scalars::narrow_from_bits(DType dtype, Id bits) {
  const Id type = narrow_type(dtype);
  return module_.emit(OpCompositeExtract, type,
                      {module_.emit(OpBitcast, module_.vector(type, 2), {bits}), 0});
}

Id Scalars::bits_of_narrow(DType dtype, Id narrow) {
  const Id pair = module_.emit(OpCompositeConstruct, module_.vector(narrow_type(dtype), 2), {narrow, narrow});
  return wrap(dtype, module_.emit(OpBitcast, module_.integer(), {pair}));
}

Words Scalars::round_to_narrow(DType dtype, std::span<const Id> lanes) {
  const Id wide =
      module_.emit(OpCompositeConstruct, module_.vector(module_.real(), 2), {lanes.front(), lanes.back()});
  const Id pair = module_.emit(OpFConvert, module_.vector(narrow_type(dtype), 2), {wide});
  const Id word = module_.emit(OpBitcast, module_.integer(), {pair});
  Words rounded(lanes.size());
  for (int i = 0; i < std::ssize(lanes); ++i) rounded[i] = unpack(dtype, {&word, 1}, i);
  return rounded;
}

Id Scalars::word_of(DType dtype, std::span<const Id> lanes) const {
  const Word count = 32 / width_of(dtype);
  const auto known = unpacked_.find(lanes[0]);
  if (lanes.size() < count || known == unpacked_.end()) return 0;
  for (Word i = 0; i < count; ++i) {
    const auto origin = unpacked_.find(lanes[i]);
    const Origin wanted = {known->second.word, i * width_of(dtype), width_of(dtype)};
    if (origin == unpacked_.end() || origin->second != wanted) return 0;
  }
  return known->second.word;
}

Words Scalars::pack(DType dtype, std::span<const Id> lanes) {
  const Id word = module_.integer();
  Words words;
  for (Word i = 0; i < lanes.size(); ++i) {
    Id x = lanes[i];
    if (is_wide(dtype)) {
      const Id pair = module_.emit(OpBitcast, module_.vector(word, 2), {x});
      for (const Word half : {0, 1}) words.push_back(module_.emit(OpCompositeExtract, word, {pair, half}));
      continue;
    }
    if (const Id whole = i * width_of(dtype) % 32 == 0 ? word_of(dtype, lanes.subspan(i)) : 0; whole != 0) {
      words.push_back(whole);
      i += 32 / width_of(dtype) - 1;
      continue;
    }
    if (dtype == bool_) x = cast(bool_, uint8, x);
    if (dtype == float32) x = bitcast(float32, uint32, x);
    if (is_signed(dtype) && size_of(dtype) < 4) x = with(OpBitwiseAnd, x, mask_of(dtype));
    if (const Word shift = i * width_of(dtype) % 32; shift == 0) {
      words.push_back(x);
    } else {
      words.back() = module_.emit(OpBitwiseOr, word, {words.back(), with(OpShiftLeftLogical, x, shift)});
    }
  }
  return words;
}

Id Scalars::unpack(DType dtype, std::span<const Id> words, int lane) {
  const Word bit = lane * width_of(dtype);
  Id x = words[bit / 32];
  if (is_wide(dtype)) {
    const Id pair =
        module_.emit(OpCompositeConstruct, module_.vector(module_.integer(), 2), {x, words[bit / 32 + 1]});
    return module_.emit(OpBitcast, type_of(dtype), {pair});
  }
  if (bit % 32 != 0) x = with(OpShiftRightLogical, x, bit % 32);
  if (dtype == bool_) return cast(uint8, bool_, wrap(uint8, x));
  x = bitcast(uint32, dtype, x);
  if (size_of(dtype) < 4) unpacked_[x] = {words[bit / 32], bit % 32, width_of(dtype)};
  return x;
}

}  // namespace raddle::codegen::spirv
