// Setting up an objective and its constraints from formulas, traced code and callbacks.
#include "minimize/problem.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/parser.hpp"
#include "expr/relation.hpp"
#include "problem/objective/unroll.hpp"
#include "solve/differences/callbacks.hpp"

namespace talweg {
namespace {

constexpr std::size_t largest_jacobian = 50'000'000;

// J'J is written out entry by entry, which pays only while that stays small.
bool worth_gauss_newton(std::span<const Square> squares, std::size_t size, bool asked) {
  constexpr std::size_t most_entries = 300'000;
  constexpr std::size_t most_entries_over_rows = 100'000;
  const auto over_rows = [](const Square& term) { return term.extent != uniform; };
  const std::size_t entries = squares.size() * size * size;
  if (squares.empty() || size > descent::most_dense_variables) return false;
  return asked || entries <= (std::ranges::any_of(squares, over_rows) ? most_entries_over_rows
                                                                      : most_entries);
}

}  // namespace

// One of the user's constraints, which may have several values: graph nodes, or else code.
struct ObjectiveProblem::Part {
  std::string text;
  std::vector<Interval> limits;
  std::vector<NodeId> roots;
  std::optional<VectorCallbacks> code;
};

ObjectiveProblem::ObjectiveProblem(const Function& objective, MinimizeOptions given, Goal goal)
    : options(std::move(given)), goal_(goal) {
  Tape& tape = statement.tape;
  if (const auto* formula = std::get_if<std::string>(&objective.form())) {
    formula_ = *formula;
    root_ = parse_expression(tape.graph, formula_);
  } else {
    statement.declare_variables(options);
  }
  if (const auto* code = std::get_if<Traced>(&objective.form())) {
    const std::vector<NodeId> results = record(tape, *code);
    if (results.size() != 1) fail("the objective gives {} values, not one", results.size());
    root_ = results[0];
  }
  for (const std::string& penalty : options.penalties) {
    if (!root_) fail("a penalty cannot be added to a callback; add it in the callback's own code");
    root_ = tape.graph.make(goal == Goal::maximize ? Op::subtract : Op::add, *root_,
                            parse_expression(tape.graph, penalty));
  }
  std::vector<Part> parts = read_constraints();
  std::vector<NodeId> roots = {root_.value_or(Graph::zero)};
  for (const Part& part : parts) roots.insert(roots.end(), part.roots.begin(), part.roots.end());
  statement.bind(roots, options);
  if (root_) root_ = roots[0];
  auto next = roots.begin() + 1;
  for (Part& part : parts) {
    for (NodeId& root : part.roots) root = *next++;
  }
  build(objective, parts);
  statement.complete_start([this](In x) { return finite_at(x); });
}

std::vector<ObjectiveProblem::Part> ObjectiveProblem::read_constraints() {
  std::vector<Part> parts;
  for (const Constraint& constraint : options.subject_to) {
    Part part{fmt::format("constraint {}", parts.size() + 1), constraint.limits};
    const auto* function = std::get_if<Function>(&constraint.form);
    const auto* text = function != nullptr ? std::get_if<std::string>(&function->form()) : nullptr;
    if (text != nullptr && part.limits.empty()) {
      for (const Relation& own : parse_constraint(statement.tape.graph, *text))
        parts.push_back({own.text, {own.limits}, {own.difference}});
      continue;
    }
    if (text != nullptr) {
      part.text = *text;
      part.roots = {parse_expression(statement.tape.graph, *text)};
    } else if (function == nullptr) {
      part.code = std::get<VectorCallbacks>(constraint.form);
    } else if (const auto* code = std::get_if<Callbacks>(&function->form())) {
      part.code = descent::as_vector(*code);
    } else {
      if (statement.size() == 0)
        fail("a lambda as a constraint needs an objective that is code too");
      part.roots = record(statement.tape, std::get<Traced>(function->form()));
    }
    parts.push_back(std::move(part));
  }
  return parts;
}

void ObjectiveProblem::build(const Function& objective, std::vector<Part>& parts) {
  Tape& tape = statement.tape;
  Graph& graph = tape.graph;
  NodeId lowered = root_.value_or(Graph::zero);
  if (graph[lowered].per_row()) {
    std::vector<std::string> columns;
    columns.reserve(statement.data_use.columns.size());
    for (const auto& [name, column] : statement.data_use.columns) columns.push_back(name);
    fail("the objective has a value for each row; wrap it in sum(...) or mean(...){}",
         columns.empty()
             ? ""
             : fmt::format(". A start would make a variable of {}", list_in_words(columns)));
  }
  if (goal_ == Goal::maximize) lowered = graph.make(Op::negate, lowered);
  const bool lm = options.method == Method::lm;
  // The method `lm` must see each square, so its arrays are written out whatever that costs.
  lowered = lm && tape.variables <= descent::most_dense_variables
                ? unrolled(tape, {&lowered, 1}, most_nodes / 8)[0]
                : unrolled_if_small(tape, {&lowered, 1})[0];
  std::vector<NodeId> roots = {lowered};
  for (Part& part : parts) {
    part.roots = unrolled_if_small(tape, part.roots);
    roots.insert(roots.end(), part.roots.begin(), part.roots.end());
  }
  const Rounded rounded = round_kinks(graph, roots, tape.variables);
  if (!rounded.sizes.empty()) smoothing_ = std::make_unique<GraphSmoothing>(tape, rounded);
  structure_.piecewise = rounded.piecewise;

  if (const auto* code = std::get_if<Callbacks>(&objective.form())) {
    if (!code->value && !code->value_and_gradient) fail("the objective has no code for its value");
    structure_.opaque = true;
    structure_.exact_gradient = static_cast<bool>(code->value_and_gradient);
    structure_.exact_hessian = code->hessian || code->hessian_times;
    objective_ = descent::make_evaluator(*code, sign(), statement.box, statement.start);
  } else {
    std::vector<Square> squares;
    if (leaves_used(graph, {&lowered, 1}, Op::window).empty())
      squares = squares_of(graph, rounded.roots[0]);
    structure_.squares = worth_gauss_newton(squares, tape.variables, lm);
    structure_.floor = floor_of(graph, lowered);
    objective_ = std::make_unique<CompiledFunctions>(tape, std::vector{rounded.roots[0]},
                                                     smoothing_ ? smoothing_->widths() : In(),
                                                     options.threads, std::move(squares));
  }
  add_constraints(parts, std::span(rounded.roots).subspan(1));
}

// Neighbouring graph constraints share one program.
void ObjectiveProblem::add_constraints(std::vector<Part>& parts, std::span<const NodeId> roots) {
  std::vector<std::shared_ptr<descent::VectorEvaluator>> evaluators;
  std::size_t waiting = 0;
  std::size_t opaque_rows = 0;
  const auto flush = [&] {
    if (waiting == 0) return;
    evaluators.push_back(std::make_unique<CompiledFunctions>(
        statement.tape, std::vector(roots.begin(), roots.begin() + waiting),
        smoothing_ ? smoothing_->widths() : In(), options.threads));
    roots = roots.subspan(std::exchange(waiting, 0));
  };
  for (Part& part : parts) {
    std::size_t count = part.code ? part.code->count : 0;
    for (const NodeId root : part.roots)
      count += statement.tape.length(statement.tape.graph[root].extent);
    if (part.limits.size() != 1 && part.limits.size() != count) {
      fail("{} has {} values, but limits for {}", part.text, count, part.limits.size());
    }
    for (std::size_t k = 0; k < count; ++k) {
      const Interval limits = part.limits[part.limits.size() == 1 ? 0 : k];
      if (!(limits.lower <= limits.upper) || limits.lower == infinity ||
          limits.upper == -infinity) {
        fail("the limits of {} hold no value: {} to {}", part.text, limits.lower, limits.upper);
      }
      limits_.push_back(limits);
      constraint_texts_.push_back(count == 1 ? part.text
                                             : fmt::format("{} (row {})", part.text, k + 1));
    }
    waiting += part.roots.size();
    if (!part.code) continue;
    if (!part.code->values) fail("{} has no code for its values", part.text);
    opaque_rows += count;
    if (opaque_rows * statement.size() > largest_jacobian) {
      fail(
          "{} constraints on {} variables are too many for callbacks, whose Jacobian is dense: the "
          "limit on their product is {}",
          opaque_rows, statement.size(), largest_jacobian);
    }
    flush();
    structure_.opaque = true;
    structure_.exact_hessian = false;
    structure_.exact_gradient = structure_.exact_gradient && part.code->jacobian;
    evaluators.push_back(descent::make_evaluator(*part.code, statement.box, statement.start));
  }
  flush();
  if (!evaluators.empty()) constraints_ = descent::stack(std::move(evaluators));
}

bool ObjectiveProblem::finite_at(In x) const {
  linalg::Vector values(limits_.size());
  if (constraints_) constraints_->values(x, values);
  return linalg::all_finite(values) && std::isfinite(objective_->value(x));
}

std::vector<std::string> ObjectiveProblem::lacking_bounds() const {
  constexpr std::size_t most_listed = 100;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < statement.size() && names.size() < most_listed; ++i) {
    if (std::isinf(statement.box[i].upper - statement.box[i].lower))
      names.push_back(statement.name(i));
  }
  return names;
}

}  // namespace talweg
