// The constants of a tile, under the name that Poplar gives them.
#pragma once

#include <arch/gc_tile_defines.h>
