#include "runtime/webgpu/webgpu_backend.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/webgpu/stream.h"

namespace raddle::runtime::webgpu {
namespace {

constexpr std::int64_t allocation_alignment = 256;

Capabilities capabilities_of(const Adapter& adapter, const Limits& limits, std::int64_t window_bytes) {
  const int bindings =
      static_cast<int>(std::min<std::uint32_t>(limits.storage_buffers, Capabilities().max_bindings));
  // A shader counts a buffer's words in 32 bits, and a copy needs the windows of two buffers.
  const std::uint64_t reach = std::min(word_bytes << 32, window_bytes * (bindings / 2));
  const auto buffer_bytes = static_cast<std::int64_t>(std::min(limits.buffer_bytes, reach));
  return {.max_threads = static_cast<int>(std::min(limits.threads, limits.threads_by_axis[0])),
          .shared_bytes = limits.shared_bytes,
          .compute_units = adapter.compute_units,
          .max_bindings = bindings,
          .max_buffer_bytes = buffer_bytes - buffer_bytes % allocation_alignment,
          .max_binding_bytes = window_bytes,
          .has_float64 = false,
          .has_addresses = false,
          .software = adapter.type == AdapterType::cpu};
}

constinit std::array<std::atomic<Gpu*>, max_devices> open_gpus = {};
constinit std::atomic<pid_t> opening_process = 0;

/// A software driver runs its work on threads that need its statics, which `exit` is about to destroy.
void finish_submitted_work() {
  if (getpid() != opening_process) return;
  for (std::atomic<Gpu*>& slot : open_gpus) {
    Gpu* gpu = slot.exchange(nullptr);
    if (gpu == nullptr) continue;
    try {
      const std::unique_lock lock(gpu->mutex, std::try_to_lock);
      if (lock) gpu->batcher.wait(gpu->batcher.latest() - (gpu->batcher.has_open_batch() ? 1 : 0));
    } catch (const std::exception&) {
      // A lost device runs nothing.
    }
  }
}

}  // namespace

WebGpuBackend::WebGpuBackend(int index, Adapter adapter, bool baseline)
    : Backend("webgpu", index, true), adapter_(std::move(adapter)), baseline_(baseline) {}

WebGpuBackend::WebGpuBackend(Adapter adapter, Owned<DeviceHandle> device)
    : WebGpuBackend(0, std::move(adapter), false) {
  std::call_once(opened_, [&] { open(std::move(device)); });
}

void WebGpuBackend::open(Owned<DeviceHandle> device) const {
  gpu_ = std::make_unique<Gpu>(name(), std::move(device), adapter_.stores_components);
  capabilities_ = capabilities_of(adapter_, gpu_->context.limits(), gpu_->context.window_bytes());
  capabilities_.subgroup_size = std::min(gpu_->behaviour.subgroup_size, adapter_.least_subgroup_size);
  if (!capabilities_.software) return;
  open_gpus[id()] = gpu_.get();
  opening_process = getpid();
  std::atexit(finish_submitted_work);
}

void WebGpuBackend::open_once() const {
  std::call_once(opened_, [&] {
    try {
      open(adapter_.request_device(baseline_));
    } catch (const Error&) {
      // It can still be listed. Its first use says what went wrong, and the best device is tested first.
      failure_ = std::current_exception();
      capabilities_ = {.has_float64 = false, .has_addresses = false, .unverified = true};
    }
  });
}

Gpu& WebGpuBackend::gpu() const {
  open_once();
  if (failure_) std::rethrow_exception(failure_);
  return *gpu_;
}

const Capabilities& WebGpuBackend::capabilities() const {
  open_once();
  return capabilities_;
}

DeviceInfo WebGpuBackend::info() const {
  std::vector<std::string> features;
  if (baseline_) features.emplace_back("baseline");
  if (capabilities().subgroup_size > 1) features.emplace_back("subgroups");
  if (gpu_ && gpu_->behaviour.target.has_float16) features.emplace_back("f16");
  if (gpu_ && gpu_->context.has(Feature::timestamps)) features.emplace_back("timestamps");
  const std::uint32_t version = api().version;
  return {.description = adapter_.description,
          .compiler = text("wgpu-native {}.{}.{}{}, {}", version >> 24, version >> 16 & 0xff,
                           version >> 8 & 0xff, baseline_ ? " (baseline)" : "", adapter_.driver),
          // WebGPU does not tell, so this is a lower bound.
          .memory_bytes = capabilities().max_buffer_bytes,
          .compute_units = capabilities().compute_units,
          .features = std::move(features)};
}

void* WebGpuBackend::allocate(std::int64_t bytes) {
  Gpu& open = gpu();
  if (bytes > capabilities_.max_buffer_bytes) return nullptr;
  const std::lock_guard lock(open.mutex);
  if (std::unique_ptr<Buffer> buffer = open.context.try_create_buffer(bytes, tensor_usage))
    return buffer.release();
  // Freed buffers go only when their work has finished.
  open.batcher.wait(open.batcher.latest());
  return open.context.try_create_buffer(bytes, tensor_usage).release();
}

void WebGpuBackend::free(void* memory, std::int64_t /*bytes*/) noexcept {
  try {
    const std::lock_guard lock(gpu_->mutex);
    gpu_->batcher.retire(std::unique_ptr<Buffer>(static_cast<Buffer*>(memory)));
  } catch (const std::exception&) {
    // Only a host that is out of memory gets here.
  }
}

SharedWords WebGpuBackend::allocate_shared_words(int count) {
  const std::lock_guard lock(gpu().mutex);
  Buffer& words = *shared_words_.emplace_back(gpu_->context.create_buffer(count * word_bytes, tensor_usage));
  words.shadow.resize(words.size / word_bytes);
  return {.host = words.shadow.data(), .memory = &words};
}

std::unique_ptr<CommandStream> WebGpuBackend::create_stream(bool /*is_default*/) {
  return webgpu::create_stream(gpu());
}

std::unique_ptr<Executable> WebGpuBackend::build(const ir::Kernel& kernel) {
  const codegen::WgslTarget& target = gpu().behaviour.target;
  const std::int64_t shared_bytes = ir::shared_offsets(kernel).back();
  if (kernel.threads > capabilities_.max_threads || shared_bytes > capabilities_.shared_bytes) {
    fail<DeviceError>("{}: {} needs {} threads and {} bytes of shared memory; the limits are {} and {}.",
                      name(), kernel.name, kernel.threads, shared_bytes, capabilities_.max_threads,
                      capabilities_.shared_bytes);
  }
  return std::make_unique<Shader>(kernel, target);
}

std::unique_ptr<Executable> WebGpuBackend::build_hand_written(const codegen::HandWritten& kernel) {
  const std::lock_guard lock(gpu().mutex);
  return std::make_unique<Shader>(gpu_->context, kernel);
}

std::string WebGpuBackend::source_of(const ir::Kernel& kernel) {
  return usual_wgsl(kernel, gpu().behaviour.target);
}

}  // namespace raddle::runtime::webgpu

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_webgpu() {
  const std::string baseline = environment_variable("RADDLE_WEBGPU_BASELINE");
  if (!baseline.empty() && baseline != "0" && baseline != "1")
    fail<DeviceError>("RADDLE_WEBGPU_BASELINE is '{}'. Set it to 0 or 1.", baseline);
  std::vector<std::unique_ptr<Backend>> backends;
  for (webgpu::Adapter& adapter : webgpu::list_adapters()) {
    const auto index = static_cast<int>(backends.size());
    backends.push_back(std::make_unique<webgpu::WebGpuBackend>(index, std::move(adapter), baseline == "1"));
  }
  if (backends.empty())
    fail<DeviceError>("wgpu-native found no adapter. Install a Vulkan driver; mesa-lavapipe needs no GPU.");
  return backends;
}

}  // namespace raddle::runtime
