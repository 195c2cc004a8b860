// The compact vector layouts that a tile of ipu2 or ipu21 can use. Its memory is too large for
// SCALED_PTR32, SCALED_PTR64 and DELTAN, so their macros stay undefined.
#pragma once

#define VECTOR_AVAIL_SHORT_SPAN 1
#define VECTOR_AVAIL_SCALED_PTR128 1
#define VECTORLIST_AVAIL_DELTANELEMENTS 1
