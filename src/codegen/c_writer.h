#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/format.h"
#include "core/function_ref.h"
#include "ir/ir.h"

namespace raddle::codegen {

/// Writes a kernel's body as C statements. Each GPU language is a dialect: a subclass that says how memory is
/// reached, and overrides the syntax that it does not share with C. A dialect also has a prelude that defines
/// the `rd_*` functions and the short type names (`f32`, `u8`, ...) that the statements use.
///
/// A vector becomes one scalar variable, a "part", for each lane, since GPUs have no vector arithmetic.
/// 16-bit floats go two to a 32-bit part, which is how loads and matrix instructions want them.
class CWriter {
 public:
  explicit CWriter(const ir::Kernel& kernel) : kernel_(kernel) {}
  virtual ~CWriter() = default;

  std::string write_body();

  static std::string_view type_name(DType dtype);
  /// As `type_name`, but with bool as a byte.
  static std::string_view stored_type_name(DType dtype);
  static int lanes_per_part(ir::Type type);
  static int part_count(ir::Type type) { return type.lanes / lanes_per_part(type); }
  static std::string_view part_type_name(ir::Type type);
  static std::string part(ir::ValueId id, int index) { return text("v{}_{}", id, index); }

 protected:
  /// Declares `m<memory>` for `read` and `assign`, which subscript it unless they are overridden.
  virtual void declare_memory(int memory) = 0;
  /// An expression for the 64 bits of a launch's scalar.
  virtual std::string scalar_argument(int slot) const = 0;
  /// Writes a load or a store of consecutive, aligned lanes.
  virtual void vector_load(ir::ValueId id) = 0;
  virtual void vector_store(ir::ValueId id) = 0;
  /// Writes one of the `copy_*` and `matrix_*` instructions.
  virtual void matrix_instruction(ir::ValueId id) = 0;

  // C's syntax.
  virtual void write(ir::ValueId id);
  virtual void write_memory_access(ir::ValueId id);
  virtual void define_parts(ir::ValueId id, FunctionRef<std::string(int)> expression);
  virtual void define_lanes(ir::ValueId id, FunctionRef<std::string(int)> expression);
  virtual std::string lane(ir::ValueId id, int index) const;
  virtual std::string lane_expression(const ir::Instruction& instruction, int index) const;
  virtual std::string literal(DType dtype, std::uint64_t bits) const;
  virtual std::string reinterpretation(DType dtype, const std::string& bits) const;
  virtual std::string conversion(DType from, DType to, const std::string& value) const;
  virtual std::string unary(ir::Op op, DType dtype, const std::string& x) const;
  virtual std::string binary(ir::Op op, DType dtype, const std::string& a, const std::string& b) const;
  /// An expression for one element of a memory, and a statement that stores one.
  virtual std::string read(int memory, const std::string& index) const;
  virtual std::string assign(int memory, const std::string& index, const std::string& value) const;

  const ir::Kernel& kernel() const { return kernel_; }
  const ir::Instruction& at(ir::ValueId id) const { return kernel_.body[id]; }

  template <typename... Arguments>
  void line(std::string_view pattern, const Arguments&... arguments) {
    out_.append(2 * static_cast<std::size_t>(depth_), ' ').append(text(pattern, arguments...)) += '\n';
  }
  void indent(int levels) { depth_ += levels; }

  /// Empty if C has no operator for `op`.
  static std::string_view infix_symbol(ir::Op op);
  /// All the parts, with commas between.
  std::string parts(ir::ValueId id) const;
  /// Defines a vector of 16-bit floats by rounding the float32 vector `source`.
  void define_rounded(ir::ValueId id, ir::ValueId source);

 private:
  const ir::Kernel& kernel_;
  std::string out_;
  int depth_ = 1;
};

}  // namespace raddle::codegen
