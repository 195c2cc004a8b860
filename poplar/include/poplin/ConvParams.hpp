// Its declarations are in the header below.
#pragma once

#include <poplin/Convolution.hpp>
