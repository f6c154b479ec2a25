// Giving each name in a formula its meaning: a parameter, a column or a constant.
#include "problem/binding/names.hpp"

#include <algorithm>
#include <numbers>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "io/spellings.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_named_parameters = 10'000;

bool is_declared(const NameRules& rules, const std::string& name) {
  return std::ranges::find(rules.declared, name) != rules.declared.end();
}

// The number that stands for `text` in a column.
double code_of(const Data& data, std::size_t index, const std::string& text) {
  const std::span<const std::string> levels = data.columns[index].levels;
  if (data.spellings != nullptr && data.spellings->labels(data, index, false) != nullptr) {
    fail("{}{} has labels such as 1.1 and 1.10, which are one number; read it with --text {}",
         place_of(data), column_label(data, index), index + 1);
  }
  if (const std::optional<double> number = to_number(text); number && levels.empty())
    return *number;
  if (levels.empty())
    fail("{}{} holds numbers, so it is never \"{}\"", place_of(data), column_label(data, index),
         text);
  const auto found = std::ranges::find(levels, text);
  if (found == levels.end()) {
    fail("{}{} is never \"{}\": it holds {}{}", place_of(data), column_label(data, index), text,
         list_in_words(levels), suggestion(text, levels));
  }
  return static_cast<double>(found - levels.begin());
}

}  // namespace

NodeId Binder::bind(NodeId root, const NameRules& rules) {
  bool any_exact = false;
  // The column that x or y stands for is not also another name's, in another letter case.
  NameRules narrowed = rules;
  for (const std::size_t k : leaves_used(graph_, {&root, 1}, Op::symbol)) {
    const std::string& name = graph_.symbols()[k].name;
    if (is_declared(rules, name)) continue;
    any_exact = any_exact || column_named(data_, name, false);
    const ColumnIndex axis = name == "x"   ? rules.axes.x
                             : name == "y" ? rules.axes.y
                                           : ColumnIndex();
    if (axis && !any_exact && !column_named(data_, name, true)) narrowed.guarded.push_back(*axis);
  }
  return substitute(graph_, {&root, 1}, [&](NodeId id, const Node& leaf) {
    return leaf.op == Op::symbol ? meaning(graph_.symbols()[leaf.index], narrowed, any_exact) : id;
  })[0];
}

std::size_t Binder::parameter(const std::string& name) {
  const std::size_t place = std::ranges::find(parameters, name) - parameters.begin();
  if (place == most_named_parameters)
    fail("the formula has over {} parameters", most_named_parameters);
  if (place == parameters.size()) parameters.push_back(name);
  return place;
}

NodeId Binder::meaning(const Symbol& symbol, const NameRules& rules, bool any_exact) {
  const std::string& name = symbol.name;
  if (!is_declared(rules, name) || symbol.equals_text) {
    if (const ColumnIndex exact = column_named(data_, name, false)) return column(symbol, *exact);
    if (name == "pi" || name == "π") return graph_.constant(std::numbers::pi);
    if (symbol.is_base) return graph_.constant(std::numbers::e);
    const bool settled = any_exact || std::ranges::count(parameters, name) > 0;
    const ColumnIndex near = settled ? ColumnIndex() : column_named(data_, name, true);
    if (near && std::ranges::count(rules.guarded, *near) == 0) return column(symbol, *near);
    if (name == "x" && rules.axes.x) return column(symbol, *rules.axes.x);
    if (name == "y" && rules.axes.y) return column(symbol, *rules.axes.y);
  }
  if (symbol.equals_text)
    fail("{}there is no column '{}': {}", place_of(data_), name, describe_columns(data_, name));
  return graph_.parameter(parameter(name));
}

NodeId Binder::column(const Symbol& symbol, std::size_t index) {
  if (std::ranges::count(columns, symbol.name, &BoundName::name) == 0)
    columns.push_back({symbol.name, index});
  if (symbol.equals_text) {
    return graph_.make(Op::equal, graph_.column(index),
                       graph_.constant(code_of(data_, index, *symbol.equals_text)));
  }
  require_numbers(data_, index);
  return graph_.column(index);
}

std::vector<NodeId> with_parameters(Graph& graph, std::span<const NodeId> roots,
                                    std::span<const NodeId> values) {
  return substitute(graph, roots, [&](NodeId id, const Node& leaf) {
    return leaf.op == Op::parameter ? values[leaf.index] : id;
  });
}

}  // namespace talweg
