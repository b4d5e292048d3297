#include "runtime/webgpu/context.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace raddle::runtime::webgpu {
namespace {

constexpr std::array filters = {ErrorFilter::validation, ErrorFilter::out_of_memory};

/// wgpu-native reports most losses and shortages as validation errors, so only the words tell them apart.
bool says(const Complaint& complaint, std::string_view words) {
  return complaint.message.find(words) != std::string::npos;
}

void note_complaint(Status /*status*/, ErrorType type, StringView message, void* first, void* /*second*/) {
  auto& complaint = *static_cast<std::optional<Complaint>*>(first);
  if (type == ErrorType::none || complaint) return;
  complaint.emplace().type = type;
  try {
    complaint->message = message.view();
  } catch (const std::bad_alloc&) {
    // An exception must not cross the library's frames, and the type says enough.
  }
}

}  // namespace

Context::Context(const std::string& name, Owned<DeviceHandle> device)
    : name_(name), device_(std::move(device)), queue_(api().get_queue(device_.get())) {
  api().get_device_limits(device_.get(), &limits_);
  // A shader reckons its place in a window in 32 bits.
  constexpr std::uint64_t largest_window = std::uint64_t{1} << 31;
  window_bytes_ =
      static_cast<std::int64_t>(std::bit_floor(std::min(limits_.storage_binding_bytes, largest_window)));
}

std::optional<Complaint> Context::attempt(FunctionRef<void()> calls) const {
  std::optional<Complaint> complaint;
  const auto close_scopes = [&] {
    // wgpu-native answers before it returns.
    for (std::size_t i = 0; i < filters.size(); ++i)
      api().pop_scope(device(), {.function = note_complaint, .first = &complaint});
  };
  for (const ErrorFilter filter : filters) api().push_scope(device(), filter);
  try {
    calls();
  } catch (...) {
    close_scopes();
    throw;
  }
  close_scopes();
  return complaint;
}

void Context::check(std::string_view action, FunctionRef<void()> calls) {
  require_no_known_loss();
  const std::optional<Complaint> complaint = attempt(calls);
  if (!complaint) return;
  require_alive();
  if (complaint->type == ErrorType::out_of_memory || says(*complaint, "Not enough memory"))
    fail<MemoryError>("{}: could not {}: out of memory.", name_, action);
  fail<DeviceError>("{}: could not {}: {}", name_, action, complaint->message);
}

void Context::require_no_known_loss() const {
  if (!loss_.empty()) fail<DeviceError>("{}: the device is lost: {}", name_, loss_);
}

void Context::require_alive() {
  require_no_known_loss();
  // The callback for a loss belongs to whoever made the device. A buffer with no usage costs nothing to ask
  // for, and the answer tells: a live device objects to the usage, and a lost one says so or stays silent.
  const BufferDescriptor useless;
  const std::optional<Complaint> complaint =
      attempt([&] { release(api().create_buffer(device(), &useless)); });
  if (!complaint || says(*complaint, "device is lost"))
    lose("it was destroyed, or its driver gave it up. Its tensors are gone.");
}

void Context::lose(std::string_view reason) {
  if (loss_.empty()) loss_ = reason;
  fail<DeviceError>("{}: the device is lost: {}", name_, loss_);
}

std::unique_ptr<Buffer> Context::try_create_buffer(std::int64_t bytes, Flags usage) {
  try {
    return create_buffer(bytes, usage);
  } catch (const MemoryError&) {
    return nullptr;
  }
}

std::unique_ptr<Buffer> Context::create_buffer(std::int64_t bytes, Flags usage) {
  auto buffer = std::make_unique<Buffer>();
  buffer->size = round_up(std::max<std::int64_t>(bytes, 1), word_bytes);
  const BufferDescriptor descriptor{.usage = usage, .size = static_cast<std::uint64_t>(buffer->size)};
  check("allocate a buffer", [&] { buffer->handle.reset(api().create_buffer(device(), &descriptor)); });
  return buffer;
}

std::optional<Complaint> Context::try_to_bind(BufferHandle buffer) {
  require_alive();
  return attempt([&] {
    const LayoutEntry slot{.type = BindingType::read_only_storage};
    const ListDescriptor<LayoutEntry> slots{.count = 1, .items = &slot};
    const Owned<BindGroupLayoutHandle> layout(api().create_group_layout(device(), &slots));
    const BindGroupEntry entry{.buffer = buffer, .size = word_bytes};
    const BindGroupDescriptor group{.layout = layout.get(), .entry_count = 1, .entries = &entry};
    release(api().create_group(device(), &group));
  });
}

const Pipeline& Context::create_pipeline(std::string_view name, std::string_view source,
                                         std::int64_t argument_bytes, std::span<const BindingType> windows) {
  std::vector<LayoutEntry> entries = {{.type = BindingType::uniform, .has_dynamic_offset = 1}};
  for (const BindingType type : windows)
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()), .type = type});

  Pipeline pipeline{.argument_bytes = argument_bytes};
  check(text("compile {}", name), [&] {
    const WgslSource code{.code = StringView::of(source)};
    const ShaderDescriptor shader_descriptor{{.next = &code.chain}};
    const Owned<ShaderModuleHandle> shader(api().create_shader(device(), &shader_descriptor));

    const ListDescriptor<LayoutEntry> group{.count = entries.size(), .items = entries.data()};
    BindGroupLayoutHandle group_layout = api().create_group_layout(device(), &group);
    pipeline.layout.reset(group_layout);
    const ListDescriptor<BindGroupLayoutHandle> groups{.count = 1, .items = &group_layout};
    const Owned<PipelineLayoutHandle> layout(api().create_pipeline_layout(device(), &groups));

    const ComputePipelineDescriptor descriptor{.head = {.label = StringView::of(name)},
                                               .layout = layout.get(),
                                               .module = shader.get(),
                                               .entry_point = StringView::of("main")};
    pipeline.handle.reset(api().create_pipeline(device(), &descriptor));
  });
  return pipelines_.emplace_back(std::move(pipeline));
}

}  // namespace raddle::runtime::webgpu
