#pragma once

#include <string>
#include <vector>

#include "kernels/problem.h"

namespace raddle::tune {

/// What the best variant for a problem mostly depends on. It is far coarser than a kernel's key, so that one
/// measurement serves many problems.
struct Signature {
  std::string kind;                 ///< Only problems of one kind are compared.
  std::vector<std::int64_t> sizes;  ///< Positive. Among those of one kind, near sizes behave alike.
  /// Its best tile depends on how the tiles fill the device, so an entry for other sizes says less.
  bool is_product = false;

  friend bool operator==(const Signature&, const Signature&) = default;
};

/// Takes a classified problem.
Signature signature_of(const kernels::Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::tune
