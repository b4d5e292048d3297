#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "raddle/export.h"

namespace raddle {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 64;

/// A list of integers with one entry for each axis. Up to six entries take no heap memory.
class RADDLE_API Shape {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> values) { assign(values.begin(), values.size()); }
  explicit Shape(std::span<const std::int64_t> values) { assign(values.data(), values.size()); }
  Shape(const Shape& other) { assign(other.data(), other.size_); }
  Shape(Shape&& other) noexcept { take(other); }
  Shape& operator=(const Shape& other) {
    if (this != &other) assign(other.data(), other.size_);
    return *this;
  }
  Shape& operator=(Shape&& other) noexcept {
    if (this != &other) take(other);
    return *this;
  }
  ~Shape() { delete[] heap_; }

  /// `count` copies of `value`.
  static Shape filled(int count, std::int64_t value) {
    Shape shape;
    shape.reserve(count);
    shape.size_ = count;
    std::fill_n(shape.data(), count, value);
    return shape;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* data() { return heap_ != nullptr ? heap_ : local_; }
  const std::int64_t* data() const { return heap_ != nullptr ? heap_ : local_; }
  iterator begin() { return data(); }
  iterator end() { return data() + size_; }
  const_iterator begin() const { return data(); }
  const_iterator end() const { return data() + size_; }
  std::int64_t& operator[](std::ptrdiff_t axis) { return data()[axis]; }
  std::int64_t operator[](std::ptrdiff_t axis) const { return data()[axis]; }
  std::int64_t& back() { return data()[size_ - 1]; }
  std::int64_t back() const { return data()[size_ - 1]; }

  void clear() { size_ = 0; }
  void push_back(std::int64_t value) {
    reserve(size_ + 1);
    data()[size_++] = value;
  }
  void pop_back() { --size_; }
  void insert(int axis, std::int64_t value) {
    push_back(value);
    std::rotate(begin() + axis, end() - 1, end());
  }
  void erase(int axis) {
    std::copy(begin() + axis + 1, end(), begin() + axis);
    --size_;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  static constexpr int local_capacity = 6;

  void reserve(int count) {
    if (count > capacity_) grow(count);
  }
  void grow(int count);
  void assign(const std::int64_t* values, std::size_t count) {
    reserve(static_cast<int>(count));
    size_ = static_cast<int>(count);
    std::int64_t* target = data();
    for (std::size_t i = 0; i < count; ++i) target[i] = values[i];
  }
  void take(Shape& other) noexcept {
    std::swap(heap_, other.heap_);
    std::swap(capacity_, other.capacity_);
    std::copy_n(other.local_, local_capacity, local_);
    size_ = other.size_;
    other.size_ = 0;
  }

  std::int64_t local_[local_capacity] = {};
  std::int64_t* heap_ = nullptr;
  int size_ = 0;
  int capacity_ = local_capacity;
};

/// The distance between neighbours along each axis, in elements. Entries may be zero or negative.
using Strides = Shape;

/// Prints as `[2, 3]`.
RADDLE_API std::string to_string(const Shape& shape);

/// The shape that both `a` and `b` broadcast to. Throws ValueError if there is none.
RADDLE_API Shape broadcast_shapes(const Shape& a, const Shape& b);

/// A choice of axes: one, several, or all of them. Negative axes count from the end.
class Axes {
 public:
  /// Every axis.
  Axes() = default;
  Axes(int axis) : list_{axis}, all_(false) {}
  Axes(std::initializer_list<std::int64_t> axes) : list_(axes), all_(false) {}
  explicit Axes(std::span<const std::int64_t> axes) : list_(axes), all_(false) {}

  bool is_all() const { return all_; }
  const Shape& list() const { return list_; }

 private:
  Shape list_;
  bool all_ = true;
};

}  // namespace raddle
