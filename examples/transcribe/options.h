#pragma once

#include <raddle/dtype.h>

#include <optional>
#include <string>

#include "common.h"

namespace examples::transcribe {

/// The command line; `--help` describes each field.
struct Options {
  std::string file;
  std::string model;
  std::optional<std::string> device;
  std::optional<rd::DType> dtype;
  std::optional<std::string> language;
  std::string task = "transcribe";
  bool timestamps = false;
  bool print_ids = false;
  std::optional<std::string> features_path;
};

/// Empty if the help was asked for, and printed.
std::optional<Options> parse_options(int count, char** arguments);

}  // namespace examples::transcribe
