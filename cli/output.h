#pragma once

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "commands.h"

namespace raddle::cli {

using Json = nlohmann::ordered_json;

inline void print(const Json& value) {
  std::puts(value.dump(2, ' ', false, Json::error_handler_t::replace).c_str());
}

inline double mebibytes(std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

/// Says on standard error what is going on: in one line that it rewrites, if that is a terminal.
class Progress {
 public:
  explicit Progress(Style style) : is_quiet_(style.quiet) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(const std::string& line) const {
    clear();
    if (!is_quiet_) std::fprintf(stderr, is_terminal_ ? "%s" : "%s\n", line.c_str());
  }
  void show(std::size_t step, std::size_t steps, const std::string& what) const {
    show("[" + std::to_string(step + 1) + "/" + std::to_string(steps) + "] " + what);
  }
  void clear() const {
    if (!is_quiet_ && is_terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  bool is_quiet_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace raddle::cli
