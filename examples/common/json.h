#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "common.h"

namespace examples {

/// Fails with the path and the cause.
std::string read_file(const std::string& path);

/// A value in a JSON file, whose errors name the file and the key. A key that is missing or null gives an
/// absent value, for which the readers return their fallback or, without one, fail.
class Json {
 public:
  /// Reads a file that holds an object.
  static Json read(const std::string& path);
  /// An object that was made from the file at `path`.
  static Json of(const std::string& path, nlohmann::json object);

  explicit operator bool() const { return value_ != nullptr; }
  bool is_list() const;
  bool is_text() const;
  std::string_view key() const { return key_; }

  /// `key` must outlive the result.
  Json operator[](std::string_view key) const;
  /// Itself; fails if absent.
  Json required() const;
  /// The entries of a list or the members of an object; none if absent.
  std::vector<Json> children() const;

  std::string_view text() const;
  std::string_view text(std::string_view fallback) const { return *this ? text() : fallback; }
  double number() const;
  /// A finite number above zero.
  double positive_number() const;
  double positive_number(double fallback) const { return *this ? positive_number() : fallback; }
  /// A whole number from 1 up to 2^31 - 1, so that a product of two cannot overflow.
  std::int64_t size() const { return whole_number(1); }
  std::int64_t size(std::int64_t fallback) const { return *this ? size() : fallback; }
  /// A whole number from `least` up to 2^31 - 1.
  std::int32_t whole_number(std::int32_t least = 0) const;
  bool flag(bool fallback = false) const;

  /// Fails with the file, the key and the value, followed by `complaint`.
  [[noreturn]] void reject(std::string_view complaint) const;

 private:
  struct Document;
  Json(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string_view key);

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string_view key_;
};

}  // namespace examples
