// Following a known start to its minimum, under any loss and for any number of blocks.
#include "fit/search/local.hpp"

#include <algorithm>
#include <cmath>

#include "core/threads.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/curve/whole_series.hpp"
#include "solve/squares/dense_model.hpp"
#include "solve/squares/runaway.hpp"

namespace talweg {
namespace {

// Errors come from the rows as the loss weighs them, not from the curvature that the steps used.
void determine_by_weights(const FitProblem& problem, squares::Solution& solution) {
  const squares::Determination& curved = solution.determination;
  std::vector<char> held(solution.point.size());
  for (std::size_t i = 0; i < held.size(); ++i) {
    held[i] = problem.pins(i) ? squares::held_by_bounds : char{1};
    for (std::size_t k = 0; k < curved.rank; ++k) {
      if (curved.whitening[k * held.size() + i] != 0) held[i] = 0;
    }
  }
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(problem);
  squares::DenseModel model(*residuals, held.size());
  if (curved.complete() && curved.inflation < squares::most_gram_inflation / 100) {
    model.evaluate(solution.point, Fold::gram);
    solution.determination = model.determine(held);
    return;
  }
  // A column that only depends on others must stay, so that they are seen to move together.
  for (std::size_t i = 0; i < held.size(); ++i) {
    for (std::size_t at = 0; held[i] != 0 && at < curved.null_directions.size();
         at += held.size()) {
      const std::span direction = std::span(curved.null_directions).subspan(at, held.size());
      if (direction[i] != 0 && std::ranges::count(direction, 0.0) + 1 < std::ssize(held))
        held[i] = 0;
    }
  }
  model.evaluate(solution.point, Fold::qr);
  solution.determination = model.determine(held);
}

// Whether a block's cost is the same, to the bit, with one parameter negated.
bool is_even_in(const FitProblem& block, std::vector<double> point, std::size_t slot) {
  const Posed posed(block);
  const double cost = posed.cost_at(point);
  point[slot] = -point[slot];
  return posed.cost_at(point) == cost;
}

void negate(squares::Determination& found, std::size_t slot) {
  for (std::vector<double>* columns : {&found.whitening, &found.null_directions}) {
    for (std::size_t at = slot; at < columns->size(); at += found.column_norms.size())
      (*columns)[at] *= -1;
  }
}

}  // namespace

bool has_whole_start(const JointProblem& joint) {
  return std::ranges::all_of(joint.blocks, [](const FitProblem& block) {
    return std::ranges::none_of(block.start(), [](double value) { return std::isnan(value); });
  });
}

bool has_nonlinear_start(const FitProblem& problem) {
  const std::span<const char> amplitudes = problem.prepared->amplitudes();
  for (std::size_t i = 0; i < amplitudes.size(); ++i) {
    if (amplitudes[i] == 0 && !std::isnan(problem.slots[i]) && !problem.pins(i)) return true;
  }
  return false;
}

squares::Solution solve_from(const JointProblem& joint, std::span<const double> start,
                             const FitOptions& options, bool project_start) {
  squares::Settings settings = {.project_start = project_start};
  settings.tolerance = options.tolerance.value_or(settings.tolerance);
  settings.max_iterations = options.max_iterations.value_or(settings.max_iterations);
  const Posed posed(joint, true);
  const auto solver = options.max_iterations ? squares::solve_once : squares::solve;
  squares::Solution solution = solver(posed.problem, start, settings);
  if (solution.status != Status::converged) return solution;
  const FitProblem& first = joint.blocks[0];
  if (joint.is_single() && first.prepared->newton && !first.remote)
    determine_by_weights(first, solution);
  if (!runaways(joint, posed, solution).empty()) solution.status = Status::flat;
  return solution;
}

std::vector<std::size_t> runaways(const JointProblem& joint, const Posed& posed,
                                  const squares::Solution& solution) {
  constexpr std::size_t screening_rows = 2000;
  const std::span<const double> y = joint.blocks[0].response();
  std::vector<std::size_t> suspects = squares::runaway_suspects(
      posed.problem, joint.layout, std::abs(y.front()) + std::abs(y.back()), solution);
  if (!suspects.empty() && posed.problem.rows > 5 * screening_rows * joint.blocks.size()) {
    const std::vector<FitProblem> samples = joint.map([&](std::size_t k) {
      FitProblem sample = sample_of(joint.blocks[k], screening_rows, 0);
      sample.data_squared = std::min(sample.data_squared, joint.blocks[k].data_squared);
      return sample;
    });
    squares::confirm_runaways(Posed(joint.on(samples)).problem, solution.point, suspects);
  }
  if (!suspects.empty()) squares::confirm_runaways(Posed(joint).problem, solution.point, suspects);
  return suspects;
}

std::vector<Misfit> misfits_of(const JointProblem& joint, const squares::Solution& solution) {
  if (joint.is_single()) return {misfit_at(joint.blocks[0], solution.point, solution.cost)};
  std::vector<Misfit> misfits(joint.blocks.size());
  parallel_for(misfits.size(), joint.threads, [&](std::size_t k, std::size_t) {
    const FitProblem& block = joint.blocks[k];
    const std::vector<double> point = joint.layout.part_of(solution.point, k);
    // A block pays only for its own parameters, and the test takes it to pay for all.
    const auto shared = static_cast<double>(joint.layout.width() - joint.layout.own());
    misfits[k] =
        misfit_at(block, point, block.noise().sigma ? Posed(block).cost_at(point) - shared : 0);
  });
  return misfits;
}

void restore_signs(const JointProblem& joint, squares::Solution& solution) {
  for (std::size_t slot = 0; slot < joint.layout.width() && solution.status == Status::converged;
       ++slot) {
    // The blocks that have one value of this parameter.
    const std::size_t together =
        joint.is_single() || joint.shared[slot] == 0 ? 1 : joint.blocks.size();
    for (std::size_t block = 0; block < joint.blocks.size(); block += together) {
      const FitProblem& first = joint.blocks[block];
      double& value = solution.point[joint.layout.place(block, slot)];
      bool mirrors = value * first.slots[slot] < 0 && first.prepared->linear[slot] == 0 &&
                     -value >= first.lower[slot] && -value <= first.upper[slot];
      for (std::size_t k = block; mirrors && k < block + together; ++k)
        mirrors = is_even_in(joint.blocks[k], joint.layout.part_of(solution.point, k), slot);
      if (!mirrors) continue;
      value = -value;
      for (std::size_t k = block; k < block + together; ++k)
        negate(joint.is_single() ? solution.determination : solution.determination.blocks[k], slot);
    }
  }
}

}  // namespace talweg
