#include "runtime/cuda/executable.h"

#include <limits>

#include "core/fail.h"

namespace raddle::runtime::cuda {
namespace {

/// What a kernel may use without asking for more.
constexpr std::int64_t default_shared_bytes = 48 << 10;

}  // namespace

CudaExecutable::CudaExecutable(const PrimaryContext& context, const std::string& cubin,
                               const std::string& entry, const driver::KernelShape& shape,
                               const LaunchMode& mode)
    : LoadedKernel(context, cubin.data(), entry, shape, 0), context_(context), native_(mode.native) {
  if (shape.shared_bytes > default_shared_bytes) {
    const Driver& driver = context.functions();
    const driver::ContextScope scope(context);
    driver.check(driver.set_function_attribute(function(), FunctionAttribute::max_dynamic_shared_bytes,
                                               static_cast<int>(shape.shared_bytes)),
                 "reserve a kernel's shared memory");
  }
  if (mode.starts_early)
    attributes_[attribute_count_++] = {LaunchAttributeId::programmatic_serialization, {1}};
  if (mode.cluster_size > 1) {
    attributes_[attribute_count_++] = {LaunchAttributeId::cluster_size,
                                       {static_cast<unsigned>(mode.cluster_size), 1, 1}};
  }
}

void CudaExecutable::launch(StreamHandle stream, const Launch& launch) const {
  if (launch.groups <= 0) return;
  if (launch.groups > std::numeric_limits<std::int32_t>::max()) {
    fail<DeviceError>("cuda: {} workgroups are more than one launch can have.", launch.groups);
  }
  expect(native_ != launch.native_parameter.empty(), "only a native kernel has a native parameter");
  Arguments arguments;
  pack(launch, arguments);
  std::array<void*, 2> parameters = {const_cast<std::byte*>(launch.native_parameter.data()),
                                     arguments.data()};

  const LaunchConfig config = {.grid = {static_cast<unsigned>(launch.groups), 1, 1},
                               .block = {static_cast<unsigned>(shape().threads), 1, 1},
                               .shared_bytes = static_cast<unsigned>(shape().shared_bytes),
                               .stream = stream,
                               .attributes = attributes_.data(),
                               .attribute_count = attribute_count_};
  const Driver& driver = context_.functions();
  const driver::ContextScope scope(context_);
  driver.check(driver.launch(&config, function(), &parameters[native_ ? 0 : 1], nullptr), "launch a kernel");
}

}  // namespace raddle::runtime::cuda
