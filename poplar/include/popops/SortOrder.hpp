// Its declarations are in the header below.
#pragma once

#include <popops/TopK.hpp>
