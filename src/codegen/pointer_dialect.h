#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/c_writer.h"

namespace raddle::codegen {

/// What CUDA and HIP have in common: C++ that reaches all memory through plain pointers. Shared arrays are
/// cut from the bytes `rd_shared`, and bindings and scalars come in one `struct Arguments`.
class PointerDialect : public CWriter {
 public:
  /// All that comes before the kernel. `inline_marker` is what makes a function inline on the device.
  static std::string declarations(const ir::Kernel& kernel, std::string_view inline_marker,
                                  std::string_view own_prelude);

 protected:
  explicit PointerDialect(const ir::Kernel& kernel)
      : CWriter(kernel), shared_offsets_(ir::shared_offsets(kernel)) {}

  std::int64_t shared_offset(int memory) const { return shared_offsets_[memory]; }
  /// Writes `matrix_as_left`, `matrix_row` or `matrix_column`.
  void fragment_in_registers(ir::ValueId id);
  /// Folds the variable with its value in the thread at `distance`, as the instruction `reduction` says.
  void fold_across(const ir::Instruction& reduction, const std::string& variable, int distance);

 private:
  void declare_memory(int index) final;
  std::string scalar_argument(int slot) const final;
  void vector_load(ir::ValueId id) final;
  void vector_store(ir::ValueId id) final;

  std::vector<std::int64_t> shared_offsets_;
};

}  // namespace raddle::codegen
