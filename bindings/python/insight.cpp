// Explanations, traces, the log and profiles.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <mutex>

#include "bindings.h"
#include "choices.h"
#include "raddle/explain.h"
#include "raddle/profile.h"
#include "raddle/trace.h"

namespace raddle::python {
namespace {

constexpr Choices<ExplainFormat, 3> formats = {"format", {"text", "json", "dot"}};

/// Messages wait here for the main thread. A compiler's thread must not wait for the GIL, whose holder may be
/// waiting for it.
struct Mailbox {
  std::mutex mutex;
  std::deque<std::pair<LogLevel, std::string>> messages;
  bool is_due = false;
  PyObject* callback = nullptr;  ///< Under the GIL.
};

Mailbox& mailbox() {
  static auto* instance = new Mailbox;
  return *instance;
}

int deliver(void* /*nothing*/) {
  constexpr std::array names = {"debug", "info", "warning"};
  std::unique_lock lock(mailbox().mutex);
  const auto messages = std::exchange(mailbox().messages, {});
  mailbox().is_due = false;
  lock.unlock();
  for (const auto& [level, message] : messages) {
    const nb::object callback = nb::borrow(mailbox().callback);
    if (!callback.is_valid()) break;
    PyObject* result =
        PyObject_CallFunction(callback.ptr(), "sN", names[static_cast<int>(level)],
                              PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
    if (result == nullptr) PyErr_WriteUnraisable(callback.ptr());
    Py_XDECREF(result);
  }
  return 0;
}

void post(LogLevel level, std::string_view message) {
  const std::lock_guard lock(mailbox().mutex);
  mailbox().messages.emplace_back(level, message);
  if (!mailbox().is_due) mailbox().is_due = Py_AddPendingCall(deliver, nullptr) == 0;
}

void set_callback(const std::optional<nb::callable>& callback) {
  set_log_callback(callback ? post : LogCallback());
  deliver(nullptr);
  Py_XDECREF(std::exchange(mailbox().callback, callback ? callback->inc_ref().ptr() : nullptr));
}

/// A `Profile` that starts when it is entered.
struct ProfileBlock {
  std::unique_ptr<Profile> running;
  std::vector<ProfileRow> rows;
};

void bind_profile(nb::module_& module) {
  nb::class_<ProfileRow>(module, "ProfileRow",
                         "The launches of one kernel at one shape. Sizes and times are totals.")
      .def_ro("operations", &ProfileRow::operations, "Those that are fused in it.")
      .def_ro("variant", &ProfileRow::variant)
      .def_ro("device", &ProfileRow::device)
      .def_ro("shape", &ProfileRow::shape, "Of its iteration space.")
      .def_ro("dtype", &ProfileRow::dtype)
      .def_ro("calls", &ProfileRow::calls)
      .def_ro("seconds", &ProfileRow::seconds, "On the device.")
      .def_ro("bytes", &ProfileRow::bytes, "Each element that is read or written counts once.")
      .def_ro("flops", &ProfileRow::flops, "Of its matrix products.")
      .def_ro("bandwidth_share", &ProfileRow::bandwidth_share, "Its rate as a part of `measured_bandwidth`.")
      .def_ro("flops_share", &ProfileRow::flops_share, "Its rate as a part of `measured_flops`.");

  nb::class_<ProfileBlock>(
      module, "Profile",
      "Times every kernel that runs inside `with Profile() as profile:`. Afterwards it prints "
      "as a table.")
      .def(nb::init())
      .def(
          "__enter__",
          [](ProfileBlock& self) -> ProfileBlock& {
            std::unique_ptr<Profile> started;
            {
              const ReleasedGil released;
              started = std::make_unique<Profile>();
            }
            self = {std::move(started), {}};
            return self;
          },
          nb::rv_policy::none)
      .def(
          "__exit__",
          [](ProfileBlock& self, const nb::args&) {
            const std::unique_ptr<Profile> running = std::move(self.running);
            std::vector<ProfileRow> rows;
            if (const ReleasedGil released; running) rows = running->stop();
            self.rows = std::move(rows);
          },
          nb::sig("def __exit__(self, *exception: object) -> None"))
      .def_prop_ro(
          "rows", [](const ProfileBlock& self) { return self.rows; }, "The slowest first.")
      .def("__str__", [](const ProfileBlock& self) { return to_string(self.rows); });

  module.def(
      "measured_bandwidth",
      [](const std::optional<DeviceLike>& device) { return measured_bandwidth(resolve(device)); },
      "device"_a = nb::none(), without_gil,
      "The bytes that a large copy reads and writes in a second. The first call for a device measures it.");
  module.def(
      "measured_flops",
      [](DType dtype, const std::optional<DeviceLike>& device) {
        return measured_flops(dtype, resolve(device));
      },
      dtype_argument(), "device"_a = nb::none(), without_gil,
      "The multiplications and additions that a large matrix product does in a second.");
}

}  // namespace

void bind_insight(nb::module_& module) {
  module.def(
      "explain",
      [](const Tensor& x, bool ir, bool source, const std::string& format) {
        return explain(x, {ir, source, formats.parse("explain", format)});
      },
      "x"_a, nb::kw_only(), "ir"_a = false, "source"_a = false, "format"_a = "text", without_gil,
      "The kernels that a pending tensor waits for: their operations, variants and traffic, and why fusion "
      "stopped.\n\nIt runs nothing. `format` is 'text', 'json', or 'dot' for Graphviz.");
  module.def(
      "start_trace", [](const std::filesystem::path& path) { start_trace(path.string()); }, "path"_a,
      without_gil, "Writes what happens from now on in Chrome's JSON format, which Perfetto opens.");
  module.def("stop_trace", &stop_trace, without_gil, "Waits for the submitted work, and closes the file.");
  module.def(
      "set_log_callback", &set_callback, "callback"_a.none(),
      nb::sig("def set_log_callback(callback: collections.abc.Callable[[str, str], object] | None) -> None"),
      "Calls `callback(level, message)` on the main thread, with 'debug', 'info' or 'warning'. None stops "
      "it.");
  nb::module_::import_("atexit").attr("register")(module.attr("set_log_callback"), nb::none());
  bind_profile(module);
}

}  // namespace raddle::python
