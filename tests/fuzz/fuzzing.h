#pragma once

#include <raddle/raddle.h>

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

// A parser must accept its input or refuse it with the error that it promises. Any other exception, a crash,
// a hang, a leak or a large allocation is a finding.

namespace rd = raddle;

/// Each program defines it.
void parse(std::string_view input);

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  parse({reinterpret_cast<const char*>(data), size});
  return 0;
}

/// Writes a file in the working folder.
inline std::string file_of(std::string_view content, const std::string& name) {
  std::ofstream(name, std::ios::binary) << content;
  return name;
}

template <typename Refusal, typename Work>
void accept_or_refuse(const Work& work) {
  try {
    work();
  } catch (const rd::InternalError&) {
    throw;
  } catch (const Refusal&) {
    // As promised.
  }
}

/// Reads every byte that a loaded tensor claims.
inline void touch(const rd::Tensor& x) {
  if (x.size() == 0) return;
  const rd::ExportedMemory memory = rd::export_memory(x);
  const std::string bytes(static_cast<const char*>(memory.data), x.size() * rd::size_of(x.dtype()));
  volatile const std::size_t kept = std::hash<std::string>()(bytes);
  static_cast<void>(kept);
}
