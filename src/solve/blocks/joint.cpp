// Levenberg-Marquardt on several least-squares problems that have some parameters in common.
#include "solve/blocks/joint.hpp"

#include <algorithm>
#include <limits>

#include "core/interrupt.hpp"
#include "kernel/lm.hpp"

namespace talweg::blocks {
namespace {

class JointDescent {
 public:
  explicit JointDescent(const JointProblem& problem)
      : model(problem.layout),
        problem_(problem),
        lower_(problem.layout.size()),
        upper_(problem.layout.size()) {
    for (std::size_t part = 0; part < problem.parts.size(); ++part) {
      problem.layout.set_part(problem.parts[part].lower, part, lower_);
      problem.layout.set_part(problem.parts[part].upper, part, upper_);
      data_squared_ += problem.parts[part].data_squared;
      rows_ += problem.parts[part].rows;
    }
    state_.step = state_.scale = state_.penalty = lower_;
  }

  squares::Solution run(std::span<const double> start, const squares::Settings& settings) {
    const LmSettings<double> rules = {
        .tolerance = settings.tolerance,
        .max_iterations = static_cast<double>(settings.max_iterations),
        .data_squared = data_squared_,
        .least_pivot = 0,
        .epsilon = std::numeric_limits<double>::epsilon()};
    state_.point = state_.trial = std::vector(start.begin(), start.end());
    BlockModel nearby(problem_.layout);
    std::size_t evaluations = 0;
    lm_begin(state_, model.size(), 1e-3, true);
    do {
      ++evaluations;
      const double cost = nearby.evaluate(problem_.parts, state_.trial, problem_.threads);
      if (lm_judge(state_, model.size(), cost)) std::swap(model, nearby);
      if (state_.outcome == LmOutcome::running) lm_propose(state_, model, *this, rules);
    } while (state_.outcome == LmOutcome::running && !interrupted());
    return {.status = status(),
            .point = state_.point,
            .cost = state_.cost,
            .noise = state_.noise,
            .iterations = static_cast<std::size_t>(std::max(state_.iterations, 0.0)),
            .evaluations = evaluations};
  }

  // The limits of kernel/lm.hpp.
  [[nodiscard]] double lower(int i) const { return lower_[i]; }
  [[nodiscard]] double upper(int i) const { return upper_[i]; }
  [[nodiscard]] static double damped(int /*i*/) { return 1; }

  BlockModel model;

 private:
  Status status() {
    if (state_.outcome == LmOutcome::running) return Status::interrupted;
    if (state_.outcome == LmOutcome::not_finite) return Status::not_finite;
    if (state_.outcome == LmOutcome::out_of_iterations) return Status::iteration_limit;
    if (state_.outcome == LmOutcome::settled) return Status::converged;
    // Stationary, if a Gauss-Newton step would be a thousandth of the errors.
    state_.damping = 0;
    lm_solve(state_, model, *this);
    const double allowed = 1e-6 * state_.cost * model.size() / static_cast<double>(rows_);
    return model.decrease(state_.step) <= std::max(allowed, 10 * state_.noise) ? Status::converged
                                                                               : Status::stalled;
  }

  const JointProblem& problem_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  double data_squared_ = 0;
  std::size_t rows_ = 0;
  LmState<double, std::vector<double>> state_ = {};
};

}  // namespace

squares::Solution descend_jointly(const JointProblem& problem, std::span<const double> start,
                                  const squares::Settings& settings) {
  return JointDescent(problem).run(start, settings);
}

JointSolution solve_jointly(const JointProblem& problem, std::span<const double> start,
                            const squares::Settings& settings) {
  JointDescent descent(problem);
  JointSolution solution = {descent.run(start, settings)};
  const squares::Solution& whole = solution.whole;
  const bool converged = whole.status == Status::converged;
  std::vector<double> step(start.size());
  if (converged) descent.model.solve(std::vector<double>(start.size()), step);
  solution.rank = converged ? descent.model.rank() : start.size();
  for (std::size_t part = 0; part < problem.parts.size(); ++part) {
    solution.parts.push_back(
        {.status = whole.status,
         .point = problem.layout.part_of(whole.point, part),
         .cost = whole.status == Status::not_finite ? unknown : descent.model.costs()[part],
         .iterations = whole.iterations,
         .evaluations = whole.evaluations,
         .determination = converged ? descent.model.determine(part) : squares::Determination()});
  }
  return solution;
}

}  // namespace talweg::blocks
