#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "ir/ir.h"
#include "raddle/device.h"

// What a runtime implements. It knows no tensor operation. Everything here may be called from any thread, and
// reports failure by throwing DeviceError or MemoryError; destructors and `free` never throw.

namespace raddle::codegen {
struct HandWritten;
}

namespace raddle::runtime {

/// Which hand-written kernels a device can run.
enum class NativeTarget : std::uint8_t { none, host, hopper };

/// What the layers above branch on.
struct Capabilities {
  int subgroup_size = 1;          ///< 1 on a CPU, and on a GPU that has no `shuffle_xor`.
  int vector_lanes = 1;           ///< On a CPU, the 32-bit lanes that a kernel should work on at once.
  int max_threads = 1;            ///< In one workgroup; 1 on a CPU.
  std::int64_t shared_bytes = 0;  ///< The most that one workgroup can have.
  int compute_units = 1;
  int max_bindings = 32;
  std::int64_t max_buffer_bytes = 0;
  /// If not 0, a larger allocation takes one of `max_bindings` for each window of this size.
  std::int64_t max_binding_bytes = 0;
  bool has_float64 = true;
  bool matrix_fragments =
      false;  ///< The `copy_*` opcodes, and loads, products and stores of float16 fragments.
  bool matrix_bfloat16 = false;  ///< The same for bfloat16.
  bool matrix_rows = false;    ///< `matrix_as_left`, `matrix_row`, `matrix_column` and `matrix_reduce_rows`.
  bool async_copies = false;   ///< `copy_async` does not wait, so it beats a prefetch through registers.
  bool float_atomics = false;  ///< `atomic` can add float32.
  bool replays = false;        ///< It has `CommandStream::prepare`.
  bool has_addresses = true;   ///< Its memory handles are pointers, which callers can lend and borrow.
  bool host_memory = false;    ///< Its memory is the process's own, and launches finish before they return.
  bool simulated = false;      ///< Its timings say nothing, so it is never tuned or picked as the best.
  bool checks = false;         ///< It has the `check` opcode.
  bool software = false;       ///< A GPU that the CPU imitates. It is never picked as the best.
  bool unverified = false;  ///< Its runtime has never run on hardware, so it is tested before it is picked.
  NativeTarget native = NativeTarget::none;

  bool is_gpu() const { return max_threads > 1; }
  /// How many of `max_bindings` an allocation of this size takes, however little of it a kernel touches.
  int windows_of(std::int64_t bytes) const {
    return max_binding_bytes == 0 ? 1 : static_cast<int>((bytes - 1) / max_binding_bytes + 1);
  }
};

/// A place in an allocation. A kernel's index 0 is at `offset`, and negative indices reach back from there.
struct Binding {
  void* memory = nullptr;
  std::int64_t offset = 0;  ///< In bytes.
  std::int64_t size = 0;    ///< Of the whole allocation, in bytes.

  /// Only for runtimes whose memory handles are addresses.
  std::byte* address() const { return static_cast<std::byte*>(memory) + offset; }
};

struct Launch {
  std::int64_t groups = 1;
  std::span<const Binding> bindings;       ///< At least the kernel's `binding_count`.
  std::span<const std::uint64_t> scalars;  ///< At least its `scalar_count`.
  /// A native kernel's first parameter. Its second is `Arguments`: a pointer for each binding, then the
  /// scalars.
  std::span<const std::byte> native_parameter = {};
};

/// A kernel that is ready to launch.
class Executable {
 public:
  virtual ~Executable() = default;
};

/// What a backend with `NativeTarget::host` builds. Native kernels call it on each finished tile.
class HostExecutable : public Executable {
 public:
  /// Runs the workgroups from `first` up to `stop` on the calling thread. Any number of threads may call it
  /// at once.
  virtual void run(std::span<const Binding> bindings, std::span<const std::uint64_t> scalars,
                   std::int64_t first, std::int64_t stop) const = 0;
};

/// Hand-written source in the device's own language.
struct NativeKernel {
  std::string entry;
  std::string source;
  /// A function that is emitted before `source`, together with `struct Arguments`. It takes the arguments and
  /// then its `input` values: scalars by value, vectors as references to arrays.
  std::optional<ir::Kernel> function = {};
  int threads = 0;
  int cluster_size = 1;
  std::int64_t shared_bytes = 0;
};

/// An array of up to four axes as Hopper's copy engine reads it, in boxes with the 128-byte swizzle.
struct TensorMapRequest {
  Binding base;
  DType dtype = bfloat16;
  std::array<std::int64_t, 4> extents = {};  ///< Innermost first.
  std::array<std::int64_t, 3> strides = {};  ///< In bytes, for all axes but the innermost.
  std::array<int, 2> box = {};
};

struct alignas(64) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// A point in a command stream.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool done() const = 0;
  virtual void synchronize() const = 0;
  /// Both must be timed and done.
  virtual double seconds_since(const Marker& start) const = 0;
};

/// Takes the commands that touch only the device's memory.
class Commands {
 public:
  virtual ~Commands() = default;

  virtual void launch(const Executable& executable, const Launch& launch) = 0;
  virtual void copy(const Binding& destination, const Binding& source, std::int64_t bytes) = 0;
  virtual void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) = 0;
};

class CommandList;

/// Commands that their stream runs in one submission, any number of times.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual void launch() = 0;
};

/// Runs commands in order.
class CommandStream : public Commands {
 public:
  /// Has read `source` when it returns.
  virtual void upload(const Binding& destination, const void* source, std::int64_t bytes) = 0;
  /// Has written `destination` when it returns.
  virtual void download(void* destination, const Binding& source, std::int64_t bytes) = 0;
  /// Runs nothing yet. The stream must outlive the result, which is null if the device cannot do this.
  virtual std::unique_ptr<Replay> prepare(const CommandList& /*commands*/) { return nullptr; }

  /// Lets another library put work on the stream, with the device current.
  virtual void call_library(FunctionRef<void(void* native_handle)> call) { call(native_handle()); }

  /// Starts the commands that a runtime has held back to make a batch, unless the device has enough to do.
  virtual void submit() {}
  virtual std::unique_ptr<Marker> record(bool timed) = 0;
  virtual void wait(const Marker& marker) = 0;
  virtual void synchronize() = 0;
  virtual void* native_handle() const { return nullptr; }
};

/// Memory that kernels write and the host reads with no copy.
struct SharedWords {
  std::int32_t* host = nullptr;
  void* memory = nullptr;
};

/// One device. It lives as long as the process.
class Backend {
 public:
  /// `name` is `runtime` alone, or `runtime:index` if `numbered`.
  Backend(std::string_view runtime, int index, bool numbered);
  virtual ~Backend() = default;

  static Backend& of(Device device) { return *device.backend_; }
  Device device() { return Device(this); }
  const std::string& name() const { return name_; }
  std::string_view runtime_name() const { return runtime_; }
  int index() const { return index_; }
  /// A small number that no other device in the process has.
  int id() const { return id_; }

  virtual const Capabilities& capabilities() const = 0;
  virtual DeviceInfo info() const = 0;

  /// Aligned to 256 bytes. Null if the device is out of memory.
  virtual void* allocate(std::int64_t bytes) = 0;
  /// Waits for any work that still uses the memory.
  virtual void free(void* memory, std::int64_t bytes) noexcept = 0;
  /// Zeroed, and never freed.
  virtual SharedWords allocate_shared_words(int count) = 0;
  /// Throws ValueError if it can tell that the caller's pointer is not memory of this device.
  virtual void check_borrowed(const void* /*memory*/) {}

  /// The default stream orders itself with the platform's own default stream, where there is one.
  virtual std::unique_ptr<CommandStream> create_stream(bool is_default) = 0;
  virtual std::unique_ptr<CommandStream> adopt_stream(void* native_handle);

  /// Takes a finalized kernel. Compilers go through `cached_binary`.
  virtual std::unique_ptr<Executable> build(const ir::Kernel& kernel) = 0;
  virtual std::unique_ptr<Executable> build_native(const NativeKernel& kernel);
  /// In its `language`.
  virtual std::unique_ptr<Executable> build_hand_written(const codegen::HandWritten& kernel);
  /// What callers write kernels in: `"cuda"`, `"hip"`, `"glsl"`, `"wgsl"` or `"msl"`. Empty if there is none.
  virtual std::string_view language() const { return {}; }
  /// What `build` hands to its compiler, for people. Empty if it has none.
  virtual std::string source_of(const ir::Kernel& /*kernel*/) { return {}; }
  /// False if it has only a bundle's binaries.
  virtual bool can_compile() const { return true; }
  virtual TensorMap encode_tensor_map(const TensorMapRequest& request);

 private:
  friend Device register_adopted(std::unique_ptr<Backend> backend);

  std::string runtime_;
  std::string name_;
  int index_;
  int id_;
};

/// Keeps a backend that was made around a caller's own device for the rest of the process, and gives it a
/// name of its own, such as `vulkan:adopted-0`.
Device register_adopted(std::unique_ptr<Backend> backend);

/// The most devices that one process can open.
inline constexpr int max_devices = 64;

/// Each runtime has one of these. It throws DeviceError with the reason if the runtime cannot work here, and
/// should leave a device's costly set-up until its first use.
using Discover = std::vector<std::unique_ptr<Backend>>();
Discover discover_cpu;
Discover discover_cuda;
Discover discover_hip;
Discover discover_interpreter;
Discover discover_metal;
Discover discover_vulkan;
Discover discover_webgpu;

}  // namespace raddle::runtime
