#include "workgroup.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>

namespace lockstep {
namespace {

using Bits = std::uint64_t;

template <typename T>
T as(Bits bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T>
Bits bits_of(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

/// 16-bit floats are only moved, and bool is 0 or 1.
template <typename Visit>
void with_type(raddle_dtype dtype, Visit visit) {
  switch (dtype) {
    case RADDLE_INT8: return visit(std::int8_t{});
    case RADDLE_INT16: return visit(std::int16_t{});
    case RADDLE_INT32: return visit(std::int32_t{});
    case RADDLE_INT64: return visit(std::int64_t{});
    case RADDLE_BOOL:
    case RADDLE_UINT8: return visit(std::uint8_t{});
    case RADDLE_UINT32: return visit(std::uint32_t{});
    case RADDLE_UINT64: return visit(std::uint64_t{});
    case RADDLE_FLOAT32: return visit(float{});
    case RADDLE_FLOAT64: return visit(double{});
    default: return visit(std::uint16_t{});
  }
}

int size_of(raddle_dtype dtype) {
  int size = 0;
  with_type(dtype, [&](auto zero) { size = sizeof zero; });
  return size;
}

template <typename To, typename From>
To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);
}

/// Masked threads compute too, so nothing here may trap.
template <typename T, typename Map>
void integer_arithmetic(raddle_opcode opcode, bool is_bool, Map map) {
  constexpr int width = 8 * sizeof(T);
  const auto divides = [](T b) { return b != 0 && (std::is_unsigned_v<T> || b != T(-1)); };
  switch (opcode) {
    case RADDLE_IR_NEGATE: return map([](T a, T, T) { return T(0 - Bits(a)); });
    case RADDLE_IR_ABS: return map([](T a, T, T) { return a > 0 ? a : T(0 - Bits(a)); });
    case RADDLE_IR_ADD: return map([](T a, T b, T) { return T(Bits(a) + Bits(b)); });
    case RADDLE_IR_SUBTRACT: return map([](T a, T b, T) { return T(Bits(a) - Bits(b)); });
    case RADDLE_IR_MULTIPLY: return map([](T a, T b, T) { return T(Bits(a) * Bits(b)); });
    case RADDLE_IR_DIVIDE: return map([&](T a, T b, T) { return divides(b) ? T(a / b) : T(0 - Bits(a)); });
    case RADDLE_IR_MODULO: return map([&](T a, T b, T) { return divides(b) ? T(a % b) : T(0); });
    case RADDLE_IR_BIT_NOT: return map([&](T a, T, T) { return is_bool ? T(a ^ 1) : T(~a); });
    case RADDLE_IR_BIT_AND: return map([](T a, T b, T) { return T(a & b); });
    case RADDLE_IR_BIT_OR: return map([](T a, T b, T) { return T(a | b); });
    case RADDLE_IR_BIT_XOR: return map([](T a, T b, T) { return T(a ^ b); });
    case RADDLE_IR_SHIFT_LEFT: return map([](T a, T b, T) { return T(Bits(a) << (b & (width - 1))); });
    default: return map([](T a, T b, T) { return T(a >> (b & (width - 1))); });
  }
}

template <typename T, typename Map>
void float_arithmetic(raddle_opcode opcode, Map map) {
  const auto unary = [&](T (*function)(T)) { map([function](T a, T, T) { return function(a); }); };
  switch (opcode) {
    case RADDLE_IR_NEGATE: return map([](T a, T, T) { return -a; });
    case RADDLE_IR_ADD: return map([](T a, T b, T) { return a + b; });
    case RADDLE_IR_SUBTRACT: return map([](T a, T b, T) { return a - b; });
    case RADDLE_IR_MULTIPLY: return map([](T a, T b, T) { return a * b; });
    case RADDLE_IR_DIVIDE: return map([](T a, T b, T) { return a / b; });
    case RADDLE_IR_MODULO: return map([](T a, T b, T) { return std::fmod(a, b); });
    case RADDLE_IR_POW: return map([](T a, T b, T) { return std::pow(a, b); });
    case RADDLE_IR_FMA: return map([](T a, T b, T c) { return std::fma(a, b, c); });
    case RADDLE_IR_RECIPROCAL: return map([](T a, T, T) { return 1 / a; });
    case RADDLE_IR_ABS: return unary(std::fabs);
    case RADDLE_IR_SQRT: return unary(std::sqrt);
    case RADDLE_IR_FLOOR: return unary(std::floor);
    case RADDLE_IR_CEIL: return unary(std::ceil);
    case RADDLE_IR_TRUNC: return unary(std::trunc);
    case RADDLE_IR_ROUND: return unary(std::nearbyint);
    case RADDLE_IR_EXP: return unary(std::exp);
    case RADDLE_IR_EXP2: return unary(std::exp2);
    case RADDLE_IR_EXPM1: return unary(std::expm1);
    case RADDLE_IR_LOG: return unary(std::log);
    case RADDLE_IR_LOG1P: return unary(std::log1p);
    case RADDLE_IR_SIN: return unary(std::sin);
    case RADDLE_IR_COS: return unary(std::cos);
    case RADDLE_IR_TANH: return unary(std::tanh);
    default: return unary(std::erf);
  }
}

void arithmetic(raddle_opcode opcode, raddle_dtype dtype, int count, Bits* out, const Bits* a, const Bits* b,
                const Bits* c) {
  with_type(dtype, [&]<typename T>(T) {
    const auto map = [&](auto function) {
      for (int i = 0; i < count; ++i) out[i] = bits_of(function(as<T>(a[i]), as<T>(b[i]), as<T>(c[i])));
    };
    switch (opcode) {
      case RADDLE_IR_MINIMUM: return map([](T x, T y, T) { return x < y || std::isnan(x) ? x : y; });
      case RADDLE_IR_MAXIMUM: return map([](T x, T y, T) { return x > y || std::isnan(x) ? x : y; });
      case RADDLE_IR_EQUAL: return map([](T x, T y, T) { return x == y; });
      case RADDLE_IR_NOT_EQUAL: return map([](T x, T y, T) { return x != y; });
      case RADDLE_IR_LESS: return map([](T x, T y, T) { return x < y; });
      case RADDLE_IR_LESS_EQUAL: return map([](T x, T y, T) { return x <= y; });
      default:
        if constexpr (std::is_integral_v<T>) {
          integer_arithmetic<T>(opcode, dtype == RADDLE_BOOL, map);
        } else {
          float_arithmetic<T>(opcode, map);
        }
    }
  });
}

class Workgroup {
 public:
  Workgroup(const Program& program, const raddle_binding* bindings, const Bits* scalars)
      : program_(program), bindings_(bindings), scalars_(scalars), shared_(program.shared_bytes) {
    std::size_t size = 0;
    std::vector<int> open;
    for (const raddle_instruction& at : program.body) {
      const int position = static_cast<int>(places_.size());
      places_.push_back(std::exchange(size, size + static_cast<std::size_t>(at.lanes) * program.threads));
      partners_.push_back(0);
      if (at.opcode == RADDLE_IR_END_FOR || at.opcode == RADDLE_IR_END_IF ||
          at.opcode == RADDLE_IR_BEGIN_ELSE) {
        partners_[open.back()] = position;
        open.pop_back();
      }
      if (at.opcode == RADDLE_IR_BEGIN_FOR || at.opcode == RADDLE_IR_BEGIN_IF ||
          at.opcode == RADDLE_IR_BEGIN_ELSE)
        open.push_back(position);
    }
    thread_local std::vector<Bits> registers;
    registers.resize(std::max(registers.size(), size));
    registers_ = registers.data();
    for (const raddle_memory& memory : program.memories)
      local_.emplace_back(
          memory.space == RADDLE_SPACE_LOCAL ? memory.elements * size_of(memory.dtype) * program.threads : 0);
  }

  void run(std::int64_t group) {
    group_ = group;
    Threads all(program_.threads);
    for (int thread = 0; thread < program_.threads; ++thread) all[thread] = thread;
    run_block(0, static_cast<int>(program_.body.size()), all);
  }

 private:
  using Threads = std::vector<int>;

  Bits* value(int position) { return registers_ + places_[position]; }
  const raddle_instruction& source(const raddle_instruction& at, int slot) const {
    return program_.body[at.operands[slot]];
  }
  std::int64_t index(const raddle_instruction& at, int slot, int element) {
    const Bits bits = value(at.operands[slot])[element];
    return source(at, slot).dtype == RADDLE_INT32 ? as<std::int32_t>(bits) : as<std::int64_t>(bits);
  }

  void run_block(int first, int stop, const Threads& active) {
    for (int position = first; position < stop && !active.empty(); ++position) {
      const raddle_instruction& at = program_.body[position];
      if (at.opcode == RADDLE_IR_BEGIN_FOR) {
        run_loop(position, active);
        position = partners_[position];
      } else if (at.opcode == RADDLE_IR_BEGIN_IF) {
        std::array<Threads, 2> sides;
        for (const int thread : active) sides[value(at.operands[0])[thread] != 0 ? 0 : 1].push_back(thread);
        for (std::size_t side = 0; program_.body[position].opcode != RADDLE_IR_END_IF;
             position = partners_[position])
          run_block(position + 1, partners_[position], sides[side++]);
      } else if (at.memory >= 0) {
        access(at, value(position), active);
      } else {
        compute(at, value(position), active);
      }
    }
  }

  void run_loop(int position, Threads active) {
    const raddle_instruction& at = program_.body[position];
    const int threads = program_.threads;
    Bits* counter = value(position);
    std::vector<Bits> goes_on(threads);
    std::copy_n(value(at.operands[0]), threads, counter);
    while (!active.empty()) {
      arithmetic(RADDLE_IR_LESS, at.dtype, threads, goes_on.data(), counter, value(at.operands[1]), counter);
      std::erase_if(active, [&](int thread) { return goes_on[thread] == 0; });
      run_block(position + 1, partners_[position], active);
      arithmetic(RADDLE_IR_ADD, at.dtype, threads, counter, counter, value(at.operands[2]), counter);
    }
  }

  void compute(const raddle_instruction& at, Bits* out, const Threads& active) {
    const int lanes = at.lanes;
    const int count = lanes * program_.threads;
    const auto operand = [&](int slot) {
      return value(std::max(at.operands[at.operands[slot] < 0 ? 0 : slot], 0));
    };
    Bits* a = operand(0);
    const Bits* b = operand(1);
    const int width = at.operands[0] < 0 ? 1 : source(at, 0).lanes;
    const auto shift = static_cast<int>(at.immediate);
    const Bits mask = ~Bits{0} >> (64 - 8 * size_of(at.dtype));
    const auto fill = [&](auto element) {
      for (int i = 0; i < count; ++i) out[i] = element(i);
    };
    switch (at.opcode) {
      case RADDLE_IR_CONSTANT: return fill([&](int) { return at.immediate; });
      case RADDLE_IR_ARGUMENT: return fill([&](int) { return scalars_[at.immediate] & mask; });
      case RADDLE_IR_GROUP_ID: return fill([&](int) { return group_; });
      case RADDLE_IR_THREAD_ID: return fill([](int i) { return i; });
      case RADDLE_IR_IOTA: return fill([&](int i) { return i % lanes; });
      case RADDLE_IR_SPLAT: return fill([&](int i) { return a[i / lanes]; });
      case RADDLE_IR_EXTRACT: return fill([&](int i) { return a[i * width + shift]; });
      case RADDLE_IR_SHIFT_LANES:
        return fill([&](int i) { return i % lanes < shift ? b[i + lanes - shift] : a[i - shift]; });
      case RADDLE_IR_SHUFFLE_XOR:
        return fill([&](int i) { return a[(i / lanes ^ shift) * lanes + i % lanes]; });
      case RADDLE_IR_SELECT: return fill([&, c = operand(2)](int i) { return a[i] != 0 ? b[i] : c[i]; });
      case RADDLE_IR_BITCAST:
      case RADDLE_IR_VARIABLE:
      case RADDLE_IR_GET: return fill([&](int i) { return a[i]; });
      case RADDLE_IR_BARRIER: return;
      case RADDLE_IR_SET:
        for (const int thread : active) std::copy_n(b + thread * width, width, a + thread * width);
        return;
      case RADDLE_IR_REDUCE_LANES: {
        std::vector<Bits> next(count);
        fill([&](int i) { return a[i * width]; });
        for (int lane = 1; lane < width; ++lane) {
          for (int i = 0; i < count; ++i) next[i] = a[i * width + lane];
          arithmetic(shift, at.dtype, count, out, out, next.data(), out);
        }
        return;
      }
      case RADDLE_IR_CAST:
        return with_type(source(at, 0).dtype, [&]<typename From>(From) {
          if (at.dtype == RADDLE_BOOL) return fill([&](int i) { return as<From>(a[i]) != 0; });
          with_type(at.dtype, [&]<typename To>(To) {
            fill([&](int i) { return bits_of(convert<To>(as<From>(a[i]))); });
          });
        });
      default: return arithmetic(at.opcode, source(at, 0).dtype, count, out, a, b, operand(2));
    }
  }

  raddle_binding array_of(int index, int thread) {
    const raddle_memory& memory = program_.memories[index];
    if (memory.space == RADDLE_SPACE_GLOBAL) return bindings_[memory.binding];
    const std::int64_t bytes = memory.elements * size_of(memory.dtype);
    char* start =
        memory.space == RADDLE_SPACE_SHARED ? &shared_[memory.offset] : &local_[index][thread * bytes];
    return {start, 0, bytes};
  }

  void access(const raddle_instruction& at, Bits* out, const Threads& active) {
    const bool is_load = at.opcode == RADDLE_IR_LOAD;
    const raddle_dtype dtype = program_.memories[at.memory].dtype;
    const int size = size_of(dtype);
    const int lanes = is_load ? at.lanes : source(at, 1).lanes;
    const int count_slot = is_load ? 1 : 2;
    const bool is_indexed = source(at, 0).lanes > 1;
    Bits* data = is_load ? out : value(at.operands[1]);
    if (is_load) std::fill_n(out, lanes * program_.threads, 0);
    for (const int thread : active) {
      const raddle_binding array = array_of(at.memory, thread);
      const std::int64_t count = at.operands[count_slot] < 0 ? lanes : index(at, count_slot, thread);
      for (int lane = 0; lane < count; ++lane) {
        const std::int64_t element =
            is_indexed ? index(at, 0, thread * lanes + lane) : index(at, 0, thread) + lane;
        const std::int64_t offset = array.offset + element * size;
        if (offset < 0 || offset + size > array.size) throw std::runtime_error("an access is out of bounds.");
        char* place = static_cast<char*>(array.memory) + offset;
        Bits* own = data + thread * lanes + lane;
        Bits stored = 0;
        if (at.opcode != RADDLE_IR_STORE) std::memcpy(&stored, place, size);
        if (is_load) *own = dtype == RADDLE_BOOL ? static_cast<Bits>(stored != 0) : stored;
        if (at.opcode == RADDLE_IR_ATOMIC)
          arithmetic(static_cast<int>(at.immediate), dtype, 1, &stored, &stored, own, own);
        if (!is_load) std::memcpy(place, at.opcode == RADDLE_IR_STORE ? own : &stored, size);
      }
    }
  }

  const Program& program_;
  const raddle_binding* bindings_;
  const Bits* scalars_;
  std::vector<std::size_t> places_;
  std::vector<int> partners_;  ///< For what opens a block, what closes it.
  Bits* registers_;
  std::vector<char> shared_;
  std::vector<std::vector<char>> local_;
  std::int64_t group_ = 0;
};

}  // namespace

void run(const Program& program, std::int64_t workgroups, const raddle_binding* bindings,
         const std::uint64_t* scalars) {
  Workgroup workgroup(program, bindings, scalars);
  for (std::int64_t group = 0; group < workgroups; ++group) workgroup.run(group);
}

}  // namespace lockstep
