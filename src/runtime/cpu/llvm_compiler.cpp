#include "runtime/cpu/llvm_compiler.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "ir/passes.h"
#include "runtime/cpu/instruction_set.h"
#include "runtime/disk_cache.h"

namespace raddle::runtime {
namespace {

static_assert(offsetof(Binding, memory) == 0 && offsetof(Binding, offset) == 8 && sizeof(Binding) == 24,
              "Generated code reads bindings in place.");

// Kernels arrive vectorised and simplified, so LLVM only has to put variables in registers and tidy the
// loops.
constexpr const char* pipeline = "function(sroa,early-cse,simplifycfg,loop-mssa(licm))";

#ifdef __x86_64__
constexpr bool is_x86 = true;
#else
constexpr bool is_x86 = false;
#endif

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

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

/// All that generated code may call. The host may have loaded Raddle with local symbols, so they are given by
/// address. The rounding functions are for processors without SSE4.1.
std::vector<std::pair<const char*, std::uint64_t>> library_functions() {
#define RADDLE_UNARY(name) named<double(double)>(#name, ::name), named<float(float)>(#name "f", ::name##f)
#define RADDLE_BINARY(name) \
  named<double(double, double)>(#name, ::name), named<float(float, float)>(#name "f", ::name##f)
  return {RADDLE_UNARY(exp),         RADDLE_UNARY(exp2),          RADDLE_UNARY(expm1),
          RADDLE_UNARY(log),         RADDLE_UNARY(log1p),         RADDLE_UNARY(sin),
          RADDLE_UNARY(cos),         RADDLE_UNARY(tanh),          RADDLE_UNARY(erf),
          RADDLE_UNARY(floor),       RADDLE_UNARY(ceil),          RADDLE_UNARY(trunc),
          RADDLE_UNARY(nearbyint),   RADDLE_BINARY(pow),          RADDLE_BINARY(fmod),
          named("memcpy", ::memcpy), named("memmove", ::memmove), named("memset", ::memset)};
#undef RADDLE_BINARY
#undef RADDLE_UNARY
}

thread_local constinit bool is_compiling = false;

/// Thrown through LLVM, which ends the process if its handler for fatal errors returns.
struct FatalError : DeviceError {
  using DeviceError::DeviceError;
};

void on_fatal_error(const char* reason) {
  if (is_compiling) throw FatalError(reason);
  // Another user of this libLLVM has failed, and LLVM leaves the report to the handler.
  std::fprintf(stderr, "LLVM ERROR: %s\n", reason);
}

struct CompilingScope {
  CompilingScope() { is_compiling = true; }
  CompilingScope(const CompilingScope&) = delete;
  CompilingScope& operator=(const CompilingScope&) = delete;
  ~CompilingScope() { is_compiling = false; }
};

[[noreturn]] void report(std::string_view step, std::string message) {
  std::replace(message.begin(), message.end(), '\n', ' ');
  fail<DeviceError>("cpu: LLVM could not {}: {}", step, message);
}

}  // namespace

LlvmCompiler::LlvmCompiler(const std::vector<std::string>& libraries)
    : api_(libraries), jit_(nullptr, {&api_}), machine_(nullptr, api_.DisposeTargetMachine) {
  api_.InstallFatalErrorHandler(on_fatal_error);
  start_jit();
  create_machine();
}

void LlvmCompiler::check(llvm::Failure* failure, std::string_view step) {
  const std::string message = std::exchange(diagnostics_, {}) + api_.take(failure);
  if (!message.empty()) report(step, message);
}

void LlvmCompiler::start_jit() {
  // The default linker of some LLVM builds looks for LLVM's own symbols among the global ones, where they are
  // not.
  const auto create_linker = [](void* api, llvm::Session* session, const char* /*triple*/) {
    return static_cast<llvm::Api*>(api)->OrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
  };
  llvm::JitBuilder* builder = api_.OrcCreateLLJITBuilder();
  api_.OrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, &api_);
  llvm::Jit* jit = nullptr;
  check(api_.OrcCreateLLJIT(&jit, builder), "start");
  jit_.reset(jit);
  const auto on_error = [](void* self, llvm::Failure* failure) {
    auto& compiler = *static_cast<LlvmCompiler*>(self);
    compiler.diagnostics_ += compiler.api_.take(failure) + "\n";
  };
  api_.OrcExecutionSessionSetErrorReporter(api_.OrcLLJITGetExecutionSession(jit), on_error, this);

  std::vector<llvm::Symbol> symbols;
  for (const auto& [name, address] : library_functions()) {
    symbols.push_back({api_.OrcLLJITMangleAndIntern(jit, name), address, llvm::exported_and_callable, 0});
  }
  llvm::Unit* unit = api_.OrcAbsoluteSymbols(symbols.data(), symbols.size());
  check(api_.OrcJITDylibDefine(api_.OrcLLJITGetMainJITDylib(jit), unit), "start");
}

void LlvmCompiler::create_machine() {
  const InstructionSet set = instruction_set();
  const std::string processor = api_.take(api_.GetHostCPUName());
  std::string features = api_.take(api_.GetHostCPUFeatures());
  // Turning a feature off turns off all that build on it.
  if (is_x86 && set != InstructionSet::avx512)
    features += set == InstructionSet::avx2 ? ",-avx512f" : ",-avx";
  vector_lanes_ = set == InstructionSet::avx512 ? 16 : set == InstructionSet::avx2 ? 8 : 4;
  target_ = {.float16_conversions = !is_x86 || set != InstructionSet::baseline,
             .masked_memory = set == InstructionSet::avx512};

  const char* triple = api_.OrcLLJITGetTripleString(jit_.get());
  llvm::Target* target = nullptr;
  char* message = nullptr;
  if (api_.GetTargetFromTriple(triple, &target, &message) != 0) report("start", api_.take(message));
  // This code model lets the linker put code and constants any distance apart.
  machine_.reset(api_.CreateTargetMachine(target, triple, processor.c_str(), features.c_str(),
                                          llvm::default_optimization, llvm::default_relocation,
                                          llvm::jit_code_model));
  if (!machine_) report("start", text("it has no code generator for {}", processor));
  module_header_ = text("target datalayout = \"{}\"\ntarget triple = \"{}\"\n",
                        api_.OrcLLJITGetDataLayoutStr(jit_.get()), triple);
  toolchain_ =
      text("LLVM {} {} {} {} {} {}", api_.version, api_.library, triple, processor, features, pipeline);
}

codegen::LlvmModule LlvmCompiler::emit(const ir::Kernel& kernel) const {
  return codegen::emit_llvm(ir::lower_math(kernel), target_);
}

std::string LlvmCompiler::compile(const codegen::LlvmModule& module, llvm::FileType type) {
  const std::string step = "compile " + module.entry;
  // The context owns the module.
  Owned<llvm::Context> context(api_.ContextCreate(), api_.ContextDispose);
  const auto on_diagnostic = [](llvm::Diagnostic* diagnostic, void* self) {
    auto& compiler = *static_cast<LlvmCompiler*>(self);
    if (compiler.api_.GetDiagInfoSeverity(diagnostic) != llvm::error_severity) return;
    compiler.diagnostics_ += compiler.api_.take(compiler.api_.GetDiagInfoDescription(diagnostic)) + "\n";
  };
  api_.ContextSetDiagnosticHandler(context.get(), on_diagnostic, this);
  char* message = nullptr;
  const auto check_status = [&](int status) {
    std::string reason = api_.take(std::exchange(message, nullptr));
    if (status != 0) report(step, std::move(reason));
  };

  try {
    const CompilingScope compiling;
    const std::string source = module_header_ + module.text;
    llvm::Buffer* input = api_.CreateMemoryBufferWithMemoryRangeCopy(source.data(), source.size(), "kernel");
    llvm::Module* parsed = nullptr;
    check_status(api_.ParseIRInContext(context.get(), input, &parsed, &message));
    check_status(api_.VerifyModule(parsed, llvm::return_status, &message));
    const Owned<llvm::PassOptions> options(api_.CreatePassBuilderOptions(), api_.DisposePassBuilderOptions);
    check(api_.RunPasses(parsed, pipeline, machine_.get(), options.get()), step);
    llvm::Buffer* output = nullptr;
    const int status = api_.TargetMachineEmitToMemoryBuffer(machine_.get(), parsed, type, &message, &output);
    const Owned<llvm::Buffer> owned_output(output, api_.DisposeMemoryBuffer);
    check_status(status);
    check(nullptr, step);
    return {api_.GetBufferStart(output), api_.GetBufferSize(output)};
  } catch (const FatalError& error) {
    // LLVM does not clean up as it unwinds, so what it was working on is not safe to free.
    [[maybe_unused]] const llvm::Context* abandoned = context.release();
    diagnostics_.clear();
    report(step, error.what());
  }
}

std::unique_ptr<HostExecutable> LlvmCompiler::load(const codegen::LlvmModule& module) {
  const std::lock_guard lock(mutex_);
  std::uint64_t& address = addresses_[module.entry];
  if (address != 0) return std::make_unique<CompiledKernel>(address);

  const std::string object =
      cached_binary(toolchain_, module.text, [&] { return compile(module, llvm::FileType::object); });
  const std::string step = "link " + module.entry;
  llvm::Buffer* buffer = api_.CreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
  check(api_.OrcLLJITAddObjectFile(jit_.get(), api_.OrcLLJITGetMainJITDylib(jit_.get()), buffer), step);
  check(api_.OrcLLJITLookup(jit_.get(), &address, module.entry.c_str()), step);
  return std::make_unique<CompiledKernel>(address);
}

std::unique_ptr<HostExecutable> LlvmCompiler::build(const ir::Kernel& kernel) { return load(emit(kernel)); }

std::string LlvmCompiler::assembly(const ir::Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  return compile(emit(kernel), llvm::FileType::assembly);
}

}  // namespace raddle::runtime
