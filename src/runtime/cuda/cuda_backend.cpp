#include <algorithm>
#include <utility>

#include "codegen/c_emitter.h"
#include "codegen/hand_written.h"
#include "core/fail.h"
#include "runtime/backend.h"
#include "runtime/cuda/compiler.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/executable.h"
#include "runtime/driver/driver_backend.h"
#include "runtime/window_map.h"

namespace raddle::runtime::cuda {
namespace {

constexpr int ampere = 80;
constexpr int hopper = 90;

/// What can be asked of a device without making a context on it.
struct Card {
  int device = 0;
  int architecture = 0;
  std::string name;
  Capabilities capabilities;
};

Card inspect_card(const Driver& driver, int ordinal) {
  constexpr const char* action = "query a device";
  Card card;
  driver.check(driver.get_device(&card.device, ordinal), action);
  const auto attribute = [&](DeviceAttribute which) {
    int value = 0;
    driver.check(driver.get_device_attribute(&value, which, card.device), action);
    return value;
  };
  std::array<char, 256> name = {};
  driver.check(driver.get_device_name(name.data(), name.size() - 1, card.device), action);
  std::size_t memory_bytes = 0;
  driver.check(driver.get_device_memory(&memory_bytes, card.device), action);

  card.name = name.data();
  card.architecture = attribute(DeviceAttribute::major) * 10 + attribute(DeviceAttribute::minor);
  card.capabilities = {.subgroup_size = attribute(DeviceAttribute::warp_size),
                       .max_threads = attribute(DeviceAttribute::max_threads),
                       .shared_bytes = attribute(DeviceAttribute::max_shared_bytes),
                       .compute_units = attribute(DeviceAttribute::multiprocessors),
                       .max_buffer_bytes = static_cast<std::int64_t>(memory_bytes),
                       .matrix_fragments = card.architecture >= ampere,
                       .matrix_bfloat16 = card.architecture >= ampere,
                       .matrix_rows = card.architecture >= ampere,
                       .async_copies = card.architecture >= ampere,
                       .float_atomics = true,
                       .replays = true,
                       .native = card.architecture == hopper ? NativeTarget::hopper : NativeTarget::none};
  return card;
}

TensorType tensor_type_of(DType dtype) {
  switch (dtype) {
    case float16: return TensorType::float16;
    case bfloat16: return TensorType::bfloat16;
    case float32: return TensorType::float32;
    case float64: return TensorType::float64;
    default: fail<DeviceError>("cuda: a tensor map cannot hold {}.", dtype);
  }
}

class CudaBackend final : public driver::DriverBackend, public WindowMapper {
 public:
  CudaBackend(const Driver& driver, int ordinal, Card card, CudaCompiler compiler)
      : DriverBackend(driver, ordinal, 0),
        driver_(driver),
        card_(std::move(card)),
        compiler_(std::move(compiler)),
        context_(driver, card_.device) {}

  const Capabilities& capabilities() const override { return card_.capabilities; }

  DeviceInfo info() const override {
    std::vector<std::string> features = {compiler_.target()};
    if (capabilities().matrix_fragments) features.emplace_back("tensor cores");
    if (capabilities().native == NativeTarget::hopper) features.insert(features.end(), {"wgmma", "TMA"});
    return {.description = card_.name,
            .compiler = compiler_.name(),
            .memory_bytes = capabilities().max_buffer_bytes,
            .compute_units = capabilities().compute_units,
            .features = std::move(features)};
  }

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    return load(compiler_.compile(kernel), kernel.name, driver::KernelShape::of(kernel), {});
  }

  std::unique_ptr<Executable> build_native(const NativeKernel& kernel) override {
    return load(compiler_.compile(kernel), kernel.entry,
                {.threads = kernel.threads,
                 .shared_bytes = kernel.shared_bytes,
                 .binding_count = kernel.function ? kernel.function->binding_count : 0,
                 .scalar_count = kernel.function ? kernel.function->scalar_count : 0},
                {.cluster_size = kernel.cluster_size, .native = true});
  }

  std::unique_ptr<Executable> build_hand_written(const codegen::HandWritten& kernel) override {
    return load(compiler_.compile_source(kernel.entry(), codegen::emit_hand_written(kernel, language()),
                                         CudaCompiler::caller),
                kernel.entry(), driver::KernelShape::of(kernel), {});
  }
  std::string_view language() const override { return "cuda"; }
  std::string source_of(const ir::Kernel& kernel) override {
    return kernel.inputs.empty() ? codegen::emit_cuda_kernel(kernel) : codegen::emit_cuda_function(kernel);
  }
  bool can_compile() const override { return compiler_.is_installed(); }

  TensorMap encode_tensor_map(const TensorMapRequest& request) override {
    std::array<std::uint64_t, 4> extents = {};
    std::array<std::uint64_t, 3> strides = {};
    std::copy(request.extents.begin(), request.extents.end(), extents.begin());
    std::copy(request.strides.begin(), request.strides.end(), strides.begin());
    const std::array<std::uint32_t, 4> box = {static_cast<std::uint32_t>(request.box[0]),
                                              static_cast<std::uint32_t>(request.box[1]), 1, 1};
    const std::array<std::uint32_t, 4> steps = {1, 1, 1, 1};
    const driver::ContextScope scope(context_);
    TensorMap map = {};
    driver_.check(driver_.encode_tensor_map(
                      &map, tensor_type_of(request.dtype), extents.size(), request.base.address(),
                      extents.data(), strides.data(), box.data(), steps.data(), TensorInterleave::none,
                      TensorSwizzle::bytes_128, TensorPromotion::bytes_128, TensorFill::zeros),
                  "describe an array to the copy engine");
    return map;
  }

  TensorMap encode_window_map(const WindowMapRequest& request) override {
    std::array<std::uint64_t, 5> extents = {};
    std::array<std::uint64_t, 4> strides = {};
    std::array<std::uint32_t, 5> steps = {1, 1, 1, 1, 1};
    std::copy(request.extents.begin(), request.extents.end(), extents.begin());
    std::copy(request.strides.begin(), request.strides.end(), strides.begin());
    std::copy_n(request.steps.begin(), request.spatial_axes, steps.begin() + 1);
    const driver::ContextScope scope(context_);
    TensorMap map = {};
    driver_.check(driver_.encode_window_map(
                      &map, tensor_type_of(request.dtype), request.spatial_axes + 2, request.base.address(),
                      extents.data(), strides.data(), request.first_starts.data(), request.last_starts.data(),
                      request.channels, request.windows, steps.data(), TensorInterleave::none,
                      TensorSwizzle::bytes_128, TensorPromotion::bytes_128, TensorFill::zeros),
                  "describe images to the copy engine");
    return map;
  }

 private:
  const driver::Context& context() const override { return context_; }

  std::unique_ptr<Executable> load(const driver::Binary& binary, const std::string& entry,
                                   const driver::KernelShape& shape, LaunchMode mode) {
    require_room(entry, shape);
    mode.starts_early = card_.architecture >= hopper;
    return std::make_unique<CudaExecutable>(context_, binary.code, entry, shape, mode);
  }

  const Driver& driver_;
  Card card_;
  CudaCompiler compiler_;
  PrimaryContext context_;
};

}  // namespace
}  // namespace raddle::runtime::cuda

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_cuda() {
  const cuda::Driver& driver = cuda::load_driver();
  return driver::open_devices(
      driver, "the NVIDIA driver found no GPU.", [&](int ordinal) -> std::unique_ptr<Backend> {
        cuda::Card card = cuda::inspect_card(driver, ordinal);
        CudaCompiler compiler = CudaCompiler::installed_or_bundled(card.architecture, driver.major);
        return std::make_unique<cuda::CudaBackend>(driver, ordinal, std::move(card), std::move(compiler));
      });
}

}  // namespace raddle::runtime
