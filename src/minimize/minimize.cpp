// The public face of minimizing: minimize, maximize, Problem and compare.
#include "talweg/minimize.hpp"

#include <chrono>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "minimize/problem.hpp"
#include "minimize/remembered.hpp"
#include "solve/methods/traits.hpp"
#include "solve/methods/update_rule.hpp"

namespace talweg {
namespace {

void require_point(const Problem& problem, std::span<const double> x) {
  if (x.size() == problem.size()) return;
  fail("the point has {}, but there are {}", count_of(x.size(), "value"),
       count_of(problem.size(), "variable"));
}

bool suits(const descent::MethodTraits& traits, const ObjectiveProblem& problem) {
  const descent::Task task = problem.task();
  if (problem.statement.size() > traits.most_compared) return false;
  if (traits.method == Method::lm) return task.structure.squares && !task.constrained();
  if (traits.method == Method::sgd) return problem.options.batch_size || problem.options.epochs;
  if (traits.rule == descent::Rule::search) return problem.lacking_bounds().empty();
  return traits.rule != descent::Rule::update || !task.constrained();
}

// Each method gets only the options that mean something to it.
MinimizeOptions options_for(Method method, MinimizeOptions options) {
  options.method = method;
  if (!has_update_rule(method)) options.step.reset();
  if (!descent::traits_of(method).has_momentum()) options.momentum = MinimizeOptions().momentum;
  if (method != Method::sgd) options.batch_size = options.epochs = std::nullopt;
  if (!descent::traits_of(method).uses_gradient()) options.gtol.reset();
  return options;
}

MinimizeResult solve_once(const Function& objective, const MinimizeOptions& options, Goal goal) {
  const auto* code = std::get_if<Traced>(&objective.form());
  const bool plain = code != nullptr && has_only_a_start(options) && options.names.empty() &&
                     options.ties.empty() && options.subject_to.empty() &&
                     options.penalties.empty() && options.derive.empty() && options.x.empty() &&
                     options.y.empty() && !options.range && options.where.empty() &&
                     !options.callback;
  if (!plain) return Problem(objective, options, goal).solve();
  const auto solve = [&](ObjectiveProblem& problem) {
    problem.options = options;
    return problem.solve(options.start.ordered);
  };
  return solve_remembered<ObjectiveProblem>(*code, options.start.ordered.size(),
                                            std::tuple(goal, options.method, options.threads),
                                            solve, options, goal);
}

}  // namespace

Problem::Problem(const Function& objective, const MinimizeOptions& options, Goal goal)
    : problem_(std::make_unique<ObjectiveProblem>(objective, options, goal)) {}
Problem::Problem(Problem&&) noexcept = default;
Problem& Problem::operator=(Problem&&) noexcept = default;
Problem::~Problem() = default;

std::size_t Problem::size() const { return problem_->statement.size(); }
std::string Problem::name(std::size_t variable) const { return problem_->statement.name(variable); }
std::span<const double> Problem::start() const { return problem_->statement.start; }
Interval Problem::bounds(std::size_t variable) const { return problem_->statement.box[variable]; }

MinimizeResult Problem::solve() { return problem_->solve(start()); }
MinimizeResult Problem::solve(std::span<const double> start) { return problem_->solve(start); }

std::vector<double> Problem::values(std::span<const double> points) {
  if (points.size() % size() != 0) fail("the points must each have {}", count_of(size(), "value"));
  linalg::Matrix rows(points.size() / size(), size());
  linalg::copy(points, rows.values);
  std::vector<double> found(rows.rows);
  problem_->task().objective.values(rows, found);
  linalg::multiply(found, problem_->sign());
  return found;
}

double Problem::value(std::span<const double> x) {
  require_point(*this, x);
  return problem_->sign() * problem_->task().objective.value(x);
}

std::vector<double> Problem::gradient(std::span<const double> x) {
  require_point(*this, x);
  std::vector<double> found(size(), unknown);
  problem_->task().objective.begin(descent::Care::close);
  problem_->task().objective.gradient(x, found);
  linalg::multiply(found, problem_->sign());
  return found;
}

std::vector<double> Problem::hessian(std::span<const double> x) {
  require_point(*this, x);
  constexpr std::size_t most = 10'000;
  if (size() > most) fail("a Hessian is formed for at most {} variables, not {}", most, size());
  linalg::Matrix found(size(), size());
  problem_->task().objective.begin(descent::Care::close);
  problem_->task().objective.hessian(x, found);
  linalg::multiply(found.values, problem_->sign());
  return std::move(found.values);
}

std::vector<double> Problem::constraints(std::span<const double> x) {
  require_point(*this, x);
  const descent::Task task = problem_->task();
  std::vector<double> found(task.limits.size());
  if (task.constrained()) task.constraints->values(x, found);
  return found;
}

MinimizeResult minimize(const Function& objective, const MinimizeOptions& options) {
  return solve_once(objective, options, Goal::minimize);
}

MinimizeResult maximize(const Function& objective, const MinimizeOptions& options) {
  return solve_once(objective, options, Goal::maximize);
}

const Comparison& Comparisons::best() const {
  // A later run must be clearly better, so that rounding error does not pick the winner.
  constexpr double clear_gain = 1e-9;
  const Comparison* best = &runs.front();
  for (const Comparison& run : runs) {
    const MinimizeResult& leader = best->result;
    const double gain = (leader.objective - run.result.objective) * (leader.maximized ? -1 : 1);
    const bool alike = run.result.converged() == leader.converged();
    if (alike ? gain > clear_gain * std::abs(leader.objective) : run.result.converged())
      best = &run;
  }
  return *best;
}

Comparisons compare(const Function& objective, const MinimizeOptions& options,
                    std::vector<Method> methods, Goal goal) {
  ObjectiveProblem problem(objective, options, goal);
  if (methods.empty()) {
    for (const descent::MethodTraits& traits : descent::method_table().subspan(1)) {
      if (suits(traits, problem)) methods.push_back(traits.method);
    }
  }
  const linalg::Vector& start = problem.statement.start;
  Comparisons comparisons;
  for (const Method method : methods) {
    // One iteration, unseen, compiles what the method needs, so that its time leaves that out.
    if (problem.root() && method != Method::grid && !options.global) {
      problem.options = options_for(method, options);
      problem.options.max_iterations = 1;
      problem.options.callback = {};
      (void)problem.solve(start);
      if (start.size() <= descent::dense_variables) {
        linalg::Matrix unused(start.size(), start.size());
        problem.task().objective.hessian(start, unused);
      }
    }
    problem.options = options_for(method, options);
    const auto begun = std::chrono::steady_clock::now();
    MinimizeResult result = problem.solve(start);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun;
    comparisons.runs.push_back({method, std::move(result), taken.count()});
    if (interrupted()) break;
  }
  return comparisons;
}

}  // namespace talweg
