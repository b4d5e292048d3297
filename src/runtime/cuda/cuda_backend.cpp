#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "runtime/backend.h"
#include "runtime/cuda/compiler.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/executable.h"
#include "runtime/cuda/stream.h"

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
                       .native = card.architecture == hopper ? NativeTarget::hopper : NativeTarget::none};
  return card;
}

TensorType tensor_type_of(DType dtype) {
  switch (dtype) {
    case float16: return TensorType::float16;
    case bfloat16: return TensorType::bfloat16;
    case float32: return TensorType::float32;
    default: fail<DeviceError>("cuda: a tensor map cannot hold {}.", dtype);
  }
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(const Driver& driver, int ordinal, Card card, CudaCompiler compiler)
      : Backend("cuda", ordinal, true),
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

  void* allocate(std::int64_t bytes) override {
    const ContextScope scope(context_);
    Address address = 0;
    const Result result = driver_.allocate(&address, std::max<std::int64_t>(bytes, 1));
    if (result == Result::out_of_memory) return nullptr;
    driver_.check(result, "allocate memory");
    return pointer_to(address);
  }

  void free(void* memory, std::int64_t /*bytes*/) noexcept override {
    context_.clean_up([&](const Driver& driver) {
      driver.synchronize_context();  // The driver does not promise that freeing waits.
      driver.free(address_of(memory));
    });
  }

  SharedWords allocate_shared_words(int count) override {
    const ContextScope scope(context_);
    void* host = nullptr;
    driver_.check(driver_.allocate_host(&host, std::max(count, 1) * sizeof(std::int32_t),
                                        host_memory_portable | host_memory_mapped),
                  "allocate pinned memory");
    auto* words = static_cast<std::int32_t*>(host);
    std::fill_n(words, count, 0);
    Address address = 0;
    driver_.check(driver_.get_mapped_address(&address, host, 0), "map pinned memory");
    return {.host = words, .memory = pointer_to(address)};
  }

  void check_borrowed(const void* memory) override {
    if (memory == nullptr) return;  // An empty array has no memory.
    const ContextScope scope(context_);
    const PointerFacts facts = inspect_pointer(driver_, memory);
    if (facts.managed != 0) return;
    if (facts.type != MemoryType::device) {
      fail<ValueError>("{}: the pointer {} is not device memory. Is it a host pointer?", name(), memory);
    }
    if (facts.device_ordinal != index()) {
      fail<ValueError>("{}: the pointer {} is memory of cuda:{}.", name(), memory, facts.device_ordinal);
    }
  }

  std::unique_ptr<CommandStream> create_stream(bool is_default) override {
    return cuda::create_stream(context_, is_default);
  }

  std::unique_ptr<CommandStream> adopt_stream(void* native_handle) override {
    return cuda::adopt_stream(context_, static_cast<StreamHandle>(native_handle));
  }

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    return load(compiler_.compile(kernel), kernel.name,
                {.threads = kernel.threads,
                 .shared_bytes = ir::shared_offsets(kernel).back(),
                 .binding_count = kernel.binding_count,
                 .scalar_count = kernel.scalar_count});
  }

  std::unique_ptr<Executable> build_native(const NativeKernel& kernel) override {
    return load(compiler_.compile(kernel), kernel.entry,
                {.threads = kernel.threads,
                 .cluster_size = kernel.cluster_size,
                 .shared_bytes = kernel.shared_bytes,
                 .binding_count = kernel.function ? kernel.function->binding_count : 0,
                 .scalar_count = kernel.function ? kernel.function->scalar_count : 0,
                 .native = true});
  }

  TensorMap encode_tensor_map(const TensorMapRequest& request) override {
    std::array<std::uint64_t, 4> extents = {};
    std::array<std::uint64_t, 3> strides = {};
    std::copy(request.extents.begin(), request.extents.end(), extents.begin());
    std::copy(request.strides.begin(), request.strides.end(), strides.begin());
    const std::array<std::uint32_t, 4> box = {static_cast<std::uint32_t>(request.box[0]),
                                              static_cast<std::uint32_t>(request.box[1]), 1, 1};
    const std::array<std::uint32_t, 4> steps = {1, 1, 1, 1};
    const ContextScope scope(context_);
    TensorMap map = {};
    driver_.check(driver_.encode_tensor_map(
                      &map, tensor_type_of(request.dtype), extents.size(), request.base.address(),
                      extents.data(), strides.data(), box.data(), steps.data(), TensorInterleave::none,
                      TensorSwizzle::bytes_128, TensorPromotion::bytes_128, TensorFill::zeros),
                  "describe an array to the copy engine");
    return map;
  }

 private:
  std::unique_ptr<Executable> load(const CudaBinary& binary, const std::string& entry, LaunchShape shape) {
    if (shape.shared_bytes > capabilities().shared_bytes) {
      fail<DeviceError>("{}: {} needs {} bytes of shared memory; the limit is {}.", name(), entry,
                        shape.shared_bytes, capabilities().shared_bytes);
    }
    shape.starts_early = card_.architecture >= hopper;
    return std::make_unique<CudaExecutable>(context_, binary.cubin, entry, shape);
  }

  const Driver& driver_;
  Card card_;
  CudaCompiler compiler_;
  Context context_;
};

}  // namespace
}  // namespace raddle::runtime::cuda

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_cuda() {
  const cuda::Driver& driver = cuda::load_driver();
  int count = 0;
  driver.check(driver.get_device_count(&count), "count the devices");
  std::vector<std::unique_ptr<Backend>> backends;
  std::string reason = "the NVIDIA driver found no GPU.";
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    // One card that no compiler supports does not take the others away.
    try {
      cuda::Card card = cuda::inspect_card(driver, ordinal);
      CudaCompiler compiler(card.architecture, driver.major);
      backends.push_back(
          std::make_unique<cuda::CudaBackend>(driver, ordinal, std::move(card), std::move(compiler)));
    } catch (const DeviceError& error) {
      reason = error.what();
    }
  }
  if (backends.empty()) throw DeviceError(reason);
  return backends;
}

}  // namespace raddle::runtime
