// Confidence intervals, for an objective that is a likelihood or a chi-square.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "minimize/problem.hpp"
#include "problem/noise/profile.hpp"
#include "problem/noise/quantiles.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/task/meter.hpp"

namespace talweg {
namespace {

// Each variable's profile takes some tens of minimizations.
constexpr std::size_t most_profiled_variables = 200;

// Lends an evaluator to a stack, which owns its parts.
class Borrowed final : public descent::VectorEvaluator {
 public:
  explicit Borrowed(descent::VectorEvaluator& owned) : owned_(owned) {}

  [[nodiscard]] std::size_t count() const override { return owned_.count(); }
  void values(linalg::In x, linalg::Out values) override { owned_.values(x, values); }
  void jacobian(linalg::In x, linalg::Out values, linalg::Jacobian& jacobian) override {
    owned_.jacobian(x, values, jacobian);
  }
  void add_hessian(linalg::In x, linalg::In weights, linalg::Matrix& hessian) override {
    owned_.add_hessian(x, weights, hessian);
  }
  bool sparse_hessian(linalg::In x, linalg::In weights, linalg::Jacobian& lower) override {
    return owned_.sparse_hessian(x, weights, lower);
  }

 private:
  descent::VectorEvaluator& owned_;
};

// The problem, with one quantity held: a variable by its bounds, and any other by a constraint.
class PinnedTask {
 public:
  PinnedTask(const descent::Task& whole, Statement& statement, const Parameter& quantity)
      : whole_(whole), quantity_(quantity), limits_(whole.limits.begin(), whole.limits.end()) {
    for (std::size_t i = 0; i < statement.size(); ++i) sides_.push_back(whole.box[i]);
    if (quantity.role == Role::free) return;
    std::vector<std::unique_ptr<descent::VectorEvaluator>> parts;
    if (whole.constrained()) parts.push_back(std::make_unique<Borrowed>(*whole.constraints));
    parts.push_back(std::make_unique<CompiledFunctions>(statement.tape, std::vector{quantity.node},
                                                        linalg::In(), 1));
    constraints_ = descent::stack(std::move(parts));
    limits_.emplace_back();
  }

  [[nodiscard]] descent::Task at(double value) {
    (constraints_ ? limits_.back() : sides_[quantity_.slot]) = {value, value};
    box_ = descent::Box(sides_);
    return {whole_.objective, box_, whole_.structure,
            constraints_ ? constraints_.get() : whole_.constraints, limits_};
  }

 private:
  descent::Task whole_;
  const Parameter& quantity_;
  std::vector<Interval> sides_;
  descent::Box box_;
  std::vector<Interval> limits_;
  std::unique_ptr<descent::VectorEvaluator> constraints_;
};

bool is_undetermined(const Result& result, const std::string& name) {
  return std::ranges::any_of(result.warnings, [&](const Warning& warning) {
    return warning.code == "undetermined" && std::ranges::count(warning.parameters, name) > 0;
  });
}

}  // namespace

void ObjectiveProblem::add_intervals(MinimizeResult& result) {
  if (options.intervals == Intervals::bootstrap)
    fail("an objective has no rows to resample; choose profile or symmetric intervals");
  if (options.intervals == Intervals::profile && statement.size() > most_profiled_variables) {
    fail("profiles are found for at most {} variables, not {}", most_profiled_variables,
         statement.size());
  }
  if (!result.converged()) return;
  MinimizeResult unused;
  const std::optional<double> errordef = choose_errordef(unused);
  if (!errordef) {
    fail(
        "intervals need errordef: 0.5 if the objective is ln L or -ln L, and 1 if it is -2 ln L or "
        "chi-square");
  }
  result.intervals = options.intervals;
  result.level = options.level;
  const std::span<const Parameter> named = statement.named();
  for (std::size_t k = 0; k < result.parameters.size(); ++k)
    add_interval(named.empty() ? Parameter{.slot = k} : named[k], *errordef, result.parameters[k],
                 result);
  for (std::size_t k = 0; k < result.derived.size(); ++k)
    add_interval(statement.derived[k], *errordef, result.derived[k], result);
  // A budget that ran out has cut the profiles short.
  if (objective_->meter != nullptr && objective_->meter->budget.ran_out()) {
    for (auto* list : {&result.parameters, &result.derived}) {
      for (Estimate& estimate : *list) estimate.interval.reset();
    }
    result.intervals = Intervals::none;
    result.profiles.clear();
  }
  for (Profile& profile : result.profiles) {
    linalg::multiply(profile.objective, sign());
    profile.threshold *= sign();
  }
  if (!interrupted()) return;
  result.status = Status::interrupted;
  result.message = "Interrupted while the intervals were being found.";
}

// A variable on its bound has no standard error, but it has a profile.
void ObjectiveProblem::add_interval(const Parameter& quantity, double errordef, Estimate& estimate,
                                    MinimizeResult& result) {
  const bool free = estimate.role == Role::free;
  const Interval bounds = free ? statement.box[quantity.slot] : Interval();
  if (options.intervals == Intervals::symmetric) {
    const double reach = two_sided_quantile(options.level, infinity) * estimate.error;
    if (std::isnan(reach)) return;
    estimate.interval = {std::max(estimate.value - reach, bounds.lower),
                         std::min(estimate.value + reach, bounds.upper)};
    return;
  }
  if (free ? is_undetermined(result, estimate.name) : std::isnan(estimate.error)) return;
  PinnedTask pinned(task(), statement, quantity);
  descent::Settings local;
  local.tolerance = options.tolerance.value_or(descent::default_tolerance);
  const PinnedFit refit = [&](double value, std::span<const double> from) {
    const descent::Task held = pinned.at(value);
    std::vector<double> start(from.begin(), from.end());
    held.box.clamp(start);
    descent::Progress unseen;
    descent::Outcome found = solve_locally(held, start, local, unseen);
    const bool usable = found.status != Status::infeasible && found.status != Status::not_finite &&
                        std::isfinite(found.point.value);
    return squares::Solution{found.status, std::move(found.point.x),
                             usable ? found.point.value : unknown};
  };
  const Dispersion scale = {.cost_unit = errordef};
  add_profile(estimate, bounds, {result.x, sign() * result.objective, scale, options.level}, refit,
              result.profiles, result.warnings);
}

}  // namespace talweg
