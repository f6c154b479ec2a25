// Running a problem that has been set up: checking the options, and choosing the solver.
#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "minimize/problem.hpp"
#include "problem/objective/minibatches.hpp"
#include "solve/local/local.hpp"
#include "solve/methods/traits.hpp"
#include "solve/methods/update_rule.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_grid_points = 20'000'000;
constexpr std::size_t most_searched_variables = 1000;
constexpr std::size_t most_plain_newton_variables = 1000;

bool searches(Method method) { return descent::traits_of(method).rule == descent::Rule::search; }

bool hops(const MinimizeOptions& options) {
  return options.method == Method::hopping || (options.hops && !searches(options.method));
}

void check_method(const descent::Settings& settings, const descent::Task& task, std::size_t size) {
  const Method method = settings.method;
  const descent::MethodTraits& traits = descent::traits_of(method);
  const std::string_view name = traits.name;
  if (settings.step && !traits.takes_step()) fail("{} takes no fixed step", name);
  if (settings.momentum != descent::Settings().momentum && !traits.has_momentum())
    fail("a momentum needs the method momentum, nesterov or adam");
  if (settings.gtol && !traits.uses_gradient())
    fail("{} uses no gradient, so gtol cannot stop it", name);
  if ((settings.step || settings.minibatches != nullptr) && task.constrained()) {
    fail("a fixed step or minibatches cannot keep to constraints; use bounds or a penalty");
  }
  if (method == Method::lm && !task.structure.squares) {
    fail("lm needs a formula or lambda that is a sum of squares in at most {} variables",
         descent::most_dense_variables);
  }
  const bool dense_newton = method == Method::newton && settings.step;
  const std::size_t most = dense_newton ? most_plain_newton_variables : traits.most;
  if (size > most) fail("{} takes at most {} variables, not {}; try lbfgs", name, most, size);
}

// By default about a quarter of a million points, with one in the middle of each side.
linalg::Indices grid_counts(linalg::Indices counts, const descent::Box& box, std::size_t size) {
  double free = 0;
  for (std::size_t i = 0; i < size; ++i) free += box.fixes(i) ? 0 : 1;
  const auto each = static_cast<std::size_t>(std::min(std::pow(260'000, 1 / free), 1e4));
  if (counts.size() > 1 && counts.size() != size) {
    fail("the grid has {} for {}", count_of(counts.size(), "count"), count_of(size, "variable"));
  }
  counts.resize(size, counts.empty() ? std::max<std::size_t>(each | 1U, 3) : counts[0]);
  double total = 1;
  for (std::size_t i = 0; i < size; ++i) {
    if (box.fixes(i)) counts[i] = 1;
    total *= static_cast<double>(counts[i]);
  }
  if (total < 1 || total > most_grid_points) {
    fail("the grid would have {:.3g} points; it must have from 1 to {}. Try de, or a global search",
         total, most_grid_points);
  }
  return counts;
}

}  // namespace

descent::Settings ObjectiveProblem::settings() {
  check_ranges(options);
  descent::Settings settings{.method = options.method,
                             .step = options.step,
                             .momentum = options.momentum,
                             .tolerance = options.tolerance.value_or(descent::default_tolerance),
                             .gtol = options.gtol,
                             .xtol = options.xtol,
                             .ftol = options.ftol,
                             .max_iterations = options.max_iterations,
                             .max_evaluations = options.max_evaluations,
                             .radius = options.radius,
                             .seed = options.seed};
  const bool batches = options.method == Method::sgd || options.batch_size || options.epochs;
  if (settings.method == Method::automatic && (batches || options.step)) {
    settings.method = batches ? Method::sgd : Method::gd;
  }
  settings.named = settings.method != Method::automatic;
  if (batches) {
    if (!has_update_rule(settings.method)) {
      fail("minibatches are for sgd, momentum, nesterov and adam, not {}",
           to_string(settings.method));
    }
    if (!root_) fail("minibatches need a formula or a lambda with a sum or a mean over data");
    if (!minibatches_) {
      const NodeId negated = statement.tape.graph.make(Op::negate, *root_);
      minibatches_ = make_minibatches(statement.tape, goal_ == Goal::maximize ? negated : *root_);
    }
    settings.minibatches = minibatches_.get();
    settings.batch_size = options.batch_size.value_or(settings.batch_size);
    const std::size_t epochs =
        options.epochs.value_or(options.max_iterations.value_or(options.step ? 100 : 1000));
    settings.max_iterations = std::min(epochs, options.max_iterations.value_or(epochs));
  }
  if (options.hops && (options.global || (searches(settings.method) && !hops(options))))
    fail("hops cannot be combined with another global search");
  if ((options.hop_size || options.temperature) && !hops(options) && !options.global)
    fail("a hop size or a temperature needs the method hopping");
  if (const std::size_t given = options.rules.first_members.size();
      given > 0 && (given % statement.size() != 0 || given < 4 * statement.size()))
    fail("the first population must be four or more whole points");
  if (options.population.value_or(0) * statement.size() > most_grid_points)
    fail("the population times the variables must be at most {}", most_grid_points);
  check_method(settings, task(), statement.size());
  return settings;
}

descent::Outcome ObjectiveProblem::solve_locally(const descent::Task& whole, In start,
                                                 const descent::Settings& settings,
                                                 descent::Progress& progress) const {
  const auto solve = [&](const descent::Task& task, In from) {
    if (!settings.step) objective_->begin(descent::Care::quick);
    if (smoothing_ && settings.minibatches == nullptr) {
      return descent::minimize_kinked(task, *smoothing_, from, settings, progress);
    }
    return descent::minimize_locally(task, from, settings, progress);
  };
  descent::Outcome outcome = solve(whole, start);
  const bool stuck = outcome.status == Status::stalled ||
                     outcome.status == Status::iteration_limit ||
                     outcome.message == descent::never_reached;
  if (!stuck || !whole.constrained() || start.size() > descent::dense_variables ||
      settings.textbook() || descent::is_final(outcome, settings, progress)) {
    return outcome;
  }
  return descent::minimize_relaxed(whole, std::move(outcome), start, solve);
}

descent::GlobalOutcome ObjectiveProblem::search(In start, descent::Settings settings,
                                                descent::Progress& progress) const {
  const std::size_t size = statement.size();
  if (const std::vector<std::string> open = lacking_bounds(); !open.empty() && !hops(options)) {
    fail(
        "a global search needs both bounds of every variable; give them for {}, or use the method "
        "hopping",
        list_in_words(open));
  }
  if (size > most_searched_variables && !hops(options))
    fail("a global search takes at most {} variables, not {}", most_searched_variables, size);
  descent::Settings local = settings;
  if (searches(settings.method)) {
    local.method = Method::automatic;
    local.named = false;
  }
  const descent::Task whole = task();
  descent::GlobalTask global{whole, start, settings, {}, local, options};
  if (options.polish || hops(options) || !searches(settings.method)) {
    global.polish = [&](In from, descent::Progress& own) {
      return solve_locally(task(), from, local, own);
    };
  }
  if (settings.method == Method::grid) {
    return descent::search_grid(global, grid_counts(options.grid, statement.box, size), progress);
  }
  if (settings.method == Method::de) return descent::evolve(global, progress);
  // The limit is on each start's iterations.
  settings.max_iterations.reset();
  if (hops(options)) return descent::hop_basins(global, progress);
  return descent::search_globally(global, progress);
}

// The last calls were refused, so the method's own point may have no value, or not be the best.
MinimizeResult ObjectiveProblem::cut_short(const descent::Meter& meter, descent::Outcome outcome,
                                           MinimizeResult result) {
  descent::Point point = std::move(outcome.point);
  const bool kept = !limits_.empty() && std::isfinite(point.value);
  if (!kept && !meter.best_x.empty()) point = {meter.best_x, meter.best_values[0]};
  // A graph's kinks may have been rounded off, and it can be evaluated at no cost to the user.
  if (root_) {
    objective_->meter = nullptr;
    point = task().point_at(std::move(point.x));
  }
  const double value = point.value;
  describe({.status = Status::iteration_limit, .method = outcome.method, .point = std::move(point)},
           result);
  if (!root_) result.gradient.clear();
  result.objective = sign() * value;
  meter.budget.conclude(result);
  return result;
}

MinimizeResult ObjectiveProblem::solve(In start) {
  if (start.size() != statement.size() || !linalg::all_finite(start)) {
    fail("the start must have a finite value for each of {}",
         count_of(statement.size(), "variable"));
  }
  const descent::Settings chosen = settings();
  MinimizeResult result;
  objective_->counts = {};
  objective_->begin(descent::Care::close);

  descent::Progress progress(options.callback, options.trace ? &result.trace : nullptr, sign());
  descent::Meter meter(objective_->meter, options.max_evaluations, options.max_seconds);
  descent::GlobalOutcome found;
  if (options.global || options.hops || searches(chosen.method)) {
    found = search(start, chosen, progress);
  } else {
    found.outcome = solve_locally(task(), start, chosen, progress);
  }
  result.iterations = progress.iterations();
  result.evaluations = objective_->counts.values;
  result.gradient_evaluations = objective_->counts.gradients;
  result.hessian_evaluations = objective_->counts.hessians;
  result.minima = std::move(found.minima);
  for (LocalMinimum& minimum : result.minima) minimum.objective *= sign();
  result.surface = std::move(found.surface);
  linalg::multiply(result.surface.values, sign());
  if (meter.budget.ran_out()) return cut_short(meter, std::move(found.outcome), std::move(result));
  describe(std::move(found.outcome), result);
  if (options.intervals != Intervals::none) add_intervals(result);
  meter.budget.conclude(result);
  return result;
}

}  // namespace talweg
