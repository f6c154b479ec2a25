// Making a Model from a formula, a lambda or a callback.
#include "talweg/model.hpp"

#include "core/fail.hpp"
#include "core/recent.hpp"
#include "core/text.hpp"
#include "expr/print.hpp"
#include "problem/binding/parameters.hpp"
#include "problem/curve/definition.hpp"
#include "talweg/dynamics.hpp"

namespace talweg {
namespace {

// A definition keeps what has been compiled from it, so finding it again saves all that work.
using SharedDefinition = std::shared_ptr<const ModelDefinition>;

SharedDefinition remember(Recent<SharedDefinition>& recent, SharedDefinition definition) {
  constexpr std::size_t most_nodes_remembered = 5000;
  if (definition->graph.size() <= most_nodes_remembered) recent.keep(definition);
  return definition;
}

SharedDefinition define(std::string_view formula) {
  thread_local Recent<SharedDefinition> recent;
  const std::string_view text = trim(formula);
  if (const auto* known = recent.find([&](const auto& entry) { return entry->formula == text; }))
    return *known;
  const auto definition = std::make_shared<ModelDefinition>();
  definition->formula = text;
  parse_model(formula, *definition);
  return remember(recent, definition);
}

// The graph is the key, since a closure's numbers are constants in it.
SharedDefinition define(const Model::Traceable& function, std::size_t count) {
  thread_local Recent<SharedDefinition> recent;
  std::vector<std::string> names = numbered_parameters(count);
  Graph graph;
  std::vector<Expr> parameters;
  parameters.reserve(count);
  for (const std::string& name : names) parameters.emplace_back(graph, graph.symbol({name}));
  const NodeId root =
      function({graph, graph.symbol({"x"})}, {parameters.data(), count}).node_in(graph);
  const auto matches = [&](const SharedDefinition& entry) {
    return entry->sides.right == root && entry->graph == graph;
  };
  if (const auto* known = recent.find(matches)) return *known;
  const auto definition = std::make_shared<ModelDefinition>();
  definition->formula = to_formula(graph, root);
  definition->graph = std::move(graph);
  definition->sides.right = root;
  definition->parameters = std::move(names);
  return remember(recent, definition);
}

}  // namespace

void parse_model(std::string_view formula, ModelDefinition& definition) {
  Statements statements = parse_statements(definition.graph, formula);
  if (!statements.responses.empty()) definition.sides = statements.responses[0];
  if (statements.responses.size() > 1 || !statements.equations.states.empty())
    definition.statements = std::move(statements);
}

std::vector<std::string> numbered_parameters(std::size_t count) {
  if (count == 0)
    fail("a function needs a start, in order, for each of its parameters: .start = {{1, 2, 0}}");
  std::vector<std::string> names(count);
  for (std::size_t k = 0; k < count; ++k) names[k] = numbered_name(k);
  return names;
}

const Expr& TracedParameters::operator[](std::size_t index) const {
  if (index >= size())
    fail("the function reads p[{}], but has {}", index, count_of(size(), "parameter"));
  return data()[index];
}

Model::Model(std::string_view formula) : definition_(define(formula)) {}

Model::Model(const Traceable& function, std::size_t count) : definition_(define(function, count)) {}

Model::Model(Callback callback) {
  if (!callback.values) fail("the callback has no function for its values");
  const auto definition = std::make_shared<ModelDefinition>();
  definition->formula = callback_formula;
  definition->parameters = callback.parameters;
  definition->sides.right = definition->graph.symbol({"x"});
  definition->callback = std::move(callback);
  definition_ = definition;
}

Model differential_model(const Slopes& slopes, const std::vector<std::string>& states,
                         const std::vector<std::string>& parameters, std::string_view statements) {
  Graph graph;
  const auto symbols = [&](const std::vector<std::string>& names) {
    std::vector<Expr> values;
    for (const std::string& name : names) {
      const std::size_t known = graph.symbols().size();
      values.emplace_back(graph, graph.symbol({name}));
      if (graph.symbols().size() == known)
        fail("the name '{}' is taken, by the time, a state or a parameter", name);
    }
    return values;
  };
  const Expr time = symbols({"t"})[0];
  const std::vector<Expr> y = symbols(states);
  const std::vector<Expr> p = symbols(parameters);
  const std::vector<Expr> rates = slopes(time, {y.data(), y.size()}, {p.data(), p.size()});
  if (rates.size() != states.size())
    fail("the function gives {} for {}", count_of(rates.size(), "slope"),
         count_of(states.size(), "state"));
  std::string text;
  for (std::size_t i = 0; i < states.size(); ++i) {
    text += fmt::format("{}{}' = {}", i > 0 ? "; " : "", states[i],
                        to_formula(graph, rates[i].node_in(graph), {.longest = longest_formula}));
  }
  return statements.empty() ? text : fmt::format("{}; {}", text, statements);
}

const std::string& Model::formula() const { return definition_->formula; }

}  // namespace talweg
