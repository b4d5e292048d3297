#include "ir/rewrite.h"

#include "ir/analysis.h"
#include "ir/passes.h"

namespace raddle::ir {

Kernel rewrite(const Kernel& kernel, FunctionRef<Value(const Instruction&, Value first_operand)> expand) {
  Builder builder(kernel.name);
  builder.kernel() = kernel;
  builder.kernel().body.clear();
  std::vector<ValueId> names;
  names.reserve(kernel.body.size());
  bool changed = false;
  for (const Instruction& original : kernel.body) {
    const Instruction copy = renamed(original, names);
    const Value expanded =
        copy.operands[0] != no_value ? expand(copy, {&builder, copy.operands[0]}) : Value();
    changed |= static_cast<bool>(expanded);
    names.push_back((expanded ? expanded : builder.append(copy)).id());
  }
  return changed ? simplify(builder.kernel()) : builder.take();
}

}  // namespace raddle::ir
