#include "runtime/cuda/executable.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"

namespace raddle::runtime::cuda {
namespace {

/// Every driver takes 4 KiB of kernel parameters.
constexpr int max_argument_words = 512;
/// What a kernel may use without asking for more.
constexpr std::int64_t default_shared_bytes = 48 << 10;

}  // namespace

CudaExecutable::CudaExecutable(const Context& context, const std::string& cubin, const std::string& entry,
                               const LaunchShape& shape)
    : context_(context), shape_(shape), module_(nullptr, Unload{&context}) {
  if (const int words = shape.binding_count + shape.scalar_count; words > max_argument_words) {
    fail<DeviceError>("cuda: {} takes {} arguments; the limit is {}.", entry, words, max_argument_words);
  }
  const Driver& driver = context.driver();
  const ContextScope scope(context);
  ModuleHandle module = nullptr;
  driver.check(driver.load_module(&module, cubin.data()), "load a kernel");
  module_.reset(module);
  driver.check(driver.get_function(&function_, module, entry.c_str()), "find a kernel's entry point");
  if (shape.shared_bytes > default_shared_bytes) {
    driver.check(driver.set_function_attribute(function_, FunctionAttribute::max_dynamic_shared_bytes,
                                               static_cast<int>(shape.shared_bytes)),
                 "reserve a kernel's shared memory");
  }
  if (shape.starts_early)
    attributes_[attribute_count_++] = {LaunchAttributeId::programmatic_serialization, {1}};
  if (shape.cluster_size > 1) {
    attributes_[attribute_count_++] = {LaunchAttributeId::cluster_size,
                                       {static_cast<unsigned>(shape.cluster_size), 1, 1}};
  }
}

void CudaExecutable::Unload::operator()(ModuleHandle module) const noexcept {
  context->clean_up([&](const Driver& driver) {
    driver.synchronize_context();  // Launches may still be queued.
    driver.unload_module(module);
  });
}

void CudaExecutable::launch(StreamHandle stream, const Launch& launch) const {
  if (launch.groups <= 0) return;
  if (launch.groups > std::numeric_limits<std::int32_t>::max()) {
    fail<DeviceError>("cuda: {} workgroups are more than one launch can have.", launch.groups);
  }
  expect(std::ssize(launch.bindings) >= shape_.binding_count &&
             std::ssize(launch.scalars) >= shape_.scalar_count &&
             shape_.native != launch.native_parameter.empty(),
         "a launch has all of its kernel's arguments");

  // The driver reads only as many bytes as the kernel declares, so the rest needs no value.
  std::array<std::uint64_t, max_argument_words> arguments;
  arguments[0] = 0;
  for (int i = 0; i < shape_.binding_count; ++i) arguments[i] = address_of(launch.bindings[i].address());
  std::copy_n(launch.scalars.data(), shape_.scalar_count, arguments.data() + shape_.binding_count);
  std::array<void*, 2> parameters = {const_cast<std::byte*>(launch.native_parameter.data()),
                                     arguments.data()};

  const LaunchConfig config = {.grid = {static_cast<unsigned>(launch.groups), 1, 1},
                               .block = {static_cast<unsigned>(shape_.threads), 1, 1},
                               .shared_bytes = static_cast<unsigned>(shape_.shared_bytes),
                               .stream = stream,
                               .attributes = attributes_.data(),
                               .attribute_count = attribute_count_};
  const Driver& driver = context_.driver();
  const ContextScope scope(context_);
  driver.check(driver.launch(&config, function_, &parameters[shape_.native ? 0 : 1], nullptr),
               "launch a kernel");
}

}  // namespace raddle::runtime::cuda
