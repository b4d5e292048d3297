#include "core/trace_span.h"

#include "core/format.h"
#include "core/json_text.h"
#include "core/nvtx.h"
#include "core/trace_file.h"

namespace raddle {

void TraceSpan::begin(const char* category, std::string_view name) {
  read_observer_variables();
  if ((observers & (tracing | annotating)) == 0) return;
  name_ = name;
  category_ = category;
  is_annotated_ = (observers & annotating) != 0;
  if (is_annotated_) nvtx::push(text("raddle {}: {}", category, name).c_str());
  start_ = trace::now();
}

void TraceSpan::add(std::string_view key, std::string_view value) {
  if (category_ != nullptr)
    arguments_ += text("{}\"{}\": {}", arguments_.empty() ? "" : ", ", key, json_string(value));
}

void TraceSpan::end() noexcept {
  if (is_annotated_) nvtx::pop();
  try {
    trace::write_span({}, category_, name_, start_, trace::now() - start_, arguments_);
  } catch (const std::exception&) {
    // A host that is out of memory loses one event.
  }
}

}  // namespace raddle
