#pragma once

// Drives the whole library on a device that compiles kernels and runs nothing. Autotune then builds every
// variant of each problem, so all of them are compiled on a machine with no GPU.

#include <gmock/gmock.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "../../tools/tuner/idle_backend.h"
#include "core/function_ref.h"
#include "core/numbers.h"
#include "raddle/raddle.h"

namespace raddle {

class CompileOnlyBackend : public IdleBackend {
 public:
  // A name of its own keeps tables and stored results from sparing it the trials.
  CompileOnlyBackend(const std::string& target, const runtime::Capabilities& capabilities)
      : IdleBackend({.description = target + std::to_string(getpid())}, capabilities) {}

  std::unique_ptr<runtime::Executable> build(const ir::Kernel& kernel) final {
    EXPECT_LE(ir::shared_offsets(kernel).back(), capabilities().shared_bytes) << kernel.name;
    return record(kernel.name, [&] { compile(kernel); });
  }

  std::set<std::string> built;  ///< The kernels' names.

 protected:
  /// Compiles the kernel and checks what came out.
  virtual void compile(const ir::Kernel& kernel) = 0;

  /// Autotune passes over a variant that does not build, so a test has to notice it here.
  std::unique_ptr<runtime::Executable> record(const std::string& name, FunctionRef<void()> compilation) {
    const std::lock_guard lock(mutex_);
    try {
      compilation();
      built.insert(name);
    } catch (const Error& error) {
      ADD_FAILURE() << name << ": " << error.what();
    }
    return std::make_unique<runtime::Executable>();
  }

 private:
  std::mutex mutex_;  ///< Trials build on several threads.
};

/// Problems that between them are offered every variant of a skeleton.
class Workloads {
 public:
  explicit Workloads(CompileOnlyBackend& backend) : backend_(backend), device_(backend.device()) {
    backend.built.clear();
    set_fusion(true);
    set_autotune(true);
  }

  void maps() const {
    for (const DTypeInfo& info : primitive_dtypes) {
      if (!has(info.dtype)) continue;
      const Tensor x = input({4096, 4096}, info.dtype);
      eval(astype(where(x < flip(x), maximum(x, x) + x, x * matrix_transpose(x)), float32));
      eval(astype(input({1001}, float32), info.dtype));
    }
    for (const DType dtype : {int8, bfloat16, float32}) {
      const Tensor x = input({4096, 4096}, dtype);
      eval(x + matrix_transpose(x));
    }
    EXPECT_EQ(backend_.built.count("block_transposing_map"), 1);
    for (const DType dtype : {float32, float64}) {
      if (!has(dtype)) continue;
      const Tensor x = input({1000}, dtype);
      eval(tanh(exp(x) + expm1(x) + log2(x) + log1p(x)) * tan(x) + erf(sqrt(abs(x))) + pow(x, x) +
           floor_divide(x, x) + round(ceil(x)) + nn::silu(trunc(floor(x))));
    }
    for (const DType dtype : {float8_e4m3fn, float8_e5m2, complex64, complex128}) {
      if (!has(dtype)) continue;
      const Tensor x = input({1 << 14}, dtype);
      eval(x / flip(x));
    }
    const Tensor whole = input({1000}, int64);
    eval(pow(whole, whole) % ~whole + bitwise_right_shift(bitwise_left_shift(whole, whole), whole));
    eval(random::normal({1 << 20}, bfloat16, device_));
    eval(nn::rope(nn::embedding(whole, input({50000, 128}))));
    eval(input({std::int64_t{1} << 32}, int8) + 1);
    eval(contiguous(matrix_transpose(input({8192, 8192}))));
    expect_built({"map", "transposing_map"});
  }

  void rows() const {
    for (const Shape& shape : {Shape{16384, 4096}, Shape{1024, 131072}, Shape{1, 2048}, Shape{100000, 33}}) {
      const Tensor x = input(shape);
      eval(nn::softmax(x));
      eval(nn::layer_norm(x, input({shape[1]}), input({shape[1]})));
      eval(sum(x, 0));
      eval(sum(x, 1));
    }
    eval(max(input({1 << 26}, float32)));
    eval(argmax(input({128256})));
    eval(prod(input({4096, 4096}, complex64), 1));
    eval(any(input({4096, 4096}, bool_), 0));
    eval(nn::linear(input({1, 4096}), input({14336, 4096})));
    eval(matmul(input({1, 4096}), input({4096, 14336})));
    expect_built({"row", "reduce", "reduce_parts"});
  }

  void contractions() const {
    const auto operand = [&](std::int64_t rows, std::int64_t columns, DType dtype, bool transposed) {
      return transposed ? matrix_transpose(input({columns, rows}, dtype)) : input({rows, columns}, dtype);
    };
    for (const int layout : {0, 1, 2, 3}) {
      const DType dtype = layout == 1 ? float16 : bfloat16;
      eval(matmul(operand(4096, 4096, dtype, layout % 2 == 1), operand(4096, 4096, dtype, layout >= 2)));
    }
    eval(nn::silu(nn::linear(input({8, 2048}), input({8192, 2048}), input({8192}))));
    eval(matmul(input({64, 201, 203}), input({64, 203, 205})));
    eval(matmul(input({2, 33}), input({33, 17})));
    for (const DType dtype : {float32, float64, int32}) {
      if (has(dtype)) eval(matmul(input({4096, 4096}, dtype), input({4096, 4096}, dtype)));
    }
    for (const std::int64_t rows : {32768, 512}) {
      eval(nn::relu(
          ragged_matmul(input({rows, 2048}), matrix_transpose(input({64, 1024, 2048})), input({64}, int32))));
    }
    eval(einsum("abcd,xcydz", {conj(input({4, 8, 4, 4}, complex64)), input({64, 4, 64, 4, 64}, complex64)}));
    expect_built({"portable_contraction", "tiled_gemm", "narrow_product"});
    if (backend_.capabilities().matrix_fragments) expect_built({"tensor_core_gemm"});
  }

  void attention() const {
    const auto attend = [&](std::int64_t queries, std::int64_t size, DType dtype,
                            const nn::AttentionOptions& options) {
      const Tensor keys = input({4, 8, 4096, size}, dtype);
      eval(nn::attention(input({4, 32, queries, size}, dtype), keys, keys, options));
    };
    attend(4096, 128, bfloat16, {.causal = true});
    attend(4096, 64, float16, {});
    if (backend_.capabilities().native == runtime::NativeTarget::hopper)
      attend(4096, 64, bfloat16, {.causal = true, .key_lengths = input({4}, int32)});
    attend(4096, 256, bfloat16, {});
    attend(4096, 80, bfloat16, {.mask = input({4096, 4096}, bool_)});
    attend(1, 128, bfloat16, {});
    attend(8, 64, bfloat16, {.mask = input({8, 4096}, float32)});
    attend(1, 64, float32, {});
    attend(4096, 128, float32, {.causal = true});
    expect_built({"portable_attention", "attention_merge", "tiled_attention"});
    if (backend_.capabilities().matrix_rows) expect_built({"flash_attention"});
  }

  void layers() const {
    for (const std::int64_t length : {1, 2048}) {
      const Tensor x = input({2, length, 32, 128});
      const Tensor gates = input({2, length, 32});
      eval(recurrent::gated_delta_rule(
               x, x, x, gates, gates,
               {.normalize_qk = true, .initial_state = input({2, 32, 128, 128}, float32)})
               .state);
    }
    const Tensor x = input({2, 2048, 2048});
    eval(recurrent::linear_recurrence(x, x).state);
    const Tensor projection = input({2, 16, 2048});
    eval(recurrent::selective_scan(x, x, input({2048, 16}), projection, projection).state);
    eval(nn::sparsemax(x));
    const Tensor lengths = input({64}, int32);
    eval(nn::ctc_loss(input({800, 64, 32}), input({64, 200}, int32), lengths, lengths));
    expect_built({"gated_delta_steps", "linear_recurrence", "selective_chunks", "sparsemax", "ctc_loss"});
    if (backend_.capabilities().async_copies)
      expect_built({"gated_delta_triangles", "gated_delta_fragments"});
  }

  void scans_sorts_and_scatters() const {
    eval(cumulative_sum(input({1 << 24})));
    eval(logcumsumexp(input({1024, 1024}), 0));
    eval(argsort(input({1 << 24})));
    eval(top_k(input({4096, 64}, float32), 8).indices);
    eval(top_k(input({64, 128000}), 50).indices);
    const Tensor rows = input({4096, 1024}, float32);
    eval(index_copy(rows, input({4096}, int64), rows));
    eval(index_add(rows, input({4096}, int64), rows));
    expect_built({"scan", "short_sort", "count_digits", "move_by_digit", "select_in_tiles", "scatter"});
  }

  void attention_options() const {
    const Tensor slopes = input({32}, float32);
    const auto alibi = [&](const Tensor& score, const Tensor& /*batch*/, const Tensor& head,
                           const Tensor& query,
                           const Tensor& key) { return score + take(slopes, head) * (key - query); };
    const Tensor x = input({1, 32, 256, 64}, float16);
    eval(nn::attention(x, x, x,
                       {.sinks = slopes, .score_function = alibi, .block_mask = input({1, 1, 2, 2}, bool_)}));
    const Tensor pages = input({1000, 8, 16, 128});
    eval(nn::partial_attention(input({256, 32, 128}), pages, pages,
                               {.window = {1023, 0},
                                .soft_cap = 30,
                                .key_lengths = input({4}, int32),
                                .query_offsets = input({5}, int32),
                                .page_table = input({4, 200}, int32)})
             .log_sum_exp);
    eval(nn::latent_attention(input({1, 16, 1, 576}), input({1, 1, 4096, 576}), 512,
                              {.key_indices = input({1, 1, 1, 2048}, int32)}));
    expect_built({"sequence_table", "block_lists", "key_lists"});
  }

 private:
  Tensor input(const Shape& shape, DType dtype = bfloat16) const { return empty(shape, dtype, device_); }
  bool has(DType dtype) const { return device_.supports(dtype); }
  void expect_built(std::initializer_list<const char*> names) const {
    EXPECT_THAT(backend_.built, testing::IsSupersetOf(names));
  }

  const CompileOnlyBackend& backend_;
  Device device_;
};

}  // namespace raddle
