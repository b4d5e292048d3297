#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

// The part of LLVM's C API that Raddle uses, declared from its published ABI. It is the same from LLVM 15 on.

namespace raddle::runtime::llvm {

struct Buffer;
struct Context;
struct Diagnostic;
struct Dylib;
struct Failure;
struct Jit;
struct JitBuilder;
struct Linker;
struct Machine;
struct Module;
struct PassOptions;
struct Session;
struct SymbolName;
struct Target;
struct Unit;

struct Symbol {
  SymbolName* name;
  std::uint64_t address;
  std::uint8_t flags;
  std::uint8_t target_flags;
};

inline constexpr std::uint8_t exported_and_callable = 1 | 4;
inline constexpr int default_optimization = 2;
inline constexpr int default_relocation = 0;
inline constexpr int jit_code_model = 1;
inline constexpr int return_status = 2;
inline constexpr int error_severity = 0;
enum class FileType : int { assembly, object };

// X(name without its `LLVM` prefix, signature)
// clang-format off
#define RADDLE_LLVM_FUNCTIONS(X)                                                                             \
  X(ContextCreate, Context*())                                                                               \
  X(ContextDispose, void(Context*))                                                                          \
  X(ContextSetDiagnosticHandler, void(Context*, void (*)(Diagnostic*, void*), void*))                        \
  X(CreateMemoryBufferWithMemoryRangeCopy, Buffer*(const char*, std::size_t, const char*))                   \
  X(CreatePassBuilderOptions, PassOptions*())                                                                \
  X(CreateTargetMachine, Machine*(Target*, const char*, const char*, const char*, int, int, int))            \
  X(DisposeErrorMessage, void(char*))                                                                        \
  X(DisposeMemoryBuffer, void(Buffer*))                                                                      \
  X(DisposeMessage, void(char*))                                                                             \
  X(DisposePassBuilderOptions, void(PassOptions*))                                                           \
  X(DisposeTargetMachine, void(Machine*))                                                                    \
  X(GetBufferSize, std::size_t(Buffer*))                                                                     \
  X(GetBufferStart, const char*(Buffer*))                                                                    \
  X(GetDiagInfoDescription, char*(Diagnostic*))                                                              \
  X(GetDiagInfoSeverity, int(Diagnostic*))                                                                   \
  X(GetErrorMessage, char*(Failure*))                                                                        \
  X(GetHostCPUFeatures, char*())                                                                             \
  X(GetHostCPUName, char*())                                                                                 \
  X(GetTargetFromTriple, int(const char*, Target**, char**))                                                 \
  X(InstallFatalErrorHandler, void(void (*)(const char*)))                                                   \
  X(OrcAbsoluteSymbols, Unit*(Symbol*, std::size_t))                                                         \
  X(OrcCreateLLJIT, Failure*(Jit**, JitBuilder*))                                                            \
  X(OrcCreateLLJITBuilder, JitBuilder*())                                                                    \
  X(OrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager, Linker*(Session*))                            \
  X(OrcDisposeLLJIT, Failure*(Jit*))                                                                         \
  X(OrcExecutionSessionSetErrorReporter, void(Session*, void (*)(void*, Failure*), void*))                   \
  X(OrcJITDylibDefine, Failure*(Dylib*, Unit*))                                                              \
  X(OrcLLJITAddObjectFile, Failure*(Jit*, Dylib*, Buffer*))                                                  \
  X(OrcLLJITBuilderSetObjectLinkingLayerCreator,                                                             \
    void(JitBuilder*, Linker* (*)(void*, Session*, const char*), void*))                                     \
  X(OrcLLJITGetDataLayoutStr, const char*(Jit*))                                                             \
  X(OrcLLJITGetExecutionSession, Session*(Jit*))                                                             \
  X(OrcLLJITGetMainJITDylib, Dylib*(Jit*))                                                                   \
  X(OrcLLJITGetTripleString, const char*(Jit*))                                                              \
  X(OrcLLJITLookup, Failure*(Jit*, std::uint64_t*, const char*))                                             \
  X(OrcLLJITMangleAndIntern, SymbolName*(Jit*, const char*))                                                 \
  X(ParseIRInContext, int(Context*, Buffer*, Module**, char**))                                              \
  X(RunPasses, Failure*(Module*, const char*, Machine*, PassOptions*))                                       \
  X(TargetMachineEmitToMemoryBuffer, int(Machine*, Module*, FileType, char**, Buffer**))                     \
  X(VerifyModule, int(Module*, int, char**))
// clang-format on

/// A loaded libLLVM whose code generator for this processor is ready.
struct Api {
  /// Takes the first of `candidates` that opens and is new enough. Throws DeviceError with the reason if none
  /// does.
  explicit Api(const std::vector<std::string>& candidates);

  /// These return a message that LLVM allocated, and free it.
  std::string take(char* message) const;
  std::string take(Failure* failure) const;

  std::string library;
  std::string version;  ///< For example `19.1.7`; LLVM 15 tells only `15`.

#define RADDLE_LLVM_MEMBER(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  RADDLE_LLVM_FUNCTIONS(RADDLE_LLVM_MEMBER)
#undef RADDLE_LLVM_MEMBER
};

/// The file in `RADDLE_LLVM_LIBRARY`, or else the names that packages give libLLVM, newest first.
std::vector<std::string> library_candidates();

}  // namespace raddle::runtime::llvm
