#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/dtype.h"

// The kernel IR: a flat list of typed instructions in single-assignment form, with structured control flow.
//
// - A value is named by its instruction's position, and is visible until the end of its enclosing block.
// - Operands have the same type unless an opcode says otherwise: there is no implicit broadcast.
// - float16 and bfloat16 are for storage and matrix operands. They take no arithmetic and no comparison.
// - A traced kernel may also have 8-bit floats, which are for storage, and complex numbers, which take
//   negate, the four operations, fma, equality and the `special` opcodes. `finalize` expands both, so no back
//   end sees them.
// - bool takes one byte in memory; any non-zero byte loads as true.
// - Integers wrap. Floats follow IEEE 754, and no back end may contract or reassociate them.

namespace raddle::ir {

/// A matrix fragment is one thread's share of a square tile that its subgroup holds. Which elements a thread
/// has is the target's business, but it is the same for all fragments of one role, so elementwise opcodes
/// apply.
enum class Role : std::uint8_t { none, left, right, accumulator };
inline constexpr int tile_size = 16;

struct Type {
  DType dtype = bool_;
  std::uint16_t lanes = 1;  ///< A power of two.
  Role role = Role::none;

  Type with(DType other) const { return {other, lanes, role}; }
  friend bool operator==(Type, Type) = default;
};

/// What an opcode's operands and result must be.
enum class Form : std::uint8_t {
  number,      ///< Integers or floats; the result has their type.
  floating,    ///< float32 or float64; the result has their type.
  math,        ///< As `floating`, within a few units in the last place. `lower_math` can expand these.
  bits,        ///< Integers or bool; the result has their type.
  shift,       ///< Integers; the count must be less than the width.
  comparison,  ///< Integers, floats or bool; the result is bool.
  special,     ///< A value with a rule of its own.
  effect,      ///< No value.
};

// X(name, form, operands, optional operands that may follow)
// clang-format off
#define RADDLE_IR_OPCODES(X)                                                                                   \
  X(constant, special, 0, 0)     /* Every lane holds the bits in `immediate`. */                               \
  X(argument, special, 0, 0)     /* The low bits of the launch's scalar number `immediate`. */                 \
  X(input, special, 0, 0)        /* Parameter `immediate` of a function that a native kernel calls. */         \
  X(group_id, special, 0, 0)     /* int32 or int64. */                                                         \
  X(thread_id, special, 0, 0)    /* int32. Consecutive threads form subgroups. */                              \
  X(iota, special, 0, 0)         /* The integers 0, 1, 2, ... across the lanes. */                             \
  X(splat, special, 1, 0)        /* A scalar in every lane. */                                                 \
  X(extract, special, 1, 0)      /* Lane `immediate`. */                                                       \
  X(reduce_lanes, special, 1, 0) /* Folds the lanes, in any order, with the combining opcode `immediate`. */   \
  /* Moves the lanes up by `immediate`, from 1 to lanes - 1. The last lanes of `below` fill the gap. */        \
  X(shift_lanes, special, 2, 0)  /* value, below. */                                                           \
  X(cast, special, 1, 0)         /* As `to_bits` converts. */                                                  \
  X(bitcast, special, 1, 0)      /* Between dtypes of one size, bool excepted. */                              \
  X(select, special, 3, 0)       /* condition, if true, if false. */                                           \
  X(make_complex, special, 2, 0) /* real part, imaginary part. */                                              \
  X(complex_part, special, 1, 0) /* The real part, or with a non-zero `immediate` the imaginary one. */        \
  X(negate, number, 1, 0)                                                                                      \
  X(abs, number, 1, 0)                                                                                         \
  X(add, number, 2, 0)                                                                                         \
  X(subtract, number, 2, 0)                                                                                    \
  X(multiply, number, 2, 0)                                                                                    \
  X(divide, number, 2, 0)        /* Integers truncate; the divisor must not be 0, nor -1 for the lowest. */    \
  X(modulo, number, 2, 0)        /* C's `%` and `fmod`, with the same conditions. */                           \
  X(minimum, number, 2, 0)       /* NaN passes through; either zero may come from -0 and +0. */                \
  X(maximum, number, 2, 0)                                                                                     \
  X(fma, floating, 3, 0)         /* a * b + c, rounded once where the target has the instruction. */           \
  X(sqrt, floating, 1, 0)                                                                                      \
  X(floor, floating, 1, 0)                                                                                     \
  X(ceil, floating, 1, 0)                                                                                      \
  X(trunc, floating, 1, 0)                                                                                     \
  X(round, floating, 1, 0)       /* Halves go to even. */                                                      \
  X(reciprocal, math, 1, 0)      /* May flush subnormal operands and results to 0. */                          \
  X(exp, math, 1, 0)                                                                                           \
  X(exp2, math, 1, 0)            /* May flush subnormal results to 0. */                                       \
  X(expm1, math, 1, 0)                                                                                         \
  X(log, math, 1, 0)                                                                                           \
  X(log1p, math, 1, 0)                                                                                         \
  X(sin, math, 1, 0)                                                                                           \
  X(cos, math, 1, 0)                                                                                           \
  X(tanh, math, 1, 0)                                                                                          \
  X(erf, math, 1, 0)                                                                                           \
  X(pow, math, 2, 0)                                                                                           \
  X(bit_not, bits, 1, 0)                                                                                       \
  X(bit_and, bits, 2, 0)                                                                                       \
  X(bit_or, bits, 2, 0)                                                                                        \
  X(bit_xor, bits, 2, 0)                                                                                       \
  X(shift_left, shift, 2, 0)                                                                                   \
  X(shift_right, shift, 2, 0)    /* Arithmetic for signed integers. */                                         \
  X(equal, comparison, 2, 0)                                                                                   \
  X(not_equal, comparison, 2, 0) /* The only comparison that is true for NaN. */                               \
  X(less, comparison, 2, 0)                                                                                    \
  X(less_equal, comparison, 2, 0)                                                                              \
  /* Indices are signed int32 or int64 element counts. A scalar index means consecutive lanes, which a GPU */  \
  /* needs aligned to their size or to 16 bytes; a vector index gathers or scatters. With the scalar `count` */\
  /* (0 to lanes), only the first lanes touch memory, and the others load 0. */                                \
  /* A non-zero `immediate` is a hint about data that outgrows the caches. For a load it is how many bytes */  \
  /* further on the reading will continue; for a store, that it is aligned to its size and not read soon. */   \
  X(load, special, 1, 1)         /* index, [count]. */                                                         \
  X(store, effect, 2, 1)         /* index, value, [count]. */                                                  \
  X(variable, special, 1, 0)     /* A mutable cell and its first value. Only `get` and `set` may use it. */    \
  X(get, special, 1, 0)                                                                                        \
  X(set, effect, 2, 0)           /* variable, value. */                                                        \
  X(begin_for, special, 3, 0)    /* The counter of `for (i = first; i < stop; i += step)`; step > 0. */        \
  X(end_for, effect, 0, 0)                                                                                     \
  X(begin_if, effect, 1, 0)      /* A scalar bool. */                                                          \
  X(begin_else, effect, 0, 0)                                                                                  \
  X(end_if, effect, 0, 0)                                                                                      \
  /* Only for a device that `checks`. Fails unless each lane is from 0 up to its extent. `immediate` is the */  \
  /* entry of `Kernel::origins` that says what is indexed. */                                                  \
  X(check, effect, 2, 0)         /* index, extent. */                                                          \
  /* The rest is for GPUs. Every thread of the workgroup (barrier) or subgroup (others) must take part. */     \
  X(barrier, effect, 0, 0)                                                                                     \
  X(shuffle_xor, special, 1, 0)  /* The value in the thread whose id differs by the bits of `immediate`. */    \
  /* Per thread. Folds a scalar into global or shared memory with the opcode `immediate`, and loses no */      \
  /* other thread's update: `add` or `maximum` of uint32, or `add` of float32 given `float_atomics`. */        \
  X(atomic, effect, 2, 0)        /* index, value. */                                                           \
  /* Per thread, for CUDA on Hopper. A hint that whole, aligned pieces of global memory will be read. Ahead */ \
  /* of every other access, it overlaps the kernels that were launched before. */                              \
  X(prefetch, effect, 2, 0)      /* index, count. */                                                           \
  /* Per thread. Starts to copy 16 aligned bytes from the global memory `immediate` to the shared `memory`. */ \
  /* If not `active`, it reads nothing and writes zeros. The bytes may land at any time until `copy_wait`. */  \
  X(copy_async, effect, 3, 0)    /* shared index, global index, active. */                                     \
  X(copy_commit, effect, 0, 0)   /* Closes the thread's batch of copies. */                                    \
  X(copy_wait, effect, 0, 0)     /* Waits for all of its batches but the latest `immediate`. */                \
  /* Tiles in shared memory. Element (row, column) is at index + row * stride + column, or with a non-zero */  \
  /* `immediate` at index + column * stride + row. Both are uniform, and multiples of 16 bytes. */             \
  X(matrix_load, special, 2, 0)  /* index, stride. A left or right fragment of 16-bit floats. */               \
  X(matrix_store, effect, 3, 0)  /* index, stride, float32 accumulator. Never transposed. */                   \
  X(matrix_multiply, special, 3, 0)    /* left @ right + accumulator, in float32. */                           \
  X(matrix_as_left, special, 1, 0)     /* Rounds a float32 accumulator to a left fragment. */                  \
  X(matrix_row, special, 0, 0)         /* An int32 accumulator in which each element holds its row. */         \
  X(matrix_column, special, 0, 0)                                                                              \
  X(matrix_reduce_rows, special, 1, 0) /* Each element becomes its row folded with the opcode `immediate`. */
// clang-format on

enum class Op : std::uint8_t {
#define RADDLE_IR_ENUMERATOR(name, form, operands, optional) name,
  RADDLE_IR_OPCODES(RADDLE_IR_ENUMERATOR)
#undef RADDLE_IR_ENUMERATOR
};

struct OpInfo {
  std::string_view name;
  Form form;
  int operands;
  int optional_operands;
};

inline constexpr std::array op_table = {
#define RADDLE_IR_ROW(name, form, operands, optional) OpInfo{#name, Form::form, operands, optional},
    RADDLE_IR_OPCODES(RADDLE_IR_ROW)
#undef RADDLE_IR_ROW
};

constexpr const OpInfo& info(Op op) { return op_table[static_cast<int>(op)]; }

/// Whether a reduction can fold with `op`.
constexpr bool is_combining(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::minimum || op == Op::maximum || op == Op::bit_and ||
         op == Op::bit_or;
}

using ValueId = std::int32_t;
inline constexpr ValueId no_value = -1;

struct Instruction {
  Op op = Op::constant;
  Type type = {};
  std::array<ValueId, 3> operands = {no_value, no_value, no_value};
  std::int32_t memory = -1;  ///< A position in `Kernel::memories`.
  std::uint64_t immediate = 0;
  std::int32_t origin = -1;  ///< A position in `Kernel::origins`.
};

enum class Space : std::uint8_t {
  global,  ///< One of the launch's bindings. Bindings may alias each other.
  shared,  ///< One array for each workgroup, aligned to 16 bytes, with no first value.
  local,   ///< One array for each thread, with no first value.
};

struct Memory {
  Space space = Space::global;
  DType dtype = float32;
  int binding = -1;           ///< For global memory.
  std::int64_t elements = 0;  ///< For the others.
  /// Shared arrays with different non-zero phases are never live together, so they may take the same bytes.
  int phase = 0;
  bool checks_races = false;  ///< In the interpreter.
};

struct Kernel {
  std::string name;         ///< A C identifier.
  int threads = 1;          ///< In each workgroup; always 1 on a CPU.
  int resident_groups = 0;  ///< A hint: leave registers for this many workgroups on each compute unit.
  int binding_count = 0;
  int scalar_count = 0;
  std::vector<Type> inputs;  ///< The parameters, if this is a function.
  std::vector<Memory> memories;
  std::vector<Instruction> body;
  std::vector<std::string> origins;  ///< The lines of the caller's source that instructions came from.
};

/// The byte offset of each shared array (0 for other memories), and then the total.
std::vector<std::int64_t> shared_offsets(const Kernel& kernel);

}  // namespace raddle::ir
