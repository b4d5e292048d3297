#include "runtime/cpu/llvm_target.h"

#include <cmath>
#include <cstddef>
#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

#include "core/format.h"
#include "ir/passes.h"
#include "runtime/cpu/host_machine.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::runtime {
namespace {

static_assert(offsetof(Binding, memory) == 0 && offsetof(Binding, offset) == 8 && sizeof(Binding) == 24,
              "Generated code reads bindings in place.");

class CompiledKernel final : public HostExecutable {
 public:
  explicit CompiledKernel(std::uint64_t address) : entry_(reinterpret_cast<Entry*>(address)) {}

  void run(std::span<const Binding> bindings, std::span<const std::uint64_t> scalars, std::int64_t first,
           std::int64_t stop) const override {
    entry_(bindings.data(), scalars.data(), first, stop);
  }

 private:
  using Entry = void(const Binding*, const std::uint64_t*, std::int64_t, std::int64_t);
  Entry* entry_;
};

template <typename Signature>
std::pair<const char*, std::uint64_t> named(const char* name, Signature* function) {
  return {name, reinterpret_cast<std::uint64_t>(function)};
}

#ifdef __x86_64__
constexpr bool is_x86 = true;

/// The flags of the instructions that a compiler may choose, without those for systems and mitigations.
std::string instruction_flags() {
  struct Leaf {
    unsigned number;
    unsigned part;
    std::array<unsigned, 4> masks;
  };
  constexpr std::array<Leaf, 4> leaves = {{{1, 0, {0, 0, 0x32d83203, 0}},
                                           {7, 0, {0, 0xf02b0128, 0x00005f42, 0x00800100}},
                                           {7, 1, {0x00800030, 0, 0, 0x00280430}},
                                           {0x80000001, 0, {0, 0, 0x00210960, 0}}}};
  std::string flags = "x86-64 ";
  for (const Leaf& leaf : leaves) {
    std::array<unsigned, 4> words = {};
    __get_cpuid_count(leaf.number, leaf.part, &words[0], &words[1], &words[2], &words[3]);
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (leaf.masks[i] != 0) flags += text("{:x}.", words[i] & leaf.masks[i]);
    }
  }
  flags.pop_back();
  return flags;
}
#else
constexpr bool is_x86 = false;

std::string instruction_flags() {
#ifdef __linux__
  return text("aarch64 {:x}.{:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#else
  return processor_name();
#endif
}
#endif

#ifdef __APPLE__
constexpr std::string_view system_name = "macOS";
#else
constexpr std::string_view system_name = "Linux";
#endif

}  // namespace

HostTarget::HostTarget() {
  const InstructionSet set = instruction_set();
  vector_lanes = set == InstructionSet::avx512 ? 16 : set == InstructionSet::avx2 ? 8 : 4;
  traits = {.float16_conversions = !is_x86 || set != InstructionSet::baseline,
            .masked_memory = set == InstructionSet::avx512};
  name = text("cpu {} {}, {}-bit vectors", system_name, instruction_flags(), 32 * vector_lanes);
}

codegen::LlvmModule HostTarget::emit(const ir::Kernel& kernel) const {
  return codegen::emit_llvm(ir::lower_math(kernel), traits);
}

std::vector<std::pair<const char*, std::uint64_t>> library_functions() {
#define RADDLE_UNARY(name) named<double(double)>(#name, ::name), named<float(float)>(#name "f", ::name##f)
#define RADDLE_BINARY(name) \
  named<double(double, double)>(#name, ::name), named<float(float, float)>(#name "f", ::name##f)
  // The rounding functions are for processors without SSE4.1.
  return {RADDLE_UNARY(exp),         RADDLE_UNARY(exp2),          RADDLE_UNARY(expm1),
          RADDLE_UNARY(log),         RADDLE_UNARY(log1p),         RADDLE_UNARY(sin),
          RADDLE_UNARY(cos),         RADDLE_UNARY(tanh),          RADDLE_UNARY(erf),
          RADDLE_UNARY(floor),       RADDLE_UNARY(ceil),          RADDLE_UNARY(trunc),
          RADDLE_UNARY(nearbyint),   RADDLE_BINARY(pow),          RADDLE_BINARY(fmod),
          named("memcpy", ::memcpy), named("memmove", ::memmove), named("memset", ::memset)};
#undef RADDLE_BINARY
#undef RADDLE_UNARY
}

std::unique_ptr<HostExecutable> executable_at(std::uint64_t address) {
  return std::make_unique<CompiledKernel>(address);
}

}  // namespace raddle::runtime
