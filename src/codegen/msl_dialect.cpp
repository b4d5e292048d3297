#include "codegen/msl_dialect.h"

#include <algorithm>

#include "codegen/c_writer.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "ir/passes.h"

namespace raddle::codegen {
namespace {

using ir::Op;

constexpr std::string_view prelude =
#include "codegen/msl_prelude.metal.inc"
    ;

constexpr std::string_view matrix_prelude =
#include "codegen/msl_matrix_prelude.metal.inc"
    ;

constexpr int blocks_per_tile = 4;

/// A vector as the pieces of at most 16 bytes that one instruction moves. A piece has one of the language's
/// vector types, which may alias anything, and is taken apart as 32-bit words.
struct Pieces {
  explicit Pieces(ir::Type type)
      : part_bytes(size_of(type.dtype) * CWriter::lanes_per_part(type)),
        bytes(std::min(type.lanes * size_of(type.dtype), 16)),
        count(type.lanes * size_of(type.dtype) / bytes) {}

  std::string type_name() const { return bytes > 4 ? text("uint{}", bytes / 4) : text("uchar{}", bytes); }
  /// The scalar that holds a piece of one word or less.
  std::string_view word_type_name() const { return bytes == 2 ? "u16" : "u32"; }

  int part_bytes;
  int bytes;
  int count;
};

class MslDialect final : public CWriter {
 public:
  explicit MslDialect(const ir::Kernel& kernel)
      : CWriter(kernel), shared_offsets_(ir::shared_offsets(kernel)) {}

 private:
  bool is_global(int memory) const { return kernel().memories[memory].space == ir::Space::global; }
  std::string_view space_of(int memory) const { return is_global(memory) ? "device" : "threadgroup"; }

  /// A result may reuse the buffer of an input of another dtype, and the compiler takes it that a float and
  /// an integer never share an address.
  bool holds_float_bits(int memory) const {
    return is_global(memory) && kernel().memories[memory].dtype == float32;
  }

  void declare_memory(int index) override {
    const ir::Memory& memory = kernel().memories[index];
    const std::string_view type = stored_type_name(holds_float_bits(index) ? uint32 : memory.dtype);
    if (memory.space == ir::Space::local) return line("{} m{}[{}];", type, index, memory.elements);
    line("{0} {1}* const m{2} = ({0} {1}*)({3});", space_of(index), type, index,
         is_global(index) ? text("arguments.binding{}", memory.binding)
                          : text("rd_shared + {}", shared_offsets_[index] / 16));
  }

  std::string read(int memory, const std::string& index) const override {
    const std::string element = CWriter::read(memory, index);
    return holds_float_bits(memory) ? reinterpretation(float32, element) : element;
  }

  std::string assign(int memory, const std::string& index, const std::string& value) const override {
    return CWriter::assign(memory, index, holds_float_bits(memory) ? text("rd_to_bits({})", value) : value);
  }

  std::string scalar_argument(int slot) const override { return text("arguments.scalars[{}]", slot); }

  /// The language has no `long long`.
  std::string literal(DType dtype, std::uint64_t bits) const override {
    return reinterpretation(dtype, text("0x{:x}{}", bits, size_of(dtype) == 8 ? "ul" : "u"));
  }

  std::string piece_at(const ir::Instruction& access, const Pieces& pieces, int index) const {
    return text("(({} {}*)(m{} + {}))[{}]", space_of(access.memory), pieces.type_name(), access.memory,
                part(access.operands[0], 0), index);
  }

  void vector_load(ir::ValueId id) override {
    const ir::Instruction& load = at(id);
    const Pieces pieces(load.type);
    for (int i = 0; i < pieces.count; ++i) {
      const std::string piece = piece_at(load, pieces, i);
      if (pieces.bytes > 4) {
        line("const {} p{}_{} = {};", pieces.type_name(), id, i, piece);
      } else {
        line("const u32 p{}_{} = as_type<{}>({});", id, i, pieces.word_type_name(), piece);
      }
    }
    const auto word_at = [&](int byte) {
      return text(pieces.bytes > 4 ? "p{}_{}[{}]" : "p{}_{}", id, byte / pieces.bytes,
                  byte % pieces.bytes / 4);
    };
    define_parts(id, [&](int i) {
      const int byte = i * pieces.part_bytes;
      std::string bits = word_at(byte);
      if (byte % 4 != 0) bits += text(" >> {}", byte % 4 * 8);
      if (pieces.part_bytes == 8) bits += text(" | u64({}) << 32", word_at(byte + 4));
      return is_narrow_float(load.type.dtype) ? bits : reinterpretation(load.type.dtype, bits);
    });
  }

  /// The bits of a vector from `byte` on, as many as a word of its pieces holds.
  std::string word_of(ir::ValueId vector, const Pieces& pieces, int byte) const {
    const int first = byte / pieces.part_bytes;
    if (at(vector).type.dtype == float32) return text("rd_to_bits({})", part(vector, first));
    if (pieces.part_bytes >= 4) {
      return text("u32({}{})", part(vector, first), byte % pieces.part_bytes != 0 ? " >> 32" : "");
    }
    std::string word;
    for (int i = 0; i < std::min(pieces.bytes, 4) / pieces.part_bytes; ++i) {
      word += text("{}u32(u{}({})) << {}", i > 0 ? " | " : "", pieces.part_bytes * 8, part(vector, first + i),
                   i * pieces.part_bytes * 8);
    }
    return word;
  }

  void vector_store(ir::ValueId id) override {
    const ir::Instruction& store = at(id);
    const ir::ValueId vector = store.operands[1];
    const Pieces pieces(at(vector).type);
    for (int i = 0; i < pieces.count; ++i) {
      std::string words = word_of(vector, pieces, i * pieces.bytes);
      for (int byte = 4; byte < pieces.bytes; byte += 4)
        words += ", " + word_of(vector, pieces, i * pieces.bytes + byte);
      line(pieces.bytes > 4 ? "{0} = {1}{{{2}}};" : "{0} = as_type<{1}>({3}({2}));",
           piece_at(store, pieces, i), pieces.type_name(), words, pieces.word_type_name());
    }
  }

  void write(ir::ValueId id) override {
    if (at(id).op != Op::barrier) return CWriter::write(id);
    line("threadgroup_barrier(mem_flags::mem_threadgroup{});",
         reads_what_it_writes_ ? " | mem_flags::mem_device" : "");
  }

  /// Only then does a barrier have to order device memory, which costs more.
  bool find_global_round_trip() const {
    const auto accesses = [&](int memory, Op op) {
      return std::any_of(kernel().body.begin(), kernel().body.end(),
                         [&](const ir::Instruction& at) { return at.op == op && at.memory == memory; });
    };
    for (int memory = 0; memory < std::ssize(kernel().memories); ++memory) {
      if (is_global(memory) && accesses(memory, Op::store) && accesses(memory, Op::load)) return true;
    }
    return false;
  }

  std::string_view element_type_name(ir::ValueId fragment) const {
    return at(fragment).type.dtype == float16 ? "half" : "bfloat";
  }

  void matrix_instruction(ir::ValueId id) override {
    const ir::Instruction& instruction = at(id);
    const auto operand = [&](int position, int index = 0) {
      return part(instruction.operands[position], index);
    };
    switch (instruction.op) {
      case Op::copy_async:
        return line("*(threadgroup uint4*)(m{} + {}) = {} ? uint4(*(device uint4*)(m{} + {})) : uint4(0u);",
                    instruction.memory, operand(0), operand(2), instruction.immediate, operand(1));
      case Op::copy_commit:
      case Op::copy_wait: return;
      case Op::matrix_load:
        return define_parts(id, [&](int block) {
          return text("rd_load_block<{}, {}>(m{} + {}, {}, {})", element_type_name(id),
                      instruction.immediate != 0, instruction.memory, operand(0), operand(1), block);
        });
      case Op::matrix_store:
        for (int block = 0; block < blocks_per_tile; ++block) {
          line("rd_store_block(m{} + {}, {}, {}, {}, {});", instruction.memory, operand(0), operand(1), block,
               operand(2, 2 * block), operand(2, 2 * block + 1));
        }
        return;
      case Op::matrix_multiply:
        define_parts(id, [&](int i) { return operand(2, i); });
        for (int block = 0; block < blocks_per_tile; ++block) {
          line("rd_multiply_blocks<{}>({}, {}, {}, {}, {}, {});", element_type_name(instruction.operands[0]),
               part(id, 2 * block), part(id, 2 * block + 1), operand(0, block & 2), operand(0, block | 1),
               operand(1, block & 1), operand(1, block | 2));
        }
        return;
      // Blocks of every type are laid out alike.
      case Op::matrix_as_left: return define_rounded(id, instruction.operands[0]);
      case Op::matrix_row:
      case Op::matrix_column:
        return define_parts(
            id, [&](int i) { return text("rd_{}(rd_thread_id(), {})", ir::info(instruction.op).name, i); });
      default: return reduce_rows(id);
    }
  }

  /// A thread's first four lanes are in one row, and the others in another.
  void reduce_rows(ir::ValueId id) {
    const ir::Instruction& instruction = at(id);
    const auto row_of = [&](int lane) { return text("row{}_{}", id, lane / 4); };
    const auto fold = [&](int lane, const std::string& term) {
      line("{} = {};", row_of(lane),
           binary(static_cast<Op>(instruction.immediate), instruction.type.dtype, row_of(lane), term));
    };
    for (const int first : {0, 4}) {
      line("{} {} = {};", type_name(instruction.type.dtype), row_of(first),
           part(instruction.operands[0], first));
      for (int lane = first + 1; lane < first + 4; ++lane) fold(lane, part(instruction.operands[0], lane));
      for (const int distance : {1, 8}) fold(first, text("rd_shuffle_xor({}, {})", row_of(first), distance));
    }
    define_parts(id, row_of);
  }

  std::vector<std::int64_t> shared_offsets_;
  bool reads_what_it_writes_ = find_global_round_trip();
};

/// Buffers that are parameters of their own must not overlap, and bindings may. Pointers in a structure have
/// no such rule, no limit of 31, and no rule about their offsets.
std::string arguments_structure(const ir::Kernel& kernel) {
  std::string out = "struct Arguments {\n  u64 first_group;\n";
  for (int i = 0; i < kernel.binding_count; ++i) out += text("  device u8* binding{};\n", i);
  if (kernel.scalar_count > 0) out += text("  u64 scalars[{}];\n", kernel.scalar_count);
  return out + "};\n";
}

}  // namespace

std::string emit_msl(const ir::Kernel& kernel) {
  const auto has = [&](auto matches) { return std::any_of(kernel.body.begin(), kernel.body.end(), matches); };
  if (has([](const ir::Instruction& at) { return at.type.dtype == float64; }))
    fail<DeviceError>("metal: {} uses float64, which Metal lacks. Use float32.", kernel.name);
  const bool has_matrices = has([](const ir::Instruction& at) { return at.op >= Op::matrix_load; });
  // Metal has no expm1, log1p or erf. Its tanh has been known to overflow.
  constexpr std::array kept = {Op::reciprocal, Op::exp, Op::exp2, Op::log, Op::sin, Op::cos, Op::pow};
  const ir::Kernel lowered = ir::lower_math(kernel, kept);
  // The attribute makes the compiler leave registers for that many threads.
  return text(
      "{}{}\n{}\n// {}\n[[max_total_threads_per_threadgroup({})]] kernel void {}(\n"
      "    constant Arguments& arguments [[buffer(0)]],\n{}"
      "    uint rd_group [[threadgroup_position_in_grid]],\n"
      "    uint rd_thread [[thread_position_in_threadgroup]]) {{\n{}}}\n",
      prelude, has_matrices ? matrix_prelude : "", arguments_structure(kernel), kernel.name, kernel.threads,
      msl_entry_point,
      ir::shared_offsets(kernel).back() > 0 ? "    threadgroup uint4* rd_shared [[threadgroup(0)]],\n" : "",
      MslDialect(lowered).write_body());
}

}  // namespace raddle::codegen
