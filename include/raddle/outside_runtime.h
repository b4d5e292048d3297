#ifndef RADDLE_OUTSIDE_RUNTIME_H
#define RADDLE_OUTSIDE_RUNTIME_H

// What a shared library implements to add a runtime, in C99. It links nothing of Raddle's, and knows no
// tensor operation: it gets memory commands, and kernels as lists of instructions. docs/outside-runtimes.md
// has the rules that all instructions share.

#include "raddle/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Later releases go on loading libraries of this version, and give them only these instructions.
#define RADDLE_RUNTIME_VERSION 1

typedef int32_t raddle_opcode;
/// The comments name the operands. Without one, they and the result have one type.
enum {
  RADDLE_IR_CONSTANT = 0,      ///< Every lane holds the bits in `immediate`.
  RADDLE_IR_ARGUMENT = 1,      ///< The low bits of the launch's scalar number `immediate`.
  RADDLE_IR_GROUP_ID = 2,      ///< The workgroup's number.
  RADDLE_IR_THREAD_ID = 3,     ///< Consecutive threads form subgroups.
  RADDLE_IR_IOTA = 4,          ///< 0, 1, 2, ... across the lanes.
  RADDLE_IR_SPLAT = 5,         ///< A scalar, in every lane.
  RADDLE_IR_EXTRACT = 6,       ///< Lane `immediate`.
  RADDLE_IR_REDUCE_LANES = 7,  ///< Folds the lanes, in any order, with the opcode `immediate`.
  RADDLE_IR_SHIFT_LANES =
      8,                   ///< value, below. Moves up by `immediate`; the last lanes of `below` fill the gap.
  RADDLE_IR_CAST = 9,      ///< Integers wrap. A float saturates as an integer, and NaN gives 0.
  RADDLE_IR_BITCAST = 10,  ///< Between dtypes of one size.
  RADDLE_IR_SELECT = 11,   ///< condition, if true, if false.
  RADDLE_IR_NEGATE = 12,
  RADDLE_IR_ABS = 13,
  RADDLE_IR_ADD = 14,
  RADDLE_IR_SUBTRACT = 15,
  RADDLE_IR_MULTIPLY = 16,
  RADDLE_IR_DIVIDE = 17,   ///< Integers truncate. The divisor is never 0, nor -1 for the lowest number.
  RADDLE_IR_MODULO = 18,   ///< C's `%` and `fmod`.
  RADDLE_IR_MINIMUM = 19,  ///< NaN passes through.
  RADDLE_IR_MAXIMUM = 20,  ///< NaN passes through.
  RADDLE_IR_FMA = 21,
  RADDLE_IR_SQRT = 22,
  RADDLE_IR_FLOOR = 23,
  RADDLE_IR_CEIL = 24,
  RADDLE_IR_TRUNC = 25,
  RADDLE_IR_ROUND = 26,  ///< Halves go to even.
  RADDLE_IR_RECIPROCAL = 27,
  RADDLE_IR_EXP = 28,
  RADDLE_IR_EXP2 = 29,
  RADDLE_IR_EXPM1 = 30,
  RADDLE_IR_LOG = 31,
  RADDLE_IR_LOG1P = 32,
  RADDLE_IR_SIN = 33,
  RADDLE_IR_COS = 34,
  RADDLE_IR_TANH = 35,
  RADDLE_IR_ERF = 36,
  RADDLE_IR_POW = 37,
  RADDLE_IR_BIT_NOT = 38,
  RADDLE_IR_BIT_AND = 39,
  RADDLE_IR_BIT_OR = 40,
  RADDLE_IR_BIT_XOR = 41,
  RADDLE_IR_SHIFT_LEFT = 42,   ///< The count is less than the width.
  RADDLE_IR_SHIFT_RIGHT = 43,  ///< Arithmetic for signed integers.
  RADDLE_IR_EQUAL = 44,        ///< It and the next three give bool.
  RADDLE_IR_NOT_EQUAL = 45,
  RADDLE_IR_LESS = 46,
  RADDLE_IR_LESS_EQUAL = 47,
  RADDLE_IR_LOAD = 48,      ///< index, and perhaps a count of lanes; the other lanes load 0.
  RADDLE_IR_STORE = 49,     ///< index, value, and perhaps a count of lanes.
  RADDLE_IR_VARIABLE = 50,  ///< A cell, and its first value.
  RADDLE_IR_GET = 51,       ///< variable.
  RADDLE_IR_SET = 52,       ///< variable, value.
  RADDLE_IR_BEGIN_FOR =
      53,  ///< first, stop, step. It is the counter of `for (i = first; i < stop; i += step)`.
  RADDLE_IR_END_FOR = 54,
  RADDLE_IR_BEGIN_IF = 55,  ///< A scalar bool.
  RADDLE_IR_BEGIN_ELSE = 56,
  RADDLE_IR_END_IF = 57,
  RADDLE_IR_BARRIER = 58,      ///< For the whole workgroup.
  RADDLE_IR_SHUFFLE_XOR = 59,  ///< The value in the thread whose id differs by the bits of `immediate`.
  RADDLE_IR_ATOMIC = 60        ///< index, value. Folds into memory with the opcode `immediate`.
};

typedef struct raddle_instruction {
  raddle_opcode opcode;
  raddle_dtype dtype;   ///< Of its result.
  int32_t lanes;        ///< Of its result: a power of two.
  int32_t operands[3];  ///< The positions of earlier instructions, or -1.
  int32_t memory;       ///< A position among the kernel's memories, or -1.
  uint64_t immediate;
} raddle_instruction;

enum { RADDLE_SPACE_GLOBAL = 0, RADDLE_SPACE_SHARED = 1, RADDLE_SPACE_LOCAL = 2 };

typedef struct raddle_memory {
  int32_t space;
  raddle_dtype dtype;
  int32_t binding;   ///< For global memory. Bindings may overlap.
  int64_t elements;  ///< For the others. Each thread has its own local array.
  int64_t offset;    ///< For shared memory: its first byte. Arrays that are never live together overlap.
} raddle_memory;

typedef struct raddle_kernel {
  const char* name;
  int32_t threads;  ///< In each workgroup.
  int32_t binding_count;
  int32_t scalar_count;
  int32_t memory_count;
  int32_t instruction_count;
  int64_t shared_bytes;
  const raddle_memory* memories;
  const raddle_instruction* instructions;
} raddle_kernel;

/// A place in an allocation. A kernel's index 0 is at `offset`, and negative indices reach back from there.
typedef struct raddle_binding {
  void* memory;
  int64_t offset;
  int64_t size;  ///< Of the whole allocation, in bytes.
} raddle_binding;

/// A device has at least 256 threads, 16 KiB of shared memory and 8 bindings.
typedef struct raddle_device_traits {
  const char* description;
  const char* toolchain;  ///< Changes whenever the binaries of `compile` may.
  int64_t memory_bytes;
  int64_t max_buffer_bytes;
  int64_t shared_bytes;
  int32_t compute_units;
  int32_t max_threads;
  int32_t subgroup_size;  ///< 1 if it has no `RADDLE_IR_SHUFFLE_XOR`.
  int32_t max_bindings;
  int32_t has_float64;
  int32_t has_float_atomics;
  int32_t is_simulated;  ///< Its timings say nothing, so it is never tuned.
} raddle_device_traits;

/// NULL, or the cause of a failure, which lasts until the thread's next call.
typedef const char* raddle_failure;

/// Any thread may call any function. Handles are the library's own; Raddle only passes them back.
typedef struct raddle_runtime {
  int32_t version;
  const char* name;  ///< Small letters, digits and underscores. Its devices are `name:0`, `name:1`, ...

  raddle_failure (*count_devices)(int32_t* count);
  /// `traits` arrives zeroed. The device lasts as long as the process.
  raddle_failure (*open_device)(int32_t index, raddle_device_traits* traits, void** device);

  /// Aligned to 256 bytes. NULL if the device is out of memory.
  void* (*allocate)(void* device, int64_t bytes);
  /// Waits for any work that still uses the memory.
  void (*release)(void* device, void* memory);
  /// Zeroed words that kernels write and the host reads once their event is done. They are never released.
  raddle_failure (*allocate_shared_words)(void* device, int32_t count, int32_t** host, void** memory);

  /// Hands a binary to `keep`, once. Raddle stores it in its cache and in bundles.
  raddle_failure (*compile)(void* device, const raddle_kernel* kernel,
                            void (*keep)(void* context, const void* binary, int64_t bytes), void* context);
  /// The executable lasts as long as the process. The other arguments last only for the call.
  raddle_failure (*load)(void* device, const raddle_kernel* kernel, const void* binary, int64_t bytes,
                         void** executable);

  /// A stream runs its commands in order.
  raddle_failure (*create_stream)(void* device, void** stream);
  void (*destroy_stream)(void* stream);
  raddle_failure (*launch)(void* stream, void* executable, int64_t workgroups, const raddle_binding* bindings,
                           const uint64_t* scalars);
  /// Has read `source` when it returns.
  raddle_failure (*upload)(void* stream, raddle_binding destination, const void* source, int64_t bytes);
  /// Has written `destination` when it returns.
  raddle_failure (*download)(void* stream, void* destination, raddle_binding source, int64_t bytes);
  raddle_failure (*copy)(void* stream, raddle_binding destination, raddle_binding source, int64_t bytes);
  raddle_failure (*fill)(void* stream, raddle_binding destination, uint8_t byte, int64_t bytes);

  /// An event marks the end of a stream's work so far. It may outlive the stream.
  raddle_failure (*record_event)(void* stream, void** event);
  void (*destroy_event)(void* event);
  /// Holds the stream's later work back until an event of the same device.
  raddle_failure (*wait_for_event)(void* stream, void* event);
  /// If it `waits`, the event is done afterwards. `seconds` is when that was, on any clock of the device's.
  raddle_failure (*query_event)(void* event, int32_t waits, int32_t* is_done, double* seconds);
} raddle_runtime;

/// The library's one symbol. `version` is the newest that Raddle knows.
RADDLE_C_API const raddle_runtime* raddle_get_runtime(int32_t version);

#ifdef __cplusplus
}
#endif

#endif
