// Runs MSL against the reference interpreter: on a Mac's GPU, or else on Metal's stand-in.

#if RADDLE_WITH_METAL && RADDLE_WITH_INTERPRETER

#include "fusion/engine_testing.h"
#include "ir/passes.h"
#include "ir/random_kernel.h"
#include "kernels/pending_problem.h"
#include "runtime/metal_testing.h"
#include "runtime/opcode_sheet.h"

namespace raddle::runtime {
namespace {

using Buffers = std::vector<ir::Interpreter::Buffer>;

class MslDialect : public OnMetal<EngineTest> {
 protected:
  void run(const ir::Kernel& kernel, const Buffers& buffers, std::int64_t groups) const {
    const auto executable = backend->build(ir::finalize(kernel));
    const auto stream = backend->create_stream(false);
    std::vector<Binding> bindings;
    for (const auto& buffer : buffers) {
      bindings.push_back({backend->allocate(buffer.size), 0, buffer.size});
      stream->upload(bindings.back(), buffer.memory, buffer.size);
    }
    stream->launch(*executable, {.groups = groups, .bindings = bindings});
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      stream->download(buffers[i].memory, bindings[i], buffers[i].size);
      backend->free(bindings[i].memory, buffers[i].size);
    }
  }

  /// Runs a kernel whose one binding starts as `input`.
  template <typename T>
  void compare(const ir::Kernel& kernel, std::vector<T> input, std::int64_t groups) const {
    std::vector<T> wanted = input;
    ir::Interpreter(kernel, 32).run(std::array{ir::buffer_of(wanted)}, {}, 0, groups);
    run(kernel, {ir::buffer_of(input)}, groups);
    EXPECT_EQ(input, wanted);
  }

  /// `program` makes its inputs with the function that it is given.
  template <typename Program>
  void compare(double tolerance, Program program) const {
    const auto result_on = [&](Device device) {
      int seed = 0;
      const Tensor result = program(
          [&](const Shape& shape, DType dtype) { return small_numbers(shape, dtype, device, ++seed); });
      return result.to_vector<float>();
    };
    const std::vector<float> got = result_on(backend->device());
    const std::vector<float> wanted = result_on(Device("interpreter"));
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], wanted[i], tolerance) << "at " << i;
  }
};

// Apple's GPUs flush subnormal numbers and round their functions less closely, so bits match only in the
// stand-in.
#ifdef RADDLE_METAL_STAND_IN
TEST_F(MslDialect, EveryOpcodeOnSpecialValues) {
  for (const DTypeInfo& info : primitive_dtypes) {
    if (info.dtype == float64) continue;
    Sheet sheet(info.dtype, 2);
    sheet.has_float64 = false;
    add_elementwise(sheet, info.dtype);
    add_casts_and_constants(sheet, info.dtype);
    add_lanes_and_gathers(sheet, info.dtype);
    sheet.compare([&](const auto&... arguments) { run(arguments...); });
  }
}
#endif

TEST_F(MslDialect, MovesAndShufflesVectorsOfEverySize) {
  constexpr int threads = 32;
  constexpr int most_lanes = 16;
  for (const DTypeInfo& info : primitive_dtypes) {
    if (info.dtype == float64) continue;
    SCOPED_TRACE(info.name);
    Builder builder("vectors", threads);
    const ir::Array array = builder.global(0, info.dtype);
    int start = 0;
    for (int lanes = most_lanes; lanes >= 1; start += threads * lanes, lanes /= 2) {
      const Value at = builder.thread_id() * lanes + start;
      const Value vector = array.load(at, lanes);
      const Value last = lanes > 1 ? extract(vector, lanes - 1) : vector;
      const Value other = builder.append(Op::shuffle_xor, last.type(), {last}, 5);
      array.store(at,
                  lanes > 1 ? select(builder.iota(int32, lanes) == 0, splat(other, lanes), vector) : other);
    }
    std::vector<std::uint8_t> input(static_cast<std::size_t>(start) * info.size);
    Dice dice(info.size);
    for (std::uint8_t& byte : input)
      byte = static_cast<std::uint8_t>(dice.between(0, 3) * dice.between(0, 85));
    compare(builder.take(), input, 1);
  }
}

TEST_F(MslDialect, ControlFlowAgreesOnRandomKernels) {
  for (unsigned seed = 0; seed < 8; ++seed)
    compare(ir::RandomKernel(seed).take(), ir::random_kernel_input(), 1);
}

TEST_F(MslDialect, Rows) {
  compare(1e-6, [](auto numbers) { return nn::softmax(numbers({5, 1000}, float32)); });
  compare(0.03, [](auto numbers) {
    return nn::rms_norm(numbers({3, 4096}, bfloat16), numbers({4096}, bfloat16));
  });
  compare(0, [](auto numbers) { return argmax(numbers({300, 33}, int8), 0); });
  compare(0, [](auto numbers) { return sum(numbers({70001}, int64)); });
}

TEST_F(MslDialect, Contractions) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    compare(0, [&](auto numbers) {
      const Tensor a = numbers({72, 40}, dtype);
      return matmul(
          a, dtype == float16 ? numbers({40, 136}, dtype) : matrix_transpose(numbers({67, 40}, dtype)));
    });
  }
}

TEST_F(MslDialect, Attention) {
  for (const DType dtype : {float16, bfloat16}) {
    compare(dtype == float16 ? 0.004 : 0.03, [&](auto numbers) {
      const Tensor queries = numbers({1, 2, dtype == float16 ? 70 : 3, 32}, dtype);
      const Tensor keys = numbers({1, 1, 135, 32}, dtype);
      return nn::attention(queries, keys, numbers({1, 1, 135, 32}, dtype), {.causal = true});
    });
  }
}

}  // namespace
}  // namespace raddle::runtime

#endif
