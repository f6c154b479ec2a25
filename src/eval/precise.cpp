// Running a program in extended precision, a block of rows at a time.
#include "eval/precise.hpp"

#include <algorithm>
#include <cassert>

#include "eval/machine.hpp"
#include "expr/operations.hpp"

namespace talweg {

bool can_run_precisely(const Program& program) {
  if (program.stages.size() != 1 || program.stages[0].passes.size() != 1) return false;
  const Pass& pass = program.stages[0].passes[0];
  return pass.folds && program.row_counts.empty() && program.rules.empty() &&
         std::ranges::count(pass.loads, Transfer::column, &Transfer::array) ==
             std::ssize(pass.loads);
}

void precise_products(const Program& program, std::span<const double> parameters,
                      std::span<const double* const> columns, std::size_t rows,
                      std::span<double> products) {
  assert(can_run_precisely(program) && products.size() == program.fold_factors.size());
  const PairKernels& kernels = pair_kernels();
  const Stage& stage = program.stages[0];
  const Pass& pass = stage.passes[0];
  const Machine high(program);
  const Machine low(program);
  const PairedMemory memory = {high.at(0), low.at(0)};
  const std::size_t lanes = high.lanes();
  const Place totals = program.slot(program.slots);
  const std::size_t last = products.size() - 1;
  std::fill(low.at(0), low.at(totals + products.size()), 0.0);
  std::fill(high.at(totals), high.at(totals + products.size()), 0.0);

  for (const auto [place, index] : program.parameters) high.set(place, parameters[index]);
  kernels.run(stage.uniform.data(), stage.uniform.size(), memory, 1);
  for (std::size_t first = 0; first < rows; first += block_vectors * lanes) {
    const std::size_t count = std::min(block_vectors * lanes, rows - first);
    for (const Transfer& load : pass.loads) {
      high.load(load.place, columns[load.index] + first, 1, count);
      std::fill_n(low.at(load.place), block_vectors * lanes, 0.0);
    }
    kernels.run(pass.instructions.data(), pass.instructions.size(), memory,
                (count + lanes - 1) / lanes);
    for (std::size_t k = 0; k <= last; ++k)
      kernels.add_products(memory, program.slot(k), program.slot(last), count, totals + k);
  }

  const auto number_at = [&](Place place, std::size_t lane) {
    return static_cast<long double>(high.at(place)[lane]) + low.at(place)[lane];
  };
  for (std::size_t k = 0; k <= last; ++k) {
    long double total = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) total += number_at(totals + k, lane);
    products[k] = static_cast<double>(total * number_at(program.fold_factors[k], 0) *
                                      number_at(program.fold_factors[last], 0));
  }
}

long double extended_value_of(Op op, long double a, long double b, long double c) {
  return value_of(op, a, b, c);
}

}  // namespace talweg
