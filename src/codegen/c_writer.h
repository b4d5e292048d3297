#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/format.h"
#include "core/function_ref.h"
#include "ir/ir.h"

namespace raddle::codegen {

class CWriter;

/// What differs between the C-like GPU languages. Each also has a prelude that defines the `rd_*` functions
/// and the short type names (`f32`, `u8`, ...) that the emitted statements use.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// Declares `m<memory>` as an array that can be subscripted.
  virtual void declare_memory(CWriter& writer, int memory) const = 0;
  /// An expression for the 64 bits of a launch's scalar.
  virtual std::string scalar_argument(int slot) const = 0;
  /// Writes a load or a store of consecutive, aligned lanes.
  virtual void vector_load(CWriter& writer, ir::ValueId id) const = 0;
  virtual void vector_store(CWriter& writer, ir::ValueId id) const = 0;
  /// Writes one of the `copy_*` and `matrix_*` instructions.
  virtual void matrix_instruction(CWriter& writer, ir::ValueId id) const = 0;
};

/// Writes a kernel's body as C statements.
///
/// A vector becomes one scalar variable, a "part", for each lane, since GPUs have no vector arithmetic.
/// 16-bit floats go two to a 32-bit part, which is how loads and matrix instructions want them.
class CWriter {
 public:
  CWriter(const ir::Kernel& kernel, const Dialect& dialect) : kernel_(kernel), dialect_(dialect) {}

  std::string write_body();

  const ir::Kernel& kernel() const { return kernel_; }
  const ir::Instruction& at(ir::ValueId id) const { return kernel_.body[id]; }

  template <typename... Arguments>
  void line(std::string_view pattern, const Arguments&... arguments) {
    out_.append(2 * static_cast<std::size_t>(depth_), ' ').append(text(pattern, arguments...)) += '\n';
  }

  static std::string_view type_name(DType dtype);
  /// As `type_name`, but with bool as a byte.
  static std::string_view stored_type_name(DType dtype);
  static int lanes_per_part(ir::Type type);
  static int part_count(ir::Type type) { return type.lanes / lanes_per_part(type); }
  static std::string_view part_type_name(ir::Type type);

  static std::string part(ir::ValueId id, int index) { return text("v{}_{}", id, index); }
  /// All the parts, with commas between.
  std::string parts(ir::ValueId id) const;
  std::string lane(ir::ValueId id, int index) const;
  void define_parts(ir::ValueId id, FunctionRef<std::string(int)> expression);
  void define_lanes(ir::ValueId id, FunctionRef<std::string(int)> expression);
  /// Defines a vector of 16-bit floats by rounding the float32 vector `source`.
  void define_rounded(ir::ValueId id, ir::ValueId source);

  static std::string binary(ir::Op op, DType dtype, const std::string& a, const std::string& b);

 private:
  void write(ir::ValueId id);
  void write_memory_access(ir::ValueId id);
  std::string lane_expression(const ir::Instruction& instruction, int index) const;

  const ir::Kernel& kernel_;
  const Dialect& dialect_;
  std::string out_;
  int depth_ = 1;
};

}  // namespace raddle::codegen
