// Graphcore's header for printf.
#pragma once
#include <stdio.h>
