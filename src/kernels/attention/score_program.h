#pragma once

#include <array>
#include <vector>

#include "kernels/fused_code.h"
#include "kernels/key_writer.h"
#include "kernels/variant.h"

namespace raddle::kernels {

/// The caller's score and mask functions, as steps on single elements.
struct ScoreProgram {
  /// The first steps. The score is in the accumulator's dtype, and the others are int32.
  enum Input : std::uint8_t { score, batch, head, query, position, key, input_count };

  /// The `access` of a load or a gather is one of the problem's operands, and its first scalar an offset
  /// there. A gather's others follow.
  std::vector<Step> steps;
  std::vector<std::int64_t> scalars;
  int new_score = -1;  ///< The step that replaces the score, if any.
  int keep = -1;       ///< The step that hides the score if it is false, if any.

  bool empty() const { return new_score < 0 && keep < 0; }
  bool checks_indices() const;
  void write_key(KeyWriter& key) const;
};

/// Splices a program into a kernel. Inputs may be scalars, vectors or fragments.
class ScoreCode {
 public:
  /// The steps that are known for some queries, and which of them have met a bad index.
  struct Known {
    Point point;
    std::vector<Value> faults;
  };

  /// Reads its arguments, which are the program's scalars.
  ScoreCode(FusedCode& code, const ScoreProgram& program);

  /// Traces what does not depend on the key or the score, so that it can stay outside their loops.
  Known for_queries(Value batch, Value head, Value query, Value position) const;
  /// The new score. A bad index sets `is_bad`, unless the score was minus infinity.
  Value apply(Known known, Value key, Value score, const Variable& is_bad) const;

 private:
  void evaluate(Known& known) const;
  Value gather(const Step& step, Value given, Value& is_outside) const;
  Value scalar(int slot, DType dtype) const {
    return code_.builder().argument(first_argument_ + slot, dtype);
  }

  const FusedCode& code_;
  const ScoreProgram& program_;
  int first_argument_ = 0;
};

/// Reports whether any lane of `is_bad` holds, if the program checks indices.
void report_bad_indices(const FusedCode& code, const ScoreProgram& program, const Variable& is_bad);

}  // namespace raddle::kernels
