#include "core/trace_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "core/fail.h"
#include "core/files.h"
#include "core/json_text.h"
#include "core/log.h"
#include "core/observers.h"

namespace raddle::trace {
namespace {

constexpr std::string_view ending = "\n]}\n";
constexpr std::size_t bytes_between_writes = 64 << 10;

struct File {
  /// Each write leaves a whole document behind, so that a crash loses only the last events.
  bool write_out(bool is_last) {
    const bool ends = is_last || is_seekable;
    if (ends) unwritten += ending;
    const bool is_written = write_all(descriptor, unwritten);
    if (ends && !is_last) lseek(descriptor, -std::ssize(ending), SEEK_CUR);
    unwritten.clear();
    return is_written;
  }

  void close() {
    observers &= ~tracing;
    ::close(std::exchange(descriptor, -1));
  }

  void append(std::string_view event) {
    unwritten.append(",\n").append(event);
    if (unwritten.size() < bytes_between_writes || write_out(false)) return;
    const int cause = errno;
    close();
    note(LogLevel::warning, "trace: stopped, since the file cannot be written: {}.", std::strerror(cause));
  }

  std::recursive_mutex mutex;
  int descriptor = -1;
  std::atomic<pid_t> process = 0;
  bool is_seekable = false;
  std::string unwritten;
  std::unordered_set<int> named_tracks;
};

File& file() {
  // Never destroyed: another thread may still be working at exit.
  static auto* instance = new File;
  return *instance;
}

/// Empty unless a file is open. A forked child leaves its parent's alone.
std::unique_lock<std::recursive_mutex> lock_open_file() {
  if (file().process != getpid()) return {};
  std::unique_lock lock(file().mutex);
  return file().descriptor >= 0 ? std::move(lock) : std::unique_lock<std::recursive_mutex>();
}

}  // namespace

double now() {
  using Clock = std::chrono::steady_clock;
  static const Clock::time_point origin = Clock::now();
  return std::chrono::duration<double, std::micro>(Clock::now() - origin).count();
}

void open_file(std::string_view operation, const std::string& path) {
  [[maybe_unused]] static const int closes_at_exit = std::atexit(close_file);
  require_path(operation, path);
  File& open = file();
  const std::lock_guard lock(open.mutex);
  close_file();
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) fail<FileError>("{}: cannot write {}: {}.", operation, path, std::strerror(errno));
  open.descriptor = descriptor;
  open.process = getpid();
  open.is_seekable = lseek(descriptor, 0, SEEK_CUR) >= 0;
  open.named_tracks.clear();
  open.unwritten = text(R"({{"traceEvents": [{{"ph": "M", "name": "process_name", "pid": {}, "tid": 0, )"
                        R"("args": {{"name": "raddle"}}}})",
                        getpid());
  if (!open.write_out(false)) {
    const int cause = errno;
    open.close();
    fail<FileError>("{}: cannot write {}: {}.", operation, path, std::strerror(cause));
  }
  observers |= tracing;
}

void close_file() {
  const auto lock = lock_open_file();
  if (!lock) return;
  file().write_out(true);
  file().close();
}

int new_track_id() {
  static std::atomic<int> count = 0;
  return ++count;
}

void write_span(const Track& track, std::string_view category, std::string_view name, double start,
                double microseconds, std::string_view arguments) {
  constinit static thread_local int own_id = 0;
  const auto lock = lock_open_file();
  if (!lock) return;
  if (track.id == 0 && own_id == 0) own_id = new_track_id();
  const int id = track.id != 0 ? track.id : own_id;
  const std::string place = text(R"("pid": {}, "tid": {})", getpid(), id);
  if (file().named_tracks.insert(id).second) {
    file().unwritten +=
        text(",\n{{\"ph\": \"M\", \"name\": \"thread_name\", {}, \"args\": {{\"name\": {}}}}}", place,
             json_string(track.name));
  }
  file().append(
      text(R"({{"ph": "X", "cat": "{}", "name": {}, {}, "ts": {:.3f}, "dur": {:.3f}, "args": {{{}}}}})",
           category, json_string(name), place, start, microseconds, arguments));
}

void write_memory(std::int64_t bytes_in_use, std::int64_t bytes_cached) noexcept {
  try {
    const auto lock = lock_open_file();
    if (!lock) return;
    file().append(
        text(R"({{"ph": "C", "cat": "memory", "name": "memory", "pid": {}, "tid": 0, "ts": {:.3f}, )"
             R"("args": {{"bytes_in_use": {}, "bytes_cached": {}}}}})",
             getpid(), now(), bytes_in_use, bytes_cached));
  } catch (const std::exception&) {
    // A host that is out of memory loses one point of the graph.
  }
}

}  // namespace raddle::trace
