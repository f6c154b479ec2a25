// Running a program in extended precision, to refine ill-conditioned answers. Arithmetic is on
// pairs of doubles, as vector code; functions are those of long double, and slow.
#pragma once

#include <cstddef>
#include <span>

#include "core/simd_target.hpp"
#include "eval/program.hpp"

namespace talweg {

/// Whether the program is one pass over the data's columns, that only folds.
[[nodiscard]] bool can_run_precisely(const Program& program);

/// Writes the product of each folded column with the last.
void precise_products(const Program& program, std::span<const double> parameters,
                      std::span<const double* const> columns, std::size_t rows,
                      std::span<double> products);

/// Each number is the sum of those at the same place in two machines' memories.
struct PairedMemory {
  double* high;
  double* low;
};

struct PairKernels {
  void (*run)(const Instruction* instructions, std::size_t count, PairedMemory memory,
              std::size_t vectors);
  /// Adds the products of the first `rows` of two slots, lane by lane, to the vector at `total`.
  void (*add_products)(PairedMemory memory, Place a, Place b, std::size_t rows, Place total);
};
TALWEG_DECLARE_SIMD(PairKernels, pair_kernels)

/// For the kernels, which may not share the inline `value_of`.
[[nodiscard]] long double extended_value_of(Op op, long double a, long double b, long double c);

}  // namespace talweg
