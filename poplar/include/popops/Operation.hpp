// Its declarations are in the header below.
#pragma once

#include <popops/OperationDef.hpp>
