#include "runtime/webgpu/batcher.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace raddle::runtime::webgpu {
namespace {

// An idle device gets a short batch, so that it starts soon. Each batch then buys time for a longer one.
constexpr std::size_t shortest_batch = 2;
constexpr std::size_t longest_batch = 64;

constexpr std::int64_t arguments_capacity = 128 << 10;
constexpr std::int64_t upload_piece = 16 << 20;
constexpr std::int64_t timestamp_bytes = sizeof(std::uint64_t);

/// Kernels only ever set shared words, and the host only clears them, so neither needs the other's zeros.
void merge_words(std::vector<std::int32_t>& shadow, const std::byte* from_device) {
  for (std::size_t i = 0; i < shadow.size(); ++i) {
    std::int32_t word = 0;
    std::memcpy(&word, from_device + i * sizeof word, sizeof word);
    if (word != 0) shadow[i] = word;
  }
}

}  // namespace

Batcher::Batcher(Context& context)
    : context_(context),
      arguments_buffer_(context.create_buffer(arguments_capacity, usage::uniform | usage::copy_destination)),
      groups_(context, *arguments_buffer_),
      flights_(context),
      batch_limit_(shortest_batch) {
  if (!context.has(Feature::timestamps)) return;
  clock_buffer_ = context.create_buffer(timestamp_bytes, usage::query_resolve | usage::copy_source);
  const QuerySetDescriptor descriptor{.count = 1};
  context.check("make a timer", [&] { clock_.reset(api().create_queries(context.device(), &descriptor)); });
}

void Batcher::use(Buffer& buffer) {
  const std::uint64_t open = flights_.submitted() + 1;
  if (buffer.last_batch != open && !buffer.shadow.empty()) shadowed_.push_back(&buffer);
  buffer.last_batch = open;
  uses_foreign_buffer_ |= buffer.is_foreign;
}

void Batcher::dispatch(const Pipeline& pipeline, std::span<Buffer* const> buffers,
                       std::span<const std::byte> arguments, std::uint32_t width, std::uint32_t height) {
  context_.require_no_known_loss();
  const auto next_offset = [&] {
    return round_up(std::ssize(arguments_), context_.limits().uniform_alignment);
  };
  if (next_offset() + pipeline.argument_bytes > arguments_capacity) submit();
  BindGroupHandle group = groups_.find(pipeline, buffers);
  const std::int64_t offset = next_offset();
  arguments_.resize(offset + pipeline.argument_bytes);
  std::copy(arguments.begin(), arguments.end(), arguments_.begin() + offset);
  commands_.emplace_back(
      Dispatch{pipeline.handle.get(), group, static_cast<std::uint32_t>(offset), width, height});
  for (Buffer* buffer : buffers) use(*buffer);
  submit_if_due();
}

void Batcher::copy(Place destination, Place source, std::int64_t bytes) {
  commands_.emplace_back(Copy{destination.buffer.handle.get(), destination.offset, source.buffer.handle.get(),
                              source.offset, bytes});
  use(destination.buffer);
  use(source.buffer);
  submit_if_due();
}

void Batcher::clear(Place destination, std::int64_t bytes) {
  commands_.emplace_back(Copy{destination.buffer.handle.get(), destination.offset, nullptr, 0, bytes});
  use(destination.buffer);
  submit_if_due();
}

void Batcher::write(Place destination, const void* source, std::int64_t bytes) {
  // The queue's writes run ahead of the next batch.
  if (is_open(destination.buffer.last_batch)) submit();
  for (std::int64_t done = 0; done < bytes; done += upload_piece) {
    const std::int64_t piece = std::min(upload_piece, bytes - done);
    context_.check("copy to the device", [&] {
      api().write(context_.queue(), destination.buffer.handle.get(), destination.offset + done,
                  static_cast<const std::byte*>(source) + done, piece);
    });
    // Each write has staging memory of its own, however little it holds.
    constexpr std::int64_t least_cost = 64 << 10;
    uploaded_bytes_ += std::max(piece, least_cost);
    if (uploaded_bytes_ >= upload_piece) submit();
  }
}

void Batcher::add_readback(Place source, std::int64_t bytes, Readback::Reader reader) {
  Readback& readback =
      readbacks_.emplace_back(Readback{flights_.take_staging(bytes), bytes, std::move(reader)});
  commands_.emplace_back(
      Copy{readback.staging->handle.get(), 0, source.buffer.handle.get(), source.offset, bytes});
}

void Batcher::read(Place source, std::int64_t bytes, Readback::Reader reader) {
  add_readback(source, bytes, std::move(reader));
  use(source.buffer);
}

void Batcher::read_clock(Readback::Reader reader) {
  commands_.emplace_back(Timestamp{});
  add_readback({*clock_buffer_}, timestamp_bytes, std::move(reader));
  // Gaps between batches would count as the work's time.
  batch_limit_ = longest_batch;
}

void Batcher::retire(std::unique_ptr<Buffer> buffer) {
  if (!buffer->is_foreign) groups_.forget(*buffer);
  if (is_open(buffer->last_batch)) retired_.push_back(std::move(buffer));
  if (commands_.empty()) groups_.release_dropped();
}

void Batcher::submit_if_due() {
  // The renderer's own next submission must find our work on its buffer ahead of it.
  if (commands_.size() < batch_limit_ && !uses_foreign_buffer_) return;
  batch_limit_ = std::min(2 * batch_limit_, longest_batch);
  submit();
}

Owned<CommandBufferHandle> Batcher::encode() {
  const Api& calls = api();
  if (!arguments_.empty())
    calls.write(context_.queue(), arguments_buffer_->handle.get(), 0, arguments_.data(), arguments_.size());
  const Owned<CommandEncoderHandle> encoder(calls.create_encoder(context_.device(), nullptr));
  Owned<ComputePassEncoderHandle> pass;
  const auto end_pass = [&] {
    if (pass) calls.end_pass(std::exchange(pass, nullptr).get());
  };
  for (const auto& command : commands_) {
    if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
      if (!pass) pass.reset(calls.begin_pass(encoder.get(), nullptr));
      calls.set_pipeline(pass.get(), dispatch->pipeline);
      calls.set_group(pass.get(), 0, dispatch->group, 1, &dispatch->arguments_offset);
      calls.dispatch(pass.get(), dispatch->width, dispatch->height, 1);
      continue;
    }
    end_pass();
    if (const auto* copy = std::get_if<Copy>(&command); copy == nullptr) {
      // Only a pass can write a timestamp.
      const TimestampWrites writes{.queries = clock_.get(), .at_end = 0};
      const ComputePassDescriptor descriptor{.timestamps = &writes};
      pass.reset(calls.begin_pass(encoder.get(), &descriptor));
      end_pass();
      calls.resolve_queries(encoder.get(), clock_.get(), 0, 1, clock_buffer_->handle.get(), 0);
    } else if (copy->source == nullptr) {
      calls.clear(encoder.get(), copy->destination, copy->destination_offset, copy->bytes);
    } else {
      calls.copy(encoder.get(), copy->source, copy->source_offset, copy->destination,
                 copy->destination_offset, copy->bytes);
    }
  }
  end_pass();
  return Owned<CommandBufferHandle>(calls.finish(encoder.get(), nullptr));
}

void Batcher::submit(std::span<const CommandBufferHandle> after) {
  context_.require_no_known_loss();
  if (!has_open_batch() && after.empty()) return;
  try {
    submit_batch(after);
  } catch (const std::exception& error) {
    // Later work would read results that never came, and readers may point to memory that is about to go.
    context_.require_alive();
    context_.lose(text("a batch of work was dropped: {}", error.what()));
  }
}

void Batcher::submit_batch(std::span<const CommandBufferHandle> after) {
  for (; !shadowed_.empty(); shadowed_.pop_back()) {
    Buffer& words = *shadowed_.back();
    add_readback({words}, words.size, [&words](const std::byte* data) { merge_words(words.shadow, data); });
    commands_.emplace_back(Copy{words.handle.get(), 0, nullptr, 0, words.size});
  }
  Owned<CommandBufferHandle> ours;
  if (!commands_.empty()) context_.check("record commands", [&] { ours = encode(); });
  std::vector<CommandBufferHandle> all(after.begin(), after.end());
  if (ours) all.insert(all.begin(), ours.get());

  commands_.clear();
  arguments_.clear();
  retired_.clear();
  groups_.release_dropped();
  uses_foreign_buffer_ = false;
  flights_.submit(all, std::exchange(readbacks_, {}), std::exchange(uploaded_bytes_, 0));
}

bool Batcher::is_done(std::uint64_t batch) { return !is_open(batch) && flights_.is_done(batch); }

void Batcher::wait(std::uint64_t batch) {
  if (is_open(batch)) submit();
  flights_.wait(batch);
  if (batch == latest()) batch_limit_ = shortest_batch;
}

}  // namespace raddle::runtime::webgpu
