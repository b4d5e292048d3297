#include "runtime/outside/outside_backend.h"

#include <algorithm>
#include <bit>

#include "core/counters.h"
#include "core/fail.h"
#include "runtime/outside/outside_kernel.h"
#include "runtime/shared_library.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime::outside {
namespace {

static_assert(sizeof(Binding) == sizeof(raddle_binding) &&
                  offsetof(Binding, offset) == offsetof(raddle_binding, offset),
              "A launch passes its bindings in place.");

raddle_binding published(const Binding& binding) { return {binding.memory, binding.offset, binding.size}; }

/// One of the library's devices.
struct Link {
  void check(raddle_failure failure) const {
    if (failure != nullptr) fail<DeviceError>("{}: {}", calls.name, failure);
  }

  const raddle_runtime& calls;
  void* device;
};

struct OutsideExecutable final : Executable {
  void* handle = nullptr;
};

class OutsideMarker final : public Marker {
 public:
  OutsideMarker(const Link& on, void* stream) : link(on) {
    link.check(link.calls.record_event(stream, &handle));
  }
  OutsideMarker(const OutsideMarker&) = delete;
  OutsideMarker& operator=(const OutsideMarker&) = delete;
  ~OutsideMarker() override { link.calls.destroy_event(handle); }

  bool done() const override { return query(false).first; }
  void synchronize() const override { query(true); }
  double seconds_since(const Marker& start) const override {
    return query(true).second - static_cast<const OutsideMarker&>(start).query(true).second;
  }

  const Link& link;
  void* handle = nullptr;

 private:
  std::pair<bool, double> query(bool waits) const {
    std::int32_t is_done = 0;
    double seconds = 0;
    link.check(link.calls.query_event(handle, waits ? 1 : 0, &is_done, &seconds));
    return {is_done != 0, seconds};
  }
};

class OutsideStream final : public CommandStream {
 public:
  explicit OutsideStream(const Link& link) : link_(link), calls_(link.calls) {
    link.check(calls_.create_stream(link.device, &handle_));
  }
  OutsideStream(const OutsideStream&) = delete;
  OutsideStream& operator=(const OutsideStream&) = delete;
  ~OutsideStream() override { calls_.destroy_stream(handle_); }

  void launch(const Executable& executable, const Launch& launch) override {
    if (launch.groups <= 0) return;
    link_.check(calls_.launch(handle_, static_cast<const OutsideExecutable&>(executable).handle,
                              launch.groups, reinterpret_cast<const raddle_binding*>(launch.bindings.data()),
                              launch.scalars.data()));
  }
  void upload(const Binding& destination, const void* source, std::int64_t bytes) override {
    if (bytes > 0) count(calls_.upload(handle_, published(destination), source, bytes), bytes);
  }
  void download(void* destination, const Binding& source, std::int64_t bytes) override {
    if (bytes > 0) count(calls_.download(handle_, destination, published(source), bytes), bytes);
  }
  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    if (bytes > 0) count(calls_.copy(handle_, published(destination), published(source), bytes), bytes);
  }
  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override {
    if (bytes > 0) link_.check(calls_.fill(handle_, published(destination), byte, bytes));
  }

  std::unique_ptr<Marker> record(bool /*timed*/) override {
    return std::make_unique<OutsideMarker>(link_, handle_);
  }
  void wait(const Marker& marker) override {
    const auto* own = dynamic_cast<const OutsideMarker*>(&marker);
    if (own == nullptr || &own->link != &link_) return marker.synchronize();
    link_.check(calls_.wait_for_event(handle_, own->handle));
  }
  void synchronize() override { record(false)->synchronize(); }

 private:
  void count(raddle_failure failure, std::int64_t bytes) const {
    link_.check(failure);
    counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
  }

  const Link& link_;
  const raddle_runtime& calls_;
  void* handle_ = nullptr;
};

class OutsideBackend final : public Backend {
 public:
  OutsideBackend(const Link& link, int index, const raddle_device_traits& traits)
      : Backend(link.calls.name, index, true),
        link_(link),
        info_{.description = traits.description,
              .compiler = traits.toolchain,
              .memory_bytes = traits.memory_bytes,
              .compute_units = traits.compute_units},
        capabilities_{.subgroup_size = traits.subgroup_size,
                      .max_threads = std::min(traits.max_threads, 1024),
                      .shared_bytes = traits.shared_bytes,
                      .compute_units = traits.compute_units,
                      .max_bindings = std::min(traits.max_bindings, Capabilities().max_bindings),
                      .max_buffer_bytes = traits.max_buffer_bytes,
                      .has_float64 = traits.has_float64 != 0,
                      .float_atomics = traits.has_float_atomics != 0,
                      .has_addresses = false,
                      .simulated = traits.is_simulated != 0} {}

  const Capabilities& capabilities() const override { return capabilities_; }
  DeviceInfo info() const override { return info_; }

  void* allocate(std::int64_t bytes) override { return link_.calls.allocate(link_.device, bytes); }
  void free(void* memory, std::int64_t /*bytes*/) noexcept override {
    link_.calls.release(link_.device, memory);
  }
  SharedWords allocate_shared_words(int count) override {
    SharedWords words;
    link_.check(link_.calls.allocate_shared_words(link_.device, count, &words.host, &words.memory));
    return words;
  }

  std::unique_ptr<CommandStream> create_stream(bool /*is_default*/) override {
    return std::make_unique<OutsideStream>(link_);
  }

  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override {
    const PublishedKernel form(kernel);
    if (kernel.threads > capabilities_.max_threads || form.get()->shared_bytes > capabilities_.shared_bytes)
      fail<DeviceError>("{}: {} needs more threads or shared memory than a workgroup has.", name(),
                        kernel.name);
    const Toolchain toolchain{text("{} {}, {}", runtime_name(), info_.description, info_.compiler)};
    const std::string binary = cached_binary(toolchain, kernel.name, form.fingerprint(), [&] {
      std::optional<std::string> kept;
      const auto keep = [](void* context, const void* bytes, std::int64_t size) noexcept {
        try {
          static_cast<std::optional<std::string>*>(context)->emplace(static_cast<const char*>(bytes), size);
        } catch (const std::exception&) {
          // An exception must not cross the library's frames.
        }
      };
      link_.check(link_.calls.compile(link_.device, form.get(), keep, &kept));
      link_.check(kept ? nullptr : "its compiler gave no binary.");
      return *kept;
    });
    auto executable = std::make_unique<OutsideExecutable>();
    link_.check(
        link_.calls.load(link_.device, form.get(), binary.data(), std::ssize(binary), &executable->handle));
    return executable;
  }

 private:
  Link link_;
  DeviceInfo info_;
  Capabilities capabilities_;
};

void require(bool holds, std::string_view cause) {
  if (!holds) throw FileError(std::string(cause));
}

void require_success(raddle_failure failure) {
  require(failure == nullptr, failure != nullptr ? failure : "");
}

const raddle_runtime& calls_of(const SharedLibrary& library) {
  auto* get = reinterpret_cast<decltype(&raddle_get_runtime)>(library.find("raddle_get_runtime"));
  require(get != nullptr, "it has no symbol raddle_get_runtime");
  const raddle_runtime* at = get(RADDLE_RUNTIME_VERSION);
  require(at != nullptr && at->version == RADDLE_RUNTIME_VERSION,
          text("it is not for version {} of the interface", RADDLE_RUNTIME_VERSION));
  const std::string_view name = at->name != nullptr ? at->name : "";
  require(!name.empty() &&
              name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos,
          "its name must be made of small letters, digits and underscores");
  const auto has_all = [](auto*... functions) { return ((functions != nullptr) && ...); };
  require(has_all(at->count_devices, at->open_device, at->allocate, at->release, at->allocate_shared_words,
                  at->compile, at->load, at->create_stream, at->destroy_stream, at->launch, at->upload,
                  at->download, at->copy, at->fill, at->record_event, at->destroy_event, at->wait_for_event,
                  at->query_event),
          "one of its functions is NULL");
  return *at;
}

void check_traits(const raddle_device_traits& has) {
  require(has.description != nullptr && has.toolchain != nullptr,
          "a device has no description or no toolchain");
  require(has.max_threads >= 256 && has.shared_bytes >= 16 << 10 && has.max_bindings >= 8,
          "a device needs 256 threads, 16 KiB of shared memory and 8 bindings");
  require(has.compute_units > 0 && has.max_buffer_bytes > 0, "a device has no compute units or no memory");
  require(has.subgroup_size <= 128 && std::has_single_bit(static_cast<unsigned>(has.subgroup_size)) &&
              has.subgroup_size > 0,
          "a subgroup's size is a power of two up to 128");
}

}  // namespace

LoadedRuntime open_runtime(const std::string& path, FunctionRef<bool(std::string_view)> is_taken) {
  constexpr int most_devices = max_devices / 4;
  const SharedLibrary library = SharedLibrary::open_file(path);
  const raddle_runtime& calls = calls_of(library);
  require(!is_taken(calls.name), text("there is a runtime called {} already", calls.name));
  std::int32_t count = 0;
  require_success(calls.count_devices(&count));
  require(count > 0, "it found no device");

  std::vector<std::pair<void*, raddle_device_traits>> opened(std::min(count, most_devices));
  for (int i = 0; i < std::ssize(opened); ++i) {
    require_success(calls.open_device(i, &opened[i].second, &opened[i].first));
    check_traits(opened[i].second);
  }
  LoadedRuntime runtime{.file = library.name(), .name = calls.name};
  for (int i = 0; i < std::ssize(opened); ++i)
    runtime.backends.push_back(
        std::make_unique<OutsideBackend>(Link{calls, opened[i].first}, i, opened[i].second));
  return runtime;
}

}  // namespace raddle::runtime::outside
