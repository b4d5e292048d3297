#pragma once

#include <raddle/gguf.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "weights.h"

namespace examples::generate {

using rd::quant::QuantizedTensor;

/// `[outputs, inputs]`.
using Matrix = std::variant<rd::Tensor, QuantizedTensor>;

/// The same rows, with neighbours of one format joined. Quantised ones are GGUF's.
std::vector<Matrix> stacked(const std::vector<Matrix>& matrices);

/// A view of its rows, or a copy of its columns. A quantised one is GGUF's, and is cut between blocks.
Matrix part_of(const Matrix& matrix, Share share);

/// The weights of a Hugging Face folder or a GGUF file, whose matrices may be quantised there or on the way.
class Checkpoint {
 public:
  /// A `view` shows rows of an embedding that has been taken.
  enum class Role : std::uint8_t { layer, embedding, view };

  Checkpoint(const std::string& path, rd::Device device, std::optional<rd::DType> dtype,
             std::optional<rd::quant::Format> format, rd::quant::LinearOptions linear_options);

  bool is_gguf() const { return is_gguf_; }
  rd::DType dtype() const { return plain_.dtype(); }
  rd::quant::LinearOptions linear_options() const { return linear_options_; }
  std::int64_t bytes_taken() const { return plain_.bytes_taken() + further_bytes_; }

  // As `Weights` has them.
  bool contains(const std::string& name) const { return plain_.contains(name) || packed_.contains(name); }
  rd::Tensor take(const std::string& name, const rd::Shape& shape, std::optional<Share> share = {}) {
    return plain_.take(name, shape, share);
  }
  void require_none_under(const std::string& prefix) const;

  /// As `take`, but it stays quantised if the file has it so.
  Matrix take_matrix(const std::string& name, const rd::Shape& shape, std::optional<Share> share = {});
  /// `matrix` in the format that was asked for, if any, unless it is quantised already.
  Matrix quantized(const Matrix& matrix, Role role = Role::layer);

 private:
  /// Fills `packed_`, and gives the other tensors.
  Weights open_gguf(rd::Device device, std::optional<rd::DType> dtype);

  std::string path_;
  bool is_gguf_;
  std::optional<rd::quant::Format> format_;
  rd::quant::LinearOptions linear_options_;
  std::map<std::string, QuantizedTensor> packed_;
  Weights plain_;
  std::int64_t further_bytes_ = 0;
};

}  // namespace examples::generate
