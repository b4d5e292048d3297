#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace examples::qview {

struct Options {
  std::optional<std::string> file;
  std::string example = "qft";
  std::optional<int> step;
  std::uint64_t seed = 0;
  std::optional<std::string> screenshot;
  std::optional<std::string> state;
  bool prints_spheres = false;

  bool wants_window() const { return !screenshot && !state && !prints_spheres; }
};

/// Empty if the help was asked for, and printed.
std::optional<Options> parse_options(int count, char** arguments);

}  // namespace examples::qview
