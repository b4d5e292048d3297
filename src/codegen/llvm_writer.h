#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "core/format.h"
#include "ir/ir.h"

namespace raddle::codegen {

/// bool is `i1`, and 16-bit floats are `i16`.
std::string llvm_type(ir::Type type);
/// The type as the name of an overloaded intrinsic spells it.
std::string llvm_suffix(ir::Type type);

struct LlvmValue {
  ir::Type type;
  std::string name;  ///< A register or a literal.
  bool is_constant = false;
  std::uint64_t bits = 0;  ///< Of every lane of a constant.

  std::string typed() const { return text("{} {}", llvm_type(type), name); }
};

LlvmValue llvm_constant(ir::Type type, std::uint64_t bits);
/// The integers `first`, `first + 1`, ... across the lanes.
LlvmValue llvm_sequence(ir::Type type, int first = 0);

/// Collects the text of one function, and knows how to spell each of the IR's operations on values.
class LlvmWriter {
 public:
  template <typename... Arguments>
  void line(std::string_view pattern, const Arguments&... arguments) {
    body_.append("  ").append(text(pattern, arguments...)).push_back('\n');
  }

  /// Writes an instruction with a result, and returns the result's name.
  template <typename... Arguments>
  std::string assign(std::string_view pattern, const Arguments&... arguments) {
    std::string name = fresh("%v");
    line("{} = {}", name, text(pattern, arguments...));
    return name;
  }

  template <typename... Arguments>
  LlvmValue define(ir::Type type, std::string_view pattern, const Arguments&... arguments) {
    return {type, assign(pattern, arguments...)};
  }

  std::string fresh(std::string_view prefix) { return text("{}{}", prefix, next_name_++); }
  void start_block(const std::string& label);
  void jump(const std::string& label) { line("br label %{}", label); }
  void branch(const LlvmValue& condition, const std::string& if_true, const std::string& if_false);

  struct Loop {
    LlvmValue counter;
    LlvmValue stop;
    LlvmValue step;
    std::string label;
  };
  Loop begin_loop(const LlvmValue& first, const LlvmValue& stop, const LlvmValue& step);
  void end_loop(const Loop& loop);

  /// Stack memory that the function reserves once, at its entry.
  std::string allocate(std::string_view type, int alignment);
  /// Declares `function` and calls it. Each argument starts with its type. Empty if `result` is `void`.
  std::string call(std::string_view result, std::string_view function,
                   std::initializer_list<std::string> arguments);

  /// Any opcode that is neither special nor an effect. Operands that it does not take are ignored.
  LlvmValue apply(ir::Op op, const LlvmValue& a, const LlvmValue& b = {}, const LlvmValue& c = {});
  LlvmValue select(const LlvmValue& condition, const LlvmValue& if_true, const LlvmValue& if_false);
  /// The only casts of 16-bit floats that it takes are between float16 and float32.
  LlvmValue cast(const LlvmValue& x, DType dtype);
  LlvmValue bitcast(const LlvmValue& x, DType dtype) { return convert("bitcast", x, dtype); }
  LlvmValue splat(const LlvmValue& x, ir::Type type);
  LlvmValue extract(const LlvmValue& x, std::uint64_t lane);
  /// Lane `i` is element `picks[i]` of the `sources`, which have one type and lie end to end.
  LlvmValue shuffle(std::span<const LlvmValue> sources, std::span<const int> picks);
  LlvmValue reduce_lanes(ir::Op combine, LlvmValue x);

  /// The function's blocks, and then the declarations of what it calls.
  std::string finish() const;

 private:
  LlvmValue binary(std::string_view instruction, const LlvmValue& a, const LlvmValue& b);
  LlvmValue convert(std::string_view instruction, const LlvmValue& x, DType dtype);
  LlvmValue compare(ir::Op op, const LlvmValue& a, const LlvmValue& b);
  LlvmValue apply_to_floats(ir::Op op, const LlvmValue& a, const LlvmValue& b, const LlvmValue& c);
  LlvmValue apply_to_integers(ir::Op op, const LlvmValue& a, const LlvmValue& b);
  LlvmValue float_extreme(ir::Op op, const LlvmValue& a, const LlvmValue& b);
  LlvmValue divide_integers(ir::Op op, const LlvmValue& a, const LlvmValue& b);
  LlvmValue saturate(const LlvmValue& x, DType dtype);
  LlvmValue call_for_each_lane(ir::Op op, const LlvmValue& a, const LlvmValue& b);

  std::string allocations_;
  std::string body_;
  std::set<std::string> declarations_;
  int next_name_ = 0;
};

}  // namespace raddle::codegen
