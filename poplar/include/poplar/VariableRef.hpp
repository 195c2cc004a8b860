// Its declarations are in the header below.
#pragma once

#include <poplar/Tensor.hpp>
