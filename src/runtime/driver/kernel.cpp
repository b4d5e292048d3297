#include "runtime/driver/kernel.h"

namespace raddle::runtime::driver {

LoadedKernel::LoadedKernel(const Context& context, const void* code, const std::string& entry,
                           const KernelShape& shape, int other_words)
    : shape_(shape), module_(nullptr, Unload{&context}) {
  const Api& api = context.api();
  const int limit = max_argument_words - other_words;
  if (const int words = shape.binding_count + shape.scalar_count; words > limit) {
    fail<DeviceError>("{}: {} takes {} arguments; the limit is {}.", api.runtime, entry, words, limit);
  }
  const ContextScope scope(context);
  ModuleHandle module = nullptr;
  api.check(api.load_module(&module, code), "load a kernel");
  module_.reset(module);
  api.check(api.get_function(&function_, module, entry.c_str()), "find a kernel's entry point");
}

void LoadedKernel::Unload::operator()(ModuleHandle module) const noexcept {
  context->clean_up_when_idle([&](const Api& api) { return api.unload_module(module); });
}

}  // namespace raddle::runtime::driver
