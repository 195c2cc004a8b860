// The ways in which a reduction combines elements.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

enum class Operation { ADD, MUL, MIN, MAX, LOGICAL_AND, LOGICAL_OR, SQUARE_ADD, LOG_ADD };

inline const char *spelling(Operation op) {
  const char *const spellings[] = {"Add", "Mul", "Min", "Max", "And", "Or", "SquareAdd", "LogAdd"};
  return spellings[static_cast<int>(op)];
}

} // namespace popops
