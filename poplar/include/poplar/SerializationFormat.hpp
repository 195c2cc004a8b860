// Its declarations are in the header below.
#pragma once

#include <tremula/GraphTypes.hpp>
