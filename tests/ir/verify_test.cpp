#include "ir/kernel_testing.h"
#include "ir/passes.h"

namespace raddle::ir {
namespace {

constexpr Type left = {float16, 8, Role::left};
constexpr Type right = {float16, 8, Role::right};
constexpr Type accumulator = {float32, 8, Role::accumulator};

/// The makings of a kernel with one fault.
struct Parts {
  Builder builder{"faulty", 32};
  Value integer = builder.constant(1, int32);
  Value real = builder.constant(1, float32);
  Value flag = builder.constant(true, bool_);
  Value vector = builder.iota(int32, 4);
  Array global = builder.global(0, float32);
  Array tiles = builder.shared(float16, 256);

  Value of(Type type) { return builder.constant(0, type); }
};

struct Rejection {
  const char* message;
  void (*write)(Parts&);
};

constexpr auto rejections = std::to_array<Rejection>({
    {"C identifier", [](Parts& p) { p.builder.kernel().name = "2 fast"; }},
    {"needs a thread", [](Parts& p) { p.builder.kernel().threads = 0; }},
    {"binding is out of range", [](Parts& p) { p.builder.kernel().binding_count = 0; }},
    {"needs elements", [](Parts& p) { p.builder.local(int8, 0); }},
    {"operand is missing", [](Parts& p) { p.builder.append(Op::add, {int32}, {p.integer}); }},
    {"too many operands", [](Parts& p) { p.builder.append(Op::abs, {int32}, {p.integer, p.integer}); }},
    {"in scope", [](Parts& p) { p.builder.append(Op::abs, {int32}, {Value(&p.builder, 99)}); }},
    {"in scope", [](Parts& p) { p.builder.append(Op::bit_not, {}, {p.builder.append(Op::barrier, {})}); }},
    {"in scope", [](Parts& p) { p.builder.when(p.flag, [&] { p.real = -p.real; }, [&] { abs(p.real); }); }},
    {"in scope", [](Parts& p) { p.builder.loop(0, p.integer, 1, [&](Value i) { p.integer = i; }); abs(p.integer); }},
    {"take a variable", [](Parts& p) { p.builder.append(Op::get, {int32}, {p.integer}); }},
    {"take a variable", [](Parts& p) { abs(p.builder.append(Op::variable, {int32}, {p.integer})); }},
    {"types differ", [](Parts& p) { Variable(p.integer).set(p.real); }},
    {"types differ", [](Parts& p) { p.of(left.with(float32)) + p.of(accumulator); }},
    {"does not take this dtype", [](Parts& p) { abs(p.of({bfloat16})); }},
    {"does not take this dtype", [](Parts& p) { apply(Op::less, {p.of({float16}), 1}); }},
    {"does not take this dtype", [](Parts& p) { exp(p.integer); }},
    {"does not take this dtype", [](Parts& p) { p.real | 1; }},
    {"does not take this dtype", [](Parts& p) { p.flag + 1; }},
    {"wrong type", [](Parts& p) { p.builder.append(Op::cast, {float32}, {p.vector}); }},
    {"power of two", [](Parts& p) { p.builder.iota(int32, 3); }},
    {"do not fit", [](Parts& p) { p.builder.append(Op::constant, {int8}, {}, 256); }},
    {"scalar's slot", [](Parts& p) { p.builder.append(Op::argument, {int32}); }},
    {"parameter's slot", [](Parts& p) { p.builder.append(Op::input, {int32}); }},
    {"group id", [](Parts& p) { p.builder.group_id(float32); }},
    {"lane is out of range", [](Parts& p) { extract(p.vector, 4); }},
    {"cannot fold", [](Parts& p) { reduce_lanes(Op::subtract, p.vector); }},
    {"one size", [](Parts& p) { bitcast(p.real, int64); }},
    {"must be bool", [](Parts& p) { select(p.integer, p.real, 0); }},
    {"int32 or int64", [](Parts& p) { p.global.load(p.real); }},
    {"index for each lane", [](Parts& p) { p.global.store(p.vector, p.real); }},
    {"another dtype", [](Parts& p) { p.global.store(0, p.integer); }},
    {"a count is", [](Parts& p) { p.global.load(0, 4, p.vector); }},
    {"memory is out of range", [](Parts& p) { p.builder.append(Op::load, {float32}, {p.integer}, 0, 7); }},
    {"step must be positive", [](Parts& p) { p.builder.loop(0, p.integer, -1, [](Value) {}); }},
    {"scalar bool", [](Parts& p) { p.builder.when(p.vector < 2, [] {}); }},
    {"never closed", [](Parts& p) { p.builder.append(Op::begin_if, {}, {p.flag}); }},
    {"no loop is open", [](Parts& p) { p.builder.when(p.flag, [&] { p.builder.append(Op::end_for, {}); }); }},
    {"no branch is open", [](Parts& p) { p.builder.append(Op::begin_else, {}); }},
    {"outside the workgroup", [](Parts& p) { p.builder.append(Op::shuffle_xor, {float32}, {p.real}, 32); }},
    {"must be shared", [](Parts& p) { p.builder.append(Op::matrix_load, left, {p.integer, p.integer}, 0, p.global.memory()); }},
    {"must be global", [](Parts& p) { p.builder.append(Op::copy_async, {}, {p.integer, p.integer, p.flag}, p.tiles.memory(), p.tiles.memory()); }},
    {"share of a tile", [](Parts& p) { p.of({float32, 4, Role::accumulator}); }},
    {"a left and a right", [](Parts& p) { p.builder.append(Op::matrix_multiply, accumulator, {p.of(right), p.of(left), p.of(accumulator)}); }},
    {"float32 accumulator", [](Parts& p) { p.builder.append(Op::matrix_as_left, left, {p.of(right)}); }},
});

TEST(Verify, RejectsEachBrokenRule) {
  verify(Parts().builder.take());
  for (const Rejection& rejection : rejections) {
    Parts parts;
    rejection.write(parts);
    expect_error<InternalError>(rejection.message, [&] { verify(parts.builder.kernel()); });
  }
}

TEST(Verify, ShowsTheInstructionAndItsOperands) {
  Parts parts;
  parts.integer + parts.real;
  expect_error<InternalError>("`%4: int32 = add %0 %1`, %0 is int32, %1 is float32.",
                              [&] { verify(parts.builder.kernel()); });
}

TEST(Print, IndentsBlocksAndNamesImmediates) {
  Builder builder("example");
  const Array array = builder.global(0, float32);
  const Value index = builder.argument(0, int32);
  builder.when(cast(index, bool_), [&] { array.store(index, reduce_lanes(Op::maximum, array.load(-4, 4))); });
  EXPECT_EQ(print(builder.kernel()),
            "kernel example: 1 threads, 1 bindings, 1 scalars\n"
            "  @0 = global float32 binding 0\n"
            "  %0: int32 = argument #0\n"
            "  %1: bool = cast %0\n"
            "  begin_if %1\n"
            "    %3: int32 = constant -4\n"
            "    %4: float32x4 = load @0 %3\n"
            "    %5: float32 = reduce_lanes %4 maximum\n"
            "    store @0 %0 %5\n"
            "  end_if\n");
}

}  // namespace
}  // namespace raddle::ir
