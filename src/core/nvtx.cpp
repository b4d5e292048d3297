#include "core/nvtx.h"

#include <dlfcn.h>

#include <array>
#include <cstdint>

#include "core/settings.h"

namespace raddle::nvtx {
namespace {

using Function = void (*)();

// The published ABI of NVTX 3. A test plays a profiler that is built with NVIDIA's header.
constexpr std::array<unsigned, 7> module_sizes = {0, 16, 9, 15, 7, 16, 7};
constexpr int core_module = 1;
constexpr int range_push = 9;
constexpr int range_pop = 11;
constexpr int most_functions = 16;

constinit std::array<std::array<Function, most_functions>, module_sizes.size()> functions = {};
constinit std::array<std::array<Function*, most_functions + 1>, module_sizes.size()> tables = {};

int get_module_table(unsigned module, Function*** table, unsigned* size) {
  if (module == 0 || module >= module_sizes.size()) return 0;
  for (unsigned i = 1; i < module_sizes[module]; ++i) tables[module][i] = &functions[module][i];
  if (table != nullptr) *table = tables[module].data();
  if (size != nullptr) *size = module_sizes[module];
  return 1;
}

struct Callbacks {
  std::size_t size = sizeof(Callbacks);
  decltype(&get_module_table) get_table = get_module_table;
};

struct VersionInfo {
  std::size_t size = sizeof(VersionInfo);
  std::uint32_t version = 3;
  std::uint32_t reserved = 0;
  void (*set_injection_version)(std::uint32_t) = [](std::uint32_t) {};
};

const void* get_export_table(std::uint32_t id) {
  static constexpr Callbacks callbacks;
  static constexpr VersionInfo version;
  if (id == 1) return &callbacks;
  return id == 3 ? &version : nullptr;
}

}  // namespace

bool attach() {
  const std::string path = environment_variable("NVTX_INJECTION64_PATH");
  void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return false;
  using Initialize = int(decltype(&get_export_table));
  auto* initialize = reinterpret_cast<Initialize*>(dlsym(library, "InitializeInjectionNvtx2"));
  return initialize != nullptr && initialize(get_export_table) != 0 &&
         functions[core_module][range_push] != nullptr && functions[core_module][range_pop] != nullptr;
}

void push(const char* name) {
  reinterpret_cast<int (*)(const char*)>(functions[core_module][range_push])(name);
}

void pop() { reinterpret_cast<int (*)()>(functions[core_module][range_pop])(); }

}  // namespace raddle::nvtx
