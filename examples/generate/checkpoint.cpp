#include "checkpoint.h"

#include <raddle/raddle.h>

#include <utility>

namespace examples::generate {
namespace {

using rd::quant::Format;

std::optional<Format> format_of(const Matrix& matrix) {
  const auto* packed = std::get_if<QuantizedTensor>(&matrix);
  return packed != nullptr ? std::optional(packed->format()) : std::nullopt;
}

}  // namespace

std::vector<Matrix> stacked(const std::vector<Matrix>& matrices) {
  std::vector<Matrix> joined;
  for (auto at = matrices.begin(); at != matrices.end();) {
    const std::optional<Format> format = format_of(*at);
    std::vector<rd::Tensor> rows;
    for (; at != matrices.end() && format_of(*at) == format; ++at)
      rows.push_back(format ? std::get<QuantizedTensor>(*at).data() : std::get<rd::Tensor>(*at));
    const rd::Tensor all = rows.size() == 1 ? rows[0] : rd::concat(rows);
    rd::eval(all);
    joined.push_back(format ? Matrix(rd::quant::from_packed(all, *format)) : Matrix(all));
  }
  return joined;
}

Matrix part_of(const Matrix& matrix, Share share) {
  const auto* packed = std::get_if<QuantizedTensor>(&matrix);
  if (packed == nullptr) return rd::contiguous(share.of(std::get<rd::Tensor>(matrix)));
  if (share.axis == 1) {
    const std::int64_t block = packed->block_size()[1];
    if (share.first % block != 0 || share.stop % block != 0) {
      fail("this many ranks would cut through the blocks of a ", name_of(packed->format()),
           " matrix, which has ", packed->shape()[1], " columns in blocks of ", block, ". Start fewer.");
    }
    const std::int64_t block_bytes = packed->data().shape(1) / (packed->shape()[1] / block);
    share = {1, share.first / block * block_bytes, share.stop / block * block_bytes};
  }
  return rd::quant::from_packed(rd::contiguous(share.of(packed->data())), packed->format());
}

Checkpoint::Checkpoint(const std::string& path, rd::Device device, std::optional<rd::DType> dtype,
                       std::optional<Format> format, rd::quant::LinearOptions linear_options)
    : path_(path),
      is_gguf_(rd::is_gguf(path)),
      format_(format),
      linear_options_(linear_options),
      plain_(is_gguf_ ? open_gguf(device, dtype) : Weights(path, device, dtype)) {}

Weights Checkpoint::open_gguf(rd::Device device, std::optional<rd::DType> dtype) {
  std::map<std::string, rd::Tensor> plain;
  for (auto& [name, tensor] : rd::load_gguf(path_, rd::Device::cpu()).tensors) {
    if (format_of(tensor)) {
      packed_.emplace(name, std::get<QuantizedTensor>(std::move(tensor)));
    } else {
      plain.emplace(name, std::get<rd::Tensor>(std::move(tensor)));
    }
  }
  // Such a file does not say what the model was trained in, and some overflow float16.
  if (!dtype && !packed_.empty() && device != rd::Device::cpu()) dtype = rd::bfloat16;
  return {path_, "its metadata", std::move(plain), device, dtype};
}

void Checkpoint::require_none_under(const std::string& prefix) const {
  plain_.require_none_under(prefix);
  const auto next = packed_.lower_bound(prefix);
  if (next != packed_.end() && next->first.starts_with(prefix))
    fail(path_, ": the checkpoint has ", next->first, ", which its metadata does not call for");
}

Matrix Checkpoint::take_matrix(const std::string& name, const rd::Shape& shape, std::optional<Share> share) {
  const auto entry = packed_.extract(name);
  if (entry.empty()) return plain_.take(name, shape, share);
  plain_.require_shape(name, entry.mapped().shape(), shape);
  const QuantizedTensor part =
      share ? std::get<QuantizedTensor>(part_of(entry.mapped(), *share)) : entry.mapped();
  further_bytes_ += part.nbytes();
  return part.to_device(plain_.device());
}

Matrix Checkpoint::quantized(const Matrix& matrix, Role role) {
  const auto* plain = std::get_if<rd::Tensor>(&matrix);
  if (plain == nullptr || !format_) return matrix;
  // The logits suffer most from 4 bits.
  QuantizedTensor packed =
      *format_ == Format::int4 && role == Role::layer
          ? rd::quant::quantize(*plain, Format::int4, {.group_size = 32, .symmetric = false})
          : rd::quant::quantize(*plain, Format::int8);
  rd::Stream::current(packed.device()).flush();
  further_bytes_ += packed.nbytes() - (role == Role::view ? 0 : plain->size() * rd::size_of(plain->dtype()));
  return packed;
}

}  // namespace examples::generate
