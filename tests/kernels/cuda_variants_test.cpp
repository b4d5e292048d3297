// Drives the whole library on a device that compiles for a CUDA architecture and runs nothing. Autotune then
// builds every variant of each problem, so all of them are compiled on a machine with no GPU.

#include <gmock/gmock.h>
#include <unistd.h>

#include <map>
#include <regex>
#include <set>

#include "raddle/raddle.h"
#include "runtime/cuda/compiler.h"
#include "runtime/host_backend.h"

namespace raddle {
namespace {

using runtime::Binding;
using testing::IsSupersetOf;

class IdleMarker final : public runtime::Marker {
 public:
  bool done() const override { return true; }
  void synchronize() const override {}
  double seconds_since(const Marker& /*start*/) const override { return 1; }
};

class IdleStream final : public runtime::CommandStream {
 public:
  void launch(const runtime::Executable& /*kernel*/, const runtime::Launch& /*launch*/) override {}
  void upload(const Binding& /*to*/, const void* /*from*/, std::int64_t /*bytes*/) override {}
  void download(void* /*to*/, const Binding& /*from*/, std::int64_t /*bytes*/) override {}
  void copy(const Binding& /*to*/, const Binding& /*from*/, std::int64_t /*bytes*/) override {}
  void fill(const Binding& /*to*/, std::uint8_t /*byte*/, std::int64_t /*bytes*/) override {}
  std::unique_ptr<runtime::Marker> record(bool /*timed*/) override { return std::make_unique<IdleMarker>(); }
  void wait(const runtime::Marker& /*marker*/) override {}
  void synchronize() override {}
};

class CompileOnlyBackend final : public runtime::HostBackend {
 public:
  explicit CompileOnlyBackend(int architecture)
      : HostBackend("compile-only"),
        compiler_(architecture),
        capabilities_{
            .subgroup_size = 32,
            .max_threads = 1024,
            .shared_bytes = (architecture == 90 ? 227 : 163) << 10,
            .compute_units = architecture == 90 ? 132 : 108,
            .max_buffer_bytes = std::int64_t{80} << 30,
            .matrix_fragments = true,
            .matrix_bfloat16 = true,
            .matrix_rows = true,
            .native = architecture == 90 ? runtime::NativeTarget::hopper : runtime::NativeTarget::none} {}

  const runtime::Capabilities& capabilities() const override { return capabilities_; }
  // A name of its own keeps stored results from sparing it the trials.
  DeviceInfo info() const override { return {.description = compiler_.target() + std::to_string(getpid())}; }
  void* allocate(std::int64_t /*bytes*/) override { return reinterpret_cast<void*>(alignment); }
  void free(void* /*memory*/, std::int64_t /*bytes*/) noexcept override {}
  std::unique_ptr<runtime::CommandStream> create_stream(bool /*is_default*/) override {
    return std::make_unique<IdleStream>();
  }
  runtime::TensorMap encode_tensor_map(const runtime::TensorMapRequest& /*request*/) override { return {}; }

  std::unique_ptr<runtime::Executable> build(const ir::Kernel& kernel) override {
    EXPECT_LE(ir::shared_offsets(kernel).back(), capabilities_.shared_bytes) << kernel.name;
    return keep(kernel.name, compiler_.compile(kernel));
  }
  std::unique_ptr<runtime::Executable> build_native(const runtime::NativeKernel& kernel) override {
    return keep(kernel.entry, compiler_.compile(kernel));
  }

  std::set<std::string> built;
  std::map<std::string, int> most_spilled_bytes;

 private:
  std::unique_ptr<runtime::Executable> keep(const std::string& name, const runtime::CudaBinary& binary) {
    built.insert(name);
    EXPECT_FALSE(binary.cubin.empty());
    std::smatch spill;
    EXPECT_TRUE(std::regex_search(binary.log, spill, std::regex(R"((\d+) bytes spill stores)")))
        << binary.log;
    if (!spill.empty()) most_spilled_bytes[name] = std::max(most_spilled_bytes[name], std::stoi(spill[1]));
    return std::make_unique<runtime::Executable>();
  }

  runtime::CudaCompiler compiler_;
  runtime::Capabilities capabilities_;
};

class CudaVariants : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    // A backend lives as long as the process.
    static auto* backends = new std::map<int, CompileOnlyBackend>;
    try {
      backend_ = &backends->try_emplace(GetParam(), GetParam()).first->second;
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    backend_->built.clear();
    backend_->most_spilled_bytes.clear();
    set_fusion(true);
    set_autotune(true);
  }

  Tensor input(const Shape& shape, DType dtype = bfloat16) const {
    return empty(shape, dtype, backend_->device());
  }

  CompileOnlyBackend* backend_ = nullptr;
};

TEST_P(CudaVariants, Maps) {
  for (const DTypeInfo& info : dtype_table) {
    const Tensor x = input({4096, 4096}, info.dtype);
    eval(astype(where(x < flip(x), maximum(x, x) + x, x * matrix_transpose(x)), float32));
    eval(astype(input({1001}, float32), info.dtype));
  }
  for (const DType dtype : {float32, float64}) {
    const Tensor x = input({1000}, dtype);
    eval(tanh(exp(x) + expm1(x) + log2(x) + log1p(x)) * tan(x) + erf(sqrt(abs(x))) + pow(x, x) +
         floor_divide(x, x) + round(ceil(x)) + nn::silu(trunc(floor(x))));
  }
  const Tensor whole = input({1000}, int64);
  eval(pow(whole, whole) % ~whole + bitwise_right_shift(bitwise_left_shift(whole, whole), whole));
  eval(random::normal({1 << 20}, bfloat16, backend_->device()));
  eval(nn::rope(nn::embedding(whole, input({50000, 128}))));
  eval(input({std::int64_t{1} << 32}, int8) + 1);
  EXPECT_THAT(backend_->built, IsSupersetOf({"map"}));
}

TEST_P(CudaVariants, Rows) {
  for (const Shape& shape : {Shape{16384, 4096}, Shape{1024, 131072}, Shape{1, 2048}, Shape{100000, 33}}) {
    const Tensor x = input(shape);
    eval(nn::softmax(x));
    eval(nn::layer_norm(x, input({shape[1]}), input({shape[1]})));
    eval(sum(x, 0));
    eval(sum(x, 1));
  }
  eval(max(input({1 << 26}, float32)));
  eval(argmax(input({128256})));
  eval(any(input({4096, 4096}, bool_), 0));
  eval(nn::linear(input({1, 4096}), input({14336, 4096})));
  eval(matmul(input({1, 4096}), input({4096, 14336})));
  EXPECT_THAT(backend_->built, IsSupersetOf({"row", "reduce", "reduce_parts"}));
}

TEST_P(CudaVariants, Contractions) {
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
  for (const DType dtype : {float32, float64, int32})
    eval(matmul(input({4096, 4096}, dtype), input({4096, 4096}, dtype)));
  EXPECT_THAT(backend_->built, IsSupersetOf({"portable_contraction", "tiled_gemm", "tensor_core_gemm"}));
  EXPECT_EQ(backend_->built.count("hopper_gemm"), GetParam() == 90 ? 1 : 0);
  EXPECT_EQ(backend_->most_spilled_bytes["hopper_gemm"], 0);
}

TEST_P(CudaVariants, Attention) {
  const auto attend = [&](std::int64_t queries, std::int64_t size, DType dtype,
                          const nn::AttentionOptions& options) {
    const Tensor keys = input({4, 8, 4096, size}, dtype);
    eval(nn::attention(input({4, 32, queries, size}, dtype), keys, keys, options));
  };
  attend(4096, 128, bfloat16, {.causal = true});
  attend(4096, 64, float16, {});
  attend(4096, 256, bfloat16, {});
  attend(4096, 80, bfloat16, {.mask = input({4096, 4096}, bool_)});
  attend(1, 128, bfloat16, {});
  attend(8, 64, bfloat16, {.mask = input({8, 4096}, float32)});
  attend(1, 64, float32, {});
  EXPECT_THAT(backend_->built, IsSupersetOf({"flash_attention", "portable_attention", "attention_merge"}));
}

INSTANTIATE_TEST_SUITE_P(Architectures, CudaVariants, testing::Values(80, 90));

}  // namespace
}  // namespace raddle
