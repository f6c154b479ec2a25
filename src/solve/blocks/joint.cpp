// Levenberg-Marquardt on several least-squares problems that have some parameters in common.
#include "solve/blocks/joint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/interrupt.hpp"
#include "kernel/lm.hpp"
#include "kernel/triangle.hpp"

namespace talweg::blocks {
namespace {

class JointDescent {
 public:
  explicit JointDescent(const JointProblem& problem, const TextbookRules& textbook = {})
      : model(problem.layout),
        problem_(problem),
        textbook_(textbook),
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
        .tolerance = textbook_.any() ? 0 : settings.tolerance,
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
      const double change = state_.cost - cost;
      if (lm_judge(state_, model.size(), cost)) {
        std::swap(model, nearby);
        if (textbook_.any() && meets_rule(evaluations > 1 ? length(state_.step) : unknown,
                                          evaluations > 1 ? change : unknown))
          state_.outcome = LmOutcome::settled;
      }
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
  std::string message;

 private:
  static double length(std::span<const double> vector) {
    double total = 0;
    for (const double entry : vector) total = std::hypot(total, entry);
    return total;
  }

  [[nodiscard]] double gradient_norm() const {
    std::vector<double> gradient(lower_.size());
    for (int i = 0; i < model.size(); ++i) {
      if (!pushes_outward(*this, i, state_.point[i], -model.gradient(i)))
        gradient[i] = 2 * model.gradient(i);
    }
    return length(gradient);
  }

  bool meets_rule(double step, double change) {
    const auto meets = [&](std::string_view what, double size, std::string_view rule,
                           std::optional<double> limit) {
      if (!(limit && size <= *limit)) return false;
      message = fmt::format("Stopped because {} is within {} = {:g}.", what, rule, *limit);
      return true;
    };
    return meets("the norm of the gradient", gradient_norm(), "gtol", textbook_.gtol) ||
           meets("the norm of the step", step, "xtol", textbook_.xtol) ||
           meets("the change in the objective", std::abs(change), "ftol", textbook_.ftol);
  }

  // The descent has met a rule, or can take no further step.
  Status status_by_rules() {
    if (!message.empty() || meets_rule(0, 0)) return Status::converged;
    message = fmt::format(
        "No step lowers the objective, but the norm of the gradient, {:.3g}, is above gtol. Raise "
        "gtol, or leave it out to use the default rule.",
        gradient_norm());
    return Status::stalled;
  }

  Status status() {
    if (state_.outcome == LmOutcome::running) return Status::interrupted;
    if (state_.outcome == LmOutcome::not_finite) return Status::not_finite;
    if (state_.outcome == LmOutcome::out_of_iterations) return Status::iteration_limit;
    if (textbook_.any()) return status_by_rules();
    if (state_.outcome == LmOutcome::settled) return Status::converged;
    // Stationary, if a Gauss-Newton step would be a thousandth of the errors.
    state_.damping = 0;
    lm_solve(state_, model, *this);
    const double allowed = 1e-6 * state_.cost * model.size() / static_cast<double>(rows_);
    return model.decrease(state_.step) <= std::max(allowed, 10 * state_.noise) ? Status::converged
                                                                               : Status::stalled;
  }

  const JointProblem& problem_;
  TextbookRules textbook_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  double data_squared_ = 0;
  std::size_t rows_ = 0;
  LmState<double, std::vector<double>> state_ = {};
};

// Whether a parameter's slope is so slight that it is gone, or quite another, long before the part
// would show any change.
bool is_on_plateau(const squares::Problem& part, std::vector<double> point, std::size_t i,
                   double effect, double variance) {
  if (effect < 1e-290) return true;
  const double value = point[i];
  const double visible = std::sqrt(variance / effect);
  if (part.linear[i] != 0 || visible <= 100 * std::abs(value)) return false;
  std::vector<double> triangle(triangle_size(point.size() + 1));
  return std::ranges::none_of(std::array{1e-3, -1e-3}, [&](double share) {
    point[i] = std::clamp(value + share * visible, part.lower[i], part.upper[i]);
    part.residuals.fold(point, Fold::qr, triangle);
    const double* column = &triangle[triangle_size(i)];
    const double ratio = std::inner_product(column, column + i + 1, column, 0.0) / effect;
    return point[i] != value && ratio > 0.01 && ratio < 100;
  });
}

// Returns whether that leaves no nonlinear parameter, of some, with any effect.
bool silence_plateaus(const JointProblem& problem, std::span<const double> joint,
                      BlockModel& model) {
  std::size_t silenced = 0;
  std::size_t nonlinear = 0;
  for (std::size_t k = 0; k < problem.parts.size(); ++k) {
    const squares::Problem& part = problem.parts[k];
    const std::vector<double> point = problem.layout.part_of(joint, k);
    const double variance = std::max(std::abs(model.costs()[k]) / static_cast<double>(part.rows),
                                     1e-24 * part.data_squared);
    for (std::size_t i = 0; i < point.size(); ++i) {
      const bool idle = is_on_plateau(part, point, i, model.effect(k, i), variance);
      if (idle) model.silence(k, i);
      if (part.linear[i] != 0) continue;
      ++nonlinear;
      silenced += idle ? 1 : 0;
    }
  }
  return nonlinear > 0 && silenced == nonlinear;
}

}  // namespace

squares::Solution descend_jointly(const JointProblem& problem, std::span<const double> start,
                                  const squares::Settings& settings) {
  return JointDescent(problem).run(start, settings);
}

std::size_t joint_rank(const JointProblem& problem, std::span<const double> point) {
  BlockModel model(problem.layout);
  if (std::isnan(model.evaluate(problem.parts, point, problem.threads))) return 0;
  std::vector<double> step(point.size());
  model.solve(std::vector<double>(point.size()), step);
  return model.rank();
}

JointSolution solve_jointly(const JointProblem& problem, std::span<const double> start,
                            const squares::Settings& settings, const TextbookRules& rules) {
  JointDescent descent(problem, rules);
  JointSolution solution = {descent.run(start, settings)};
  solution.message = descent.message;
  squares::Solution& whole = solution.whole;
  // Nothing lies below a cost of zero.
  if (whole.status == Status::converged && silence_plateaus(problem, whole.point, descent.model) &&
      std::abs(whole.cost) > 1e3 * whole.noise) {
    whole.status = Status::flat;
    solution.message.clear();
  }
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
