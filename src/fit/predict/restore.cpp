// The model of a saved fit, rebuilt far enough to predict with.
#include "fit/predict/restore.hpp"

#include "core/fail.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/series.hpp"

namespace talweg {
namespace {

void restore_columns(const SavedModel& saved, PreparedModel& prepared) {
  const auto add = [&](const std::string& label) {
    prepared.needed_columns.push_back(prepared.column_labels.size());
    prepared.column_labels.push_back(label);
    return prepared.needed_columns.back();
  };
  for (const SavedPredictor& predictor : saved.predictors) {
    prepared.predictors.push_back({predictor.name, add(predictor.column)});
    prepared.levels.push_back(predictor.levels);
  }
  prepared.response_column = add(saved.response);
  if (!saved.sigma.empty()) prepared.sigma = add(saved.sigma);
  if (!saved.weights.empty()) prepared.weights = add(saved.weights);
  prepared.column_labels.insert(prepared.column_labels.end(), saved.unused.begin(),
                                saved.unused.end());
}

}  // namespace

std::shared_ptr<const PreparedModel> restore(const SavedModel& saved) {
  if (saved.formula == callback_formula)
    fail("its model was a function that could not be traced, so no formula was saved");
  const auto prepared = std::make_shared<PreparedModel>();
  prepared->loss = saved.loss;
  prepared->grid = saved.grid;
  restore_columns(saved, *prepared);
  Graph& graph = prepared->graph;
  NodeId curve = parse_sides(graph, saved.formula).right;
  if (!saved.measured.empty()) curve = bind_measured(curve, saved.measured, *prepared);

  Data names;
  for (const SavedPredictor& predictor : saved.predictors)
    names.columns.push_back({.name = predictor.name, .levels = predictor.levels});
  Binder binder(graph, names);
  for (const std::string& name : saved.parameters) {
    const std::size_t slot = binder.parameter(name);
    prepared->parameters.push_back({.name = name, .slot = slot, .node = graph.parameter(slot)});
  }
  prepared->free_count = prepared->scale_slot = saved.parameters.size();
  prepared->curve = prepared->unbroken_curve = binder.bind(curve, {.declared = saved.parameters});
  if (binder.parameters.size() > saved.parameters.size())
    fail("it has no value for '{}'", binder.parameters[saved.parameters.size()]);
  return prepared;
}

}  // namespace talweg
