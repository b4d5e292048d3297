#pragma once

#include <bit>
#include <complex>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "raddle/tensor.h"

namespace raddle::ops {

/// All that a table of constants depends on.
struct TableKey {
  std::string_view name;  ///< A literal.
  Device device;
  DType dtype;
  Shape numbers;  ///< A float is given by `key_bits`.

  friend bool operator==(const TableKey&, const TableKey&) = default;
};

inline std::int64_t key_bits(double number) { return std::bit_cast<std::int64_t>(number); }

/// What `make` gives, or gave to a recent call with the same key.
Tensor cached_table(const TableKey& key, FunctionRef<Tensor()> make);

/// `values` in the key's dtype and on its device. They are rounded on the host, since a device may lack
/// float64.
Tensor upload_table(const TableKey& key, const std::vector<double>& values);
Tensor upload_table(const TableKey& key, const std::vector<std::complex<double>>& values);

}  // namespace raddle::ops
