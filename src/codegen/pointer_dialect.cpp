#include "codegen/pointer_dialect.h"

#include <algorithm>

namespace raddle::codegen {
namespace {

constexpr std::string_view prelude =
#include "codegen/pointer_prelude.cu.inc"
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

}  // namespace

void PointerDialect::declare_memory(int index) {
  const ir::Memory& memory = kernel().memories[index];
  const std::string_view type = stored_type_name(memory.dtype);
  if (memory.space == ir::Space::local) return line("{} m{}[{}];", type, index, memory.elements);
  line("{0}* const m{1} = ({0}*)({2});", type, index,
       memory.space == ir::Space::global ? text("arguments.bindings[{}]", memory.binding)
                                         : text("rd_shared + {}", shared_offsets_[index]));
}

std::string PointerDialect::scalar_argument(int slot) const { return text("arguments.scalars[{}]", slot); }

void PointerDialect::vector_load(ir::ValueId id) {
  const ir::Instruction& load = at(id);
  const Pieces pieces(load.type);
  for (int i = 0; i < pieces.count; ++i) {
    line("const {0} p{1}_{2} = (({0}*)(m{3} + {4}))[{2}];", pieces.type_name, id, i, load.memory,
         part(load.operands[0], 0));
  }
  define_parts(id, [&](int i) { return text("p{}_{}.at[{}]", id, i / pieces.parts, i % pieces.parts); });
}

void PointerDialect::vector_store(ir::ValueId id) {
  const ir::Instruction& store = at(id);
  const Pieces pieces(at(store.operands[1]).type);
  for (int i = 0; i < pieces.count; ++i) {
    std::string values;
    for (int j = 0; j < pieces.parts; ++j) values += part(store.operands[1], i * pieces.parts + j) + ", ";
    line("(({0}*)(m{1} + {2}))[{3}] = {0}{{{{{4}}}}};", pieces.type_name, store.memory,
         part(store.operands[0], 0), i, values);
  }
}

void PointerDialect::fragment_in_registers(ir::ValueId id) {
  const ir::Instruction& instruction = at(id);
  // An accumulator's lanes are in the same order as a left fragment's.
  if (instruction.op == ir::Op::matrix_as_left) return define_rounded(id, instruction.operands[0]);
  define_parts(id, [&](int i) { return text("rd_{}({})", ir::info(instruction.op).name, i); });
}

void PointerDialect::fold_across(const ir::Instruction& reduction, const std::string& variable,
                                 int distance) {
  line("{} = {};", variable,
       binary(static_cast<ir::Op>(reduction.immediate), reduction.type.dtype, variable,
              text("rd_shuffle_xor({}, {})", variable, distance)));
}

std::string PointerDialect::declarations(const ir::Kernel& kernel, std::string_view inline_marker,
                                         std::string_view own_prelude) {
  std::string out =
      text("#define RD_INLINE {}\n{}{}\nstruct Arguments {{\n", inline_marker, prelude, own_prelude);
  if (kernel.binding_count > 0) out += text("  void* bindings[{}];\n", kernel.binding_count);
  if (kernel.scalar_count > 0) out += text("  u64 scalars[{}];\n", kernel.scalar_count);
  if (kernel.binding_count + kernel.scalar_count == 0) out += "  u64 padding;\n";
  return out + "};\n\n";
}

}  // namespace raddle::codegen
