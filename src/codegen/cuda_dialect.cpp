#include <algorithm>

#include "codegen/c_emitter.h"
#include "codegen/c_writer.h"

namespace raddle::codegen {
namespace {

using ir::Op;

constexpr std::string_view prelude =
#include "codegen/cuda_prelude.cu.inc"
    ;

constexpr std::string_view matrix_prelude =
#include "codegen/cuda_matrix_prelude.cu.inc"
    ;

/// A vector as the pieces of at most 16 bytes that one instruction moves.
struct Pieces {
  explicit Pieces(ir::Type type)
      : lanes(std::min<int>(type.lanes, 16 / size_of(type.dtype))),
        parts(lanes / CWriter::lanes_per_part(type)),
        count(type.lanes / lanes),
        type_name(
            text("RdPiece<{}, {}>", type.dtype == bool_ ? "u8" : CWriter::part_type_name(type), parts)) {}

  int lanes;
  int parts;
  int count;
  std::string type_name;
};

class CudaDialect final : public CWriter {
 public:
  explicit CudaDialect(const ir::Kernel& kernel)
      : CWriter(kernel), shared_offsets_(ir::shared_offsets(kernel)) {}

 private:
  void declare_memory(int index) override {
    const ir::Memory& memory = kernel().memories[index];
    const std::string_view type = stored_type_name(memory.dtype);
    if (memory.space == ir::Space::local) return line("{} m{}[{}];", type, index, memory.elements);
    line("{0}* const m{1} = ({0}*)({2});", type, index,
         memory.space == ir::Space::global ? text("arguments.bindings[{}]", memory.binding)
                                           : text("rd_shared + {}", shared_offsets_[index]));
  }

  std::string scalar_argument(int slot) const override { return text("arguments.scalars[{}]", slot); }

  void vector_load(ir::ValueId id) override {
    const ir::Instruction& load = at(id);
    const Pieces pieces(load.type);
    for (int i = 0; i < pieces.count; ++i) {
      line("const {0} p{1}_{2} = (({0}*)(m{3} + {4}))[{2}];", pieces.type_name, id, i, load.memory,
           part(load.operands[0], 0));
    }
    define_parts(id, [&](int i) { return text("p{}_{}.at[{}]", id, i / pieces.parts, i % pieces.parts); });
  }

  void vector_store(ir::ValueId id) override {
    const ir::Instruction& store = at(id);
    const Pieces pieces(at(store.operands[1]).type);
    for (int i = 0; i < pieces.count; ++i) {
      std::string values;
      for (int j = 0; j < pieces.parts; ++j) values += part(store.operands[1], i * pieces.parts + j) + ", ";
      line("(({0}*)(m{1} + {2}))[{3}] = {0}{{{{{4}}}}};", pieces.type_name, store.memory,
           part(store.operands[0], 0), i, values);
    }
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
      // An accumulator's lanes are in the same order as a left fragment's.
      case Op::matrix_as_left: return define_rounded(id, instruction.operands[0]);
      case Op::matrix_row: return define_parts(id, [](int i) { return text("rd_matrix_row({})", i); });
      case Op::matrix_column: return define_parts(id, [](int i) { return text("rd_matrix_column({})", i); });
      default: return reduce_rows(id);
    }
  }

  /// In 32-bit arithmetic, so that constant offsets fold into the instruction.
  std::string shared_address(const ir::Instruction& instruction) const {
    return text("rd_shared_address() + {}u + u32({}) * {}u", shared_offsets_[instruction.memory],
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
      for (const int distance : {1, 2}) {
        line("{} = {};", row, combine(row, text("rd_shuffle_xor({}, {})", row, distance)));
      }
    }
    define_parts(id, [&](int i) { return text("row{}_{}", id, i / 2 % 2); });
  }

  std::vector<std::int64_t> shared_offsets_;
};

std::string declarations(const ir::Kernel& kernel) {
  const bool has_matrices = std::any_of(kernel.body.begin(), kernel.body.end(),
                                        [](const ir::Instruction& at) { return at.op >= Op::copy_async; });
  std::string out = text("{}{}\nstruct Arguments {{\n", prelude, has_matrices ? matrix_prelude : "");
  if (kernel.binding_count > 0) out += text("  void* bindings[{}];\n", kernel.binding_count);
  if (kernel.scalar_count > 0) out += text("  u64 scalars[{}];\n", kernel.scalar_count);
  if (kernel.binding_count + kernel.scalar_count == 0) out += "  u64 padding;\n";
  return out + "};\n\n";
}

std::string body(const ir::Kernel& kernel) { return CudaDialect(kernel).write_body(); }

}  // namespace

std::string emit_cuda_kernel(const ir::Kernel& kernel) {
  const std::string residency = kernel.resident_groups > 0 ? text(", {}", kernel.resident_groups) : "";
  return text(
      "{}extern \"C\" __global__ void __launch_bounds__({}{}) {}(const Arguments arguments) {{\n"
      "  rd_begin_kernel();\n{}}}\n",
      declarations(kernel), kernel.threads, residency, kernel.name, body(kernel));
}

std::string emit_cuda_function(const ir::Kernel& kernel) {
  std::string parameters;
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    const ir::Type type = kernel.inputs[i];
    parameters += text(type.lanes > 1 ? ", const {0} (&input{1})[{2}]" : ", const {0} input{1}",
                       CWriter::type_name(type.dtype), i, type.lanes);
  }
  return text("{}RD_INLINE void {}(const Arguments& arguments{}) {{\n{}}}\n", declarations(kernel),
              kernel.name, parameters, body(kernel));
}

}  // namespace raddle::codegen
