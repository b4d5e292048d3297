#pragma once

#include <vector>

/// For comparing a hand-written declaration with a vendor's.
template <typename Result, typename... Parameters>
std::vector<std::size_t> sizes_in(Result (* /*function*/)(Parameters...)) {
  return {sizeof(Result), sizeof(Parameters)...};  // NOLINT(bugprone-sizeof-expression)
}
