// `rptsize_t`, the type of a count that one `rpt` can run.
#pragma once
#include <ipudef.h>
