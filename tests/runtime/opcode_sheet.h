#pragma once

// Kernels that apply every opcode to special values, for comparing a compiler with the reference interpreter.

#include <cmath>
#include <cstring>
#include <limits>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "ir/kernel_testing.h"

namespace raddle::runtime {

using ir::Builder;
using ir::Form;
using ir::Op;
using ir::Value;
using Bytes = std::vector<std::byte>;

inline std::vector<std::uint64_t> special_values(DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<std::uint64_t> values;
  if (is_floating(dtype)) {
    for (const double x :
         {0.0,    0.3,    0.5,    1.0,  2.5,   127.5,  255.9,     65519.0, 65520.0,  0x1p31,
          0x1p32, 0x1p63, 0x1p64, 1e-7, 1e-40, 1e-310, 8388609.0, 3.4e38,  infinity, std::nan("")}) {
      values.insert(values.end(), {to_bits(x, dtype), to_bits(-x, dtype)});
    }
    return values;
  }
  for (const std::int64_t x : {0, 1, 2, 3, 7, 100, 255, 32767, 16777217}) {
    values.insert(values.end(), {to_bits(x, dtype), to_bits(-x, dtype)});
  }
  values.insert(values.end(), {to_bits(lowest_of(dtype), dtype), to_bits(highest_of(dtype), dtype)});
  if (dtype == bool_) values = {0, 1, 2, 128};
  return values;
}

inline Bytes packed(const std::vector<std::uint64_t>& values, DType dtype) {
  Bytes bytes(values.size() * size_of(dtype));
  for (std::size_t i = 0; i < values.size(); ++i)
    std::memcpy(&bytes[i * size_of(dtype)], &values[i], size_of(dtype));
  return bytes;
}

inline std::uint64_t element(const Bytes& bytes, std::size_t position, DType dtype) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[position * size_of(dtype)], size_of(dtype));
  return bits;
}

enum class Match { bits, either_zero, closely };

inline bool matches(std::uint64_t got_bits, std::uint64_t wanted_bits, DType dtype, Match match) {
  if (got_bits == wanted_bits || !is_floating(dtype)) return got_bits == wanted_bits;
  const auto got = from_bits(got_bits, dtype).as<double>();
  const auto wanted = from_bits(wanted_bits, dtype).as<double>();
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted);
  if (match == Match::either_zero) return got == wanted;
  return match == Match::closely && std::max(got_bits, wanted_bits) - std::min(got_bits, wanted_bits) <= 4;
}

inline bool is_subnormal(std::uint64_t bits, DType dtype) {
  if (dtype == float64) return std::fpclassify(from_bits(bits, dtype).as<double>()) == FP_SUBNORMAL;
  return (dtype == float32 || dtype == bfloat16) &&
         std::fpclassify(from_bits(bits, dtype).as<float>()) == FP_SUBNORMAL;
}

/// A kernel over every pair of special values, to which a test adds results.
class Sheet {
 public:
  Sheet(DType dtype, int lanes) : dtype_(dtype), lanes_(lanes) {
    const std::vector<std::uint64_t> values = special_values(dtype);
    for (const std::uint64_t first : values) {
      firsts_.insert(firsts_.end(), values.size(), first);
      seconds_.insert(seconds_.end(), values.begin(), values.end());
    }
    // An odd size leaves the last group a tail.
    firsts_.push_back(values[2]);
    seconds_.push_back(values[2]);
    index_ = builder.group_id(int32) * lanes;
    count = minimum(std::ssize(firsts_) - index_, lanes);
    a = builder.global(0, dtype).load(index_, lanes, count);
    b = builder.global(1, dtype).load(index_, lanes, count);
  }

  void add(std::string_view name, Value result, Match match = Match::bits) {
    results_.push_back({std::string(name), result.dtype(), match});
    builder.global(static_cast<int>(results_.size()) + 1, result.dtype())
        .store(index_, splat(result, lanes_), count);
  }

  template <typename Run>
  void compare(Run run) {
    const ir::Kernel kernel = builder.take();
    std::vector<Bytes> got = {packed(firsts_, dtype_), packed(seconds_, dtype_)};
    // What lies past the end must stay as it is.
    for (const Result& result : results_)
      got.emplace_back((firsts_.size() + lanes_) * size_of(result.dtype), std::byte{0x5a});
    std::vector<Bytes> wanted = got;
    const std::int64_t groups = ceil_div(std::ssize(firsts_), lanes_);
    ir::Interpreter(kernel, 1).run(buffers_of(wanted), {}, 0, groups);
    run(kernel, buffers_of(got), groups);
    for (std::size_t r = 0; r < results_.size(); ++r) check(results_[r], got[r + 2], wanted[r + 2]);
  }

  Builder builder{"sheet"};
  Value a;
  Value b;
  Value count;
  bool has_float64 = true;
  bool keeps_subnormals =
      true;  ///< If not, pairs with a subnormal operand or result, but for float16, are passed over.

 private:
  struct Result {
    std::string name;
    DType dtype;
    Match match;
  };

  static std::vector<ir::Interpreter::Buffer> buffers_of(std::vector<Bytes>& arrays) {
    std::vector<ir::Interpreter::Buffer> buffers(arrays.size());
    std::transform(arrays.begin(), arrays.end(), buffers.begin(), ir::buffer_of<std::byte>);
    return buffers;
  }

  void check(const Result& result, const Bytes& got, const Bytes& wanted) const {
    for (std::size_t i = 0; i < firsts_.size() + lanes_; ++i) {
      const std::uint64_t x = element(got, i, result.dtype);
      const std::uint64_t y = element(wanted, i, result.dtype);
      const std::size_t pair = std::min(i, firsts_.size() - 1);
      if (!keeps_subnormals && (is_subnormal(firsts_[pair], dtype_) || is_subnormal(seconds_[pair], dtype_) ||
                                is_subnormal(y, result.dtype))) {
        continue;
      }
      ASSERT_TRUE(matches(x, y, result.dtype, result.match))
          << text("{} of {}x{}, element {}: ({:#x}, {:#x}) gave {:#x}, not {:#x}", result.name, dtype_,
                  lanes_, i, firsts_[pair], seconds_[pair], x, y);
    }
  }

  DType dtype_;
  int lanes_;
  std::vector<std::uint64_t> firsts_;
  std::vector<std::uint64_t> seconds_;
  std::vector<Result> results_;
  Value index_;
};

inline bool applies(Form form, DType dtype) {
  if (is_narrow_float(dtype) || form == Form::special || form == Form::effect) return false;
  if (form == Form::comparison) return true;
  if (dtype == bool_) return form == Form::bits;
  return form == Form::number || is_floating(dtype) == (form == Form::floating || form == Form::math);
}

inline void add_opcode(Sheet& sheet, Op op) {
  const ir::OpInfo& info = ir::info(op);
  const DType dtype = sheet.a.dtype();
  Value b = sheet.b;
  if (info.form == Form::shift) b = b & (8 * size_of(dtype) - 1);
  if (is_integer(dtype) && (op == Op::divide || op == Op::modulo)) {
    b = select((b == 0) | ((b == -1) & (sheet.a == lowest_of(dtype))), 5, b);
    sheet.add("by a constant", apply(op, {sheet.a, 7}));
  }
  if (op == Op::minimum || op == Op::maximum) {
    sheet.add("with a constant", apply(op, {sheet.a, 1}));
    sheet.add("with NaN", apply(op, {std::nan(""), sheet.a}), Match::either_zero);
    return sheet.add(info.name, apply(op, {sheet.a, b}), Match::either_zero);
  }
  // An exact product gives one result whether or not the target fuses.
  if (op == Op::fma) return sheet.add(info.name, fma(sheet.a, -1, b));
  sheet.add(info.name, info.operands == 1 ? apply(op, {sheet.a}) : apply(op, {sheet.a, b}),
            info.form == Form::math ? Match::closely : Match::bits);
}

inline void add_elementwise(Sheet& sheet, DType dtype) {
  for (std::size_t op = 0; op < ir::op_table.size(); ++op) {
    if (applies(ir::op_table[op].form, dtype)) add_opcode(sheet, static_cast<Op>(op));
  }
  sheet.add("select", select(cast(sheet.b, bool_), sheet.a, sheet.b));
}

inline void add_casts_and_constants(Sheet& sheet, DType dtype) {
  for (const DTypeInfo& to : primitive_dtypes) {
    if (to.dtype == float64 && !sheet.has_float64) continue;
    sheet.add(text("cast to {}", to.name), cast(sheet.b, to.dtype));
    if (to.size == size_of(dtype) && dtype != bool_ && to.dtype != bool_) {
      sheet.add(text("bitcast to {}", to.name), bitcast(sheet.b, to.dtype));
    }
  }
  for (const Scalar x : {lowest_of(dtype), highest_of(dtype), Scalar(-0.0), Scalar(1.0 / 3), Scalar(1e-40)}) {
    sheet.add("constant", sheet.builder.constant(x, sheet.a.type()));
  }
}

inline void add_lanes_and_gathers(Sheet& sheet, DType dtype) {
  Builder& builder = sheet.builder;
  const int width = sheet.a.lanes();
  sheet.add("extract", extract(sheet.b, width - 1));
  for (const int distance : {1, width / 2}) {
    if (distance > 0) sheet.add("shift_lanes", shift_lanes(sheet.a, distance, sheet.b));
  }
  if (is_integer(dtype)) sheet.add("iota", builder.iota(dtype, width));
  for (const Op op : {Op::add, Op::multiply, Op::minimum, Op::maximum, Op::bit_and, Op::bit_or}) {
    if (!applies(ir::info(op).form, dtype)) continue;
    // Signs add and multiply exactly in any order.
    const bool rounds = is_floating(dtype) && (op == Op::add || op == Op::multiply);
    const Value terms = rounds ? select(sheet.b < 0, -1, builder.constant(1, dtype)) : sheet.b;
    sheet.add(ir::info(op).name, reduce_lanes(op, terms), Match::either_zero);
  }
  for (const DType index : {int32, int64}) {
    const Value reversed = width - 1 - builder.iota(index, width);
    const ir::Array local = builder.local(dtype, width);
    local.store(reversed, sheet.a);
    local.store(reversed, sheet.b, cast(sheet.count - 1, index));
    sheet.add("scatter", local.load(0, width));
    sheet.add("gather", local.load(reversed >> 1));
    sheet.add("partial gather", local.load(reversed, width, sheet.count >> 1));
  }
}

}  // namespace raddle::runtime
