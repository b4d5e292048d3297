// The operations that callers write in a device's own language.

#include <algorithm>
#include <set>

#include "kernels/custom/source_routine.h"
#include "lang/public_values.h"
#include "ops/custom_calls.h"
#include "ops/pointwise.h"
#include "raddle/manipulation.h"

namespace raddle::kernel {

struct Source::State {
  /// Null if it has none.
  const SourceText* text_for(std::string_view language) const {
    const SourceText* found = language == "hip" && !options.hip.body.empty() ? &options.hip
                              : language == "cuda" || language == "hip"      ? &options.cuda
                              : language == "glsl"                           ? &options.glsl
                              : language == "wgsl"                           ? &options.wgsl
                              : language == "msl"                            ? &options.msl
                                                                             : nullptr;
    const bool has_module = language == "glsl" && !options.spirv.empty();
    return found != nullptr && (has_module || !found->body.empty()) ? found : nullptr;
  }

  /// Throws ValueError unless the name is free for the source to use.
  void claim(std::set<std::string_view>& taken, std::string_view given) const {
    ops::require_identifier(name, given);
    const bool is_reserved =
        given.starts_with("rd_") || given == "group_id" || given == "thread_id" || given == "group_size";
    if (is_reserved || !taken.insert(given).second)
      fail<ValueError>("{}: the name {} is taken.", name, given);
  }

  void check(std::span<const Tensor> inputs, std::span<const OutputType> outputs, const LaunchOptions& launch,
             runtime::Backend& backend) const;

  const char* name;
  const char* origin;
  SourceOptions options;
  std::set<std::string_view> names = {};
  Digest identity = {};
};

void Source::State::check(std::span<const Tensor> inputs, std::span<const OutputType> outputs,
                          const LaunchOptions& launch, runtime::Backend& backend) const {
  const std::string_view language = backend.language();
  if (language.empty())
    fail<ValueError>("{}: {} runs no hand-written source. A kernel::Kernel runs on every device.", name,
                     backend.name());
  if (text_for(language) == nullptr)
    fail<ValueError>("{}: has no {} source, which {} needs.", name, language, backend.name());
  if (inputs.size() != options.inputs.size() || outputs.size() != options.outputs.size() ||
      launch.scalars.size() != options.scalars.size()) {
    fail<ValueError>("{}: takes {} inputs, {} outputs and {} scalars, not {}, {} and {}.", name,
                     options.inputs.size(), options.outputs.size(), options.scalars.size(), inputs.size(),
                     outputs.size(), launch.scalars.size());
  }
  const runtime::Capabilities& has = backend.capabilities();
  if (launch.threads < 1 || launch.threads > has.max_threads)
    fail<ValueError>("{}: a workgroup on {} has 1 to {} threads, not {}.", name, backend.name(),
                     has.max_threads, launch.threads);
  if (const std::int64_t most = std::min<std::int64_t>(INT32_MAX, UINT32_MAX / launch.threads);
      launch.workgroups < 0 || launch.workgroups > most)
    fail<ValueError>("{}: a launch has 0 to {} such workgroups, not {}.", name, most, launch.workgroups);
  if (const std::int64_t most = language == "cuda" ? has.shared_bytes : 0;
      launch.shared_bytes < 0 || launch.shared_bytes > most)
    fail<ValueError>("{}: {} has 0 to {} bytes of dynamic shared memory, not {}.", name, backend.name(), most,
                     launch.shared_bytes);

  std::set<std::string_view> taken = launch.parameters.empty() ? std::set<std::string_view>() : names;
  for (const auto& [parameter, value] : launch.parameters) {
    claim(taken, parameter);
    if (const auto* number = std::get_if<std::int64_t>(&value)) ops::require_fits(*number, int32);
    if (const auto* dtype = std::get_if<DType>(&value)) fusion::require_dtype(*dtype, backend.device());
  }
}

Source::Source(std::string_view name, SourceOptions options, Where where) {
  ops::require_identifier("Source", name);
  auto state = std::make_shared<State>(
      State{ops::lasting(name), ops::lasting(detail::to_string(where)), std::move(options)});
  const SourceOptions& given = state->options;
  if (given.outputs.empty()) fail<ValueError>("{}: needs at least one output.", name);
  std::string description(name);
  for (const auto* tensors : {&given.inputs, &given.outputs}) {
    description += '\n';
    for (const std::string& tensor : *tensors) {
      state->claim(state->names, tensor);
      description += ' ' + tensor;
    }
  }
  for (const auto& [scalar, dtype] : given.scalars) {
    state->claim(state->names, scalar);
    if (size_of(dtype) < 4 || is_complex(dtype))
      fail<TypeError>("{}: the scalar {} is {}, but must be a real dtype of 32 or 64 bits.", name, scalar,
                      dtype);
    description += text("\n{} {}", scalar, dtype);
  }
  for (const SourceText* source : {&given.cuda, &given.hip, &given.glsl, &given.wgsl, &given.msl}) {
    for (const std::string* part : {&source->body, &source->header}) {
      if (part->find('\0') != std::string::npos)
        fail<ValueError>("{}: source cannot hold a null character.", name);
      description += to_hex(digest_of(*part));
    }
  }
  state->identity =
      digest_of(description + to_hex(digest_of(given.spirv.data(), std::span(given.spirv).size_bytes())));
  state_ = std::move(state);
}

bool Source::runs_on(Device device) const {
  return state_->text_for(runtime::Backend::of(device).language()) != nullptr;
}

std::vector<Tensor> Source::operator()(const std::vector<Tensor>& inputs,
                                       const std::vector<OutputType>& outputs,
                                       const LaunchOptions& options) const {
  const fusion::OperationScope scope(state_->name);
  const Device device = ops::device_of_call(inputs, options.device);
  runtime::Backend& backend = runtime::Backend::of(device);
  state_->check(inputs, outputs, options, backend);
  if (auto results = ops::empty_results(outputs, device)) return std::move(*results);

  kernels::SourceLaunch launch{.origin = state_->origin,
                               .workgroups = options.workgroups,
                               .inputs = static_cast<int>(inputs.size()),
                               .zeroes_outputs = options.zeroed};
  codegen::HandWritten kernel{
      .name = state_->name, .threads = options.threads, .shared_bytes = options.shared_bytes};
  std::string description = text("{} {} {}", to_hex(state_->identity), options.threads, options.shared_bytes);
  const auto add_tensor = [&](auto& list, const std::vector<std::string>& names, const Shape& shape,
                              DType dtype) {
    const std::int64_t bytes = launch.bytes.emplace_back(element_count(shape) * size_of(dtype));
    const runtime::Capabilities& has = backend.capabilities();
    if (has.windows_of(std::max<std::int64_t>(bytes, 1)) > 1) {
      fail<MemoryError>("{}: {} has {} bytes, and a binding on {} has at most {}.", state_->name,
                        names[list.size()], bytes, backend.name(), has.max_binding_bytes);
    }
    list.push_back({names[list.size()], dtype});
    description += text(" {}", dtype);
  };
  std::vector<Tensor> operands;
  for (const Tensor& x : inputs) {
    add_tensor(kernel.inputs, state_->options.inputs, x.shape(), x.dtype());
    operands.push_back(ops::with_memory(contiguous(x)));
  }
  for (const auto& [shape, dtype] : outputs)
    add_tensor(kernel.outputs, state_->options.outputs, shape, dtype);
  for (const auto& [name, dtype] : state_->options.scalars) {
    const Scalar value = options.scalars[launch.scalars.size()];
    if (value.kind() == DTypeKind::complex || (is_integer(dtype) && value.kind() == DTypeKind::floating))
      fail<TypeError>("{}: the scalar {} is {}, and cannot take that number.", state_->name, name, dtype);
    ops::require_fits(value, dtype);
    fusion::require_dtype(dtype, device);
    launch.scalars.push_back(static_cast<std::int64_t>(to_bits(value, dtype)));
    kernel.scalars.push_back({name, dtype});
  }
  for (const auto& [name, value] : options.parameters) {
    kernel.parameters.push_back({name, value});
    const auto number = std::visit([](auto part) { return static_cast<std::int64_t>(part); }, value);
    description += text(" {} {} {}", name, value.index(), number);
  }
  launch.identity = digest_of(description);
  launch.describe = [state = state_, language = backend.language(), outline = std::move(kernel)] {
    codegen::HandWritten whole = outline;
    whole.header = state->text_for(language)->header;
    whole.body = state->text_for(language)->body;
    if (language == "glsl") whole.spirv = state->options.spirv;
    return whole;
  };

  const std::vector<Tensor> further = ops::reserve_further(outputs, device);
  operands.insert(operands.end(), further.begin(), further.end());
  return ops::collect_results(fusion::run(kernels::source_routine(std::move(launch)), operands,
                                          outputs[0].shape, outputs[0].dtype, device),
                              further, outputs);
}

}  // namespace raddle::kernel
