#pragma once

#include "codegen/c_writer.h"

namespace raddle::codegen {

/// The part of the WGSL dialect that touches no memory. WGSL has only 32-bit numbers, so a narrower integer
/// is held extended to 32 bits, a 16-bit float as its bits, and a 64-bit integer as a `vec2<u32>`, low word
/// first.
class WgslValues : public CWriter {
 public:
  using CWriter::CWriter;

 protected:
  std::string scalar_argument(int slot) const override;
  void matrix_instruction(ir::ValueId id) override;

  void write(ir::ValueId id) override;
  void define_parts(ir::ValueId id, FunctionRef<std::string(int)> expression) override;
  void define_lanes(ir::ValueId id, FunctionRef<std::string(int)> expression) override;
  std::string lane(ir::ValueId id, int index) const override;
  std::string lane_expression(const ir::Instruction& instruction, int index) const override;
  std::string literal(DType dtype, std::uint64_t bits) const override;
  /// From a `u32` whose low bits are the element's, or from a pair for 64 bits.
  std::string reinterpretation(DType dtype, const std::string& bits) const override;
  std::string conversion(DType from, DType to, const std::string& value) const override;
  std::string unary(ir::Op op, DType dtype, const std::string& x) const override;
  std::string binary(ir::Op op, DType dtype, const std::string& a, const std::string& b) const override;

  static std::string_view register_type(DType dtype);
  /// The inverse of `reinterpretation`, with zeros above the element.
  static std::string bits_of(DType dtype, const std::string& value);
  /// The low word of an integer that is extended by its sign.
  static std::string low_word(DType dtype, const std::string& value);
  /// The 64 bits at `position` after the arguments' header.
  static std::string argument_pair(int position);

 private:
  std::string float_binary(ir::Op op, const std::string& a, const std::string& b) const;
  std::string minuend(ir::ValueId id, int index) const;
};

}  // namespace raddle::codegen
