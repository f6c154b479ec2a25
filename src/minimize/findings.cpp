// Turning a solver's outcome into the user's result: names, warnings, constraints and errors.
#include <fmt/format.h>

#include "core/text.hpp"
#include "minimize/problem.hpp"
#include "solve/optimality/face.hpp"

namespace talweg {
namespace {

using linalg::Matrix;
using linalg::Vector;

constexpr std::size_t largest_hessian = 2000;

// The inverse of the Hessian within the face; empty if it is not positive definite there.
Matrix inverse_on(const descent::Face& face) {
  constexpr double rank_cutoff = 1e-13;
  const linalg::Spectrum spectrum = spectrum_of(restricted(face.hessian, face.basis));
  const Matrix axes = product(spectrum.vectors, face.basis);
  Matrix inverse(face.basis.columns, face.basis.columns);
  for (std::size_t k = 0; k < axes.rows; ++k) {
    if (!(spectrum.values[k] > rank_cutoff * spectrum.values.back())) return {};
    inverse.add_outer(1 / spectrum.values[k], axes[k], axes[k]);
  }
  return inverse;
}

// Squares with no weight, negated so as to be maximized, say nothing of the size of the errors.
bool is_unweighted_squares(Graph graph, NodeId root) {
  const std::vector<Square> squares = squares_of(graph, graph.make(Op::negate, root));
  return std::ranges::all_of(squares, [](const Square& term) { return term.weight == Graph::one; });
}

}  // namespace

void ObjectiveProblem::describe(descent::Outcome outcome, MinimizeResult& result) {
  descent::Point& point = outcome.point;
  const bool defined = std::isfinite(point.value);
  // Opaque code is not called again for a gradient that the method did not need.
  if (defined && point.gradient.empty() && structure_.exact_gradient) task().evaluate(point);
  result.status = outcome.status;
  result.message = std::move(outcome.message);
  const bool sqp = !limits_.empty() && outcome.method == Method::newton;
  result.method = sqp ? "sqp" : to_string(outcome.method);
  result.model = formula_;
  result.maximized = goal_ == Goal::maximize;
  result.objective = sign() * point.value + 0.0;
  result.data = statement.data_use;
  result.parameters = statement.parameters(point.x);
  for (const Parameter& quantity : statement.derived)
    result.derived.push_back(statement.estimate(quantity, point.x));
  add_warnings(outcome, result);
  add_constraint_states(outcome, result);
  if (defined) add_curvature(outcome, result);
  result.x = std::move(point.x);
  if (defined) result.gradient = std::move(point.gradient);
  if (structure_.opaque) result.checked_hessian = std::move(outcome.hessian.values);
  if (!result.maximized) return;
  linalg::multiply(result.gradient, -1);
  linalg::multiply(result.checked_hessian, -1);
}

void ObjectiveProblem::add_warnings(const descent::Outcome& outcome, MinimizeResult& result) const {
  result.warnings = statement.warnings;
  const descent::Box& box = statement.box;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < statement.size() && !box.open(); ++i) {
    const double x = outcome.point.x[i];
    if (!box.fixes(i) && (x == box[i].lower || x == box[i].upper))
      names.push_back(statement.name(i));
  }
  if (!names.empty()) {
    std::string message = fmt::format("{} ended on {}.", list_in_words(names),
                                      names.size() == 1 ? "its bound" : "their bounds");
    result.warnings.push_back({"at_bound", std::exchange(names, {}), std::move(message)});
  }
  for (const std::size_t i : outcome.undetermined) names.push_back(statement.name(i));
  if (!names.empty()) {
    std::string message =
        fmt::format("{} can move without changing the objective, so this optimum is one of many.",
                    list_in_words(names));
    result.warnings.push_back({"undetermined", std::move(names), std::move(message)});
  }
  if (outcome.left_saddle && options.method != Method::automatic && !options.global) {
    result.warnings.push_back(
        {"left_saddle", {}, "The method came to rest on a saddle, and was moved off it."});
  }
}

void ObjectiveProblem::add_constraint_states(const descent::Outcome& outcome,
                                             MinimizeResult& result) const {
  if (limits_.empty()) return;
  descent::Linearization at;
  at.update(task(), outcome.point.x);
  const double typical = linalg::largest(outcome.point.x);
  for (std::size_t j = 0; j < limits_.size(); ++j) {
    const double value = at.values[j];
    const double multiplier =
        outcome.converged() && j < outcome.multipliers.size() ? outcome.multipliers[j] : 0;
    const double gap =
        std::min(std::abs(value - limits_[j].lower), std::abs(value - limits_[j].upper));
    const double near = descent::feasibility_tolerance * at.size(j, outcome.point.x) +
                        1e-15 * typical * linalg::largest(at.jacobian[j]);
    result.constraints.push_back({.text = constraint_texts_[j],
                                  .value = value,
                                  .multiplier = -sign() * multiplier + 0.0,
                                  .active = multiplier != 0 || gap <= near,
                                  .violation = std::abs(descent::excess(value, limits_[j]))});
  }
}

bool ObjectiveProblem::looks_like_likelihood() const {
  if (!root_ || formula_.empty() || statement.tape.rows == 0 || smoothing_) return false;
  const Graph& graph = statement.tape.graph;
  if (goal_ == Goal::maximize && structure_.squares && is_unweighted_squares(graph, *root_))
    return false;
  bool summed = false;
  bool logarithm = false;
  for (const NodeId id : reachable(graph, {&*root_, 1})) {
    const Node& node = graph[id];
    if (node.op == Op::divide && graph[node.in[1]].op == Op::row_count) return false;
    summed = summed || (node.op == Op::sum && node.has_parameter);
    const bool logs = node.op == Op::log || node.op == Op::log1p || node.op == Op::lgamma;
    logarithm = logarithm || (logs && node.has_parameter);
  }
  return summed &&
         (goal_ == Goal::maximize || (logarithm && !structure_.squares && structure_.floor < 0));
}

void ObjectiveProblem::add_curvature(const descent::Outcome& outcome, MinimizeResult& result) {
  const std::size_t size = statement.size();
  const bool errors =
      outcome.converged() &&
      options.errors.value_or(size <= descent::dense_variables && looks_like_likelihood());
  if (!errors && !options.hessian) return;
  if (size > largest_hessian) {
    result.warnings.push_back(
        {"no_hessian",
         {},
         fmt::format("No Hessian is formed for over {} variables.", largest_hessian)});
    return;
  }
  const descent::Task whole = task();
  whole.objective.care = descent::Care::close;
  const descent::Point point = whole.point_at(outcome.point.x);
  const descent::Face face(whole, point, descent::magnitudes(point.x));
  const Matrix inverse = inverse_on(face);
  if (errors) add_errors(inverse.values, outcome, result);
  if (!options.hessian) return;
  result.hessian =
      limits_.empty() ? face.hessian.values : lagrangian_hessian(whole, point.x, {}).values;
  result.inverse_hessian = inverse.values;
  linalg::multiply(result.hessian, sign());
  linalg::multiply(result.inverse_hessian, sign());
}

// The inverse Hessian of a negative log-likelihood is the covariance of its parameters.
void ObjectiveProblem::add_errors(In covariance, const descent::Outcome& outcome,
                                  MinimizeResult& result) {
  const std::size_t size = statement.size();
  if (covariance.empty() || !outcome.undetermined.empty()) {
    result.notes.emplace_back("There are no standard errors, since the Hessian is singular here.");
    return;
  }
  result.notes.emplace_back("The standard errors take the objective for a log-likelihood.");
  const auto error_of = [&](const Parameter& parameter) {
    double variance = parameter.role == Role::free ? covariance[parameter.slot * (size + 1)] : 0;
    if (parameter.role != Role::free) {
      Vector slope(size);
      CompiledFunctions(statement.tape, {parameter.node}, {}, 1).gradient(outcome.point.x, slope);
      for (std::size_t i = 0; i < size; ++i)
        variance += slope[i] * linalg::dot(covariance.subspan(i * size, size), slope);
    }
    return variance > 0 ? std::sqrt(variance) : unknown;
  };
  const std::span<const Parameter> named = statement.named();
  for (std::size_t k = 0; k < result.parameters.size(); ++k)
    result.parameters[k].error = error_of(named.empty() ? Parameter{.slot = k} : named[k]);
  for (std::size_t k = 0; k < result.derived.size(); ++k)
    result.derived[k].error = error_of(statement.derived[k]);
}

}  // namespace talweg
