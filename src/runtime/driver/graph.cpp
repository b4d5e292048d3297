#include "runtime/driver/graph.h"

#include "runtime/command_list.h"
#include "runtime/driver/stream.h"

namespace raddle::runtime::driver {
namespace {

/// On a stream of its own, since the caller's may be the legacy one, or have other work coming.
GraphHandle capture(const Context& context, const CommandList& commands) {
  const Api& api = context.api();
  const std::unique_ptr<CommandStream> stream = create_stream(context, false);
  auto* const handle = static_cast<StreamHandle>(stream->native_handle());
  const std::lock_guard lock(context.capturing);
  api.check(api.begin_capture(handle, CaptureMode::relaxed), "begin a graph");
  GraphHandle graph = nullptr;
  try {
    commands.play(*stream);
  } catch (const std::exception&) {
    if (api.succeeded(api.end_capture(handle, &graph))) api.succeeded(api.destroy_graph(graph));
    throw;
  }
  api.check(api.end_capture(handle, &graph), "end a graph");
  return graph;
}

class Graph final : public Replay {
 public:
  Graph(const Context& context, StreamHandle stream, const CommandList& commands)
      : context_(context), stream_(stream) {
    const Api& api = context.api();
    const ContextScope scope(context);
    GraphHandle graph = capture(context, commands);
    const Result result = api.ready_graph(&ready_, graph, GraphFlags::none);
    api.succeeded(api.destroy_graph(graph));
    api.check(result, "prepare a graph");
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() override {
    context_.clean_up_when_idle([&](const Api& api) { return api.destroy_ready_graph(ready_); });
  }

  void launch() override {
    const ContextScope scope(context_);
    context_.api().check(context_.api().launch_graph(ready_, stream_), "launch a graph");
  }

 private:
  const Context& context_;
  StreamHandle stream_;
  ReadyGraphHandle ready_ = nullptr;
};

}  // namespace

std::unique_ptr<Replay> prepare_graph(const Context& context, StreamHandle stream,
                                      const CommandList& commands) {
  return std::make_unique<Graph>(context, stream, commands);
}

}  // namespace raddle::runtime::driver
