#include "runtime/driver/source_compiler.h"

#include <memory>
#include <utility>

#include "core/fail.h"

namespace raddle::runtime::driver {

void Rtc::check(RtcResult result) const {
  if (result != RtcResult::success)
    fail<DeviceError>("{}: {} failed: {}.", runtime, name, get_error_string(result));
}

SourceCompiler::SourceCompiler(Rtc rtc, std::string target, Options options, int needed_driver, int driver)
    : rtc_(std::move(rtc)),
      target_(std::move(target)),
      options_(std::move(options)),
      toolchain_{text("{} {}", rtc_.runtime, target_), name(), needed_driver, driver} {
  for (const auto* list : {&options_.common, &options_.for_emitted}) {
    for (const std::string& option : *list) toolchain_.compiler += ' ' + option;
  }
}

SourceCompiler::SourceCompiler(const char* runtime, std::string target, int driver, std::string absence)
    : SourceCompiler({.runtime = runtime, .name = "a bundle"}, std::move(target), {}, 0, driver) {
  if (!has_bundled_binaries(toolchain_)) throw DeviceError(absence);
  absence_ = std::move(absence);
}

Binary SourceCompiler::compile_source(const std::string& entry, const std::string& source,
                                      Author author) const {
  // The log is stored in front of the code, so that a cached kernel still has its report.
  const std::string stored = cached_binary(toolchain_, entry, source, [&] {
    if (!is_installed())
      fail<DeviceError>("{}: the bundle lacks this {}, and there is no compiler: {}", rtc_.runtime, entry,
                        absence_);
    const Binary binary = run(entry, source, author);
    return binary.log + '\0' + binary.code;
  });
  const std::size_t log_size = stored.find('\0');
  return {.code = stored.substr(log_size + 1), .log = stored.substr(0, log_size)};
}

Binary SourceCompiler::run(const std::string& entry, const std::string& source, Author author) const {
  Program program = nullptr;
  rtc_.check(rtc_.create_program(&program, source.c_str(), (entry + ".cu").c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<Program, decltype(rtc_.destroy_program)> owner(&program, rtc_.destroy_program);
  const auto read = [&](auto get_size, auto get_bytes) {
    std::size_t size = 0;
    rtc_.check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) rtc_.check(get_bytes(program, bytes.data()));
    return bytes;
  };

  std::vector<const char*> options;
  options.reserve(options_.common.size() + options_.for_emitted.size());
  for (const std::string& option : options_.common) options.push_back(option.c_str());
  for (const std::string& option : options_.for_emitted) {
    if (author == emitter) options.push_back(option.c_str());
  }
  const RtcResult result = rtc_.compile_program(program, static_cast<int>(options.size()), options.data());

  std::string log = read(rtc_.get_log_size, rtc_.get_log);
  std::erase(log, '\0');
  if (result != RtcResult::success) {
    fail<DeviceError>("{}: {} could not compile {} for {}: {}\n{}", rtc_.runtime, name(), entry, target_,
                      rtc_.get_error_string(result), log);
  }
  return {.code = read(rtc_.get_code_size, rtc_.get_code), .log = std::move(log)};
}

}  // namespace raddle::runtime::driver
