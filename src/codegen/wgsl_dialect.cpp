#include <algorithm>

#include "codegen/wgsl_arena.h"
#include "codegen/wgsl_emitter.h"
#include "codegen/wgsl_values.h"
#include "core/arithmetic.h"
#include "ir/passes.h"
#include "ir/rewrite.h"

namespace raddle::codegen {
namespace {

using ir::Op;

constexpr std::string_view prelude =
#include "codegen/wgsl_prelude.wgsl.inc"
#include "codegen/wgsl_prelude_int64.wgsl.inc"
#include "codegen/wgsl_prelude_math.wgsl.inc"
    ;

/// The math that the prelude has. `lower_math` expands the rest.
constexpr std::array prelude_math = {Op::reciprocal, Op::exp, Op::exp2, Op::tanh, Op::sin, Op::cos};

/// Names of values in the shader that say where an element is.
struct Place {
  std::string byte;  ///< The low 32 bits of its offset in the arena.
  std::string word;
};

class WgslDialect final : public WgslValues {
 public:
  WgslDialect(const ir::Kernel& kernel, const Arenas& plan) : WgslValues(kernel), plan_(plan) {
    for (const BindingUse use : binding_uses(kernel)) reads_own_stores_ |= use.reads && use.writes;
  }

 private:
  const Arena& arena_of(const ir::Instruction& access) const {
    return plan_.arenas[plan_.arena_of[access.memory]];
  }

  void declare_memory(int index) override {
    const ir::Memory& memory = kernel().memories[index];
    if (memory.space != ir::Space::local) return;
    line("var m{}: array<{}, {}>;", index, register_type(memory.dtype), memory.elements);
  }

  void write(ir::ValueId id) override {
    if (at(id).op == Op::atomic) return write_atomic(at(id));
    if (at(id).op != Op::barrier) return WgslValues::write(id);
    if (reads_own_stores_) line("storageBarrier();");
    line("workgroupBarrier();");
  }

  void write_atomic(const ir::Instruction& access) {
    const Place place = locate(access, 0);
    line("{}",
         arena_of(access).fold(static_cast<Op>(access.immediate), place.word, part(access.operands[1], 0)));
  }

  std::string define(const std::string& expression) {
    std::string name = text("t{}", temporaries_++);
    line("let {} = {};", name, expression);
    return name;
  }

  /// The index of an access's lane.
  std::string lane_index(const ir::Instruction& access, int lane) const {
    const ir::ValueId index = access.operands[0];
    const DType dtype = at(index).type.dtype;
    if (at(index).type.lanes > 1 || lane == 0) return part(index, lane);
    return binary(Op::add, dtype, part(index, 0), literal(dtype, lane));
  }

  Place locate(const ir::Instruction& access, int lane) {
    const ir::Memory& memory = kernel().memories[access.memory];
    const DType index_dtype = at(access.operands[0]).type.dtype;
    const std::string index = lane_index(access, lane);
    if (arena_of(access).windows > 1) {
      const std::string address = define(text("rd_add_uint64({}, rd_multiply_uint64({}, vec2({}u, 0u)))",
                                              argument_pair(memory.binding),
                                              conversion(index_dtype, int64, index), size_of(memory.dtype)));
      return {address + ".x", define(text("({0}.y << 30u) | ({0}.x >> 2u)", address))};
    }
    const std::string base = memory.space == ir::Space::global
                                 ? argument_pair(memory.binding) + ".x"
                                 : text("{}u", plan_.shared_offsets[access.memory]);
    const std::string byte =
        define(text("{} + {} * {}u", base, low_word(index_dtype, index), size_of(memory.dtype)));
    return {byte, text("({} >> 2u)", byte)};
  }

  /// The words of an aligned piece. One of less than a word comes in the low bits, with any bits above it.
  std::vector<std::string> load_piece(const Arena& arena, const Place& place, int bytes) {
    if (arena.kind == Arena::Kind::halves)
      return {define(text("pack2x16float(vec2(f32({}), 0.0))", arena.get(place.byte + " >> 1u")))};
    std::vector<std::string> words;
    const int count = std::max(bytes / 4, 1);
    for (int i = 0; i < count && count < arena.width; ++i)
      words.push_back(define(component(arena, place, i)));
    for (int i = 0; i + arena.width <= count; i += arena.width) {
      const std::string element = define(arena.get(element_index(arena, place, i)));
      for (int j = 0; j < arena.width; ++j)
        words.push_back(arena.width == 1 ? element : text("{}[{}]", element, j));
    }
    if (bytes < 4) words[0] = text("({} >> (({} & 3u) * 8u))", words[0], place.byte);
    return words;
  }

  void store_piece(const Arena& arena, const Place& place, int bytes, const std::vector<std::string>& words) {
    if (arena.kind == Arena::Kind::halves)
      return line("{}", arena.put(place.byte + " >> 1u", text("f16(unpack2x16float({}).x)", words[0])));
    if (bytes < 4) {
      const std::string shift = define(text("({} & 3u) * 8u", place.byte));
      const std::string bits = define(text("({}) << {}", words[0], shift));
      return line("{}",
                  arena.patch(place.word, text("(0x{:x}u << {})", (1 << (8 * bytes)) - 1, shift), bits));
    }
    const int count = bytes / 4;
    if (count < arena.width) {
      for (int i = 0; i < count; ++i) line("{} = {};", component(arena, place, i), words[i]);
      return;
    }
    for (int i = 0; i < count; i += arena.width) {
      std::string value = words[i];
      for (int j = 1; j < arena.width; ++j) value += ", " + words[i + j];
      if (arena.width > 1) value = text("vec{}({})", arena.width, value);
      line("{}", arena.put(element_index(arena, place, i), value));
    }
  }

  static std::string element_index(const Arena& arena, const Place& place, int word) {
    return text("({} >> {}u) + {}u", place.word, arena.width / 2, word / arena.width);
  }

  static std::string component(const Arena& arena, const Place& place, int word) {
    return text("{}[({} & {}u) + {}u]", arena.get(element_index(arena, place, 0)), place.word,
                arena.width - 1, word);
  }

  std::string unpack(DType dtype, const std::vector<std::string>& words, int lane) const {
    const int size = size_of(dtype);
    if (size == 8) return text("vec2({}, {})", words[2 * lane], words[2 * lane + 1]);
    const std::string& word = words[lane * size / 4];
    const int shift = lane * size % 4 * 8;
    return reinterpretation(dtype, shift == 0 ? word : text("({} >> {}u)", word, shift));
  }

  std::vector<std::string> pack(ir::ValueId value, int first, int lanes) const {
    const ir::Type type = at(value).type;
    const int size = size_of(type.dtype);
    std::vector<std::string> words;
    for (int i = 0; i < lanes; ++i) {
      const std::string bits = bits_of(type.dtype, lane(value, first + i));
      const int shift = i * size % 4 * 8;
      if (size == 8) {
        words.insert(words.end(), {bits + ".x", bits + ".y"});
      } else if (lanes > 1 && lanes_per_part(type) == 2) {
        if (shift == 0) words.push_back(part(value, (first + i) / 2));
      } else if (shift == 0) {
        words.push_back(bits);
      } else {
        words.back() += text(" | ({} << {}u)", bits, shift);
      }
    }
    return words;
  }

  void vector_load(ir::ValueId id) override {
    const ir::Instruction& load = at(id);
    const int bytes = piece_bytes(kernel(), load);
    std::vector<std::string> words;
    for (int first = 0; first < load.type.lanes; first += bytes / size_of(load.type.dtype)) {
      const std::vector<std::string> piece = load_piece(arena_of(load), locate(load, first), bytes);
      words.insert(words.end(), piece.begin(), piece.end());
    }
    const bool has_pairs = lanes_per_part(load.type) == 2;
    define_parts(id, [&](int i) { return has_pairs ? words[i] : unpack(load.type.dtype, words, i); });
  }

  void vector_store(ir::ValueId id) override {
    const ir::Instruction& store = at(id);
    const ir::Type type = at(store.operands[1]).type;
    const int bytes = piece_bytes(kernel(), store);
    const int lanes = bytes / size_of(type.dtype);
    for (int first = 0; first < type.lanes; first += lanes)
      store_piece(arena_of(store), locate(store, first), bytes, pack(store.operands[1], first, lanes));
  }

  void write_memory_access(ir::ValueId id) override {
    const ir::Instruction& access = at(id);
    const bool loads = access.op == Op::load;
    const ir::Type type = loads ? access.type : at(access.operands[1]).type;
    const int size = size_of(type.dtype);
    const bool is_local = kernel().memories[access.memory].space == ir::Space::local;
    if (!is_local && piece_bytes(kernel(), access) > size) return loads ? vector_load(id) : vector_store(id);

    const ir::ValueId count = access.operands[loads ? 1 : 2];
    const auto is_counted = [&](int i) {
      const DType dtype = at(count).type.dtype;
      return binary(Op::less, dtype, literal(dtype, i), part(count, 0));
    };
    const auto local_index = [&](int i) {
      return low_word(at(access.operands[0]).type.dtype, lane_index(access, i));
    };
    std::vector<std::string> elements;
    for (int i = 0; i < type.lanes && loads; ++i) {
      const std::string element =
          is_local ? read(access.memory, local_index(i))
                   : unpack(type.dtype, load_piece(arena_of(access), locate(access, i), size), 0);
      // WebGPU makes a load out of range harmless, so the lanes past the count need no branch.
      elements.push_back(count == ir::no_value
                             ? element
                             : text("select({}, {}, {})", literal(type.dtype, 0), element, is_counted(i)));
    }
    if (loads) return define_lanes(id, [&](int i) { return elements[i]; });
    for (int i = 0; i < type.lanes; ++i) {
      if (count != ir::no_value) line("if {} {{", is_counted(i));
      if (is_local) {
        line("{}", assign(access.memory, local_index(i), lane(access.operands[1], i)));
      } else {
        store_piece(arena_of(access), locate(access, i), size, pack(access.operands[1], i, 1));
      }
      if (count != ir::no_value) line("}}");
    }
  }

  const Arenas& plan_;
  bool reads_own_stores_ = false;
  int temporaries_ = 0;
};

/// `code` with the prelude's functions that it needs. Each of those calls only earlier ones.
std::string with_prelude(std::string code) {
  constexpr std::string_view opening = "\nfn ";
  for (std::size_t start = prelude.rfind(opening); start != std::string_view::npos;
       start = prelude.rfind(opening, start - 1)) {
    const std::string_view function = prelude.substr(start, prelude.find("\n}\n", start) + 2 - start);
    const std::string_view call = function.substr(opening.size(), function.find('(') + 1 - opening.size());
    if (code.find(call) != std::string::npos) code += function;
  }
  return code + "\n";
}

}  // namespace

std::int64_t wgsl_argument_bytes(const ir::Kernel& kernel) {
  return round_up(static_cast<int>(sizeof(WgslHeader)) + 8 * (kernel.binding_count + kernel.scalar_count),
                  16);
}

std::string emit_wgsl(const ir::Kernel& kernel, const WgslTarget& target, const WgslLayout& layout) {
  const WgslArithmetic& arithmetic = target.arithmetic;
  ir::Kernel lowered = ir::lower_math(kernel, prelude_math);
  if (!arithmetic.converts_float16) lowered = ir::lower_narrow_floats(lowered, false);
  const Arenas plan = plan_arenas(lowered, target, layout);
  const bool has_halves = std::any_of(plan.arenas.begin(), plan.arenas.end(),
                                      [](const Arena& arena) { return arena.kind == Arena::Kind::halves; });
  return with_prelude(text(
      "{}const rd_compares_nan = {};\n"
      "const rd_fuses_multiply_add = {};\n"
      "const rd_keeps_subnormals = {};\n"
      "@group(0) @binding(0) var<uniform> arguments: array<vec4<u32>, {}>;\n"
      "{}\n"
      "// {}\n"
      "@compute @workgroup_size({})\n"
      "fn main(@builtin(workgroup_id) cell: vec3<u32>, @builtin(local_invocation_index) thread: u32) {{\n"
      "  let group = cell.y * arguments[0].z + cell.x;\n"
      "  if group >= arguments[0].y {{ return; }}\n"
      "{}}}\n",
      has_halves ? "enable f16;\n" : "", arithmetic.compares_nan, arithmetic.fuses_multiply_add,
      arithmetic.keeps_subnormals, wgsl_argument_bytes(kernel) / 16, plan.declarations, kernel.name,
      kernel.threads, WgslDialect(lowered, plan).write_body()));
}

}  // namespace raddle::codegen
