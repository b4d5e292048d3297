#pragma once

#include <span>
#include <unordered_map>

#include "codegen/spirv_module.h"
#include "ir/ir.h"

namespace raddle::codegen::spirv {

/// The IR's elementwise opcodes on one lane. Narrow dtypes need no device feature, since they are held in 32
/// bits: integers extended according to their sign, and 16-bit floats as their bits.
class Scalars {
 public:
  explicit Scalars(Module& module) : module_(module) {}

  Id type_of(DType dtype);
  Id constant(DType dtype, std::uint64_t bits);
  Id select(DType dtype, Id condition, Id if_true, Id if_false);
  Id unary(ir::Op op, DType dtype, Id x);
  /// `dtype` is that of the operands.
  Id binary(ir::Op op, DType dtype, Id a, Id b);
  Id fma(DType dtype, Id a, Id b, Id c);
  /// Neither dtype is a 16-bit float.
  Id cast(DType from, DType to, Id x);
  Id bitcast(DType from, DType to, Id x);
  Id shuffle_xor(DType dtype, Id x, Word bits);

  /// Between the bits of a 16-bit float and SPIR-V's own type for it.
  Id narrow_type(DType dtype);
  Id narrow_from_bits(DType dtype, Id bits);
  Id bits_of_narrow(DType dtype, Id narrow);
  /// Rounds one or two float32 lanes to a 16-bit float, which takes a single instruction.
  Words round_to_narrow(DType dtype, std::span<const Id> lanes);

  /// Lanes as the 32-bit words that memory holds, and back.
  Words pack(DType dtype, std::span<const Id> lanes);
  Id unpack(DType dtype, std::span<const Id> words, int lane);

  /// An opcode on a 32-bit integer and a number.
  Id with(Word opcode, Id x, Word number);

 private:
  /// The bits of a word that a narrow lane was cut from.
  struct Origin {
    Id word;
    Word first_bit;
    Word bits;

    bool operator==(const Origin&) const = default;
  };

  /// The word that the first of `lanes` were all unpacked from, or 0. Drivers do not see that packing them
  /// gives it back.
  Id word_of(DType dtype, std::span<const Id> lanes) const;
  /// Brings the bits above a narrow dtype's own back in line.
  Id wrap(DType dtype, Id x);
  Id float_binary(ir::Op op, DType dtype, Id a, Id b);
  Id integer_binary(ir::Op op, DType dtype, Id a, Id b);
  Id signed_quotient(DType dtype, Id a, Id b);
  Id bool_binary(ir::Op op, Id a, Id b);
  Id saturate(DType from, DType to, Id x);

  Module& module_;
  std::unordered_map<Id, Origin> unpacked_;
};

}  // namespace raddle::codegen::spirv
