// Resolving the names of a problem into variables, with their bounds and starts.
#include "problem/objective/statement.hpp"

#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "problem/binding/axes.hpp"

namespace talweg {
namespace {

void refuse_doubtful_columns(const Data& data, std::span<const BoundName> names, Axes axes,
                             const FitOptions& choices) {
  for (const auto& [name, column] : names) {
    if (name != "x" && name != "y") continue;
    const ColumnIndex meant = chosen_column(data, name == "x" ? choices.x : choices.y, name);
    if (meant && *meant != column) {
      fail(
          "{0} is chosen as {1}, but another column is named {1}; use the columns' own names in "
          "the formula",
          column_label(data, *meant), name);
    }
    if (name == "y" && !equal_ignoring_case(data.columns[column].name, name))
      refuse_doubtful_response(data, axes, choices);
  }
  refuse_doubtful_names(data, names, choices);
}

// The values to try for a variable that has no start, from the most usual on.
double default_start(int attempt, Interval side, Random& random) {
  constexpr std::array usual = {0.0, 1.0, 0.5, 2.0, -1.0, 10.0};
  const double value = attempt < std::ssize(usual)
                           ? usual[attempt]
                           : std::exp(3 * random.normal()) * (random.uniform() < 0.7 ? 1 : -1);
  if (attempt == 0) return std::clamp(value, side.lower, side.upper);
  if (value > side.lower && value < side.upper) return value;
  if (std::isfinite(side.upper - side.lower)) {
    return std::lerp(side.lower, side.upper, attempt == 1 ? 0.5 : random.uniform());
  }
  return std::isfinite(side.lower) ? side.lower + std::abs(value) : side.upper - std::abs(value);
}

}  // namespace

void Statement::declare_variables(const MinimizeOptions& options) {
  if (!options.data.columns.empty())
    fail("data is for formulas; a lambda takes its own with p.column(values)");
  names_ = options.names;
  tape.variables = !names_.empty()                  ? names_.size()
                   : !options.start.ordered.empty() ? options.start.ordered.size()
                   : !options.box.empty()
                       ? options.box.size()
                       : std::max(options.start.named.size(), options.bounds.size());
  if (size() == 0) fail("code needs a start, which says how many variables it has");
}

std::string Statement::name(std::size_t variable) const {
  return names_.empty() ? numbered_name(variable) : names_[variable];
}

void Statement::bind(std::span<NodeId> roots, const MinimizeOptions& options) {
  size() > 0 ? bind_code(roots, options) : bind_formulas(roots, options);
  if (size() == 0) fail("the formula has no variable that is free to change");
  read_values(options);
}

// Formulas beside code may use only its variables.
void Statement::bind_code(std::span<NodeId> roots, const MinimizeOptions& options) {
  if (!options.ties.empty()) fail("a tie needs an objective that is a formula");
  space_.free_count = space_.slot_count = size();
  const bool formulas = !tape.graph.symbols().empty() || !options.derive.empty();
  // A million variables are not given names that nothing uses.
  if (!formulas && names_.empty() && parameter_options(options).names().empty()) return;
  for (std::size_t i = 0; i < size(); ++i)
    space_.parameters.push_back(
        {name(i), Role::free, i, formulas ? tape.graph.parameter(i) : Graph::zero});
  if (!formulas) return;
  const Data no_data;
  Binder binder(tape.graph, no_data);
  for (NodeId& root : roots) root = bind_among(binder, {}, root, space_.parameters, "a formula");
  derive(binder, {}, options);
}

void Statement::bind_formulas(std::span<NodeId> roots, const MinimizeOptions& options) {
  const Data& data = options.data;
  const Axes chosen = {chosen_column(data, options.x, "x"), chosen_column(data, options.y, "y")};
  const FitOptions choices = {.x = options.x, .y = options.y};
  const std::vector<std::string> declared = parameter_options(options).names();
  const NameRules rules = {.declared = declared, .axes = axes_beside_groups(data, chosen, choices)};
  Binder binder(tape.graph, data);
  for (NodeId& root : roots) root = binder.bind(root, rules);
  space_.assign_roles(binder, rules, parameter_options(options), roots);
  refuse_doubtful_columns(data, binder.columns, rules.axes, choices);
  derive(binder, rules, options);

  tape.variables = space_.free_count;
  std::vector<NodeId> all(roots.begin(), roots.end());
  for (const Parameter& parameter : space_.parameters) {
    if (parameter.role == Role::free) names_.push_back(parameter.name);
    all.push_back(parameter.node);
  }
  for (const Parameter& quantity : derived) all.push_back(quantity.node);
  // The only column that is used serves as x, unless it is y or another column has that name.
  Axes axes = rules.axes;
  if (options.x.empty() && binder.columns.size() == 1 && !column_named(data, "x", true) &&
      !(axes.x && equal_ignoring_case(binder.columns[0].name, "y"))) {
    axes.x = binder.columns[0].column;
  }
  use_data(binder, all, axes, options);
}

void Statement::derive(Binder& binder, const NameRules& rules, const MinimizeOptions& options) {
  if (options.derive.empty()) return;
  derived = space_.parameters;
  append_derived(binder, rules, options.derive, derived);
  derived.erase(derived.begin(), derived.end() - std::ssize(options.derive));
}

void Statement::use_data(const Binder& binder, std::span<const NodeId> roots, Axes axes,
                         const MinimizeOptions& options) {
  const Data& data = options.data;
  const std::vector<std::size_t> needed = leaves_used(tape.graph, roots, Op::column);
  if (data.columns.empty()) {
    if (options.range || !options.where.empty()) fail("a range or a condition on rows needs data");
    if (leaves_used(tape.graph, roots, Op::row_count).empty()) return;
    fail("sum and mean run over the rows of data, but none was given");
  }
  if (needed.empty()) {
    fail("{}the formula uses no column of the data: {}", place_of(data),
         describe_columns(data, ""));
  }
  rows_ = select_rows(data, {needed, axes, options.range, options.where});
  if (rows_.count == 0) fail("{}no row has a value in every column that is used", place_of(data));
  tape.columns = rows_.columns;
  tape.rows = rows_.count;
  if (std::optional<Warning> skipped = skipped_rows_warning(rows_)) warnings.push_back(*skipped);
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const auto bound = std::ranges::find(binder.columns, index, &BoundName::column);
    const std::string label = column_label(data, index);
    column_names.push_back(bound != binder.columns.end() ? bound->name : label);
    if (bound != binder.columns.end()) {
      data_use.columns.emplace_back(bound->name, label);
    } else {
      data_use.unused.push_back(label);
    }
  }
  data_use.rows = rows_.count;
}

void Statement::read_values(const MinimizeOptions& options) {
  if (options.box.size() > 1 && options.box.size() != size()) {
    fail("there are bounds for {}, but {}", count_of(options.box.size(), "variable"),
         count_of(size(), "variable"));
  }
  const bool open = options.box.empty() && options.bounds.empty() && options.fix.empty();
  linalg::Vector lower(open ? 0 : size(), -infinity);
  linalg::Vector upper(lower.size(), infinity);
  for (std::size_t i = 0; i < size() && !options.box.empty(); ++i) {
    // Bounds that are given by name replace these.
    if (!options.bounds.empty() && std::ranges::count(options.bounds, name(i), &Bound::name) > 0)
      continue;
    const Interval side = options.box[options.box.size() > 1 ? i : 0];
    lower[i] = side.lower;
    upper[i] = side.upper;
  }
  start.assign(size(), unknown);
  space_.read_values(parameter_options(options), start, lower, upper);
  box = descent::Box(lower, upper);

  std::vector<std::string> moved;
  for (std::size_t i = 0; i < lower.size(); ++i) {
    if ((start[i] < lower[i] || start[i] > upper[i]) && !box.fixes(i)) moved.push_back(name(i));
  }
  box.clamp(start);
  if (moved.empty()) return;
  warnings.push_back(
      {"start_moved", moved,
       fmt::format("The start of {} lay outside its bounds, and was moved onto them.",
                   list_in_words(moved))});
}

void Statement::complete_start(const std::function<bool(linalg::In)>& finite) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < size(); ++i) {
    if (std::isnan(start[i])) open.push_back(i);
  }
  if (open.empty()) return;
  Random random(0);
  const auto fill = [&](int attempt) {
    for (const std::size_t i : open) start[i] = default_start(attempt, box[i], random);
    return finite(start);
  };
  constexpr int attempts = 40;
  constexpr std::size_t most_returned_to_zero = 200;  // Each costs an evaluation.
  int attempt = 0;
  while (attempt < attempts && !fill(attempt)) ++attempt;
  if (attempt == attempts) fill(0);
  if (attempt == 0 || attempt == attempts || open.size() > most_returned_to_zero) return;
  // Only the variables that need it stay away from 0.
  for (const std::size_t i : open) {
    const double other = std::exchange(start[i], default_start(0, box[i], random));
    if (!finite(start)) start[i] = other;
  }
}

Estimate Statement::estimate(const Parameter& parameter, linalg::In x) {
  const auto& [label, role, slot, node, exponent] = parameter;
  if (role == Role::free)
    return {.name = label, .value = x[slot], .role = box.fixes(slot) ? Role::fixed : role};
  const double value = evaluate_values(tape.graph, {&node, 1}, x, tape.columns, tape.rows)[0];
  return {.name = label, .value = value, .role = role};
}

std::vector<Estimate> Statement::parameters(linalg::In x) {
  std::vector<Estimate> found;
  found.reserve(std::max(size(), named().size()));
  for (const Parameter& parameter : named()) found.push_back(estimate(parameter, x));
  for (std::size_t i = found.size(); i < size(); ++i) {
    found.push_back(
        {.name = name(i), .value = x[i], .role = box.fixes(i) ? Role::fixed : Role::free});
  }
  return found;
}

}  // namespace talweg
