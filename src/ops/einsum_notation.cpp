// Reads an equation.

#include <bit>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "ops/einsum_network.h"

namespace raddle {
namespace {

class EquationReader {
 public:
  explicit EquationReader(std::string_view equation) : equation_(equation) {}

  bool take(std::string_view token) {
    while (place_ < equation_.size() &&
           std::string_view(" \t\r\n").find(equation_[place_]) != std::string::npos)
      ++place_;
    if (!equation_.substr(place_).starts_with(token)) return false;
    place_ += token.size();
    return true;
  }

  bool is_done() { return take("") && place_ == equation_.size(); }

  Labels labels() {
    Labels found;
    while (!is_done()) {
      const auto letter = static_cast<unsigned char>(equation_[place_]);
      if (take("...")) {
        found.push_back(ellipsis_label);
      } else if (letter >= 0x80 || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z')) {
        found.push_back(character());
      } else {
        break;
      }
    }
    return found;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    constexpr std::size_t most_shown = 200;
    fail<ValueError>("einsum: {} at byte {} of '{}{}'.", cause, place_, equation_.substr(0, most_shown),
                     equation_.size() > most_shown ? "..." : "");
  }

 private:
  /// Its UTF-8 bytes as one number, which sorts as the code point does.
  std::int64_t character() {
    const auto byte = [&] { return static_cast<unsigned char>(equation_[place_]); };
    std::int64_t value = byte();
    const int length = std::countl_one(byte());
    if (length == 1 || length > 4) refuse("the text is not UTF-8");
    ++place_;
    for (int i = 1; i < length; ++i, ++place_) {
      if (place_ == equation_.size() || std::countl_one(byte()) != 1) refuse("the text is not UTF-8");
      value = value << 8 | byte();
    }
    return value;
  }

  std::string_view equation_;
  std::size_t place_ = 0;
};

}  // namespace

Subscripts::Subscripts(std::string_view equation) : has_letters_(true) {
  EquationReader reader(equation);
  // The members of the open groups. A group is ~position until the operands have been counted.
  std::vector<std::vector<int>> open(1);
  do {
    while (reader.take("(")) open.emplace_back();
    open.back().push_back(static_cast<int>(inputs_.size()));
    inputs_.push_back(reader.labels());
    while (open.size() > 1 && reader.take(")")) {
      groups_.push_back(std::move(open.back()));
      open.pop_back();
      open.back().push_back(-static_cast<int>(groups_.size()));
    }
  } while (reader.take(","));
  if (open.size() > 1) reader.refuse("expected a letter, '...', ',' or ')'");
  if (reader.take("->")) output_ = reader.labels();
  if (!reader.is_done())
    reader.refuse(output_ ? "expected a letter or '...'" : "expected a letter, '...', ',' or '->'");

  if (!groups_.empty()) groups_.push_back(std::move(open.back()));
  for (std::vector<int>& group : groups_) {
    for (int& member : group) member = member < 0 ? static_cast<int>(inputs_.size()) + ~member : member;
  }
}

std::string SubscriptsAccess::name_of(const Subscripts& subscripts, std::int64_t label) {
  if (label == ellipsis_label) return "'...'";
  if (!subscripts.has_letters_) return std::to_string(label);
  std::string letter;
  for (; label != 0; label >>= 8) letter.insert(letter.begin(), static_cast<char>(label & 0xff));
  return text("'{}'", letter);
}

ops::Groups ops::groups_of(const Subscripts& subscripts, const std::optional<EinsumPath>& path) {
  const std::size_t operands = SubscriptsAccess::inputs(subscripts).size();
  Groups groups = SubscriptsAccess::groups(subscripts);
  if (path && !groups.empty())
    fail<ValueError>("einsum: give the order by parentheses or by a path, not by both.");
  if (!groups.empty()) return groups;
  std::vector<int> list(operands);
  std::iota(list.begin(), list.end(), 0);
  if (!path || (path->empty() && operands == 1)) return {list};

  constexpr int taken = -1;
  for (const std::vector<std::int64_t>& step : *path) {
    if (step.empty()) fail<ValueError>("einsum: step {} of the path is empty.", groups.size());
    std::vector<int> group;
    for (const std::int64_t position : step) {
      if (position < 0 || position >= std::ssize(list) || list[position] == taken) {
        fail<ValueError>("einsum: step {} of the path must name different positions below {}, but has {}.",
                         groups.size(), list.size(), position);
      }
      group.push_back(std::exchange(list[position], taken));
    }
    std::erase(list, taken);
    list.push_back(static_cast<int>(operands + groups.size()));
    groups.push_back(std::move(group));
  }
  if (list.size() != 1)
    fail<ValueError>("einsum: the path leaves {} tensors, and must leave one.", list.size());
  return groups;
}

}  // namespace raddle
