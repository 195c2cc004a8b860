// The exception that library operations throw. It is no poplar_error.
#pragma once

#include <stdexcept>
#include <string>

namespace poputil {

struct poplibs_error : std::runtime_error {
  std::string type = "poplibs_error";

  explicit poplibs_error(const std::string &message) : std::runtime_error(message) {}
};

} // namespace poputil
