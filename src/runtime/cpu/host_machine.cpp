#include "runtime/cpu/host_machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <fstream>

#ifdef __linux__
#include <sys/sysinfo.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace raddle::runtime {

std::string processor_name() {
#ifdef __APPLE__
  std::array<char, 256> brand{};
  std::size_t size = brand.size() - 1;
  if (sysctlbyname("machdep.cpu.brand_string", brand.data(), &size, nullptr, 0) == 0) return brand.data();
#endif
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  utsname system{};
  return uname(&system) == 0 ? std::string(system.machine) + " processor" : "unknown processor";
}

std::int64_t physical_memory_bytes() { return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

std::int64_t swap_bytes() {
#ifdef __linux__
  struct sysinfo system {};
  if (sysinfo(&system) == 0) return static_cast<std::int64_t>(system.totalswap) * system.mem_unit;
#endif
  return 0;
}

}  // namespace raddle::runtime
