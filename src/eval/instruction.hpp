// One step of a compiled program: an operation over a block of rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "talweg/operations.hpp"

// Pairs of operations that run as one instruction: X(name, arity, value).
#define TALWEG_FUSED_OPERATIONS(X)            \
  X(copy, 1, a)                               \
  X(multiply_add, 3, fma(a, b, c))            \
  X(multiply_subtract, 3, fma(a, b, -c))      \
  X(subtract_product, 3, fma(-a, b, c))       \
  X(multiply_twice, 3, (a * b) * c)           \
  X(scaled_difference, 3, (a - b) * c)        \
  X(squared_difference, 2, (a - b) * (a - b)) \
  X(exp_of_product, 2, exp(a* b))

namespace talweg {

/// The elementwise operations, in their own order, and then the fused ones.
enum class Opcode : std::uint8_t {
#define TALWEG_NAME(name, ...) name,
  TALWEG_OPERATIONS(TALWEG_NAME) TALWEG_FUSED_OPERATIONS(TALWEG_NAME)
#undef TALWEG_NAME
      count
};

constexpr int arity_of(Opcode opcode) {
#define TALWEG_ARITY(name, arity, ...) arity,
  constexpr int arities[] = {TALWEG_OPERATIONS(TALWEG_ARITY) TALWEG_FUSED_OPERATIONS(TALWEG_ARITY)};
#undef TALWEG_ARITY
  return arities[static_cast<int>(opcode)];
}

/// A place in a machine's memory, counted in SIMD vectors. A uniform value fills one vector, and a
/// per-row value a slot of `block_vectors`.
using Place = std::uint32_t;

inline constexpr std::size_t block_vectors = 16;
/// One spare vector keeps slots from all falling in the same cache sets.
inline constexpr std::size_t slot_vectors = block_vectors + 1;

struct Instruction {
  Opcode opcode = Opcode::copy;
  /// Bit k is set if operand k is one vector that serves every row.
  std::uint8_t uniform_operands = 0;
  Place out = 0;
  Place in[3] = {};
};

}  // namespace talweg
