// The runtime `lockstep`: a GPU in host memory, whose commands finish before they return. LOCKSTEP_FLAW names
// a way in which it misbehaves, and `lockstep_fail` makes chosen calls fail.

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <string>

#include "workgroup.h"

namespace {

struct Device {
  std::mutex mutex;
  std::list<lockstep::Program> programs;
  std::list<std::vector<std::int32_t>> words;
};

bool has_flaw(std::string_view name) {
  const char* flaw = std::getenv("LOCKSTEP_FLAW");
  return flaw != nullptr && name == flaw;
}

constinit std::atomic<std::int64_t> calls_made = 0;
constinit std::atomic<std::int64_t> first_failure = 0;
constinit std::atomic<std::int64_t> failures = 0;
constinit std::atomic<std::int64_t> live_objects = 0;

bool is_to_fail() {
  const std::int64_t call = calls_made++;
  return call >= first_failure && call < first_failure + failures;
}

/// No exception may leave the library.
template <typename Action>
raddle_failure guarded(Action action) {
  thread_local std::string cause;
  if (is_to_fail()) return "an injected fault.";
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    cause = error.what();
    return cause.c_str();
  }
}

char* address(raddle_binding binding) { return static_cast<char*>(binding.memory) + binding.offset; }

raddle_failure move(void* destination, const void* source, std::int64_t bytes) {
  return guarded([&] { std::memmove(destination, source, bytes); });
}

void* allocate(void* /*device*/, std::int64_t bytes) {
  constexpr int poison = 0xfe;
  void* memory = is_to_fail() ? nullptr : std::aligned_alloc(256, (bytes / 256 + 1) * 256);
  if (memory == nullptr) return nullptr;
  ++live_objects;
  return std::memset(memory, poison, bytes);
}

void release(void* /*device*/, void* memory) {
  --live_objects;
  std::free(memory);
}

void destroy_event(void* event) {
  --live_objects;
  delete static_cast<double*>(event);
}

raddle_failure open_device(std::int32_t /*index*/, raddle_device_traits* traits, void** device) {
  static auto* only = new Device;
  *traits = {.description = "Lockstep GPU",
             .toolchain = "lockstep 1",
             .memory_bytes = 1 << 30,
             .max_buffer_bytes = 1 << 30,
             .shared_bytes = 48 << 10,
             .compute_units = 4,
             .max_threads = has_flaw("threads") ? 64 : 256,
             .subgroup_size = 16,
             .max_bindings = 32,
             .has_float64 = 1,
             .has_float_atomics = 1,
             .is_simulated = 1};
  *device = only;
  return has_flaw("device") ? "the card is on fire" : nullptr;
}

raddle_failure allocate_shared_words(void* handle, std::int32_t count, std::int32_t** host, void** memory) {
  auto& device = *static_cast<Device*>(handle);
  const std::lock_guard lock(device.mutex);
  return guarded([&] { *memory = *host = device.words.emplace_back(count).data(); });
}

/// Its machine code is the list of instructions itself.
raddle_failure compile(void* /*device*/, const raddle_kernel* kernel,
                       void (*keep)(void*, const void*, std::int64_t), void* context) {
  if (has_flaw("compile")) return "the compiler is missing.";
  return guarded([&] {
    keep(context, kernel->instructions, kernel->instruction_count * std::int64_t{sizeof(raddle_instruction)});
  });
}

raddle_failure load(void* handle, const raddle_kernel* kernel, const void* binary, std::int64_t bytes,
                    void** executable) {
  auto& device = *static_cast<Device*>(handle);
  const std::lock_guard lock(device.mutex);
  return guarded([&] {
    lockstep::Program& program = device.programs.emplace_back();
    program = {kernel->threads,
               kernel->shared_bytes,
               {kernel->memories, kernel->memories + kernel->memory_count},
               std::vector<raddle_instruction>(bytes / sizeof(raddle_instruction))};
    if (bytes > 0) std::memcpy(program.body.data(), binary, bytes);
    *executable = &program;
  });
}

raddle_failure launch(void* stream, void* executable, std::int64_t workgroups, const raddle_binding* bindings,
                      const std::uint64_t* scalars) {
  // Which makes the atomics of different streams atomic.
  const std::lock_guard lock(static_cast<Device*>(stream)->mutex);
  return guarded(
      [&] { lockstep::run(*static_cast<lockstep::Program*>(executable), workgroups, bindings, scalars); });
}

raddle_failure record_event(void* /*stream*/, void** event) {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  return guarded([&] {
    *event = new double(now.count());
    ++live_objects;
  });
}

raddle_failure query_event(void* event, std::int32_t /*waits*/, std::int32_t* is_done, double* seconds) {
  *is_done = 1;
  *seconds = *static_cast<double*>(event);
  return nullptr;
}

}  // namespace

/// Of the calls that can fail from now on, `count` do, from number `first`. Returns how many there were since
/// the last time.
extern "C" RADDLE_C_API std::int64_t lockstep_fail(std::int64_t first, std::int64_t count) {
  first_failure = first;
  failures = count;
  return calls_made.exchange(0);
}

/// Allocations and events.
extern "C" RADDLE_C_API std::int64_t lockstep_live_objects() { return live_objects; }

const raddle_runtime* raddle_get_runtime(std::int32_t /*version*/) {
  static raddle_runtime calls;
  calls = {.version = has_flaw("version") ? 1000 : RADDLE_RUNTIME_VERSION,
           .name = has_flaw("name") ? "cuda" : "lockstep",
           .count_devices = [](std::int32_t* count) -> raddle_failure {
             *count = 1;
             return nullptr;
           },
           .open_device = open_device,
           .allocate = allocate,
           .release = release,
           .allocate_shared_words = allocate_shared_words,
           .compile = compile,
           .load = load,
           .create_stream = [](void* device, void** stream) -> raddle_failure {
             *stream = device;
             return nullptr;
           },
           .destroy_stream = [](void*) {},
           .launch = has_flaw("function") ? nullptr : launch,
           .upload = [](void*, raddle_binding to, const void* from,
                        std::int64_t bytes) { return move(address(to), from, bytes); },
           .download = [](void*, void* to, raddle_binding from,
                          std::int64_t bytes) { return move(to, address(from), bytes); },
           .copy = [](void*, raddle_binding to, raddle_binding from,
                      std::int64_t bytes) { return move(address(to), address(from), bytes); },
           .fill = [](void*, raddle_binding to, std::uint8_t byte, std::int64_t bytes) -> raddle_failure {
             return guarded([&] { std::memset(address(to), byte, bytes); });
           },
           .record_event = record_event,
           .destroy_event = destroy_event,
           .wait_for_event = [](void*, void*) -> raddle_failure { return nullptr; },
           .query_event = query_event};
  return &calls;
}
