// The type that libc++ needs. A tile has no multibyte characters.
#pragma once

typedef struct {
  unsigned __state;
} mbstate_t;
