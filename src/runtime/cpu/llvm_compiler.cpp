#include "runtime/cpu/llvm_compiler.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "core/fail.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::runtime {
namespace {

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
    : api_(libraries), jit_(nullptr, {&api_}) {
  api_.InstallFatalErrorHandler(on_fatal_error);
  start_jit();
  const InstructionSet set = instruction_set();
  processor_ = api_.take(api_.GetHostCPUName());
  features_ = api_.take(api_.GetHostCPUFeatures());
  // Turning a feature off turns off all that build on it.
  if (is_x86 && set != InstructionSet::avx512)
    features_ += set == InstructionSet::avx2 ? ",-avx512f" : ",-avx";
  Machine first = take_machine();
  spare_machines_.push_back(std::move(first));
  const char* triple = api_.OrcLLJITGetTripleString(jit_.get());
  module_header_ = text("target datalayout = \"{}\"\ntarget triple = \"{}\"\n",
                        api_.OrcLLJITGetDataLayoutStr(jit_.get()), triple);
  toolchain_ = {target_.name, text("LLVM {} {} {} {} {} {}", api_.version, api_.library, triple, processor_,
                                   features_, pipeline)};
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

LlvmCompiler::Machine LlvmCompiler::take_machine() {
  const std::lock_guard lock(mutex_);
  if (!spare_machines_.empty()) {
    Machine spare = std::move(spare_machines_.back());
    spare_machines_.pop_back();
    return spare;
  }
  const char* triple = api_.OrcLLJITGetTripleString(jit_.get());
  llvm::Target* target = nullptr;
  char* message = nullptr;
  if (api_.GetTargetFromTriple(triple, &target, &message) != 0) report("start", api_.take(message));
  // This code model lets the linker put code and constants any distance apart.
  Machine machine(
      api_.CreateTargetMachine(target, triple, processor_.c_str(), features_.c_str(),
                               llvm::default_optimization, llvm::default_relocation, llvm::jit_code_model),
      api_.DisposeTargetMachine);
  if (!machine) report("start", text("it has no code generator for {}", processor_));
  return machine;
}

std::string LlvmCompiler::compile(const codegen::LlvmModule& module, llvm::FileType type) {
  const std::string step = "compile " + module.entry;
  Machine machine = take_machine();
  struct Diagnostics {
    const llvm::Api& api;
    std::string errors;
  } diagnostics{api_, {}};
  // The context owns the module.
  Owned<llvm::Context> context(api_.ContextCreate(), api_.ContextDispose);
  const auto on_diagnostic = [](llvm::Diagnostic* diagnostic, void* destination) {
    auto& [api, errors] = *static_cast<Diagnostics*>(destination);
    if (api.GetDiagInfoSeverity(diagnostic) == llvm::error_severity)
      errors += api.take(api.GetDiagInfoDescription(diagnostic)) + "\n";
  };
  api_.ContextSetDiagnosticHandler(context.get(), on_diagnostic, &diagnostics);
  const auto check_errors = [&](llvm::Failure* failure) {
    if (const std::string errors = diagnostics.errors + api_.take(failure); !errors.empty())
      report(step, errors);
  };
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
    check_errors(api_.RunPasses(parsed, pipeline, machine.get(), options.get()));
    llvm::Buffer* output = nullptr;
    const int status = api_.TargetMachineEmitToMemoryBuffer(machine.get(), parsed, type, &message, &output);
    const Owned<llvm::Buffer> owned_output(output, api_.DisposeMemoryBuffer);
    check_status(status);
    check_errors(nullptr);
    context.reset();
    const std::lock_guard lock(mutex_);
    spare_machines_.push_back(std::move(machine));
    return {api_.GetBufferStart(output), api_.GetBufferSize(output)};
  } catch (const FatalError& error) {
    // LLVM does not clean up as it unwinds, so what it was working on is not safe to free.
    [[maybe_unused]] const llvm::Context* abandoned = context.release();
    [[maybe_unused]] const llvm::Machine* also_abandoned = machine.release();
    report(step, error.what());
  }
}

std::unique_ptr<HostExecutable> LlvmCompiler::load(const codegen::LlvmModule& module) {
  std::unique_lock lock(mutex_);
  Linked& linked = linked_[module.entry];
  lock.unlock();
  const std::lock_guard building(linked.building);
  std::uint64_t& address = linked.address;
  if (address != 0) return executable_at(address);

  const std::string_view name = std::string_view(module.entry).substr(0, module.entry.rfind('_'));
  const std::string object =
      cached_binary(toolchain_, name, module.text, [&] { return compile(module, llvm::FileType::object); });
  lock.lock();
  const std::string step = "link " + module.entry;
  llvm::Buffer* buffer = api_.CreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
  check(api_.OrcLLJITAddObjectFile(jit_.get(), api_.OrcLLJITGetMainJITDylib(jit_.get()), buffer), step);
  check(api_.OrcLLJITLookup(jit_.get(), &address, module.entry.c_str()), step);
  return executable_at(address);
}

std::unique_ptr<HostExecutable> LlvmCompiler::build(const ir::Kernel& kernel) {
  return load(target_.emit(kernel));
}

std::string LlvmCompiler::assembly(const ir::Kernel& kernel) {
  return compile(target_.emit(kernel), llvm::FileType::assembly);
}

}  // namespace raddle::runtime
