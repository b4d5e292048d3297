// Every opcode and dtype, on special values, in each CPU compiler against the reference interpreter.

#include <cmath>
#include <cstring>
#include <limits>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "ir/evaluate.h"
#include "ir/random_kernel.h"
#include "runtime/host_compilers.h"

namespace raddle::runtime {
namespace {

using ir::Builder;
using ir::Form;
using ir::Op;
using ir::Value;
using Bytes = std::vector<std::byte>;

std::vector<std::uint64_t> special_values(DType dtype) {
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

Bytes packed(const std::vector<std::uint64_t>& values, DType dtype) {
  Bytes bytes(values.size() * size_of(dtype));
  for (std::size_t i = 0; i < values.size(); ++i)
    std::memcpy(&bytes[i * size_of(dtype)], &values[i], size_of(dtype));
  return bytes;
}

std::uint64_t element(const Bytes& bytes, std::size_t position, DType dtype) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[position * size_of(dtype)], size_of(dtype));
  return bits;
}

enum class Match { bits, either_zero, closely };

bool matches(std::uint64_t got_bits, std::uint64_t wanted_bits, DType dtype, Match match) {
  if (got_bits == wanted_bits || !is_floating(dtype)) return got_bits == wanted_bits;
  const auto got = from_bits(got_bits, dtype).as<double>();
  const auto wanted = from_bits(wanted_bits, dtype).as<double>();
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted);
  if (match == Match::either_zero) return got == wanted;
  return match == Match::closely && std::max(got_bits, wanted_bits) - std::min(got_bits, wanted_bits) <= 4;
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

bool applies(Form form, DType dtype) {
  if (is_narrow_float(dtype) || form == Form::special || form == Form::effect) return false;
  if (form == Form::comparison) return true;
  if (dtype == bool_) return form == Form::bits;
  return form == Form::number || is_floating(dtype) == (form == Form::floating || form == Form::math);
}

void add_opcode(Sheet& sheet, Op op) {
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

class HostOpcodes : public HostCompilerTest {
 protected:
  template <typename Fill>
  void compare_all_dtypes(std::initializer_list<int> widths, Fill fill) {
    for (const DTypeInfo& info : dtype_table) {
      for (const int lanes : widths) {
        Sheet sheet(info.dtype, lanes);
        fill(sheet, info.dtype);
        sheet.compare([&](const auto&... arguments) { run(arguments...); });
      }
    }
  }

  int lanes() const { return compiler->vector_lanes(); }
};

TEST_P(HostOpcodes, Elementwise) {
  compare_all_dtypes({1, lanes()}, [](Sheet& sheet, DType dtype) {
    for (std::size_t op = 0; op < ir::op_table.size(); ++op) {
      if (applies(ir::op_table[op].form, dtype)) add_opcode(sheet, static_cast<Op>(op));
    }
    sheet.add("select", select(cast(sheet.b, bool_), sheet.a, sheet.b));
  });
}

TEST_P(HostOpcodes, CastsAndConstants) {
  compare_all_dtypes({1, lanes()}, [](Sheet& sheet, DType dtype) {
    for (const DTypeInfo& to : dtype_table) {
      sheet.add(text("cast to {}", to.name), cast(sheet.b, to.dtype));
      if (to.size == size_of(dtype) && dtype != bool_ && to.dtype != bool_) {
        sheet.add(text("bitcast to {}", to.name), bitcast(sheet.b, to.dtype));
      }
    }
    for (const Scalar x :
         {lowest_of(dtype), highest_of(dtype), Scalar(-0.0), Scalar(1.0 / 3), Scalar(1e-40)}) {
      sheet.add("constant", sheet.builder.constant(x, sheet.a.type()));
    }
  });
}

TEST_P(HostOpcodes, LanesAndGathers) {
  compare_all_dtypes({2, lanes()}, [](Sheet& sheet, DType dtype) {
    Builder& builder = sheet.builder;
    const int width = sheet.a.lanes();
    sheet.add("extract", extract(sheet.b, width - 1));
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
  });
}

TEST_P(HostOpcodes, SeveralVectorsAtOnce) {
  for (const DType dtype : {int8, float16, bfloat16, float32}) {
    Sheet sheet(dtype, 64);
    const Value wide = cast(sheet.a, float32) * cast(sheet.b, float32);
    sheet.add("product", cast(wide, dtype));
    sheet.add("maximum", reduce_lanes(Op::maximum, wide), Match::either_zero);
    sheet.add("any", reduce_lanes(Op::bit_or, wide < -100));
    sheet.compare([&](const auto&... arguments) { run(arguments...); });
  }
}

TEST_P(HostOpcodes, RoundsToNarrowFloatsAroundEveryTie) {
  std::vector<std::uint32_t> inputs;
  for (std::uint32_t high = 0; high < 1 << 20; high += 13) {
    inputs.insert(inputs.end(), {(high << 12) - 1, high << 12, (high << 12) + 1});
  }
  inputs.resize(round_up(std::ssize(inputs), lanes()));
  for (const DType dtype : {float16, bfloat16}) {
    Builder builder("round_trip");
    const Value at = builder.group_id(int64) * lanes();
    const ir::Array array = builder.global(0, float32);
    array.store(at, cast(cast(array.load(at, lanes()), dtype), float32));
    std::vector<std::uint32_t> outputs = inputs;
    run(builder.take(), {ir::buffer_of(outputs)}, std::ssize(inputs) / lanes());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::uint64_t wanted =
          ir::evaluate_cast(ir::evaluate_cast(inputs[i], float32, dtype), dtype, float32);
      ASSERT_TRUE(matches(outputs[i], wanted, float32, Match::bits)) << text("{} of {:#x}", dtype, inputs[i]);
    }
  }
}

TEST_P(HostOpcodes, ArgumentsTakeTheLowBits) {
  constexpr std::uint64_t bits = 0x3ff23456'3f893c02;
  Builder builder("arguments");
  std::vector<std::uint64_t> results(dtype_table.size());
  for (const DTypeInfo& info : dtype_table) {
    builder.global(0, info.dtype)
        .store(static_cast<int>(info.dtype) * 8 / info.size, builder.argument(1, info.dtype));
  }
  run(builder.take(), {ir::buffer_of(results)}, 1, {0, bits});
  for (const DTypeInfo& info : dtype_table) {
    EXPECT_EQ(results[static_cast<int>(info.dtype)],
              info.dtype == bool_ ? 1 : bits & ir::lane_mask(info.dtype))
        << info.name;
  }
}

TEST_P(HostOpcodes, BindingsMayAliasAndIndicesMayBeNegative) {
  Builder builder("aliases");
  const ir::Array first = builder.global(0, int32);
  const ir::Array second = builder.global(1, int32);
  builder.loop(0, builder.argument(0, int32), 1, [&](Value i) { second.store(i - 2, first.load(i) * 2); });
  second.store(builder.iota(int32, 2) - 3, builder.constant(-1, {int32, 2}), builder.argument(1, int32));
  std::vector<std::int32_t> elements = {1, 0, 0, 0, 0};
  ir::Interpreter::Buffer shifted = ir::buffer_of(elements);
  shifted.offset = 12;
  run(builder.take(), {ir::buffer_of(elements), shifted}, 1, {4, 1});
  EXPECT_EQ(elements, (std::vector{-1, 2, 4, 8, 16}));
}

TEST_P(HostOpcodes, ControlFlowAgreesOnRandomKernels) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const ir::Kernel kernel = ir::RandomKernel(seed).take();
    std::vector<std::int32_t> got = ir::random_kernel_input();
    std::vector<std::int32_t> wanted = got;
    ir::Interpreter(kernel, 1).run(std::array{ir::buffer_of(wanted)}, {}, 0, 3);
    run(kernel, {ir::buffer_of(got)}, 3);
    ASSERT_EQ(got, wanted) << ir::print(kernel);
  }
}

TEST_P(HostOpcodes, RefusesGpuOpcodes) {
  Builder builder("shuffles");
  builder.global(0, int32).store(0, builder.append(Op::shuffle_xor, {int32}, {builder.thread_id()}));
  ir::expect_error<DeviceError>("shuffle_xor needs a GPU", [&] { run(builder.take(), {}, 0); });
}

INSTANTIATE_TEST_SUITE_P(Compilers, HostOpcodes, testing::ValuesIn(compiler_choices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace raddle::runtime
