#include "json.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

namespace examples {
namespace {

nlohmann::json parse(const std::string& path) {
  const std::string content = read_file(path);
  if (content.starts_with("version https://git-lfs")) {
    fail(path, ": it is a Git LFS pointer, not the data. Run `git lfs pull`.");
  }
  if (content.starts_with('<')) fail(path, ": it is an HTML page, not JSON. Download it again.");
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")) {
    fail(path, ": it is UTF-16. Save it as UTF-8.");
  }
  try {
    return nlohmann::json::parse(content);
  } catch (const nlohmann::json::parse_error& error) {
    if (error.byte > content.size()) fail(path, ": the file is cut off. Download it again.");
    fail(path, ": it is not valid JSON, on line ",
         1 + std::count(content.data(), content.data() + error.byte - 1, '\n'));
  } catch (const nlohmann::json::out_of_range&) {
    fail(path, ": it has a number that is out of range");
  }
}

}  // namespace

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path, ": ", std::generic_category().message(errno));
  if (!std::filesystem::is_regular_file(path)) fail(path, ": it is not a regular file");
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

struct Json::Document {
  std::string path;
  nlohmann::json root;
};

Json::Json(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string_view key)
    : document_(std::move(document)),
      value_(value == nullptr || value->is_null() ? nullptr : value),
      key_(key) {}

Json Json::read(const std::string& path) { return of(path, parse(path)); }

Json Json::of(const std::string& path, nlohmann::json object) {
  const auto document = std::make_shared<const Document>(Document{path, std::move(object)});
  if (!document->root.is_object()) fail(path, ": it should hold a JSON object");
  return {document, &document->root, ""};
}

bool Json::is_list() const { return *this && value_->is_array(); }
bool Json::is_text() const { return *this && value_->is_string(); }

Json Json::operator[](std::string_view key) const {
  if (!*this) return {document_, nullptr, key};
  if (!value_->is_object()) reject("should be an object");
  const auto found = value_->find(key);
  return {document_, found == value_->end() ? nullptr : &*found, key};
}

Json Json::required() const {
  if (!*this) fail(document_->path, ": \"", key_, "\" is missing");
  return *this;
}

std::vector<Json> Json::children() const {
  std::vector<Json> children;
  if (!*this) return children;
  if (!value_->is_structured()) reject("should be a list or an object");
  children.reserve(value_->size());
  for (auto at = value_->begin(); at != value_->end(); ++at) {
    children.push_back({document_, &*at, value_->is_object() ? std::string_view(at.key()) : key_});
  }
  return children;
}

std::string_view Json::text() const {
  if (!is_text()) reject("should be a string");
  return value_->get_ref<const std::string&>();
}

double Json::number() const {
  if (!*this || !value_->is_number()) reject("should be a number");
  return value_->get<double>();
}

double Json::positive_number() const {
  if (!*this || !value_->is_number() || value_->get<double>() <= 0) reject("should be a number above 0");
  return value_->get<double>();
}

std::int32_t Json::whole_number(std::int32_t least) const {
  const double number = *this && value_->is_number() ? value_->get<double>() : std::nan("");
  if (number != std::floor(number) || number < least || number > std::numeric_limits<std::int32_t>::max()) {
    reject("should be a whole number from " + std::to_string(least) + " to 2^31 - 1");
  }
  return static_cast<std::int32_t>(number);
}

bool Json::flag(bool fallback) const {
  if (!*this) return fallback;
  if (!value_->is_boolean()) reject("should be true or false");
  return value_->get<bool>();
}

void Json::reject(std::string_view complaint) const {
  const std::string shown =
      required().value_->is_primitive()
          ? ": " + value_->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)
          : "";
  fail(document_->path, ": \"", key_, '"', shown, ' ', complaint);
}

}  // namespace examples
