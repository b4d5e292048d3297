#pragma once

#include <cstdint>

#include "raddle/tensor.h"

// Every real dtype sorts. NaN counts as greater than every number, so it comes last, or first when
// descending.

namespace raddle {

struct SortOptions {
  bool descending = false;
};

/// The elements in order along `axis`, each with all its bits. -0 counts as less than +0.
RADDLE_API Tensor sort(const Tensor& x, int axis = -1, SortOptions options = {});
/// The int64 positions that put `axis` in order. Equal elements keep their order, in either direction.
RADDLE_API Tensor argsort(const Tensor& x, int axis = -1, SortOptions options = {});

struct TopKOptions {
  bool largest = true;
};

struct TopK {
  Tensor values;
  Tensor indices;  ///< int64.
};

/// The `k` largest or smallest elements along `axis`, the most extreme first. Of equal ones, the earliest
/// wins.
RADDLE_API TopK top_k(const Tensor& x, std::int64_t k, int axis = -1, TopKOptions options = {});

struct SearchOptions {
  bool right = false;  ///< A value goes after the elements that equal it, instead of before them.
  Tensor sorter = {};  ///< If defined, the positions that put `sorted` in order.
};

/// The int64 positions at which `values` would have to be inserted to keep `sorted` ascending. If `sorted`
/// has several axes, each of its rows is searched for the same row of `values`.
RADDLE_API Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchOptions& options = {});

}  // namespace raddle
