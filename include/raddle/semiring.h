#pragma once

#include <cstdint>

namespace raddle {

/// What a contraction takes for its sum, and for its product.
enum class Semiring : std::uint8_t {
  plus_times,
  max_plus,
  min_plus,
  max_times,  ///< For values that are not negative.
};

}  // namespace raddle
