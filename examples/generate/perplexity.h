#pragma once

#include <cstdint>

#include "generation.h"

namespace examples::generate {

struct Perplexity {
  double value;  ///< The exponential of the mean negative log-likelihood.
  std::int64_t scored_tokens;
};

/// Cuts `tokens`, at least 2, into windows that do not overlap, and scores all but the first token of each.
Perplexity perplexity_of(const LoadedModel& loaded, const Config& config, const Tokens& tokens);

}  // namespace examples::generate
