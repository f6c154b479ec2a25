// Fitting under constraints and penalties. The cost of a single fit is handed to `minimize`, which
// also takes kinks; several blocks go to the method of multipliers, which keeps their structure.
#include "fit/constraints/restrictions.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/threads.hpp"
#include "fit/constraints/restricted_errors.hpp"
#include "fit/search/local.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/curve/whole_series.hpp"
#include "problem/objective/compiled.hpp"
#include "solve/squares/solve.hpp"
#include "talweg/minimize.hpp"

namespace talweg {
namespace {

constexpr std::size_t many_rows = 5000;

// A node as `minimize` takes it: of the free slots only, with the fit's columns.
Traced as_code(Graph graph, NodeId root, const FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  root = substitute(graph, {&root, 1}, [&](NodeId id, const Node& leaf) {
    const bool held = leaf.op == Op::parameter && leaf.index >= std::ssize(problem.lower);
    return held ? graph.constant(problem.slots[leaf.index]) : id;
  })[0];
  std::vector<std::span<const double>> columns;
  for (std::size_t k = 0; k < problem.rows.columns.size(); ++k) {
    const double* first = problem.rows.columns[k];
    const std::size_t length = k >= prepared.first_table()
                                   ? prepared.tables[k - prepared.first_table()].size()
                                   : problem.rows.count;
    columns.emplace_back(first, first != nullptr ? length : 0);
  }
  return replay(std::move(graph), {root}, std::move(columns));
}

Traced cost_as_code(Graph graph, NodeId penalty, const FitProblem& problem) {
  const NodeId cost = sum(weighted_row(*problem.prepared, graph).cost).node_in(graph);
  const NodeId root = graph.make(Op::add, cost, penalty);
  return as_code(std::move(graph), root, problem);
}

// The gradients of the code's rows that are active. Their states are taken off the front of `rows`.
std::vector<double> active_normals(const Traced& code, std::span<const double> point,
                                   std::span<const ConstraintState>& rows) {
  Tape tape{.variables = point.size()};
  CompiledFunctions functions(tape, record(tape, code), {}, 1);
  linalg::Matrix slopes;
  functions.dense_jacobian(point, {}, slopes);
  std::vector<double> normals;
  for (std::size_t row = 0; row < slopes.rows; ++row) {
    if (rows[row].active) normals.insert(normals.end(), slopes[row].begin(), slopes[row].end());
  }
  rows = rows.subspan(slopes.rows);
  return normals;
}

bool is_clearly_lower(const squares::Solution& one, const squares::Solution& other) {
  const bool converged = one.status == Status::converged;
  if (converged != (other.status == Status::converged)) return converged;
  // A run that fails shows no more than a search for feasible points has.
  return one.status != Status::infeasible && other.status != Status::infeasible &&
         !std::isnan(one.cost) && !(one.cost >= other.cost - 1e-7 * std::abs(other.cost));
}

}  // namespace

Restrictions::Restrictions(const JointProblem& joint, Quantities& quantities,
                           const FitOptions& options)
    : quantities_(quantities),
      options_(options),
      conditions_(quantities, options, joint.shared, joint.blocks.size()) {}

bool Restrictions::has_quick_curvature(const FitProblem& problem) const {
  return problem.noise().is_plain() && !problem.prepared->callback && !conditions_.has_penalty() &&
         !options_.max_iterations;
}

// The graph gives exact second derivatives and shows kinks, but must be compiled. For smooth least
// squares the fit's own program is enough, so that goes first.
MinimizeResult Restrictions::minimize_cost(const FitProblem& problem,
                                           const MinimizeOptions& options, bool wary) const {
  const std::size_t size = problem.lower.size();
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(problem);
  std::vector<double> triangle(triangle_size(size + 1));
  std::vector<double> folded_at;
  double cost = unknown;
  const auto fold = [&](std::span<const double> point) {
    if (!std::ranges::equal(point, folded_at)) cost = residuals->fold(point, Fold::gram, triangle);
    folded_at.assign(point.begin(), point.end());
  };
  Callbacks code;
  code.value_and_gradient = [&](std::span<const double> point, std::span<double> gradient) {
    fold(point);
    const Expansion terms = conditions_.at(problem.slots_at(point));
    for (std::size_t i = 0; i < size; ++i)
      gradient[i] =
          2 * triangle[packed(i, size)] + terms.slopes[conditions_.relations.size() * size + i];
    return cost + terms.values.back();
  };
  if (problem.prepared->callback || !problem.noise().is_per_row()) return minimize(code, options);
  if (has_quick_curvature(problem)) {
    const auto gauss_newton = [&](std::span<const double> point, std::span<double> hessian) {
      fold(point);
      for (std::size_t k = 0; k < hessian.size(); ++k)
        hessian[k] =
            2 * triangle[packed(std::min(k / size, k % size), std::max(k / size, k % size))];
    };
    if (!wary) code.hessian = gauss_newton;
    MinimizeOptions brief = options;
    brief.max_iterations = 30;
    MinimizeResult found = minimize(code, brief);
    if (found.converged()) return found;
  }
  return minimize(cost_as_code(quantities_.graph, conditions_.penalty, problem), options);
}

Restricted Restrictions::solve(const JointProblem& joint, std::span<const double> start,
                               std::optional<Pin> pin) const {
  if (joint.is_single()) return solve_single(joint.blocks[0], start, pin, false);
  if (!pin) return solve_by_multipliers(joint, conditions_, start, options_);
  const std::vector<FitProblem> views =
      joint.pinned(joint.blocks[0].prepared->parameters.at(pin->quantity).slot, pin->value);
  return solve(joint.on(views), joint.on(views).inside_bounds(start));
}

Restricted Restrictions::solve_single(const FitProblem& problem, std::span<const double> start,
                                      std::optional<Pin> pin, bool wary) const {
  const std::size_t size = start.size();
  MinimizeOptions options;
  options.start = std::vector(start.begin(), start.end());
  for (std::size_t i = 0; i < size; ++i)
    options.box.push_back({problem.lower[i], problem.upper[i]});
  for (const auto* list : {&conditions_.relations, &conditions_.row_relations}) {
    for (const Relation& relation : *list) {
      options.subject_to.emplace_back(
          Function(as_code(quantities_.graph, relation.difference, problem)), relation.limits);
    }
  }
  if (pin) {
    const NodeId node =
        (pin->logarithmic ? quantities_.logarithms : quantities_.nodes)[pin->quantity];
    options.subject_to.emplace_back(Function(as_code(quantities_.graph, node, problem)),
                                    Interval{pin->value, pin->value});
  }
  options.tolerance = options_.tolerance;
  options.gtol = options_.gtol;
  options.xtol = options_.xtol;
  options.ftol = options_.ftol;
  options.max_iterations = options_.max_iterations;
  options.threads = problem.threads;

  const MinimizeResult found = minimize_cost(problem, options, wary);

  Restricted restricted = {.solution = {.status = found.status,
                                        .point = found.values(),
                                        .cost = found.objective,
                                        .iterations = found.iterations,
                                        .evaluations = found.evaluations}};
  if (uses_textbook_rules(options_)) restricted.message = found.message;
  ConditionState& state = restricted.states.emplace_back(conditions_.slack());
  state.penalty = conditions_.at(problem.slots_at(restricted.solution.point)).values.back();
  for (std::size_t k = 0; k < conditions_.relations.size(); ++k)
    state.constraints[k].active = found.constraints[k].active;
  std::span<const ConstraintState> rows = found.constraints;
  rows = rows.subspan(conditions_.relations.size());
  for (std::size_t k = conditions_.relations.size(); k < state.constraints.size(); ++k) {
    const std::vector<double> normals = active_normals(
        as_code(quantities_.graph,
                conditions_.row_relations[k - conditions_.relations.size()].difference, problem),
        restricted.solution.point, rows);
    state.constraints[k].active = !normals.empty();
    state.row_normals.insert(state.row_normals.end(), normals.begin(), normals.end());
  }
  return restricted;
}

// A constraint such as `s >= 0` or `m1 <= m2` often only chooses among equal fits, between which no
// path leads downhill. These are the fits that follow from changing a sign, or exchanging two
// values, among the parameters of the constraints that are broken. Where no start has named the
// terms, exchanging any two nonlinear parameters tries the other ways to name like terms.
std::vector<std::vector<double>> Restrictions::mirror_images(
    const FitProblem& problem, std::span<const double> point,
    const squares::Solution& nearest) const {
  constexpr std::size_t most_involved = 8;
  const std::size_t size = point.size();
  const Expansion terms = conditions_.at(problem.slots_at(point));
  std::vector<std::size_t> involved;
  for (std::size_t i = 0; i < size && involved.size() < most_involved; ++i) {
    for (std::size_t k = 0; k < conditions_.relations.size(); ++k) {
      const auto [lower, upper] = conditions_.relations[k].limits;
      if (terms.slopes[k * size + i] == 0 || (terms.values[k] >= lower && terms.values[k] <= upper))
        continue;
      involved.push_back(i);
      break;
    }
  }
  const std::vector<std::size_t> broken = involved;
  const auto is_broken = [&](std::size_t i) { return std::ranges::count(broken, i) > 0; };
  const auto is_linear = [&](std::size_t i) { return problem.prepared->linear[i] != 0; };
  const bool relabels = !broken.empty() && (options_.global || !has_whole_start(problem));
  for (std::size_t i = 0; relabels && i < size && involved.size() < most_involved; ++i) {
    if (!is_broken(i) && !is_linear(i)) involved.push_back(i);
  }
  const FitProblem sample = sample_of(problem, many_rows / 4, 0);
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(sample);
  std::vector<double> triangle(triangle_size(size + 1));
  const double to_beat = nearest.status == Status::converged
                             ? residuals->fold(nearest.point, Fold::gram, triangle)
                             : infinity;
  std::vector<std::vector<double>> images;
  for (const std::size_t i : involved) {
    for (const std::size_t j : involved) {
      // `s <= 1` asks for a narrow peak, not for a negative width.
      const bool stays_positive =
          point[i] > 0 && nearest.status == Status::converged && nearest.point[i] > 1e-6 * point[i];
      if (j < i || (j == i && stays_positive)) continue;
      if (!(is_broken(i) && is_broken(j)) && (i == j || is_linear(i) || is_linear(j))) continue;
      std::vector<double> image(point.begin(), point.end());
      image[i] = i == j ? -point[i] : point[j];
      image[j] = i == j ? -point[i] : point[i];
      std::vector<char> held(size);
      for (const std::size_t moved : {i, j}) {
        image[moved] = std::clamp(image[moved], problem.lower[moved], problem.upper[moved]);
        held[moved] = 1;
      }
      const squares::Settings settings = {
          .tolerance = 1e-4, .max_iterations = 30, .project_start = true};
      squares::Solution refitted = squares::descend(sample.with(*residuals), image, settings, held);
      if (refitted.cost < to_beat) images.push_back(std::move(refitted.point));
    }
  }
  return images;
}

// A block on its own can cross to a mirror image, such as the other order of two like terms.
std::vector<double> Restrictions::restricted_apart(const JointProblem& joint,
                                                   const squares::Solution& free) const {
  FitOptions only_relations;
  only_relations.subject_to = options_.subject_to;
  std::vector<squares::Solution> parts = joint.split(free);
  parallel_for(parts.size(), joint.threads, [&](std::size_t k, std::size_t) {
    const FitProblem& block = joint.blocks[k];
    Quantities quantities(*block.prepared, options_.derive);
    parts[k] = Restrictions(block, quantities, only_relations).impose(block, parts[k]).solution;
  });
  std::vector<double> point = free.point;
  for (std::size_t k = 0; k < parts.size(); ++k) joint.layout.set_part(parts[k].point, k, point);
  return point;
}

// The test refits without the conditions, so the values that they press on are pinned. Where the
// free fit has run off, those that are undetermined may have done so along a constraint.
bool Restrictions::has_run_off(const JointProblem& joint, const Restricted& found,
                               const squares::Solution& free) const {
  const bool may_slide = free.status != Status::converged && !conditions_.has_penalty();
  const std::size_t width = joint.layout.width();
  const std::vector<FitProblem> views = joint.map([&](std::size_t k) {
    FitProblem view = view_of(joint.blocks[k]);
    const std::vector<double> slots = joint.slots_at(found.solution.point, k);
    std::vector<double> pulls = conditions_.normals_at(slots, found.states[k]);
    const std::vector<double> slopes = conditions_.at(slots).slopes;
    pulls.insert(pulls.end(), slopes.end() - std::ssize(view.lower), slopes.end());
    for (std::size_t at = 0; at < pulls.size(); ++at) {
      const std::size_t i = at % width;
      if (pulls[at] != 0 &&
          (!may_slide || found.solution.determination.of_block(k).determines_parameter(i)))
        view.lower[i] = view.upper[i] = slots[i];
    }
    return view;
  });
  return !runaways(joint.on(views), Posed(joint.on(views)), found.solution).empty();
}

Restricted Restrictions::impose(const JointProblem& joint, const squares::Solution& free) const {
  if (free.point.empty()) fail("there is no free parameter for a constraint or a penalty to move");
  bool untouched = true;
  for (std::size_t k = 0; untouched && k < joint.blocks.size(); ++k)
    untouched = conditions_.leave_alone(joint.slots_at(free.point, k));
  if (untouched || free.status == Status::interrupted)
    return {free, std::vector(joint.blocks.size(), conditions_.slack())};

  const FitProblem& first = joint.blocks[0];
  Restricted best = solve(joint, free.point);
  const auto try_from = [&](std::span<const double> start) {
    Restricted other = solve(joint, start);
    const bool lower = is_clearly_lower(other.solution, best.solution);
    if (lower) best = std::move(other);
    return lower;
  };
  const bool small = first.rows.count < many_rows;
  if (has_whole_start(joint) && (small || best.solution.status != Status::converged))
    try_from(joint.start());
  const std::size_t rounds = follows_start_only(options_) ? 0 : conditions_.relations.size();
  if (!joint.is_single() && rounds > 0) try_from(restricted_apart(joint, free));
  std::vector<double> mirrored = free.point;
  for (std::size_t round = 0; joint.is_single() && round < rounds; ++round) {
    bool improved = false;
    for (const std::vector<double>& image : mirror_images(first, mirrored, best.solution)) {
      if (!try_from(image)) continue;
      mirrored = image;
      improved = true;
    }
    if (!improved) break;
  }
  // A start that has run off also lends the minimizer no scale by which to judge its answer.
  if (joint.is_single() && best.solution.status == Status::converged &&
      !uses_textbook_rules(options_) &&
      (free.status != Status::converged || (small && has_quick_curvature(first)))) {
    const squares::Solution hasty = best.solution;
    best = solve_single(first, hasty.point, {}, true);
    count_effort(hasty, best.solution);
  }
  count_effort(free, best.solution);
  if (best.solution.status != Status::converged) return best;
  if (joint.is_single()) {
    const std::vector<double> slots = first.slots_at(best.solution.point);
    std::vector<double> normals = conditions_.normals_at(slots, best.states[0]);
    for (std::size_t slot = 0; slot < first.lower.size(); ++slot) {
      for (std::size_t i = 0; first.pins(slot) && i < first.lower.size(); ++i)
        normals.push_back(i == slot ? 1 : 0);
    }
    best.solution.determination =
        determine_restricted(*make_error_residuals(first), best.solution.point, normals,
                             conditions_.curvature_at(slots));
  }
  if (has_run_off(joint, best, free)) best.solution.status = Status::flat;
  return best;
}

}  // namespace talweg
