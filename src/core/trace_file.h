#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The trace, in Chrome's JSON format. Any thread may write, and nothing happens while no file is open.

namespace raddle::trace {

/// Microseconds on the trace's clock.
double now();

/// Closes any other first. `operation` names the error.
void open_file(std::string_view operation, const std::string& path);
void close_file();

/// A line in the picture. The default is the calling thread's.
struct Track {
  int id = 0;
  std::string name = "thread";
};
int new_track_id();

/// `arguments` are the members of a JSON object, or empty.
void write_span(const Track& track, std::string_view category, std::string_view name, double start,
                double microseconds, std::string_view arguments = {});
void write_memory(std::int64_t bytes_in_use, std::int64_t bytes_cached) noexcept;

}  // namespace raddle::trace
