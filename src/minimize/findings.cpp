// Turning a solver's outcome into the user's result: names, warnings, constraints and errors.
#include <fmt/format.h>

#include "core/text.hpp"
#include "minimize/problem.hpp"
#include "problem/objective/likelihood.hpp"
#include "solve/optimality/face.hpp"

namespace talweg {
namespace {

using linalg::Matrix;
using linalg::Vector;

constexpr std::size_t largest_hessian = 2000;

// The inverse of the Hessian within the face; empty if it is not positive definite there.
Matrix inverse_on(const descent::Face& face) {
  constexpr double rank_cutoff = 1e-13;
  const linalg::Spectrum spectrum = spectrum_of(face.reduced_hessian());
  const Matrix axes = product(spectrum.vectors, face.basis);
  Matrix inverse(face.basis.columns, face.basis.columns);
  for (std::size_t k = 0; k < axes.rows; ++k) {
    if (!(spectrum.values[k] > rank_cutoff * spectrum.values.back())) return {};
    inverse.add_outer(1 / spectrum.values[k], axes[k], axes[k]);
  }
  return inverse;
}

// Whether errors are likely to be wanted. This says nothing of their scale.
bool resembles_likelihood(const Graph& graph, NodeId root, Goal goal) {
  bool summed = false;
  bool logarithm = false;
  for (const NodeId id : reachable(graph, {&root, 1})) {
    const Node& node = graph[id];
    if (!node.has_parameter) continue;
    summed = summed || node.op == Op::sum;
    logarithm = logarithm || node.op == Op::log || node.op == Op::log1p || node.op == Op::lgamma;
  }
  return summed && (logarithm || goal == Goal::maximize);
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
  Vector lengths = outcome.point.x;
  for (double& length : lengths)
    length = descent::feasibility_tolerance * std::abs(length) + 1e-15 * typical;
  const Vector near = at.sizes(lengths);
  result.constraints.reserve(limits_.size());
  for (std::size_t j = 0; j < limits_.size(); ++j) {
    const double value = at.values[j];
    const double multiplier =
        outcome.converged() && j < outcome.multipliers.size() ? outcome.multipliers[j] : 0;
    const double gap =
        std::min(std::abs(value - limits_[j].lower), std::abs(value - limits_[j].upper));
    result.constraints.push_back({.text = constraint_texts_[j],
                                  .value = value,
                                  .multiplier = -sign() * multiplier + 0.0,
                                  .active = multiplier != 0 || gap <= near[j],
                                  .violation = std::abs(descent::excess(value, limits_[j]))});
  }
}

// The user's, or else the one that the formula proves. Nothing means no errors.
std::optional<double> ObjectiveProblem::choose_errordef(MinimizeResult& result) const {
  if (options.errors == false) return std::nullopt;
  if (options.errordef || options.errors) return options.errordef.value_or(0.5);
  const Tape& tape = statement.tape;
  if (!root_ || formula_.empty() || tape.rows == 0 || smoothing_ ||
      statement.size() > descent::dense_variables)
    return std::nullopt;
  const std::optional<double> proven = normal_errordef(tape.graph, *root_, sign(), tape.rows);
  if (!proven && resembles_likelihood(tape.graph, *root_, goal_)) {
    result.notes.emplace_back(
        "For standard errors, give errordef: 0.5 if the objective is ln L or -ln L, and 1 if it is "
        "-2 ln L or chi-square.");
  }
  return proven;
}

void ObjectiveProblem::add_curvature(const descent::Outcome& outcome, MinimizeResult& result) {
  const std::size_t size = statement.size();
  const std::optional<double> errordef =
      outcome.converged() ? choose_errordef(result) : std::nullopt;
  if (!errordef && !options.hessian) return;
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
  if (errordef) add_errors(inverse.values, *errordef, outcome, result);
  if (!options.hessian) return;
  result.hessian =
      limits_.empty() ? face.hessian.values : lagrangian_hessian(whole, point.x, {}).values;
  result.inverse_hessian = inverse.values;
  linalg::multiply(result.hessian, sign());
  linalg::multiply(result.inverse_hessian, sign());
}

// The covariance is the inverse Hessian times twice the errordef.
void ObjectiveProblem::add_errors(In inverse, double errordef, const descent::Outcome& outcome,
                                  MinimizeResult& result) {
  const std::size_t size = statement.size();
  if (inverse.empty() || !outcome.undetermined.empty()) {
    result.notes.emplace_back("There are no standard errors, since the Hessian is singular here.");
    return;
  }
  result.notes.push_back(
      fmt::format("One standard error changes the objective by {:g} (errordef).", errordef));
  const auto error_of = [&](const Parameter& parameter) {
    double variance = parameter.role == Role::free ? inverse[parameter.slot * (size + 1)] : 0;
    if (parameter.role != Role::free) {
      Vector slope(size);
      CompiledFunctions(statement.tape, {parameter.node}, {}, 1).gradient(outcome.point.x, slope);
      for (std::size_t i = 0; i < size; ++i)
        variance += slope[i] * linalg::dot(inverse.subspan(i * size, size), slope);
    }
    return variance > 0 ? std::sqrt(2 * errordef * variance) : unknown;
  };
  const std::span<const Parameter> named = statement.named();
  for (std::size_t k = 0; k < result.parameters.size(); ++k)
    result.parameters[k].error = error_of(named.empty() ? Parameter{.slot = k} : named[k]);
  for (std::size_t k = 0; k < result.derived.size(); ++k)
    result.derived[k].error = error_of(statement.derived[k]);
}

}  // namespace talweg
