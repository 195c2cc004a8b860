// The type that libc++ needs. A tile has no clock of the day.
#pragma once

typedef long long time_t;
