// Compiling a bound model, and remembering it.
#include "problem/curve/prepared.hpp"

#include <algorithm>

#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "io/columns.hpp"
#include "io/spellings.hpp"
#include "problem/curve/curve_slopes.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/events.hpp"
#include "problem/curve/orthogonal.hpp"
#include "problem/curve/quantities.hpp"

namespace talweg {
namespace {

Outputs folded_outputs(PreparedModel& prepared, const WeightedRow<Expr>& row) {
  Graph& graph = prepared.graph;
  Outputs outputs;
  for (const NodeId slope : derivatives(graph, prepared.curve, prepared.free_count))
    outputs.folded.push_back((row.factor * Expr(graph, slope)).node_in(graph));
  outputs.folded.push_back(row.residual.node_in(graph));
  if (prepared.noise.loss != Loss::squares) outputs.values = {sum(row.cost).node_in(graph)};
  return outputs;
}

void compile_linearization(PreparedModel& prepared) {
  Outputs outputs = folded_outputs(prepared, weighted_row(prepared, prepared.graph));
  prepared.linearization = compile(prepared.graph, outputs);
  prepared.folded = std::move(outputs.folded);
}

// Scaling J up and r down by the same factor changes the curvature, and not the gradient.
void compile_newton(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const Expr curve(graph, prepared.curve);
  const Expr response(graph, graph.column(prepared.response_column));
  const Expr share =
      prepared.noise.curvature<Expr>(curve, response, precision_of(prepared, graph),
                                     {graph, graph.parameter(prepared.scale_slot())});
  const Expr root = sqrt(max(share, Expr(graph, graph.parameter(prepared.scale_slot() + 1))));
  const WeightedRow<Expr> row = weighted_row(prepared, graph);
  prepared.newton =
      compile(graph, folded_outputs(prepared, {row.factor * root, row.residual / root, row.cost}));
}

std::shared_ptr<PreparedModel> under_noise(const PreparedModel& prepared, const NoiseModel& noise) {
  const auto twin = std::make_shared<PreparedModel>(prepared);
  twin->noise = noise;
  twin->newton.reset();
  twin->plain.reset();
  twin->per_row.reset();
  return twin;
}

std::shared_ptr<const PreparedModel> plain_twin(const PreparedModel& prepared) {
  const auto plain = under_noise(prepared, {.weights = prepared.weights_column()});
  compile_programs(*plain);
  return plain;
}

std::shared_ptr<const PreparedModel> per_row_twin(const PreparedModel& prepared) {
  const auto twin = under_noise(prepared, {.loss = prepared.noise.loss});
  if (prepared.noise.sigma_x) twin->noise.weights = prepared.weights_column();
  if (!twin->callback) compile_linearization(*twin);
  return twin;
}

// What the cost needs where it is no plain sum over the rows.
void compile_coupled_noise(PreparedModel& prepared) {
  const NoiseModel& noise = prepared.noise;
  if (!noise.correlated) prepared.per_row = per_row_twin(prepared);
  if (prepared.callback) return;
  if (noise.sigma_x) {
    compile_nearest_points(prepared);
  } else {
    prepared.slopes = compile_slopes(prepared);
  }
  if (noise.loss == Loss::events) prepared.breakpoints = compile_breakpoints(prepared);
}

void compile_moments(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const Expr weight = square(precision_of(prepared, graph));
  const Expr excess =
      Expr(graph, graph.column(prepared.response_column)) - Expr(graph, graph.parameter(0));
  Outputs outputs;
  for (const Expr& term : {weight, weight * excess, weight * square(excess)})
    outputs.values.push_back(sum(term).node_in(graph));
  prepared.moments = compile(graph, outputs);
}

void compile_ties(PreparedModel& prepared) {
  if (std::ranges::count(prepared.parameters, Role::tied, &Parameter::role) == 0 &&
      prepared.reference_count == 0)
    return;
  std::vector<NodeId> nodes(prepared.parameters.size());
  std::ranges::transform(prepared.parameters, nodes.begin(), &Parameter::node);
  prepared.ties = compile_with_slopes(prepared.graph, nodes, prepared.free_count);
}

std::shared_ptr<const PreparedModel> prepare_afresh(const ModelDefinition& definition,
                                                    const Data& data, const FitOptions& options) {
  const auto prepared = std::make_shared<PreparedModel>();
  bind_model(definition, data, options, *prepared);
  compile_programs(*prepared);
  return prepared;
}

std::string preparation_key(const ModelDefinition& definition, const Data& data,
                            const FitOptions& options) {
  std::string key;
  key.reserve(256);
  const auto add = [&](char kind, std::string_view text) {
    key.append(1, kind).append(text).append(1, '\0');
  };
  const bool tests_text = std::ranges::any_of(
      definition.graph.symbols(), [](const Symbol& s) { return s.equals_text.has_value(); });
  for (const ColumnView& column : data.columns) {
    add(column.levels.empty() ? 'n' : holds_unread_values(column) ? 'v' : 't', column.name);
    if (!column.unit.empty()) add('u', column.unit);
    for (const std::string& level : tests_text ? column.levels : column.levels.first(0))
      add('l', level);
  }
  for (const Symbol& symbol : definition.graph.symbols()) {
    const ColumnIndex tested =
        symbol.equals_text ? column_named(data, symbol.name, false) : ColumnIndex();
    if (tested && data.spellings != nullptr &&
        data.spellings->labels(data, *tested, false) != nullptr)
      add('m', symbol.name);
  }
  if (const RowIndex index = row_index_in(data, options.by); index != RowIndex::none)
    add('i', index == RowIndex::certain ? "certain" : "possible");
  for (const NamedValue& start : options.start.named) add('s', start.name);
  for (const Bound& bound : options.bounds) add('s', bound.name);
  for (const NamedValue& fixed : options.fix) add('f', fixed.name);
  for (const Definition& tie : options.ties) add('=', tie.name + '\0' + tie.formula);
  if (options.sigma.given()) add('e', options.sigma.name);
  if (options.weights.given()) add('w', options.weights.name);
  if (options.sigma_x.given()) add('d', options.sigma_x.name);
  if (options.trials.given()) add('r', options.trials.name);
  if (!options.covariance.empty()) add('c', {});
  if (!options.x.empty()) add('x', options.x);
  if (!options.y.empty()) add('y', options.y);
  if (!options.by.empty()) add('b', options.by);
  add(static_cast<char>('0' + static_cast<int>(options.loss)),
      data.source.substr(std::min(data.source.rfind('.'), data.source.size())));
  return key;
}

}  // namespace

std::vector<std::string> PreparedModel::column_names() const {
  std::vector<std::string> names(first_table());
  for (const auto& [name, column] : predictors) names[column] = name;
  for (const Measured& each : measured)
    names.insert(names.end(), {each.name + ".x", each.name + ".y"});
  return names;
}

const NoiseFormula* PreparedModel::formula_for(ColumnIndex column) const {
  const auto found = std::ranges::find_if(
      noise_formulas, [&](const NoiseFormula& formula) { return formula.column == column; });
  return found != noise_formulas.end() ? &*found : nullptr;
}

std::string PreparedModel::label_of(std::size_t column) const {
  if (column < column_labels.size()) return column_labels[column];
  const NoiseFormula* formula = formula_for(column);
  return formula != nullptr ? formula->text : "";
}

Expr precision_of(const PreparedModel& prepared, Graph& graph) {
  const ColumnIndex column = prepared.noise.column();
  return column ? prepared.noise.precision(Expr(graph, graph.column(*column)))
                : Expr(graph, Graph::one);
}

WeightedRow<Expr> weighted_row(const PreparedModel& prepared, Graph& graph) {
  return prepared.noise.weigh<Expr>(
      {graph, prepared.curve}, {graph, graph.column(prepared.response_column)},
      precision_of(prepared, graph), {graph, graph.parameter(prepared.scale_slot())});
}

void compile_programs(PreparedModel& prepared) {
  const NoiseModel& noise = prepared.noise;
  const bool squares = noise.is_plain();
  if (!squares) prepared.plain = plain_twin(prepared);
  // Under other noise the weights move with the model, so no parameter is linear.
  prepared.linear = squares && !prepared.callback
                        ? linear_parameters(prepared.graph, prepared.curve, prepared.free_count)
                        : std::vector<char>(prepared.free_count);
  if (!prepared.callback) compile_linearization(prepared);
  // For a logistic curve the weights of successes are the true curvature already.
  if (!prepared.callback && noise.is_per_row() && !squares && noise.loss != Loss::binomial)
    compile_newton(prepared);
  prepared.exchanges = squares ? find_exchanges(prepared) : prepared.plain->exchanges;
  compile_moments(prepared);
  compile_ties(prepared);
  if (!prepared.callback)
    prepared.curve_values = compile(prepared.graph, {.columns = {{prepared.curve}}});
  if (!noise.is_per_row()) compile_coupled_noise(prepared);
}

void attach_tables(const PreparedModel& prepared, std::vector<const double*>& columns) {
  if (prepared.tables.empty()) return;
  columns.resize(prepared.first_table());
  for (const std::vector<double>& table : prepared.tables) columns.push_back(table.data());
}

std::shared_ptr<const PreparedModel> prepare(const Model& model, const Data& data,
                                             const FitOptions& options) {
  const ModelDefinition& definition = *model.definition();
  if (!options.measured.empty()) return prepare_afresh(definition, data, options);
  std::string key = preparation_key(definition, data, options);
  const std::scoped_lock lock(definition.prepared_mutex);
  const auto matches = [&](const auto& entry) { return entry.first == key; };
  if (const auto* known = definition.prepared.find(matches)) return known->second;
  std::shared_ptr<const PreparedModel> prepared = prepare_afresh(definition, data, options);
  definition.prepared.keep({std::move(key), prepared});
  return prepared;
}

}  // namespace talweg
