#include <algorithm>

#include "codegen/msl_dialect.h"
#include "core/fail.h"
#include "runtime/backend.h"
#include "runtime/metal/buffer.h"
#include "runtime/metal/matrix_trial.h"
#include "runtime/metal/stream.h"

namespace raddle::runtime::metal {
namespace {

/// The first with version 3.1 of the language, and so with bfloat.
constexpr SystemVersion oldest_system = {14, 0, 0};
/// An M1's.
constexpr int assumed_cores = 8;

class MetalBackend final : public Backend {
 public:
  MetalBackend(int index, Id device, const std::string& system)
      : Backend("metal", index, true),
        description_(string_of(api().name(device))),
        compiler_(text("MSL 3.1, macOS {}", system)),
        gpu_(device, text("{}, {}", compiler_, description_)),
        memory_bytes_(static_cast<std::int64_t>(api().working_set_bytes(device))) {
    capabilities_.subgroup_size = simd_width;
    capabilities_.max_threads = max_threads;
    capabilities_.shared_bytes = static_cast<std::int64_t>(api().max_shared_bytes(device));
    capabilities_.compute_units = api().gpu_cores > 0 ? api().gpu_cores : assumed_cores;
    capabilities_.max_buffer_bytes = static_cast<std::int64_t>(api().max_buffer_bytes(device));
    capabilities_.has_float64 = false;
    capabilities_.has_addresses = false;
    capabilities_.unverified = true;
  }

  const Capabilities& capabilities() const override {
    std::call_once(tried_matrices_, [&] {
      const MatrixSupport half = try_matrices(gpu_, float16);
      const MatrixSupport brain = half.products ? try_matrices(gpu_, bfloat16) : MatrixSupport();
      capabilities_.matrix_fragments = half.products;
      capabilities_.matrix_bfloat16 = brain.products;
      capabilities_.matrix_rows = half.rows && brain.rows == brain.products;
    });
    return capabilities_;
  }

  DeviceInfo info() const override {
    std::vector<std::string> features = {"unified memory"};
    if (capabilities().matrix_fragments) features.emplace_back("SIMD-group matrices");
    if (capabilities().matrix_bfloat16) features.emplace_back("bfloat16 matrices");
    if (capabilities().matrix_rows) features.emplace_back("matrix rows");
    return {.description = description_,
            .compiler = compiler_,
            .memory_bytes = memory_bytes_,
            .compute_units = capabilities().compute_units,
            .features = std::move(features)};
  }

  void* allocate(std::int64_t bytes) override {
    const Pool pool;
    // Metal hands out more than it can keep resident, and then fails the command buffer that uses it.
    const auto held = static_cast<std::int64_t>(api().allocated_bytes(gpu_.device()));
    if (bytes > capabilities_.max_buffer_bytes || held + bytes > memory_bytes_) return nullptr;
    return Buffer::create(gpu_.device(), bytes).release();
  }

  void free(void* memory, std::int64_t /*bytes*/) noexcept override {
    // A command buffer does not keep alive what it reaches by address.
    gpu_.drain();
    const Pool pool;
    delete static_cast<Buffer*>(memory);
  }

  SharedWords allocate_shared_words(int count) override {
    const Pool pool;
    std::unique_ptr<Buffer> buffer =
        Buffer::create(gpu_.device(), count * std::int64_t{sizeof(std::int32_t)});
    if (!buffer) fail<MemoryError>("{}: out of memory. Free tensors or use smaller ones.", name());
    auto* words = reinterpret_cast<std::int32_t*>(buffer->host);
    std::fill_n(words, count, 0);
    const std::lock_guard lock(words_mutex_);
    return {.host = words, .memory = shared_words_.emplace_back(std::move(buffer)).get()};
  }

  std::unique_ptr<CommandStream> create_stream(bool /*is_default*/) override {
    return metal::create_stream(gpu_);
  }

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    return std::make_unique<Pipeline>(gpu_.compiler(), kernel);
  }
  std::unique_ptr<Executable> build_hand_written(const codegen::HandWritten& kernel) override {
    return std::make_unique<Pipeline>(gpu_.compiler(), kernel);
  }
  std::string_view language() const override { return "msl"; }
  std::string source_of(const ir::Kernel& kernel) override { return codegen::emit_msl(kernel); }

 private:
  std::string description_;
  std::string compiler_;
  mutable Gpu gpu_;
  std::int64_t memory_bytes_;
  mutable std::once_flag tried_matrices_;
  mutable Capabilities capabilities_;
  std::mutex words_mutex_;
  std::vector<std::unique_ptr<Buffer>> shared_words_;
};

std::vector<std::unique_ptr<Backend>> open_devices() {
  load_api();
  const Api& send = api();
  const Pool pool;
  Id process = send.process_info(send.find_class("NSProcessInfo"));
  const std::string system = string_of(send.system_version(process));
  if (!send.system_is_at_least(process, oldest_system))
    fail<DeviceError>("it needs macOS {} or later, and this is {}. Update macOS.", oldest_system.major,
                      system);

  std::vector<std::unique_ptr<Backend>> backends;
  std::string reason = "Metal found no GPU.";
  const Owned devices(send.copy_all_devices());
  for (UInteger i = 0; i < send.count(devices.get()); ++i) {
    Id device = send.object_at(devices.get(), i);
    if (send.supports(device, Family::apple7) && send.supports(device, Family::metal3)) {
      backends.push_back(std::make_unique<MetalBackend>(static_cast<int>(backends.size()), device, system));
    } else {
      reason =
          text("it needs an Apple M1 or later, and this is {}. Use webgpu.", string_of(send.name(device)));
    }
  }
  if (backends.empty()) throw DeviceError(reason);
  return backends;
}

}  // namespace
}  // namespace raddle::runtime::metal

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_metal() { return metal::open_devices(); }

}  // namespace raddle::runtime
