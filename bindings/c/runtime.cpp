#include "boundary.h"

using namespace raddle;
using namespace raddle::c;

namespace {

/// Ends the latest first, as scopes must.
struct Scopes : std::vector<std::unique_ptr<StreamScope>> {
  ~Scopes() {
    while (!empty()) pop_back();
  }
};

Scopes& scopes() {
  thread_local Scopes own;
  return own;
}

}  // namespace

const char* raddle_last_error(void) { return last_error().c_str(); }

int32_t raddle_c_api_version(void) { return RADDLE_C_API_VERSION; }

const char* raddle_version(void) { return version(); }

raddle_status raddle_device_count(int32_t* count) {
  return guard(__func__, [&] { at(count) = static_cast<int32_t>(devices().size()); });
}

raddle_status raddle_device_name(int32_t index, const char** name) {
  return guard(__func__, [&] {
    const std::vector<Device> all = devices();
    at(name) = all[checked(index, all.size(), "a device")].name().c_str();
  });
}

raddle_status raddle_default_device(const char** name) {
  return guard(__func__, [&] { at(name) = default_device().name().c_str(); });
}

raddle_status raddle_set_default_device(const char* device) {
  return guard(__func__, [&] { set_default_device(device_from(device)); });
}

raddle_status raddle_set_threads(int32_t count) {
  return guard(__func__, [&] { set_threads(count); });
}

raddle_status raddle_set_autotune(int32_t enabled) {
  return guard(__func__, [&] { set_autotune(enabled != 0); });
}

raddle_status raddle_set_lapack_library(const char* path) {
  return guard(__func__, [&] { set_lapack_library(text_from(path)); });
}

raddle_status raddle_set_memory_limit(const char* device, int64_t bytes) {
  return guard(__func__, [&] { set_memory_limit(device_from(device), bytes); });
}

raddle_status raddle_trim(void) {
  return guard(__func__, [&] { trim(); });
}

raddle_status raddle_synchronize(void) {
  return guard(__func__, [&] { synchronize(); });
}

raddle_status raddle_eval(const raddle_tensor* x) {
  return guard(__func__, [&] { eval(in(x)); });
}

raddle_status raddle_stat(raddle_counter counter, int64_t* value) {
  return guard(__func__, [&] {
    const Stats now = stats();
    const std::array all = {now.kernels_launched, now.kernels_compiled, now.tuning_trials, now.bytes_in_use,
                            now.bytes_peak,       now.bytes_cached,     now.bytes_copied};
    at(value) = all[checked(counter, all.size(), "a counter")];
  });
}

raddle_status raddle_stream_create(const char* device, raddle_stream** out) {
  return give(__func__, out, [&] { return Stream(device_from(device)); });
}

raddle_status raddle_stream_adopt(const char* device, void* native_handle, raddle_stream** out) {
  return give(__func__, out, [&] { return Stream::adopt(device_from(device), native_handle); });
}

void raddle_stream_free(raddle_stream* stream) { delete stream; }

raddle_status raddle_stream_push(const raddle_stream* stream) {
  return guard(__func__, [&] { scopes().push_back(std::make_unique<StreamScope>(in(stream))); });
}

raddle_status raddle_stream_pop(void) {
  return guard(__func__, [&] {
    if (scopes().empty()) throw ValueError("this thread has pushed no stream.");
    scopes().pop_back();
  });
}

raddle_status raddle_stream_synchronize(const raddle_stream* stream) {
  return guard(__func__, [&] { in(stream).synchronize(); });
}

raddle_status raddle_load_bundle(const char* path) {
  return guard(__func__, [&] { load_bundle(text_from(path)); });
}

raddle_status raddle_save_bundle(const char* path) {
  return guard(__func__, [&] { save_bundle(text_from(path)); });
}

raddle_status raddle_set_tuning_budget(double seconds) {
  return guard(__func__, [&] { set_tuning_budget(seconds); });
}

raddle_status raddle_load_runtime(const char* path) {
  return guard(__func__, [&] { load_runtime(text_from(path)); });
}

raddle_status raddle_explain(const raddle_tensor* x, const char** text) {
  return guard(__func__, [&] {
    thread_local std::string shown;
    shown = explain(in(x));
    at(text) = shown.c_str();
  });
}

raddle_status raddle_set_log_callback(void (*callback)(void*, int32_t, const char*), void* context) {
  return guard(__func__, [&] {
    const auto forward = [=](LogLevel level, std::string_view message) {
      callback(context, static_cast<int32_t>(level), std::string(message).c_str());
    };
    set_log_callback(callback != nullptr ? LogCallback(forward) : LogCallback());
  });
}

raddle_status raddle_load_cutensor(const char* path) {
  return guard(__func__, [&] { backends::load_cutensor(text_from(path)); });
}

raddle_status raddle_load_hiptensor(const char* path) {
  return guard(__func__, [&] { backends::load_hiptensor(text_from(path)); });
}

raddle_status raddle_backend(raddle_backend_slot slot, const char** name, const char** version,
                             const char** path) {
  return guard(__func__, [&] {
    const std::array<std::optional<backends::Backend>, 3> all = {backends::cpu(), backends::cuda(),
                                                                 backends::rocm()};
    thread_local std::optional<backends::Backend> shown;
    shown = all[checked(slot, all.size(), "a backend slot")];
    at(name) = shown ? shown->name.c_str() : nullptr;
    at(version) = shown ? shown->version.c_str() : nullptr;
    at(path) = shown ? shown->path.c_str() : nullptr;
  });
}
