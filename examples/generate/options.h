#pragma once

#include <raddle/dtype.h>
#include <raddle/quant.h>

#include <cstdint>
#include <optional>
#include <string>

#include "common.h"

namespace examples::generate {

/// The command line; `--help` describes each field.
struct Options {
  std::optional<std::string> prompt;
  Tokens prompt_ids;
  std::string model;
  std::optional<std::string> device;
  std::optional<rd::DType> dtype;
  std::optional<rd::quant::Format> quantize;
  bool round_activations = false;
  bool warm_up = false;
  std::optional<std::string> perplexity_path;
  std::int64_t max_tokens = 128;
  double temperature = 0;
  std::optional<std::uint64_t> seed;
  bool ignore_stop = false;
  bool print_ids = false;
  std::optional<std::string> logits_path;
  bool stats = false;
};

/// Empty if the help was asked for, and printed.
std::optional<Options> parse_options(int count, char** arguments);

}  // namespace examples::generate
