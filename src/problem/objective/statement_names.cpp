// Giving the names of a problem their meanings: columns, constants, variables, fixed and tied
// values.
#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/parser.hpp"
#include "problem/binding/axes.hpp"
#include "problem/objective/statement.hpp"

namespace talweg {
namespace {

std::vector<std::string> names_in(const MinimizeOptions& options) {
  std::vector<std::string> names;
  const auto add = [&](const auto& list, std::string_view what) {
    const auto first = std::ssize(names);
    for (const auto& entry : list) names.push_back(entry.name);
    std::sort(names.begin() + first, names.end());
    const auto twice = std::adjacent_find(names.begin() + first, names.end());
    if (twice != names.end()) fail("'{}' is given {} more than once", *twice, what);
  };
  add(options.start.named, "a start");
  add(options.bounds, "bounds");
  add(options.fix, "a fixed value");
  add(options.ties, "a tie");
  return names;
}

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

std::vector<NodeId> with_parameters(Graph& graph, std::span<const NodeId> roots,
                                    std::span<const NodeId> values) {
  return substitute(graph, roots, [&](NodeId id, const Node& leaf) {
    return leaf.op == Op::parameter ? values[leaf.index] : id;
  });
}

}  // namespace

void Statement::bind_names(std::span<NodeId> given, const MinimizeOptions& options) {
  Graph& graph = tape.graph;
  if (declared_ && !options.ties.empty()) fail("a tie needs an objective that is a formula");
  std::vector<NodeId> roots(given.begin(), given.end());
  for (const auto* list : {&options.ties, &options.derive}) {
    for (const Definition& entry : *list) roots.push_back(parse_expression(graph, entry.formula));
  }
  const std::vector<std::string> declared = names_in(options);
  if (graph.symbols().empty()) return;
  roots = substitute(graph, roots, [&](NodeId id, const Node& leaf) {
    const auto index =
        leaf.op == Op::symbol ? find(graph.symbols()[leaf.index].name) : std::nullopt;
    return index ? graph.parameter(*index) : id;
  });

  // Only a formula's columns are numbered as the data's are.
  const Data nothing;
  const Data& data = declared_ ? nothing : options.data;
  const Axes chosen = {chosen_column(data, options.x, "x"), chosen_column(data, options.y, "y")};
  const FitOptions choices = {.x = options.x, .y = options.y};
  const NameRules rules = {.declared = declared, .axes = axes_beside_groups(data, chosen, choices)};
  Binder binder(graph, data);
  const std::size_t first_derived = given.size() + options.ties.size();
  for (std::size_t k = 0; k < first_derived; ++k) roots[k] = binder.bind(roots[k], rules);
  refuse_doubtful_columns(data, binder.columns, rules.axes, choices);
  for (const std::string& own : declared) {
    // It may have been simplified away, as in 0*a.
    if (!declared_ && std::ranges::count(graph.symbols(), own, &Symbol::name) > 0)
      binder.parameter(own);
  }
  const std::size_t known = declared_ ? 0 : binder.parameters.size();
  for (std::size_t k = first_derived; k < roots.size(); ++k)
    roots[k] = binder.bind(roots[k], rules);
  if (binder.parameters.size() > known) {
    const std::string& own = binder.parameters[known];
    fail("'{}' is not one of the variables{}", own,
         suggestion(own, declared_ ? names : std::span(binder.parameters).first(known)));
  }
  if (!declared_) {
    const bool sole = options.x.empty() && binder.columns.size() == 1;
    use_data(binder, roots, {sole ? binder.columns[0].column : rules.axes.x, rules.axes.y},
             options);
    roots = with_parameters(
        graph, roots,
        assign_roles(binder.parameters, std::span(roots).subspan(given.size()), options));
  }
  std::ranges::copy_n(roots.begin(), std::ssize(given), given.begin());
  for (std::size_t k = 0; k < options.derive.size(); ++k) {
    if (find(options.derive[k].name))
      fail("'{}' is a variable, so it cannot also be derived", options.derive[k].name);
    derived.push_back({options.derive[k].name, roots[first_derived + k], Role::derived});
  }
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

// Returns what each of the binder's parameters stands for in terms of the free ones.
std::vector<NodeId> Statement::assign_roles(std::span<const std::string> all,
                                            std::span<const NodeId> ties,
                                            const MinimizeOptions& options) {
  Graph& graph = tape.graph;
  std::vector<NodeId> values(all.size());
  std::vector<NodeId> places(all.size(), Graph::zero);
  for (std::size_t k = 0; k < all.size(); ++k) {
    const auto fixed = std::ranges::find(options.fix, all[k], &NamedValue::name);
    const auto tied = std::ranges::find(options.ties, all[k], &Definition::name);
    if (fixed != options.fix.end()) {
      if (tied != options.ties.end()) fail("'{}' is both fixed and tied", all[k]);
      values[k] = graph.constant(fixed->value);
      dependent.push_back({all[k], Graph::zero, Role::fixed, k});
    } else if (tied != options.ties.end()) {
      values[k] = ties[tied - options.ties.begin()];
      dependent.push_back({all[k], Graph::zero, Role::tied, k});
    } else {
      values[k] = graph.parameter(k);
      places[k] = graph.parameter(tape.variables++);
      names.push_back(all[k]);
    }
  }
  for (const Definition& tie : options.ties) {
    if (std::ranges::count(all, tie.name) == 0) (void)require(tie.name, "a tie");
  }
  // Each round halves every chain of ties.
  for (std::size_t length = 1; length <= dependent.size(); length *= 2) {
    values = with_parameters(graph, values, values);
  }
  for (const std::size_t k : leaves_used(graph, values, Op::parameter)) {
    if (places[k] == Graph::zero) fail("the ties go round in a circle through '{}'", all[k]);
  }
  values = with_parameters(graph, values, places);
  for (Computed& entry : dependent) entry.node = values[entry.position];
  return values;
}

}  // namespace talweg
