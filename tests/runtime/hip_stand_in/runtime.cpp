// Stands in for HIP's runtime. It puts all work off for as long as HIP may, so a missing wait shows, and it
// refuses a call that is made while another device is current.
//
// HIP_STAND_IN_CARDS lists the cards' architectures, and HIP_STAND_IN_VERSION is the release that it claims.

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "runtime/hip/driver.h"
#include "waves.h"

namespace {

namespace driver = raddle::runtime::driver;
namespace hip = raddle::runtime::hip;
using Clock = std::chrono::steady_clock;

enum Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  launch_failure = 719,
};

constexpr std::size_t card_bytes = std::size_t{1} << 30;

using Work = std::deque<std::function<void()>>;

struct Stream {
  int device;
  bool blocking;
  Work work;
  bool is_captured = false;

  void step() {
    const std::function<void()> next = std::move(work.front());
    work.pop_front();
    next();
  }
  void finish() {
    while (!work.empty()) step();
  }
};

struct Recording {
  Stream* stream = nullptr;  ///< Null once it has been reached.
  Clock::time_point time;

  void reach() const {
    while (stream != nullptr) stream->step();
  }
};

struct Event {
  int device;
  bool timed;
  bool queried = false;
  std::shared_ptr<Recording> recording = std::make_shared<Recording>();
};

struct Module {
  int device;
  void* library;
  const StandInKernel* kernel;
};

struct Allocation {
  std::size_t bytes;
  hip::MemoryType type;
  int device;
};

struct Machine {
  Machine() {
    const char* list = std::getenv("HIP_STAND_IN_CARDS");
    std::istringstream names(list != nullptr ? list : "gfx942:sramecc+:xnack-,gfx1100");
    for (std::string name; std::getline(names, name, ',');) {
      null_streams.push_back({static_cast<int>(cards.size()), true});
      streams.insert(&null_streams.back());
      cards.push_back(name);
    }
  }

  std::mutex mutex;
  std::vector<std::string> cards;
  std::deque<Stream> null_streams;
  std::set<Stream*> streams;
  std::map<const char*, Allocation, std::greater<>> allocations;
  bool lost = false;
  bool shut_down = false;
};

Machine& machine = *new Machine;
thread_local int current_device = 0;
thread_local Status last_error = success;

/// Every call goes through here.
Status call(const std::function<Status()>& body) {
  const std::lock_guard lock(machine.mutex);
  if (machine.shut_down) std::abort();  // The real one would read freed memory.
  Status status = machine.lost ? launch_failure : body();
  if (machine.lost) status = launch_failure;
  if (status != success) last_error = status;
  return status;
}

Status run(const std::function<void()>& body) {
  return call([&] {
    body();
    return success;
  });
}

/// The one that holds all of the bytes, or null.
const Allocation* allocation_of(const void* pointer, std::size_t bytes = 1) {
  const auto* first = static_cast<const char*>(pointer);
  const auto found = machine.allocations.lower_bound(first);
  const bool holds =
      found != machine.allocations.end() && first + bytes <= found->first + found->second.bytes;
  return holds ? &found->second : nullptr;
}

Status allocate(void** memory, std::size_t bytes, hip::MemoryType type) {
  if (bytes > card_bytes) return out_of_memory;
  *memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  std::memset(*memory, 0xff, bytes);
  machine.allocations[static_cast<char*>(*memory)] = {bytes, type, current_device};
  return success;
}

/// Calls `body` with the stream that a handle names, once that is ordered with the null stream.
Status on_stream(Stream* handle, const std::function<Status(Stream&)>& body) {
  return call([&] {
    Stream* null_stream = &machine.null_streams[current_device];
    Stream* stream = driver::address_of(handle) <= driver::last_builtin_stream ? null_stream : handle;
    if (!machine.streams.contains(stream) || stream->device != current_device) return invalid_handle;
    for (Stream* other : machine.streams) {
      const bool ordered =
          other->blocking && stream->blocking && (stream == null_stream || other == null_stream);
      if (other != stream && ordered && other->device == current_device) other->finish();
    }
    return body(*stream);
  });
}

/// Memory that HIP does not know is read or written before the call returns.
Status copy(void* to, const void* from, std::size_t bytes, Stream* handle, const void* on_device) {
  return on_stream(handle, [&](Stream& stream) {
    if (allocation_of(on_device, bytes) == nullptr) return invalid_value;
    stream.work.emplace_back([=] { std::memcpy(to, from, bytes); });
    if (allocation_of(to) == nullptr || allocation_of(from) == nullptr) stream.finish();
    return success;
  });
}

void run_grid(const StandInKernel& kernel, const std::string& arguments, long long first_group,
              unsigned groups) {
  // A grid near the limit would take days, so only its ends run.
  const unsigned step = std::uint64_t{groups} * kernel.threads >> 31 != 0 ? groups - 1 : 1;
  for (unsigned group = 0; group < groups && !machine.lost; group += step) {
    if (const char* failure = stand_in::run_workgroup(kernel, arguments.data(), first_group, group)) {
      std::cerr << "HIP stand-in: in " << kernel.name << ", " << failure << ".\n";
      machine.lost = true;
    }
  }
}

}  // namespace

extern "C" {

/// For tests: while it is set, every call fails as after a fault.
void stand_in_set_lost(bool lost) {
  const std::lock_guard lock(machine.mutex);
  machine.lost = lost;
}

Status hipRuntimeGetVersion(int* version) {
  const char* claimed = std::getenv("HIP_STAND_IN_VERSION");
  *version = claimed != nullptr ? std::atoi(claimed) : 60342134;
  return success;
}

Status hipGetLastError() { return std::exchange(last_error, success); }

Status hipDrvGetErrorString(Status status, const char** description) {
  *description = status == launch_failure ? "unspecified launch failure" : "the stand-in refused";
  return success;
}

Status hipInit(unsigned /*flags*/) {
  std::atexit([] { machine.shut_down = true; });
  return call([] { return machine.cards.empty() ? no_device : success; });
}

Status hipGetDeviceCount(int* count) {
  return run([&] { *count = static_cast<int>(machine.cards.size()); });
}

Status hipGetDevice(int* device) {
  return run([&] { *device = current_device; });
}

Status hipSetDevice(int device) {
  if (device < 0 || device >= std::ssize(machine.cards)) return last_error = invalid_device;
  current_device = device;
  return success;
}

Status hipGetDevicePropertiesR0600(hip::DeviceProperties* card, int device) {
  return run([&] {
    *card = {.name = {"Stand-in"},
             .memory_bytes = card_bytes,
             .shared_bytes = 64 << 10,
             .max_threads = 1024,
             .compute_units = 4};
    machine.cards.at(device).copy(card->architecture.data(), card->architecture.size());
  });
}

Status hipDeviceSynchronize() {
  return call([] {
    for (Stream* stream : machine.streams) {
      if (stream->is_captured) return invalid_value;
      if (stream->device == current_device) stream->finish();
    }
    return success;
  });
}

Status hipMalloc(void** memory, std::size_t bytes) {
  return call([&] { return allocate(memory, bytes, hip::MemoryType::device); });
}

Status hipFree(void* memory) {
  return call([&] {
    if (machine.allocations.erase(static_cast<char*>(memory)) == 0) return invalid_value;
    std::free(memory);
    return success;
  });
}

Status hipHostMalloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return call([&] { return allocate(memory, bytes, hip::MemoryType::host); });
}

Status hipHostGetDevicePointer(void** on_device, void* host, unsigned /*flags*/) {
  *on_device = host;
  return call([&] { return allocation_of(host) != nullptr ? success : invalid_value; });
}

Status hipPointerGetAttributes(hip::PointerAttributes* attributes, const void* pointer) {
  return call([&] {
    const Allocation* allocation = allocation_of(pointer);
    if (allocation == nullptr) return invalid_value;
    *attributes = {.type = allocation->type, .device = allocation->device};
    return success;
  });
}

Status hipMemcpyHtoDAsync(void* to, const void* from, std::size_t bytes, Stream* stream) {
  return copy(to, from, bytes, stream, to);
}

Status hipMemcpyDtoHAsync(void* to, void* from, std::size_t bytes, Stream* stream) {
  return copy(to, from, bytes, stream, from);
}

Status hipMemcpyDtoDAsync(void* to, void* from, std::size_t bytes, Stream* stream) {
  return copy(to, from, bytes, stream, to);
}

Status hipMemsetD8Async(void* to, unsigned char byte, std::size_t bytes, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) {
    if (allocation_of(to, bytes) == nullptr) return invalid_value;
    stream.work.emplace_back([=] { std::memset(to, byte, bytes); });
    return success;
  });
}

Status hipStreamCreateWithFlags(Stream** stream, unsigned flags) {
  return run([&] {
    *stream = new Stream{current_device, (flags & driver::stream_non_blocking) == 0};
    machine.streams.insert(*stream);
  });
}

Status hipStreamDestroy(Stream* handle) {
  return on_stream(handle, [](Stream& stream) {
    stream.finish();
    machine.streams.erase(&stream);
    delete &stream;
    return success;
  });
}

Status hipStreamGetDevice(Stream* stream, int* device) {
  return call([&] {
    if (!machine.streams.contains(stream)) return invalid_handle;
    *device = stream->device;
    return success;
  });
}

Status hipStreamSynchronize(Stream* handle) {
  return on_stream(handle, [](Stream& stream) {
    stream.finish();
    return success;
  });
}

Status hipStreamWaitEvent(Stream* handle, Event* event, unsigned /*flags*/) {
  return on_stream(handle, [&](Stream& stream) {
    stream.work.emplace_back([recording = event->recording] { recording->reach(); });
    return success;
  });
}

Status hipStreamBeginCapture(Stream* handle, int /*mode*/) {
  return on_stream(handle, [](Stream& stream) {
    stream.finish();
    return stream.blocking || std::exchange(stream.is_captured, true) ? invalid_value : success;
  });
}

Status hipStreamEndCapture(Stream* handle, Work** graph) {
  return on_stream(handle, [&](Stream& stream) {
    if (!std::exchange(stream.is_captured, false)) return invalid_value;
    *graph = new Work(std::exchange(stream.work, {}));
    return success;
  });
}

Status hipGraphInstantiateWithFlags(Work** ready, Work* graph, unsigned long long /*flags*/) {
  return run([&] { *ready = new Work(*graph); });
}

Status hipGraphLaunch(Work* ready, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) {
    stream.work.emplace_back([ready] {
      for (const auto& step : *ready) step();
    });
    return success;
  });
}

Status hipGraphDestroy(Work* graph) {
  return run([&] { delete graph; });
}

Status hipGraphExecDestroy(Work* ready) { return hipGraphDestroy(ready); }

Status hipEventCreateWithFlags(Event** event, unsigned flags) {
  return run([&] { *event = new Event{current_device, (flags & driver::event_without_timing) == 0}; });
}

Status hipEventDestroy(Event* event) {
  return run([&] { delete event; });
}

Status hipEventRecord(Event* event, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) {
    if (event->device != stream.device) return invalid_handle;
    event->recording = std::make_shared<Recording>(Recording{&stream});
    stream.work.emplace_back([recording = event->recording] { *recording = {nullptr, Clock::now()}; });
    return success;
  });
}

/// The work gets done between the first query and the second.
Status hipEventQuery(Event* event) {
  return call([&] {
    if (std::exchange(event->queried, true)) event->recording->reach();
    return event->recording->stream == nullptr ? success : not_ready;
  });
}

Status hipEventSynchronize(Event* event) {
  return run([&] { event->recording->reach(); });
}

Status hipEventElapsedTime(float* milliseconds, Event* start, Event* stop) {
  return call([&] {
    if (!start->timed || !stop->timed) return invalid_handle;
    if (start->recording->stream != nullptr || stop->recording->stream != nullptr) return not_ready;
    *milliseconds =
        std::chrono::duration<float, std::milli>(stop->recording->time - start->recording->time).count();
    return success;
  });
}

Status hipModuleLoadData(Module** module, const char* image) {
  return call([&] {
    std::int64_t size = 0;
    std::memcpy(&size, image, sizeof(size));
    std::string path = std::filesystem::temp_directory_path() / "raddle-module-XXXXXX";
    const int file = mkstemp(path.data());
    const bool written = write(file, image + sizeof(size), size) == size;
    close(file);
    void* library = written ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
    unlink(path.c_str());
    if (library == nullptr) return invalid_image;
    *module =
        new Module{current_device, library, static_cast<StandInKernel*>(dlsym(library, "stand_in_kernel"))};
    return success;
  });
}

Status hipModuleUnload(Module* module) {
  return run([&] {
    dlclose(module->library);
    delete module;
  });
}

Status hipModuleGetFunction(Module** function, Module* module, const char* name) {
  *function = module;
  return call([&] { return std::strcmp(name, module->kernel->name) == 0 ? success : not_found; });
}

Status hipModuleLaunchKernel(Module* function, unsigned groups, unsigned groups_y, unsigned groups_z,
                             unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                             Stream* handle, void** parameters, void** /*extra*/) {
  return on_stream(handle, [&](Stream& stream) {
    const StandInKernel* kernel = function->kernel;
    if (function->device != stream.device) return invalid_device;
    if (groups == 0 || std::uint64_t{groups} * threads >> 32 != 0 || threads != kernel->threads ||
        groups_y * groups_z * threads_y * threads_z != 1 || kernel->shared_bytes + shared_bytes > 64 << 10) {
      return invalid_value;
    }
    stream.work.emplace_back(
        [=, arguments = std::string(static_cast<char*>(parameters[0]), kernel->argument_bytes),
         first_group = *static_cast<long long*>(parameters[1])] {
          run_grid(*kernel, arguments, first_group, groups);
        });
    return success;
  });
}
}
