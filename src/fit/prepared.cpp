// Compiling a bound model, and remembering it.
#include "fit/prepared.hpp"

#include <algorithm>

#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "fit/bind_model.hpp"
#include "fit/weighting.hpp"

namespace talweg {
namespace {

Expr precision_of(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  if (prepared.sigma) return 1 / Expr(graph, graph.column(*prepared.sigma));
  return prepared.weights ? sqrt(Expr(graph, graph.column(*prepared.weights)))
                          : Expr(graph, Graph::one);
}

void compile_linearization(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const WeightedRow<Expr> row = weigh_row<Expr>(
      prepared.loss, {graph, prepared.curve}, {graph, graph.column(prepared.response_column)},
      precision_of(prepared), {graph, graph.parameter(prepared.scale_slot)});
  for (const NodeId slope : derivatives(graph, prepared.curve, prepared.free_count)) {
    prepared.folded.push_back((row.factor * Expr(graph, slope)).node_in(graph));
  }
  prepared.folded.push_back(row.residual.node_in(graph));
  Outputs outputs = {.folded = prepared.folded};
  if (prepared.loss != Loss::squares) outputs.values = {sum(row.cost).node_in(graph)};
  prepared.linearization = compile(graph, outputs);
}

void compile_moments(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const Expr weight = square(precision_of(prepared));
  const Expr excess =
      Expr(graph, graph.column(prepared.response_column)) - Expr(graph, graph.parameter(0));
  Outputs outputs;
  for (const Expr& term : {weight, weight * excess, weight * square(excess)})
    outputs.values.push_back(sum(term).node_in(graph));
  prepared.moments = compile(graph, outputs);
}

void compile_ties(PreparedModel& prepared) {
  Outputs outputs;
  for (const PreparedParameter& parameter : prepared.parameters)
    outputs.values.push_back(parameter.node);
  const std::size_t count = outputs.values.size();
  Differentiator differentiator(prepared.graph, outputs.values);
  outputs.values.resize(count * (1 + prepared.free_count));
  for (std::size_t slot = 0; slot < prepared.free_count; ++slot) {
    const std::vector<NodeId> slopes = differentiator.by(prepared.graph.parameter(slot));
    for (std::size_t k = 0; k < count; ++k)
      outputs.values[count + k * prepared.free_count + slot] = slopes[k];
  }
  prepared.ties = compile(prepared.graph, outputs);
}

std::shared_ptr<const PreparedModel> prepare_afresh(const ModelDefinition& definition,
                                                    const Data& data, const FitOptions& options) {
  const auto prepared = std::make_shared<PreparedModel>();
  bind_model(definition, data, options, *prepared);
  // Under another loss the weights move with the model, so no parameter is linear.
  const bool projectable = !definition.callback && options.loss == Loss::squares;
  prepared->linear = projectable
                         ? linear_parameters(prepared->graph, prepared->curve, prepared->free_count)
                         : std::vector<char>(prepared->free_count);
  if (!definition.callback) compile_linearization(*prepared);
  compile_moments(*prepared);
  if (!options.ties.empty()) compile_ties(*prepared);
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
    add(column.levels.empty() ? 'n' : 't', column.name);
    if (!column.unit.empty()) add('u', column.unit);
    for (const std::string& level : tests_text ? column.levels : column.levels.first(0))
      add('l', level);
  }
  for (const NamedValue& start : options.start.named) add('s', start.name);
  for (const Bound& bound : options.bounds) add('s', bound.name);
  for (const NamedValue& fixed : options.fix) add('f', fixed.name);
  for (const Definition& tie : options.ties) add('=', tie.name + '\0' + tie.formula);
  if (options.sigma.given()) add('e', options.sigma.name);
  if (options.weights.given()) add('w', options.weights.name);
  if (!options.x.empty()) add('x', options.x);
  if (!options.y.empty()) add('y', options.y);
  add(static_cast<char>('0' + static_cast<int>(options.loss)),
      data.source.substr(std::min(data.source.rfind('.'), data.source.size())));
  return key;
}

}  // namespace

const PreparedParameter* PreparedModel::find(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &PreparedParameter::name);
  return found != parameters.end() ? &*found : nullptr;
}

std::shared_ptr<const PreparedModel> prepare(const Model& model, const Data& data,
                                             const FitOptions& options) {
  constexpr std::size_t most_remembered = 16;
  const ModelDefinition& definition = *model.definition();
  std::string key = preparation_key(definition, data, options);
  const std::scoped_lock lock(definition.prepared_mutex);
  for (const auto& [known, prepared] : definition.prepared) {
    if (known == key) return prepared;
  }
  if (definition.prepared.size() == most_remembered)
    definition.prepared.erase(definition.prepared.begin());
  return definition.prepared.emplace_back(std::move(key), prepare_afresh(definition, data, options))
      .second;
}

}  // namespace talweg
