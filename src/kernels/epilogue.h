#pragma once

#include "kernels/fused_code.h"
#include "kernels/host_tile.h"
#include "kernels/variant.h"

// The ways in which contractions and attention hand their result to the fused steps.

namespace raddle::kernels {

/// A workgroup's result in shared memory (phase 2), from where threads take it in runs along its rows. The
/// stores then coalesce, however the result was spread over the threads.
class SharedResult {
 public:
  SharedResult(Builder& builder, DType dtype, int rows, int columns);

  Array array() const { return array_; }
  int stride() const { return columns_ + padding; }

  /// Waits for all threads, then calls `body` on each run of `lanes` in the first `rows` and `columns`.
  void for_each_run(Value rows, Value columns, int lanes,
                    FunctionRef<void(Value row, Value column, Value values)> body) const;

  static std::int64_t bytes(DType dtype, int rows, int columns) {
    return rows * (columns + padding) * size_of(dtype);
  }

 private:
  static constexpr int padding = 8;

  Array array_;
  int rows_;
  int columns_;
};

/// Runs the fused steps on `values`, which start at the given place in the anchor's result.
void finish_run(const FusedCode& code, Value batch, Value row, Value column, Value values);

/// The fused steps as a function for a native GPU kernel: see `hopper_gemm_kernel`.
ir::Kernel trace_epilogue_function(const Problem& problem);

/// The fused steps as a kernel that a native CPU kernel calls on each finished tile.
class HostEpilogue {
 public:
  /// Compiles nothing if the result only has to be stored as it is.
  void build(const Problem& problem, runtime::Backend& backend);
  void run(const Problem& problem, Launcher& launcher, FunctionRef<void(const HostOutput&)> kernel) const;

 private:
  const runtime::HostExecutable* executable_ = nullptr;
};

}  // namespace raddle::kernels
