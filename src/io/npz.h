#pragma once

#include <map>

#include "io/stored_tensor.h"

namespace raddle::io {

std::map<std::string, Tensor> load_npz(const std::shared_ptr<const MappedFile>& file, Device device);

}  // namespace raddle::io
