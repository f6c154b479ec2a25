// Making a Model from a formula, a lambda or a callback.
#include "talweg/model.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/print.hpp"
#include "fit/definition.hpp"

namespace talweg {

std::vector<std::string> numbered_parameters(std::size_t count) {
  if (count == 0)
    fail("a function needs a start, in order, for each of its parameters: .start = {{1, 2, 0}}");
  std::vector<std::string> names(count);
  for (std::size_t k = 0; k < count; ++k) names[k] = fmt::format("p{}", k);
  return names;
}

const Expr& TracedParameters::operator[](std::size_t index) const {
  if (index >= size())
    fail("the function reads p[{}], but has {}", index, count_of(size(), "parameter"));
  return data()[index];
}

Model::Model(std::string_view formula) {
  const auto definition = std::make_shared<ModelDefinition>();
  definition->formula = trim(formula);
  definition->sides = parse_sides(definition->graph, formula);
  definition_ = definition;
}

Model::Model(const Traceable& function, std::size_t count) {
  const auto definition = std::make_shared<ModelDefinition>();
  Graph& graph = definition->graph;
  definition->parameters = numbered_parameters(count);
  std::vector<Expr> parameters;
  parameters.reserve(count);
  for (const std::string& name : definition->parameters)
    parameters.emplace_back(graph, graph.symbol({name}));
  const NodeId root =
      function({graph, graph.symbol({"x"})}, {parameters.data(), count}).node_in(graph);
  definition->sides.right = root;
  definition->formula = to_formula(graph, root);
  definition_ = definition;
}

Model::Model(Callback callback) {
  if (!callback.values) fail("the callback has no function for its values");
  const auto definition = std::make_shared<ModelDefinition>();
  definition->formula = callback_formula;
  definition->parameters = callback.parameters;
  definition->sides.right = definition->graph.symbol({"x"});
  definition->callback = std::move(callback);
  definition_ = definition;
}

const std::string& Model::formula() const { return definition_->formula; }

}  // namespace talweg
