// Three sweeps, each linear in the kernel. The first folds and merges pure instructions. The second finds
// what the effects need. The third lists the impure instructions in their traced order, and each pure one
// just before its first use, but in no loop that it was traced outside of.

#include <algorithm>
#include <unordered_map>

#include "core/numbers.h"
#include "ir/analysis.h"
#include "ir/evaluate.h"
#include "ir/passes.h"

namespace raddle::ir {
namespace {

/// Whether the result depends on the operands alone.
bool is_pure(Op op) {
  switch (op) {
    case Op::constant:
    case Op::argument:
    case Op::input:
    case Op::group_id:
    case Op::thread_id:
    case Op::iota:
    case Op::splat:
    case Op::extract:
    case Op::reduce_lanes:
    case Op::shift_lanes:
    case Op::cast:
    case Op::bitcast:
    case Op::select: return true;
    default: return info(op).form != Form::special && info(op).form != Form::effect;
  }
}

/// The blocks of a kernel, each named by the instruction that opens it.
class BlockTree {
 public:
  static constexpr ValueId root = no_value;

  explicit BlockTree(const std::vector<Instruction>& body) : around_(body.size()) {
    ValueId block = root;
    for (ValueId position = 0; position < std::ssize(body); ++position) {
      if (closes_block(body[position].op)) block = around_[block];
      around_[position] = block;
      if (opens_block(body[position].op)) block = position;
    }
  }

  /// The instructions that open and close a block are outside it.
  ValueId around(ValueId position) const { return around_[position]; }

  ValueId common(ValueId a, ValueId b) const {
    while (a != b) {
      ValueId& later = a > b ? a : b;
      later = around_[later];
    }
    return a;
  }

 private:
  std::vector<ValueId> around_;
};

struct SameInstruction {
  bool operator()(const Instruction& a, const Instruction& b) const {
    return a.op == b.op && a.type == b.type && a.operands == b.operands && a.immediate == b.immediate;
  }
  std::size_t operator()(const Instruction& instruction) const {
    constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    std::uint64_t hash = instruction.immediate;
    for (const int part : {static_cast<int>(instruction.op), static_cast<int>(instruction.type.dtype),
                           instruction.operands[0], instruction.operands[1], instruction.operands[2]}) {
      hash = (hash ^ (hash >> 32)) * odd_multiplier + part;
    }
    return hash;
  }
};

/// Takes instructions one by one, and keeps those that compute something new.
class Merger {
 public:
  ValueId add(const Instruction& instruction) {
    if (!is_pure(instruction.op)) return add_impure(instruction);
    if (const ValueId equal = fold(instruction); equal != no_value) return equal;
    return intern(instruction);
  }

  std::vector<Instruction> take() { return std::move(body_); }

 private:
  ValueId next_position() const { return static_cast<ValueId>(body_.size()); }

  ValueId add_impure(Instruction instruction) {
    if (closes_block(instruction.op)) {
      for (; !interned_.empty() && interned_.back() > blocks_.back(); interned_.pop_back()) {
        known_.erase(body_[interned_.back()]);
      }
      blocks_.pop_back();
    }
    if (opens_block(instruction.op)) blocks_.push_back(next_position());
    if (instruction.op == Op::load || instruction.op == Op::store) drop_full_count(instruction);
    body_.push_back(instruction);
    return next_position() - 1;
  }

  void drop_full_count(Instruction& access) const {
    ValueId& count = access.operands[info(access.op).operands];
    const Type value = access.op == Op::load ? access.type : body_[access.operands[1]].type;
    if (holds(count, value.lanes)) count = no_value;
  }

  ValueId intern(const Instruction& instruction) {
    const auto [entry, is_new] = known_.try_emplace(instruction, next_position());
    if (is_new) {
      interned_.push_back(entry->second);
      body_.push_back(instruction);
    }
    return entry->second;
  }

  ValueId constant(Type type, std::uint64_t bits) {
    return intern({.op = Op::constant, .type = type, .immediate = bits});
  }
  bool is_constant(ValueId id) const { return id != no_value && body_[id].op == Op::constant; }
  bool holds(ValueId id, std::uint64_t bits) const { return is_constant(id) && body_[id].immediate == bits; }

  /// A simpler value that is equal, or none.
  ValueId fold(const Instruction& instruction) {
    const auto [a, b, c] = instruction.operands;
    if (a == no_value) return no_value;
    const Instruction first = body_[a];
    const Type type = instruction.type;
    switch (instruction.op) {
      case Op::select: return b == c || holds(a, 1) ? b : holds(a, 0) ? c : no_value;
      case Op::reduce_lanes: return first.type == type ? a : no_value;
      case Op::shift_lanes: return no_value;
      case Op::extract:
        if (first.op == Op::splat) return first.operands[0];
        [[fallthrough]];
      case Op::splat:
      case Op::bitcast:
        if (first.type == type) return a;
        return is_constant(a) ? constant(type, first.immediate) : no_value;
      case Op::cast:
        if (first.type == type) return a;
        if (!is_constant(a)) return no_value;
        return constant(type, evaluate_cast(first.immediate, first.type.dtype, type.dtype));
      default:
        // Float identities fail for signed zeros and NaN, and compilers fold float constants themselves.
        return is_floating(first.type.dtype) ? no_value : fold_integers(instruction, first.type.dtype);
    }
  }

  ValueId fold_integers(const Instruction& instruction, DType dtype) {
    const ValueId a = instruction.operands[0];
    const ValueId b = info(instruction.op).operands == 1 ? a : instruction.operands[1];
    const Op op = instruction.op;
    if (is_constant(a) && is_constant(b)) {
      const bool divides = op == Op::divide || op == Op::modulo;
      if (divides && !can_divide(dtype, body_[a].immediate, body_[b].immediate)) return no_value;
      std::uint64_t bits = 0;
      evaluate(op, dtype, {&bits, 1}, &body_[a].immediate, &body_[b].immediate);
      return constant(instruction.type, bits);
    }
    const auto without = [&](std::uint64_t neutral) {
      return holds(b, neutral) ? a : holds(a, neutral) ? b : no_value;
    };
    const auto absorbed = [&](std::uint64_t absorbing, std::uint64_t neutral) {
      return holds(a, absorbing) ? a : holds(b, absorbing) ? b : without(neutral);
    };
    switch (op) {
      case Op::add:
      case Op::bit_xor: return without(0);
      case Op::subtract:
      case Op::shift_left:
      case Op::shift_right: return holds(b, 0) ? a : no_value;
      case Op::multiply: return absorbed(0, 1);
      case Op::bit_and: return absorbed(0, lane_mask(dtype));
      case Op::bit_or: return absorbed(lane_mask(dtype), 0);
      case Op::divide: return holds(b, 1) ? a : no_value;
      case Op::modulo: return holds(b, 1) ? constant(instruction.type, 0) : no_value;
      default: return no_value;
    }
  }

  std::vector<Instruction> body_;
  std::unordered_map<Instruction, ValueId, SameInstruction, SameInstruction> known_;
  std::vector<ValueId> interned_;  ///< What `known_` holds, in order.
  std::vector<ValueId> blocks_;
};

std::vector<Instruction> merge(const std::vector<Instruction>& body) {
  Merger merger;
  std::vector<ValueId> names;
  names.reserve(body.size());
  for (const Instruction& instruction : body) names.push_back(merger.add(renamed(instruction, names)));
  return merger.take();
}

std::vector<bool> find_live(const Kernel& kernel, const BlockTree& blocks) {
  const std::vector<Instruction>& body = kernel.body;
  const std::vector<ValueId> partners = block_partners(kernel);
  std::vector<bool> live(body.size());
  std::vector<ValueId> pending;
  const auto mark = [&](ValueId id) {
    if (id == no_value || live[id]) return;
    live[id] = true;
    pending.push_back(id);
  };

  // What lives with an instruction, besides its operands: a variable's writes, and the `if` of an `else`.
  std::unordered_multimap<ValueId, ValueId> companions;
  for (ValueId position = 0; position < std::ssize(body); ++position) {
    const Op op = body[position].op;
    if (op == Op::set) {
      companions.emplace(body[position].operands[0], position);
    } else if (op == Op::begin_if) {
      companions.emplace(partners[position], position);
    } else if (info(op).form == Form::effect && !closes_block(op)) {
      mark(position);
    }
  }
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    for (const ValueId operand : body[id].operands) mark(operand);
    mark(blocks.around(id));
    mark(partners[id]);
    const auto [first, stop] = companions.equal_range(id);
    std::for_each(first, stop, [&](const auto& entry) { mark(entry.second); });
  }
  return live;
}

/// The block that each live instruction belongs in.
std::vector<ValueId> find_homes(const std::vector<Instruction>& body, const BlockTree& blocks,
                                const std::vector<bool>& live) {
  constexpr ValueId unused = -2;
  std::vector<ValueId> homes(body.size(), unused);
  for (auto position = static_cast<ValueId>(body.size()) - 1; position >= 0; --position) {
    if (!live[position]) continue;
    ValueId& home = homes[position];
    const ValueId traced = blocks.around(position);
    if (!is_pure(body[position].op)) home = traced;
    for (ValueId block = home; block != traced; block = blocks.around(block)) {
      if (body[block].op == Op::begin_for) home = blocks.around(block);
    }
    for (const ValueId operand : body[position].operands) {
      if (operand == no_value) continue;
      homes[operand] = homes[operand] == unused ? home : blocks.common(homes[operand], home);
    }
  }
  return homes;
}

/// The live instructions in their final order.
std::vector<ValueId> schedule(const Kernel& kernel) {
  const std::vector<Instruction>& body = kernel.body;
  const BlockTree blocks(body);
  const std::vector<bool> live = find_live(kernel, blocks);
  const std::vector<ValueId> homes = find_homes(body, blocks, live);

  // A block joins its parent's list only when it closes, so whatever it needs from there comes before it.
  struct OpenBlock {
    ValueId name;
    std::vector<ValueId> order;
  };
  std::vector<OpenBlock> open = {{BlockTree::root, {}}};
  std::vector<bool> placed(body.size());
  std::vector<ValueId> path;
  const auto place_operands = [&](ValueId user) {
    for (path = {user};;) {
      const ValueId id = path.back();
      const auto& operands = body[id].operands;
      const auto* missing = std::find_if(operands.begin(), operands.end(), [&](ValueId operand) {
        return operand != no_value && !placed[operand];
      });
      if (missing != operands.end()) {
        path.push_back(*missing);
        continue;
      }
      placed[id] = true;
      if (id == user) return;
      path.pop_back();
      const auto is_home = [&](const OpenBlock& block) { return block.name == homes[id]; };
      std::find_if(open.rbegin(), open.rend(), is_home)->order.push_back(id);
    }
  };

  for (ValueId position = 0; position < std::ssize(body); ++position) {
    const Op op = body[position].op;
    if (!live[position] || is_pure(op)) continue;
    place_operands(position);
    if (op == Op::begin_for || op == Op::begin_if) open.emplace_back();
    if (opens_block(op)) open.back().name = position;
    open.back().order.push_back(position);
    if (op == Op::end_for || op == Op::end_if) {
      const std::vector<ValueId> closed = std::move(open.back().order);
      open.pop_back();
      open.back().order.insert(open.back().order.end(), closed.begin(), closed.end());
    }
  }
  return std::move(open.back().order);
}

}  // namespace

Kernel simplify(const Kernel& kernel) {
  Kernel result = kernel;
  result.body = merge(kernel.body);
  std::vector<Instruction> body;
  std::vector<ValueId> names(result.body.size(), no_value);
  for (const ValueId id : schedule(result)) {
    names[id] = static_cast<ValueId>(body.size());
    body.push_back(renamed(result.body[id], names));
  }
  result.body = std::move(body);
  return result;
}

}  // namespace raddle::ir
