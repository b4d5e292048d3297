#include "codegen/wgsl_arena.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"

namespace raddle::codegen {
namespace {

using ir::Op;

constexpr int word_bytes = 4;
constexpr int widest_piece = 16;

bool is_access(const ir::Instruction& at) {
  return at.op == Op::load || at.op == Op::store || at.op == Op::atomic;
}

/// What a kernel does to the memories of one arena.
struct Demands {
  int widest = 0;
  int narrowest_store = widest_piece;
  bool only_float16 = true;
  bool has_atomics = false;
};

Demands demands_on(const ir::Kernel& kernel, const Arenas& plan, int arena) {
  Demands demands;
  for (const ir::Instruction& at : kernel.body) {
    if (!is_access(at) || plan.arena_of[at.memory] != arena) continue;
    const int bytes = piece_bytes(kernel, at);
    demands.widest = std::max(demands.widest, bytes);
    if (at.op == Op::store) demands.narrowest_store = std::min(demands.narrowest_store, bytes);
    demands.has_atomics |= at.op == Op::atomic;
    demands.only_float16 &= kernel.memories[at.memory].dtype == float16;
  }
  return demands;
}

void choose_elements(Arena& arena, const Demands& demands, const WgslTarget& target) {
  if (demands.narrowest_store < word_bytes || demands.has_atomics) {
    const bool has_halves = target.has_float16 && target.arithmetic.converts_float16 && arena.windows == 1;
    const bool fits_halves = demands.only_float16 && demands.widest < word_bytes;
    arena.kind = has_halves && fits_halves ? Arena::Kind::halves : Arena::Kind::atomic_words;
    return;
  }
  const bool stores_components = target.stores_components && arena.windows == 1;
  const int bytes = stores_components ? demands.widest : std::min(demands.widest, demands.narrowest_store);
  arena.width = std::max(bytes / word_bytes, 1);
}

std::string element_type(const Arena& arena) {
  if (arena.kind == Arena::Kind::halves) return "f16";
  if (arena.kind == Arena::Kind::atomic_words) return "atomic<u32>";
  return arena.width == 1 ? "u32" : text("vec{}<u32>", arena.width);
}

int element_bytes(const Arena& arena) {
  return arena.kind == Arena::Kind::halves ? size_of(float16) : arena.width * word_bytes;
}

/// Functions that pass an access on to the window that holds the element.
std::string window_functions(const Arena& arena, bool is_written, std::int64_t window_bytes) {
  const std::int64_t elements = window_bytes / element_bytes(arena);
  const std::string type = arena.kind == Arena::Kind::words ? element_type(arena) : "u32";
  const auto function = [&](const std::string& signature, const auto& statement) {
    std::string out = text("fn {0}_{1} {{\n  let at = index % {2}u;\n  switch index / {2}u {{\n", arena.name,
                           signature, elements);
    for (int i = 0; i < arena.windows; ++i) {
      const Arena window{.name = text("{}_{}", arena.name, i), .kind = arena.kind, .width = arena.width};
      out += text("    {}: {{ {} }}\n", i == 0 ? "default" : text("case {}u", i), statement(window));
    }
    return out + "  }\n}\n";
  };
  std::string out = function(text("get(index: u32) -> {}", type),
                             [](const Arena& window) { return text("return {};", window.get("at")); });
  if (is_written) {
    out += function(text("put(index: u32, value: {})", type),
                    [](const Arena& window) { return window.put("at", "value"); });
  }
  if (arena.kind == Arena::Kind::atomic_words) {
    out += function("patch(index: u32, mask: u32, bits: u32)",
                    [](const Arena& window) { return window.patch("at", "mask", "bits"); });
    for (const Op combine : {Op::add, Op::maximum}) {
      out += function(text("{}(index: u32, value: u32)", ir::info(combine).name),
                      [&](const Arena& window) { return window.fold(combine, "at", "value"); });
    }
  }
  return out;
}

void add_buffers(Arenas& plan, const ir::Kernel& kernel, const WgslTarget& target, const WgslLayout& layout) {
  for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
    const ir::Memory& memory = kernel.memories[i];
    if (memory.space == ir::Space::global) plan.arena_of[i] = layout.buffer_of[memory.binding];
  }
  int binding = 0;
  for (const WgslLayout::Buffer& buffer : layout.buffers) {
    const auto index = static_cast<int>(plan.arenas.size());
    Arena arena{.name = text("buffer{}", index), .windows = buffer.windows};
    choose_elements(arena, demands_on(kernel, plan, index), target);
    // An array ends at its last whole element.
    if (buffer.is_ragged) arena.width = 1;
    for (int window = 0; window < arena.windows; ++window) {
      plan.declarations += text("@group(0) @binding({}) var<storage, {}> {}{}: array<{}>;\n", ++binding,
                                buffer.is_written ? "read_write" : "read", arena.name,
                                arena.windows > 1 ? text("_{}", window) : "", element_type(arena));
    }
    if (arena.windows > 1)
      plan.declarations += window_functions(arena, buffer.is_written, target.window_bytes);
    plan.arenas.push_back(std::move(arena));
  }
}

/// An array that lives throughout has an arena of its own. Those with phases overlap, so they share one.
void add_shared(Arenas& plan, const ir::Kernel& kernel, const WgslTarget& target) {
  const std::vector<std::int64_t> offsets = ir::shared_offsets(kernel);
  const auto add = [&](const std::vector<std::size_t>& members) {
    const auto index = static_cast<int>(plan.arenas.size());
    std::int64_t bytes = 0;
    for (const std::size_t i : members) {
      const ir::Memory& memory = kernel.memories[i];
      plan.arena_of[i] = index;
      plan.shared_offsets[i] = offsets[i] - offsets[members[0]];
      bytes = std::max(bytes, plan.shared_offsets[i] + memory.elements * size_of(memory.dtype));
    }
    Arena arena{.name = text("shared{}", index)};
    choose_elements(arena, demands_on(kernel, plan, index), target);
    plan.declarations += text("var<workgroup> {}: array<{}, {}>;\n", arena.name, element_type(arena),
                              std::max<std::int64_t>(ceil_div(bytes, element_bytes(arena)), 1));
    plan.arenas.push_back(std::move(arena));
  };
  std::vector<std::size_t> phased;
  for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
    if (kernel.memories[i].space != ir::Space::shared) continue;
    kernel.memories[i].phase == 0 ? add({i}) : phased.push_back(i);
  }
  if (!phased.empty()) add(phased);
}

}  // namespace

std::string Arena::get(const std::string& index) const {
  if (windows > 1) return text("{}_get({})", name, index);
  return text(kind == Kind::atomic_words ? "atomicLoad(&{}[{}])" : "{}[{}]", name, index);
}

std::string Arena::put(const std::string& index, const std::string& value) const {
  if (windows > 1) return text("{}_put({}, {});", name, index, value);
  return text(kind == Kind::atomic_words ? "atomicStore(&{}[{}], {});" : "{}[{}] = {};", name, index, value);
}

std::string Arena::patch(const std::string& index, const std::string& mask, const std::string& bits) const {
  if (windows > 1) return text("{}_patch({}, {}, {});", name, index, mask, bits);
  // Neither step waits for an answer, as an exchange would. Keeping the bits that stay set means that a
  // second store of the same value changes nothing.
  return text("atomicAnd(&{0}[{1}], ~{2} | {3}); atomicOr(&{0}[{1}], {3});", name, index, mask, bits);
}

std::string Arena::fold(Op combine, const std::string& index, const std::string& value) const {
  if (windows > 1) return text("{}_{}({}, {});", name, ir::info(combine).name, index, value);
  return text("atomic{}(&{}[{}], {});", combine == Op::add ? "Add" : "Max", name, index, value);
}

int piece_bytes(const ir::Kernel& kernel, const ir::Instruction& access) {
  const bool loads = access.op == Op::load;
  const ir::Type type = loads ? access.type : kernel.body[access.operands[1]].type;
  const bool is_whole =
      kernel.body[access.operands[0]].type.lanes == 1 && access.operands[loads ? 1 : 2] == ir::no_value;
  return std::min(size_of(type.dtype) * (is_whole ? type.lanes : 1), widest_piece);
}

std::vector<BindingUse> binding_uses(const ir::Kernel& kernel) {
  std::vector<BindingUse> uses(kernel.binding_count);
  for (const ir::Instruction& at : kernel.body) {
    if (!is_access(at) || kernel.memories[at.memory].space != ir::Space::global) continue;
    BindingUse& use = uses[kernel.memories[at.memory].binding];
    (at.op == Op::load ? use.reads : use.writes) = true;
  }
  return uses;
}

Arenas plan_arenas(const ir::Kernel& kernel, const WgslTarget& target, const WgslLayout& layout) {
  Arenas plan;
  plan.arena_of.assign(kernel.memories.size(), -1);
  plan.shared_offsets.resize(kernel.memories.size());
  add_buffers(plan, kernel, target, layout);
  add_shared(plan, kernel, target);
  return plan;
}

}  // namespace raddle::codegen
