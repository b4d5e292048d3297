#include "runtime/hip/hip_backend.h"

#include <algorithm>
#include <utility>

#include "codegen/c_emitter.h"
#include "runtime/driver/driver_backend.h"
#include "runtime/hip/compiler.h"
#include "runtime/hip/context.h"
#include "runtime/hip/rocm_library.h"

namespace raddle::runtime::hip {
namespace {

/// The first group's number, and the 256 bytes that HIP appends.
constexpr int other_parameter_words = 1 + 32;

/// HIP does not promise to copy a module's code, so that outlives the module.
class HipExecutable final : private driver::Binary, public driver::LoadedKernel {
 public:
  HipExecutable(const DeviceContext& context, Binary binary, const std::string& entry,
                const driver::KernelShape& shape)
      : Binary(std::move(binary)),
        LoadedKernel(context, code.data(), entry, shape, other_parameter_words),
        context_(context) {}

  void launch(StreamHandle stream, const Launch& launch) const override {
    Arguments arguments;
    pack(launch, arguments);
    std::int64_t first_group = 0;
    std::array<void*, 2> parameters = {arguments.data(), &first_group};
    const std::int64_t most_groups = std::min<std::int64_t>(max_launch_threads / shape().threads, INT32_MAX);
    const Driver& driver = context_.functions();
    const driver::ContextScope scope(context_);
    for (; first_group < launch.groups; first_group += most_groups) {
      const auto groups = static_cast<unsigned>(std::min(launch.groups - first_group, most_groups));
      // A kernel declares all of its shared memory itself.
      driver.check(driver.launch(function(), groups, 1, 1, shape().threads, 1, 1, 0, stream,
                                 parameters.data(), nullptr),
                   "launch a kernel");
    }
  }

 private:
  const DeviceContext& context_;
};

class HipBackend final : public driver::DriverBackend {
 public:
  HipBackend(const Driver& driver, int ordinal, const DeviceProperties& card, HipCompiler compiler)
      : DriverBackend(driver, ordinal, host_memory_coherent),
        description_(card.name.data()),
        compiler_(std::move(compiler)),
        context_(driver, ordinal),
        capabilities_(capabilities_of(compiler_.traits())) {
    capabilities_.replays = true;
    capabilities_.max_threads = card.max_threads;
    capabilities_.shared_bytes = static_cast<std::int64_t>(card.shared_bytes);
    capabilities_.compute_units = card.compute_units;
    capabilities_.max_buffer_bytes = static_cast<std::int64_t>(card.memory_bytes);
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  DeviceInfo info() const override {
    DeviceInfo info = {.description = description_,
                       .compiler = compiler_.name(),
                       .memory_bytes = capabilities_.max_buffer_bytes,
                       .compute_units = capabilities_.compute_units,
                       .features = {compiler_.target()}};
    if (capabilities_.matrix_fragments) {
      info.features.emplace_back(compiler_.traits().matrix_unit == codegen::MatrixUnit::mfma ? "MFMA"
                                                                                             : "WMMA");
    }
    return info;
  }

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    const driver::KernelShape shape = driver::KernelShape::of(kernel);
    require_room(kernel.name, shape);
    return std::make_unique<HipExecutable>(context_, compiler_.compile(kernel), kernel.name, shape);
  }

  std::unique_ptr<Executable> build_hand_written(const codegen::HandWritten& kernel) override {
    const std::string source = codegen::emit_hand_written(kernel, language());
    return std::make_unique<HipExecutable>(
        context_, compiler_.compile_source(kernel.entry(), source, HipCompiler::caller), kernel.entry(),
        driver::KernelShape::of(kernel));
  }
  std::string_view language() const override { return "hip"; }
  std::string source_of(const ir::Kernel& kernel) override {
    return codegen::emit_hip_kernel(kernel, compiler_.traits());
  }
  bool can_compile() const override { return compiler_.is_installed(); }

 private:
  const driver::Context& context() const override { return context_; }

  std::string description_;
  HipCompiler compiler_;
  DeviceContext context_;
  Capabilities capabilities_;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> open_backends(const Driver& driver) {
  return driver::open_devices(driver, "HIP found no GPU.", [&](int ordinal) -> std::unique_ptr<Backend> {
    DeviceProperties card = {};
    driver.check(driver.get_properties(&card, ordinal), "query a device");
    card.name.back() = card.architecture.back() = '\0';
    HipCompiler compiler =
        HipCompiler::installed_or_bundled(card.architecture.data(), folder_of(driver.file));
    return std::make_unique<HipBackend>(driver, ordinal, card, std::move(compiler));
  });
}

}  // namespace raddle::runtime::hip

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_hip() { return hip::open_backends(hip::load_driver()); }

}  // namespace raddle::runtime
