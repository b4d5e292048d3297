#include "runtime/webgpu/transfers.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "ir/builder.h"
#include "ir/passes.h"

namespace raddle::runtime::webgpu {
namespace {

constexpr int kernel_threads = 256;
constexpr std::int64_t download_piece = 8 << 20;

ir::Kernel transfer_kernel(DType element, bool copies) {
  ir::Builder builder(copies ? "copy" : "fill", kernel_threads);
  const ir::Value first = builder.group_id(int64) * kernel_threads;
  const ir::Value index = first + ir::cast(builder.thread_id(), int64);
  builder.when(index < builder.argument(0, int64), [&] {
    const ir::Value value = copies ? builder.global(1, element).load(index) : builder.argument(1, element);
    builder.global(0, element).store(index, value);
  });
  return ir::finalize(builder.take());
}

/// Whether a copy command may start here. One on a renderer's buffer never may: if that has been destroyed,
/// wgpu-native finds out only when it submits.
bool suits_commands(const Binding& place) {
  return !buffer_of(place).is_foreign && place.offset % word_bytes == 0;
}

/// Whether whole words can be written: what follows an allocation's last byte is nobody's.
bool takes_words(const Binding& destination, std::int64_t bytes) {
  return suits_commands(destination) &&
         (bytes % word_bytes == 0 || destination.offset + bytes == destination.size);
}

Place place_of(const Binding& binding, std::int64_t further = 0) {
  return {buffer_of(binding), binding.offset + further};
}

}  // namespace

void Transfers::run_kernel(const Binding& destination, const Binding* source, std::uint8_t byte,
                           std::int64_t bytes) {
  const bool copies = source != nullptr;
  const std::array bindings = {destination, copies ? *source : destination};
  const DType element = (bindings[0].offset | bindings[1].offset | bytes) % word_bytes == 0 ? uint32 : uint8;
  auto kernel = kernels_.find({element, copies});
  if (kernel == kernels_.end())
    kernel = kernels_.try_emplace({element, copies}, transfer_kernel(element, copies), target_).first;
  const std::int64_t count = bytes / size_of(element);
  const std::array scalars = {static_cast<std::uint64_t>(count), byte * std::uint64_t{0x01010101}};
  kernel->second.launch(
      context_, batcher_,
      {.groups = ceil_div(count, kernel_threads), .bindings = bindings, .scalars = scalars});
}

void Transfers::with_temporary(std::int64_t bytes, FunctionRef<void(const Binding&)> use) {
  std::unique_ptr<Buffer> buffer = context_.create_buffer(round_up(bytes, 16), tensor_usage);
  try {
    use({buffer.get(), 0, bytes});
  } catch (...) {
    batcher_.retire(std::move(buffer));
    throw;
  }
  batcher_.retire(std::move(buffer));
}

void Transfers::upload(const Binding& destination, const void* source, std::int64_t bytes) {
  if (bytes == 0) return;
  if (!takes_words(destination, bytes)) {
    return with_temporary(bytes, [&](const Binding& temporary) {
      upload(temporary, source, bytes);
      run_kernel(destination, &temporary, 0, bytes);
    });
  }
  const std::int64_t whole = bytes - bytes % word_bytes;
  batcher_.write(place_of(destination), source, whole);
  if (whole == bytes) return;
  std::array<std::byte, word_bytes> last = {};
  std::memcpy(last.data(), static_cast<const std::byte*>(source) + whole, bytes - whole);
  batcher_.write(place_of(destination, whole), last.data(), word_bytes);
}

void Transfers::start_download(const Binding& source, std::int64_t bytes, Readback::Reader reader) {
  if (buffer_of(source).is_foreign) {
    return with_temporary(bytes, [&](const Binding& temporary) {
      run_kernel(temporary, &source, 0, bytes);
      start_download(temporary, bytes, std::move(reader));
    });
  }
  const std::int64_t lead = source.offset % word_bytes;
  batcher_.read(place_of(source, -lead), round_up(lead + bytes, word_bytes),
                [lead, reader = std::move(reader)](const std::byte* data) { reader(data + lead); });
}

void Transfers::download(void* destination, const Binding& source, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes;) {
    const Binding rest = {source.memory, source.offset + done, source.size};
    const std::int64_t piece = std::min(download_piece - rest.offset % word_bytes, bytes - done);
    std::byte* to = static_cast<std::byte*>(destination) + done;
    start_download(rest, piece, [=](const std::byte* data) { std::memcpy(to, data, piece); });
    batcher_.wait(batcher_.latest());
    done += piece;
  }
}

void Transfers::copy(const Binding& destination, const Binding& source, std::int64_t bytes) {
  if (bytes == 0) return;
  if (takes_words(destination, bytes) && suits_commands(source) && destination.memory != source.memory)
    return batcher_.copy(place_of(destination), place_of(source), round_up(bytes, word_bytes));
  run_kernel(destination, &source, 0, bytes);
}

void Transfers::fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) {
  if (bytes == 0) return;
  if (!takes_words(destination, bytes)) return run_kernel(destination, nullptr, byte, bytes);
  if (byte == 0) return batcher_.clear(place_of(destination), round_up(bytes, word_bytes));
  run_kernel(destination, nullptr, byte, round_up(bytes, word_bytes));
}

}  // namespace raddle::runtime::webgpu
