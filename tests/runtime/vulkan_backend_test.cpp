#if RADDLE_WITH_VULKAN
#include "runtime/vulkan/vulkan_backend.h"

#include <numeric>
#include <random>
#include <thread>

#include "core/settings.h"
#include "fusion/engine_testing.h"
#include "ir/passes.h"
#include "ir/random_kernel.h"
#include "lang/gpu.h"
#include "runtime/allocator.h"
#include "runtime/opcode_sheet.h"

namespace raddle::runtime::vulkan {
namespace {

using Buffers = std::vector<ir::Interpreter::Buffer>;

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { setenv(name_, before_.c_str(), 1); }

 private:
  const char* name_;
  std::string before_ = environment_variable(name_);
};

class Vulkan : public EngineTest {
 protected:
  void SetUp() override {
    try {
      Device("vulkan").name();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    use(Device("vulkan"));
  }

  void use(Device device) {
    backend = &static_cast<VulkanBackend&>(Backend::of(device));
    stream = backend->create_stream(false);
    allocator.emplace(*backend);
    target = backend->session().context.card.target;
  }

  void run(const ir::Kernel& kernel, const Buffers& buffers, std::int64_t groups,
           const std::vector<std::uint64_t>& scalars = {}) {
    Session& session = backend->session();
    std::vector<Block> blocks;
    std::vector<Binding> bindings;
    for (const ir::Interpreter::Buffer& buffer : buffers) {
      bindings.push_back(blocks.emplace_back(allocator->allocate(buffer.size)).binding(buffer.offset));
      stream->upload(blocks.back().binding(), buffer.memory, buffer.size);
    }
    stream->launch(*build_pipeline(session.context, session.layout, ir::finalize(kernel), target),
                   {groups, bindings, scalars});
    for (std::size_t i = 0; i < buffers.size(); ++i)
      stream->download(buffers[i].memory, blocks[i].binding(), buffers[i].size);
  }

  template <typename Fill>
  void compare_sheets(std::initializer_list<DType> dtypes, int lanes, Fill fill) {
    for (const DType dtype : dtypes) {
      if (!backend->device().supports(dtype)) continue;
      Sheet sheet(dtype, lanes);
      sheet.has_float64 = backend->capabilities().has_float64;
      sheet.keeps_subnormals = target.float_controls[1].keeps_subnormals;
      fill(sheet, dtype);
      sheet.compare([&](const auto&... arguments) { run(arguments...); });
    }
  }

  /// The largest error of `op` in units in the last place, over operands of many sizes up to `reach`.
  template <typename Real>
  double worst_error(Op op, double reach, long double (*reference)(long double, long double)) {
    constexpr int count = 4096;
    std::mt19937 random(1);
    std::uniform_real_distribution<double> uniform(-1, 1);
    std::vector<Real> a(count);
    std::vector<Real> b(count);
    for (int i = 0; i < count; ++i) {
      a[i] = static_cast<Real>(uniform(random) * std::pow(reach, i % 4 == 0   ? uniform(random)
                                                                 : i % 4 == 1 ? 1
                                                                              : 0.1));
      b[i] = static_cast<Real>(uniform(random) * 6);
    }
    const DType dtype = sizeof(Real) == 4 ? float32 : float64;
    Builder builder("math", 64);
    const Value at = builder.group_id(int32) * 64 + builder.thread_id();
    const Value x = builder.global(0, dtype).load(at);
    const ir::Array second = builder.global(1, dtype);
    second.store(at, ir::info(op).operands == 1 ? apply(op, {x}) : apply(op, {x, second.load(at)}));
    std::vector<Real> results = b;
    run(builder.take(), {ir::buffer_of(a), ir::buffer_of(results)}, count / 64);
    double worst = 0;
    for (int i = 0; i < count; ++i) {
      const long double exact = reference(a[i], b[i]);
      if (std::isnan(exact) != std::isnan(results[i])) return INFINITY;
      if (!std::isnormal(static_cast<Real>(exact))) continue;
      const long double unit =
          std::ldexp(static_cast<long double>(std::numeric_limits<Real>::epsilon()), std::ilogb(exact));
      worst = std::max<double>(worst, std::abs(results[i] - exact) / unit);
    }
    return worst;
  }

  template <typename Real>
  void check_math() {
    // Real cards take the path that corrects their quotients and roots.
    target.exact_division = false;
#define RADDLE_CHECK(op, reach, expression, units)                                                       \
  EXPECT_LE(worst_error<Real>(Op::op, reach,                                                             \
                              [](long double a, [[maybe_unused]] long double b) { return expression; }), \
            units)                                                                                       \
      << #op
    RADDLE_CHECK(divide, 1e30, a / b, 1.5);
    RADDLE_CHECK(sqrt, 1e30, std::sqrt(a), 1.5);
    RADDLE_CHECK(modulo, 1e30, std::fmod(a, b), 0);
    RADDLE_CHECK(exp, 80, std::exp(a), 4);
    RADDLE_CHECK(exp2, 100, std::exp2(a), 4);
    RADDLE_CHECK(expm1, 80, std::expm1(a), 4);
    RADDLE_CHECK(log, 1e30, std::log(a), 4);
    RADDLE_CHECK(log1p, 1e10, std::log1p(a), 4);
    RADDLE_CHECK(sin, 1e30, std::sin(a), 4);
    RADDLE_CHECK(cos, 1e4, std::cos(a), 4);
    RADDLE_CHECK(tanh, 20, std::tanh(a), 4);
    RADDLE_CHECK(erf, 6, std::erf(a), 4);
    RADDLE_CHECK(pow, 1e6, std::pow(a, b), 4);
#undef RADDLE_CHECK
  }

  VulkanBackend* backend = nullptr;
  std::unique_ptr<CommandStream> stream;
  std::optional<Allocator> allocator;
  codegen::SpirvTarget target;
};

TEST_F(Vulkan, IntegerOpcodesAgreeWithTheInterpreter) {
  compare_sheets({bool_, int8, uint8, int16, uint16, int32, uint32, int64, uint64}, 1, add_elementwise);
  compare_sheets({bool_, int8, int64}, 2, add_lanes_and_gathers);
}

TEST_F(Vulkan, FloatOpcodesAgreeWithTheInterpreter) {
  compare_sheets({float32, float64}, 1, add_elementwise);
  compare_sheets({float16, bfloat16, float32, float64}, 1, add_casts_and_constants);
  target.exact_division = false;
  compare_sheets({float32, float64}, 1, [](Sheet& sheet, DType /*dtype*/) {
    sheet.add("corrected quotient", sheet.a / sheet.b, Match::closely);
    sheet.add("corrected root", sqrt(sheet.a), Match::closely);
  });
}

TEST_F(Vulkan, NarrowDtypesNeedNoOptionalFeature) {
  target = {.memory_model = target.memory_model, .float_controls = target.float_controls};
  compare_sheets({bool_, int8, uint16, float16, int64}, 1, add_casts_and_constants);

  // Neighbours in one word are written by different threads.
  constexpr int threads = 64;
  Builder builder("reverse", threads);
  const ir::Array bytes = builder.global(0, uint8);
  const ir::Array shared = builder.shared(uint8, threads);
  const Value thread = builder.thread_id();
  shared.store(threads - 1 - thread, bytes.load(thread + 1));
  builder.append(Op::barrier, {});
  bytes.store(thread + 1, shared.load(thread));
  std::vector<std::uint8_t> got(threads + 4);
  std::iota(got.begin(), got.end(), 100);
  std::vector<std::uint8_t> wanted = got;
  std::reverse(wanted.begin() + 1, wanted.begin() + 1 + threads);
  run(builder.take(), {ir::buffer_of(got)}, 1);
  EXPECT_EQ(got, wanted);
}

TEST_F(Vulkan, MathIsWithinAFewUnits) {
  check_math<float>();
  if (backend->capabilities().has_float64) check_math<double>();
}

TEST_F(Vulkan, ControlFlowAgreesOnRandomKernels) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const ir::Kernel kernel = ir::RandomKernel(seed).take();
    std::vector<std::int32_t> got = ir::random_kernel_input();
    std::vector<std::int32_t> wanted = got;
    ir::Interpreter(kernel, 1).run(std::array{ir::buffer_of(wanted)}, {}, 0, 1);
    run(kernel, {ir::buffer_of(got)}, 1);
    ASSERT_EQ(got, wanted) << ir::print(kernel);
  }
}

TEST_F(Vulkan, WideGridsAndLongArgumentListsAreSplit) {
  constexpr int groups = 2 * 65535 + 3;
  std::vector<std::uint64_t> scalars(100);
  std::iota(scalars.begin(), scalars.end(), std::uint64_t{1} << 40);
  Builder builder("numbers");
  Value total = builder.group_id(int64);
  for (int slot = 0; slot < std::ssize(scalars); ++slot) total = total + builder.argument(slot, int64);
  builder.global(0, int64).store(builder.group_id(int32), total);
  std::vector<std::int64_t> got(groups);
  std::vector<std::int64_t> wanted(groups);
  std::iota(wanted.begin(), wanted.end(), std::accumulate(scalars.begin(), scalars.end(), std::uint64_t{0}));
  run(builder.take(), {ir::buffer_of(got)}, groups, scalars);
  EXPECT_TRUE(got == wanted);
}

TEST_F(Vulkan, TransfersTakeAnyOffsetAndSize) {
  // More than the ring of staging memory holds.
  std::vector<std::uint32_t> words(9 << 20);
  std::iota(words.begin(), words.end(), 0);
  const std::span wanted = std::as_writable_bytes(std::span(words));
  const Block block = allocator->allocate(std::ssize(wanted) + 1);
  stream->upload(block.binding(1), wanted.data(), std::ssize(wanted));
  for (int i = 0; i < 48; ++i) {
    stream->fill(block.binding(1 + 17 * i), 200 + i, i / 4);
    std::fill_n(&wanted[17 * i], i / 4, static_cast<std::byte>(200 + i));
  }
  stream->copy(block.binding(2002), block.binding(1), 999);
  std::copy_n(wanted.begin(), 999, &wanted[2001]);
  std::vector<std::uint32_t> got(words.size());
  stream->download(got.data(), block.binding(1), std::ssize(wanted));
  EXPECT_TRUE(got == words);
}

TEST_F(Vulkan, SmallAllocationsShareMemoryAndNeverOverlap) {
  std::mt19937 random(2);
  std::map<std::uint64_t, Region*> live;
  std::set<VkBuffer> buffers;
  for (int step = 0; step < 12000; ++step) {
    auto* region = static_cast<Region*>(backend->allocate(1 + static_cast<int>(random() % 8000)));
    ASSERT_EQ(region->offset % 256, 0);
    ASSERT_TRUE(live.emplace(region->address, region).second);
    buffers.insert(region->buffer);
    if (step % 2 == 0) continue;
    const auto victim =
        std::next(live.begin(), static_cast<int>(random() % std::min<std::size_t>(live.size(), 100)));
    backend->free(victim->second, 0);
    live.erase(victim);
  }
  EXPECT_LE(buffers.size(), 8U);
  std::uint64_t stop = 0;
  for (const auto& [address, region] : live) {
    EXPECT_GE(address, stop);
    stop = address + region->size;
    backend->free(region, 0);
  }
}

TEST_F(Vulkan, MarkersFinishWithNoWaitAndTellTheTime) {
  const Block block = allocator->allocate(1 << 20);
  std::vector<std::unique_ptr<Marker>> markers;
  // More than one pool of queries.
  for (int i = 0; i < 300; ++i) {
    markers.push_back(stream->record(true));
    stream->fill(block.binding(), i, 1 << 20);
  }
  while (!markers.back()->done()) std::this_thread::yield();
  EXPECT_GT(markers[100]->seconds_since(*markers[0]), 0);
  EXPECT_GT(markers[299]->seconds_since(*markers[0]), markers[100]->seconds_since(*markers[0]));
}

TEST_F(Vulkan, PipelinesComeFromTheDisk) {
  use_fresh_cache();
  const std::int64_t before = stats().kernels_compiled;
  for (int round = 0; round < 2; ++round) {
    Builder builder("answer");
    builder.global(0, int32).store(0, builder.constant(42, int32));
    std::vector<std::int32_t> got = {0};
    run(builder.take(), {ir::buffer_of(got)}, 1);
    EXPECT_EQ(got[0], 42);
    EXPECT_EQ(stats().kernels_compiled, before + 1);
  }
}

TEST_F(Vulkan, RefusesAKernelPastTheLimits) {
  Builder builder("greedy");
  builder.shared(int8, backend->capabilities().shared_bytes + 16).store(0, builder.constant(1, int8));
  ir::expect_error<DeviceError>("bytes of shared memory", [&] { run(builder.take(), {}, 1); });
}

TEST_F(Vulkan, EveryMatrixOpcodeAgreesWithTheInterpreter) {
  if (backend->capabilities().software) {
    const Card& card = backend->session().context.card;
    const ScopedVariable matrices("RADDLE_VULKAN_SOFTWARE_MATRICES", "1");
    use(register_adopted(std::make_unique<VulkanBackend>(
        own_instance(), 0, inspect_card(own_instance(), card.physical, card.features))));
    ASSERT_TRUE(backend->capabilities().matrix_rows) << "Lavapipe has them since Mesa 26.";
  }
  if (!backend->capabilities().matrix_rows) GTEST_SKIP() << "this card has no cooperative matrices.";

  constexpr int elements = ir::tile_size * ir::tile_size;
  const int width = target.subgroup_size;
  Builder builder("fragments", width);
  const lang::Fragments fragments(builder, width);
  const ir::Array results = builder.global(1, float32);
  const ir::Array tile = builder.shared(float16, elements);
  const ir::Array sums = builder.shared(float32, elements);
  const Value zero = builder.constant(0, int32);
  const Value thread = builder.thread_id();
  builder.loop(thread * 8, elements, width * 8,
               [&](Value at) { lang::copy_async(tile, at, builder.global(0, float16), at, at != 16); });
  lang::copy_commit(builder);
  lang::copy_wait(builder, 0);
  lang::barrier(builder);
  const auto load = [&](ir::Role role, bool transposed) {
    return fragments.load(role, tile, zero, ir::tile_size, transposed);
  };
  const Value places = cast(fragments.rows() * 2 - fragments.columns(), float32);
  const Value scores =
      fragments.multiply_add(load(ir::Role::left, true), load(ir::Role::right, true), places);
  const Value weights = fragments.as_left(scores - fragments.reduce_rows(Op::maximum, scores), float16);
  fragments.store(sums, zero, ir::tile_size,
                  fragments.multiply_add(weights, load(ir::Role::right, false), fragments.filled(1)));
  lang::barrier(builder);
  builder.loop(thread, elements, width, [&](Value at) { results.store(at, sums.load(at)); });
  const ir::Kernel kernel = builder.take();

  std::vector<std::uint16_t> numbers(elements);
  for (int i = 0; i < elements; ++i) numbers[i] = to_bits(i * i % 11 - 5, float16);
  std::vector<float> got(elements);
  std::vector<float> wanted(elements);
  ir::Interpreter(kernel, width).run(std::array{ir::buffer_of(numbers), ir::buffer_of(wanted)}, {}, 0, 1);
  run(kernel, {ir::buffer_of(numbers), ir::buffer_of(got)}, 1);
  EXPECT_EQ(got, wanted);
}

TEST(VulkanLoader, NamesALibraryThatDoesNotLoad) {
  const ScopedVariable library("RADDLE_VULKAN_LIBRARY", "/no/such/libvulkan.so");
  ir::expect_error<DeviceError>("/no/such/libvulkan.so", [] { open_loader(); });
}

/// Makes a call that the specification forbids and drivers accept, and then asks for something valid.
void misuse_and_go_on(Context& context) {
  const VkSemaphoreCreateInfo unknown_flags{.flags = 1};
  try {
    context.create<VkSemaphore>(context.vk.vkCreateSemaphore, context.vk.vkDestroySemaphore, unknown_flags,
                                "misuse");
  } catch (const DeviceError&) {
    // As autotune would pass over a variant.
  }
  try {
    arange(3, int32, Device("vulkan")).to_vector<int>();
  } catch (const DeviceError& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

TEST_F(Vulkan, AValidationMessageStaysAnError) {
  if (!is_switched_on("RADDLE_VULKAN_VALIDATION")) GTEST_SKIP() << "RADDLE_VULKAN_VALIDATION is not set.";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(misuse_and_go_on(backend->session().context), testing::ExitedWithCode(0),
              "the validation layers reported: .*flags");
}

}  // namespace
}  // namespace raddle::runtime::vulkan
#endif
