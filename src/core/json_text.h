#pragma once

#include <string>
#include <string_view>

namespace raddle {

/// In quotes, and escaped. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view bytes);

}  // namespace raddle
