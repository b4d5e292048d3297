#pragma once

#include <string>
#include <string_view>

namespace raddle {

/// Throws FileError for a path that the system would cut short.
void require_path(std::string_view operation, const std::string& path);

/// False, with the cause in `errno`, if not all of it was written.
bool write_all(int descriptor, std::string_view bytes);

/// A crash or a full disk leaves the old file whole. A symbolic link is followed. Throws FileError.
void replace_file(std::string_view operation, const std::string& path, std::string_view bytes);

}  // namespace raddle
