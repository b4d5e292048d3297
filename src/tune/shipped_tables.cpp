#include <initializer_list>

#include "tune/table.h"

namespace raddle::tune {

std::span<const std::string_view> Table::shipped() {
  using std::string_view_literals::operator""sv;
  // The build lists the files of `tables` here, as literals.
  static constexpr std::initializer_list<std::string_view> texts = {
#include "tune/tables.inc"
  };
  return {texts.begin(), texts.size()};
}

}  // namespace raddle::tune
