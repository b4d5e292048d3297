#pragma once

#include <span>

#include "core/format.h"
#include "raddle/lease.h"
#include "runtime/backend.h"

// The part of a renderer bridge that knows no graphics API. A bridge adds the handles and the submission.

namespace raddle::interop {

template <typename... Arguments>
[[noreturn]] void refuse(Refusal refusal, std::string_view pattern, const Arguments&... arguments) {
  throw BridgeError(refusal, text(pattern, arguments...));
}

/// The renderer's device, and what its API demands of a storage binding.
struct Renderer {
  Device device;
  std::int64_t offset_alignment = 0;
  std::int64_t max_binding_bytes = 0;
};

/// Checks `tensor`, and puts the work that it waits for on its stream. It waits for no GPU, so it throws only
/// those failures of that work that are known already.
Lease export_tensor(const Renderer& renderer, const Tensor& tensor, const Shape& expected_shape,
                    const ExportOptions& options);

[[noreturn]] void refuse_quantized();

/// The backend's handle of the leased allocation, and the offset of the first element in it.
runtime::Binding binding_of(const Lease& lease);

/// The stream that computes the leased values. A bridge must get its work to the GPU before the renderer's.
runtime::CommandStream& stream_of(const Lease& lease);

/// Keeps the leased allocations unchanged and unused until `finished` is done, whatever handles go. Raddle's
/// later calls on the device release them. Waits for the oldest marker if very many are outstanding.
void pin(std::span<const Lease> leases, const std::shared_ptr<runtime::Marker>& finished);

/// A renderer's buffer as its backend sees it.
struct ForeignBuffer {
  void* memory = nullptr;  ///< What the backend's streams take as `Binding::memory`.
  std::int64_t size = 0;
  bool has_storage_usage = false;
  std::uint64_t identity = 0;        ///< The API's own handle, which tells when two wraps share a buffer.
  std::shared_ptr<void> owner = {};  ///< Keeps `memory` valid. Released once the GPU has finished with it.
};

/// A row-major tensor over `buffer`, with no copy. Raddle writes there only in `eval_into`.
Tensor wrap_buffer(const Renderer& renderer, ForeignBuffer buffer, const Shape& shape,
                   const WrapOptions& options);

}  // namespace raddle::interop
