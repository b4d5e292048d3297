// fmt is compiled in, so the library needs no libfmt at run time.
#define FMT_HEADER_ONLY
#include "core/format.h"

#include <fmt/format.h>

namespace raddle::detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(fmt::string_view(pattern.data(), pattern.size()), arguments);
}

}  // namespace raddle::detail
