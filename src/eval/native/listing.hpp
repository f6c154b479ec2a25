// A pass as loops over the vectors of a block, whose steps are each one or two machine
// instructions.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "eval/program.hpp"

namespace talweg::native {

/// It stands for its own value, which never changes, by its index in the loop.
struct Step {
  enum Kind : std::uint8_t {
    // Values that lie in memory. `detail` is a place, or the number of a constant or a load.
    uniform,
    constant,
    slot,
    source,
    presence,
    // Of one operand. `detail` is the length of a shift.
    sqrt,
    floor,
    shift_left,
    shift_right,
    // Of two. `min` and `max` give the second for NaN.
    add,
    multiply,
    bitwise_and,
    bitwise_xor,
    subtract,
    divide,
    min,
    max,
    subtract_bits,
    scale,
    // Of three: a·b + c, a·b - c, c - a·b; and entry a of the table in b and c.
    multiply_add,
    multiply_subtract,
    subtract_product,
    look_up,
    /// c where a compares to b by the processor's predicate in `detail`, and else d.
    select,
    // These write the place in `detail`: a slot, and an accumulator when the loop ends.
    store,
    add_up,
    add_up_product,
  };

  Kind kind = constant;
  std::uint8_t arity = 0;
  std::array<int, 4> in = {};
  std::uint32_t detail = 0;

  [[nodiscard]] std::span<const int> operands() const { return std::span(in).first(arity); }
  [[nodiscard]] bool is_invariant() const { return kind <= constant; }
  [[nodiscard]] bool is_in_memory() const { return kind <= presence; }
  [[nodiscard]] bool has_value() const { return kind < store; }
  [[nodiscard]] bool accumulates() const { return kind >= add_up; }
};

struct Loop {
  /// Costly functions, which the interpreter runs over the whole block before the loop.
  std::span<const Instruction> interpreted;
  std::vector<Step> steps;
  /// The steps of those that were recorded, by their kind and detail.
  std::unordered_map<std::size_t, int> invariants;
};

struct Listing {
  std::size_t lanes = 0;
  std::vector<Loop> loops;
  /// A vector each.
  std::vector<double> constants;

  [[nodiscard]] bool has_avx512() const { return lanes == 8; }
  [[nodiscard]] int registers() const { return has_avx512() ? 32 : 16; }
};

/// The listing looks at the instructions.
[[nodiscard]] Listing list_pass(const Program& program, const Pass& pass, NativeForm form,
                                std::size_t lanes);
[[nodiscard]] Listing list_uniform(const Stage& stage, std::size_t lanes);

}  // namespace talweg::native
