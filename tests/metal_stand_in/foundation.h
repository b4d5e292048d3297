#pragma once

#include <vector>

#include "metal_stand_in/objects.h"

namespace metal_stand_in {

struct Array final : Object {
  std::vector<std::shared_ptr<Object>> elements;
};

struct Url final : Object {
  std::string path;
};

}  // namespace metal_stand_in
