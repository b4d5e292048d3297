#include <algorithm>
#include <utility>

#include "codegen/c_emitter.h"
#include "codegen/hidden_negation.h"
#include "codegen/pointer_dialect.h"
#include "ir/analysis.h"

namespace raddle::codegen {
namespace {

using ir::Op;

constexpr std::string_view prelude =
#include "codegen/cuda_prelude.cu.inc"
    ;

constexpr std::string_view matrix_prelude =
#include "codegen/cuda_matrix_prelude.cu.inc"
    ;

/// The outermost instruction before which a kernel waits for the last one: the first, or else the one after
/// the prefetches that it starts with.
ir::ValueId place_to_wait(const ir::Kernel& kernel) {
  ir::ValueId place = 0;
  int depth = 0;
  bool has_prefetched = false;
  for (ir::ValueId id = 0; id < std::ssize(kernel.body); ++id) {
    const ir::Instruction& at = kernel.body[id];
    if (at.memory >= 0 && at.op != Op::prefetch) break;
    has_prefetched |= at.op == Op::prefetch;
    depth += static_cast<int>(ir::opens_block(at.op)) - static_cast<int>(ir::closes_block(at.op));
    if (depth == 0 && std::exchange(has_prefetched, false)) place = id + 1;
  }
  return place;
}

class CudaDialect final : public PointerDialect {
 public:
  explicit CudaDialect(const ir::Kernel& kernel, ir::ValueId waits_at = ir::no_value)
      : PointerDialect(kernel), waits_at_(waits_at) {}

 private:
  void write(ir::ValueId id) override {
    if (id == waits_at_) line("rd_await_last_kernel();");
    const ir::Instruction& instruction = at(id);
    if (instruction.op != Op::prefetch) return PointerDialect::write(id);
    line("rd_prefetch(m{0} + {1}, {2} * sizeof(*m{0}));", instruction.memory,
         part(instruction.operands[0], 0), part(instruction.operands[1], 0));
  }

  std::string lane_expression(const ir::Instruction& instruction, int index) const override {
    if (instruction.op == Op::reciprocal && instruction.type.dtype == float32) {
      const ir::Instruction& operand = at(instruction.operands[0]);
      if (operand.op == Op::sqrt) return text("rd_reciprocal_root({})", lane(operand.operands[0], index));
    }
    // The grid's third coordinate is always 0.
    if (const ir::ValueId negated = negated_integer(kernel(), instruction); negated != ir::no_value)
      return text("{}(blockIdx.z - u32({}))", type_name(instruction.type.dtype), lane(negated, index));
    return PointerDialect::lane_expression(instruction, index);
  }

  void matrix_instruction(ir::ValueId id) override {
    const ir::Instruction& instruction = at(id);
    const auto operand = [&](int position) { return parts(instruction.operands[position]); };
    switch (instruction.op) {
      case Op::copy_async:
        return line("rd_copy_async({}, m{} + {}, {});", shared_address(instruction), instruction.immediate,
                    operand(1), operand(2));
      case Op::copy_commit: return line("rd_copy_commit();");
      case Op::copy_wait: return line("rd_copy_wait<{}>();", instruction.immediate);
      case Op::matrix_load:
        line("u32 {};", parts(id));
        return line("rd_matrix_load<{}, {}>({}, {}, {});", instruction.type.role == ir::Role::left,
                    instruction.immediate != 0, parts(id), shared_address(instruction), operand(1));
      case Op::matrix_store:
        return line("rd_matrix_store(m{} + {}, {}, {});", instruction.memory, operand(0), operand(1),
                    operand(2));
      case Op::matrix_multiply:
        define_parts(id, [&](int i) { return part(instruction.operands[2], i); });
        return line("rd_matrix_multiply<{}>({}, {}, {});", at(instruction.operands[0]).type.dtype == bfloat16,
                    parts(id), operand(0), operand(1));
      case Op::matrix_reduce_rows: return reduce_rows(id);
      default: return fragment_in_registers(id);
    }
  }

  /// In 32-bit arithmetic, so that constant offsets fold into the instruction.
  std::string shared_address(const ir::Instruction& instruction) const {
    return text("rd_shared_address() + {}u + u32({}) * {}u", shared_offset(instruction.memory),
                part(instruction.operands[0], 0), size_of(kernel().memories[instruction.memory].dtype));
  }

  /// A thread has four elements of each of two rows, and shares those rows with three neighbours.
  void reduce_rows(ir::ValueId id) {
    const ir::Instruction& instruction = at(id);
    const DType dtype = instruction.type.dtype;
    const auto combine = [&](const std::string& a, const std::string& b) {
      return binary(static_cast<Op>(instruction.immediate), dtype, a, b);
    };
    const auto pair = [&](int i) {
      return combine(part(instruction.operands[0], i), part(instruction.operands[0], i + 1));
    };
    for (const int half : {0, 1}) {
      const std::string row = text("row{}_{}", id, half);
      line("{} {} = {};", type_name(dtype), row, combine(pair(2 * half), pair(2 * half + 4)));
      for (const int distance : {1, 2}) fold_across(instruction, row, distance);
    }
    define_parts(id, [&](int i) { return text("row{}_{}", id, i / 2 % 2); });
  }

  ir::ValueId waits_at_;
};

std::string declarations(const ir::Kernel& kernel) {
  const bool has_matrices = std::any_of(kernel.body.begin(), kernel.body.end(),
                                        [](const ir::Instruction& at) { return at.op >= Op::copy_async; });
  return PointerDialect::declarations(kernel, "__device__ __forceinline__",
                                      text("{}{}", prelude, has_matrices ? matrix_prelude : ""));
}

}  // namespace

std::string emit_cuda_kernel(const ir::Kernel& kernel) {
  const std::string residency = kernel.resident_groups > 0 ? text(", {}", kernel.resident_groups) : "";
  return text(
      "{}extern \"C\" __global__ void __launch_bounds__({}{}) {}(const Arguments arguments) {{\n"
      "  rd_release_next_kernel();\n{}}}\n",
      declarations(kernel), kernel.threads, residency, kernel.name,
      CudaDialect(kernel, place_to_wait(kernel)).write_body());
}

std::string emit_cuda_function(const ir::Kernel& kernel) {
  return declarations(kernel) + emit_further_cuda_function(kernel);
}

std::string emit_further_cuda_function(const ir::Kernel& kernel) {
  std::string parameters;
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    const ir::Type type = kernel.inputs[i];
    parameters += text(type.lanes > 1 ? ", const {0} (&input{1})[{2}]" : ", const {0} input{1}",
                       CWriter::type_name(type.dtype), i, type.lanes);
  }
  return text("RD_INLINE void {}(const Arguments& arguments{}) {{\n{}}}\n", kernel.name, parameters,
              CudaDialect(kernel).write_body());
}

}  // namespace raddle::codegen
