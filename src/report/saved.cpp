// The saved format of a fit: its JSON, with all that is needed to predict, written and read back.
#include "report/saved.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "expr/print.hpp"
#include "fit/predict/predictor.hpp"
#include "io/input.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/centring.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/responses.hpp"
#include "problem/curve/series.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace {

using report::Json;
using report::number_or;

// The numbers that every fit's JSON has, under their keys.
constexpr auto fit_statistics = std::to_array<std::pair<const char*, double FitResult::*>>({
    {"reduced_chi_square", &FitResult::reduced_chi_square},
    {"r_squared", &FitResult::r_squared},
    {"aic", &FitResult::aic},
    {"bic", &FitResult::bic},
    {"scatter", &FitResult::scatter},
});

Json matrix_json(std::span<const double> entries, std::size_t rows) {
  Json matrix = Json::array();
  for (std::size_t i = 0; i < rows && !entries.empty(); ++i)
    matrix.push_back(entries.subspan(i * (entries.size() / rows), entries.size() / rows));
  return matrix;
}

void add_input(const FitResult& result, std::size_t index, Json& json) {
  if (index >= result.inputs.size()) return;
  const auto& [alias, unit, displaced] = result.inputs[index];
  if (unit) json["unit"] = *unit;
  if (!alias.empty()) json["alias"] = alias;
  if (displaced) json["displaced"] = true;
}

// A formula is written again in the columns' own labels, by which a prediction finds them.
void add_noise(const PreparedModel& prepared, Json& inputs) {
  for (const auto& [role, column] : noise_used(prepared)) inputs[role] = column;
  const NoiseFormula* formula = prepared.formula_for(prepared.noise.column());
  if (formula == nullptr) return;
  std::vector<std::string> labels = prepared.column_labels;
  labels.resize(prepared.fit_column());
  labels.emplace_back("fit");
  inputs["noise_formula"] = to_formula(prepared.graph, formula->node, {.columns = labels});
}

// What differential equations took from the fitted rows.
void add_constants(const PreparedModel& prepared, Json& inputs) {
  const Dynamics& dynamics = *prepared.dynamics;
  inputs["first_time"] = dynamics.held_at(dynamics.first_time_slot());
  inputs["constants"] = Json::array();
  for (std::size_t k = 0; const auto& [name, column] : dynamics.constants) {
    Json constant = {{"name", name},
                     {"column", prepared.column_labels[column]},
                     {"value", dynamics.held_at(dynamics.constant_slot(k++))}};
    if (column < prepared.levels.size() && !prepared.levels[column].empty())
      constant["levels"] = prepared.levels[column];
    inputs["constants"].push_back(std::move(constant));
  }
}

Json inputs_json(const FitResult& result) {
  const PreparedModel& prepared = *result.prepared;
  const std::span<const std::vector<double>> series = held_series(prepared);
  Json inputs = {{"response", result.columns_used()[0].column}, {"predictors", Json::array()}};
  for (const auto& [name, column] : prepared.predictors) {
    Json predictor = {{"name", name}, {"column", prepared.column_labels[column]}};
    if (!prepared.levels.empty() && !prepared.levels[column].empty())
      predictor["levels"] = prepared.levels[column];
    add_input(result, inputs["predictors"].size(), predictor);
    if (!series.empty()) predictor["values"] = series[inputs["predictors"].size()];
    inputs["predictors"].push_back(std::move(predictor));
  }
  if (prepared.dynamics) add_constants(prepared, inputs);
  add_noise(prepared, inputs);
  const std::size_t noise = prepared.predictors.size();
  if (noise < result.inputs.size() && !result.inputs[noise].unit.value_or("").empty())
    inputs["noise_unit"] = result.inputs[noise].unit.value_or("");
  return inputs;
}

void add_optional_findings(const FitResult& result, Json& json) {
  if (!std::isnan(result.loss_scale)) {
    json["loss_scale"] = result.loss_scale;
    if (result.groups.empty()) json["outliers"] = Json::array();
  }
  for (const auto& [row, residual] : result.outliers)
    json["outliers"].push_back({{"row", row + 1}, {"residual", residual}});
  if (!result.noise_x.empty())
    json["noise"] = {{"x", result.noise_x}, {"deviation", result.noise_deviation}};
  if (result.penalty_value != 0) json["penalty"] = result.penalty_value;
  for (const auto& [text, active] : result.constraints)
    json["constraints"].push_back({{"text", text}, {"active", active}});
  report::add_profiles(result.profiles, json);
  report::add_inference(result, json);
}

Json part_json(const FitResult& result) {
  Json json = report::result_json(result);
  json["model"] = result.model;
  json["loss"] = to_string(result.prepared->noise.loss);
  json["points"] = result.points;
  json["degrees_of_freedom"] = result.degrees_of_freedom;
  for (const auto& [key, field] : fit_statistics) json[key] = result.*field;
  json["intervals"] = to_string(result.intervals);
  json["level"] = result.level;
  for (const auto& [role, column] : result.columns_used()) json["columns"][role] = column;
  json["unused_columns"] = result.columns_unused();
  json["inputs"] = inputs_json(result);
  const std::size_t count = result.parameters.size();
  std::vector<double> correlation(count * count);
  for (std::size_t k = 0; k < correlation.size(); ++k)
    correlation[k] = result.correlation(k / count, k % count);
  json["covariance"] = matrix_json(result.covariance, count);
  json["correlation"] = matrix_json(correlation, count);
  json["covariance_factor"] = matrix_json(result.covariance_factor, count);
  if (const CentredValues& centred = result.centred; !centred.values.empty()) {
    json["centred"] = {{"model", centred_formula(*result.prepared, centred.references)},
                       {"values", centred.values},
                       {"covariance_factor", matrix_json(centred.covariance_factor, count)}};
  }
  add_optional_findings(result, json);
  if (const auto& grid = result.prepared->grid)
    json["series"] = {{"first", grid->first}, {"step", grid->step}};
  return json;
}

std::vector<double> numbers_of(const Json& json) {
  std::vector<double> numbers;
  for (const Json& entry : json) numbers.push_back(number_or(entry));
  return numbers;
}

std::vector<double> matrix_of(const Json& json, const char* key, std::size_t rows, bool square) {
  const Json& matrix = json.at(key);
  std::vector<double> entries;
  if (matrix.empty() && !square) return entries;
  for (const Json& row : matrix) {
    if (row.size() != (square ? rows : matrix.front().size()))
      fail("the rows of \"{}\" have the wrong length", key);
    std::ranges::copy(numbers_of(row), std::back_inserter(entries));
  }
  if (matrix.size() != rows) fail("\"{}\" does not have a row for each parameter", key);
  return entries;
}

void read_findings(const Json& json, FitResult& result) {
  result.points = json.at("points");
  result.degrees_of_freedom = json.at("degrees_of_freedom");
  for (const auto& [key, field] : fit_statistics) result.*field = number_or(json.at(key));
  result.level = json.at("level");
  result.intervals = intervals_named(json.at("intervals").get<std::string>());
  result.loss_scale = number_or(json.value("loss_scale", Json()));
  result.penalty_value = json.value("penalty", 0.0);
  result.by = json.value("by", "");
  if (json.contains("noise")) {
    result.noise_x = numbers_of(json["noise"].at("x"));
    result.noise_deviation = numbers_of(json["noise"].at("deviation"));
    if (result.noise_x.size() != result.noise_deviation.size())
      fail("the lists of \"noise\" differ in length");
  }
  for (const Json& outlier : json.value("outliers", Json()))
    result.outliers.push_back(
        {outlier.at("row").get<std::size_t>() - 1, number_or(outlier.at("residual"), infinity)});
  for (const Json& constraint : json.value("constraints", Json()))
    result.constraints.push_back({constraint.at("text"), constraint.at("active")});
  const Json profiles = json.value("profiles", Json());
  for (const auto& [name, profile] : profiles.items()) {
    result.profiles.push_back({name, numbers_of(profile.at("values")),
                               numbers_of(profile.at("objective")),
                               number_or(profile.at("threshold"))});
  }
  result.covariance = matrix_of(json, "covariance", result.parameters.size(), true);
  result.covariance_factor = matrix_of(json, "covariance_factor", result.parameters.size(), false);
  if (const auto centred = json.find("centred"); centred != json.end()) {
    result.centred = {numbers_of(centred->at("values")),
                      matrix_of(*centred, "covariance_factor", result.parameters.size(), false)};
    if (result.centred.values.size() != result.parameters.size())
      fail("\"centred\" does not have a value for each parameter");
  }
}

void read_columns(const Json& json, PreparedModel& prepared) {
  const auto add = [&](const Json& label) {
    prepared.needed_columns.push_back(prepared.column_labels.size());
    prepared.column_labels.push_back(label);
    return prepared.needed_columns.back();
  };
  const Json& inputs = json.at("inputs");
  for (const Json& predictor : inputs.at("predictors")) {
    prepared.predictors.push_back({predictor.at("name"), add(predictor.at("column"))});
    prepared.levels.push_back(predictor.value("levels", std::vector<std::string>()));
  }
  for (const Json& constant : inputs.value("constants", Json())) {
    prepared.predictors.push_back({constant.at("name"), add(constant.at("column"))});
    prepared.levels.push_back(constant.value("levels", std::vector<std::string>()));
  }
  prepared.response_column = add(inputs.at("response"));
  NoiseModel& noise = prepared.noise;
  noise.correlated = inputs.contains("covariance");
  for (const auto& [key, column] : {std::pair{"sigma", &noise.sigma},
                                    {"covariance", &noise.sigma},
                                    {"weights", &noise.weights},
                                    {"trials", &noise.weights},
                                    {"sigma_x", &noise.sigma_x}}) {
    if (inputs.contains(key)) *column = add(inputs[key]);
  }
  const std::string formula = inputs.value("noise_formula", "");
  Graph parsed;
  if (!formula.empty()) (void)parse_expression(parsed, formula);
  for (const Symbol& symbol : parsed.symbols()) {
    if (symbol.name != "fit" && std::ranges::count(prepared.column_labels, symbol.name) == 0)
      add(symbol.name);
  }
  for (const Json& label : json.at("unused_columns")) prepared.column_labels.push_back(label);
}

void read_noise_formula(const Json& inputs, PreparedModel& prepared) {
  if (!inputs.contains("noise_formula") || !prepared.noise.column()) return;
  Data columns;
  for (const std::string& label : prepared.column_labels) {
    const bool repeated = std::ranges::count(columns.columns, label, &ColumnView::name) > 0;
    columns.columns.push_back({.name = repeated ? std::string_view() : label});
  }
  prepared.noise.follows_fit = add_noise_formula(columns, inputs["noise_formula"], "the noise",
                                                 *prepared.noise.column(), prepared)
                                   .reads_fit;
}

std::vector<InputColumn> read_inputs(const Json& inputs) {
  std::vector<InputColumn> columns;
  for (const Json& predictor : inputs.at("predictors")) {
    columns.push_back({predictor.value("alias", ""), {}, predictor.value("displaced", false)});
    if (predictor.contains("unit")) columns.back().unit = predictor["unit"].get<std::string>();
  }
  if (inputs.contains("noise_unit"))
    columns.push_back({.unit = inputs["noise_unit"].get<std::string>()});
  return columns;
}

// The constants were read as predictors, which is what they are until the equations are solved.
void read_dynamics(const Json& inputs, const DifferentialEquations& equations,
                   std::vector<NodeId> roots, PreparedModel& prepared) {
  prepared.axes.x = 0;
  solve_equations(equations, std::move(roots), prepared);
  const auto dynamics = std::make_shared<Dynamics>(*prepared.dynamics);
  dynamics->held = {ode::fine_tolerance, inputs.at("first_time").get<double>()};
  for (const Json& constant : inputs.at("constants"))
    dynamics->held.push_back(constant.at("value"));
  if (inputs["constants"].size() != dynamics->constants.size())
    fail("its \"constants\" are not those of its equations");
  prepared.dynamics = dynamics;
}

// Every parameter is free in it, since a saved result has the values and errors of tied ones too.
void read_curve(const Json& json, const FitResult& result, std::span<const Measured> measured,
                PreparedModel& prepared) {
  if (result.model == callback_formula)
    fail("its model was a function that could not be traced, so no formula was saved");
  Graph& graph = prepared.graph;
  // A centred formula has the codes of texts in their place.
  const bool centred = json.contains("centred");
  const std::string formula = (centred ? json["centred"] : json).at("model");
  ModelDefinition definition;
  parse_model(formula, definition);
  graph = definition.graph;
  const auto names =
      std::ranges::find(prepared.predictors, response_names_column, &BoundName::name);
  std::span<const std::string> labels = {&prepared.column_labels[prepared.response_column], 1};
  if (names != prepared.predictors.end()) labels = prepared.levels[names->column];
  if (labels.empty()) fail("it does not name its responses");
  NodeId curve =
      (definition.statements ? combined_sides(definition, graph, labels) : definition.sides).right;
  if (!measured.empty()) curve = bind_measured(curve, measured, prepared);
  Data columns;
  for (const auto& [name, column] : prepared.predictors) {
    columns.columns.push_back({.name = name});
    if (!centred) columns.columns.back().levels = prepared.levels[column];
  }
  Binder binder(graph, columns);
  for (const Estimate& parameter : result.parameters) {
    const std::size_t slot = binder.parameter(parameter.name);
    prepared.parameters.push_back(
        {.name = parameter.name, .slot = slot, .node = graph.parameter(slot)});
  }
  const std::vector<std::string> saved = binder.parameters;
  prepared.free_count = prepared.slot_count = saved.size();
  const DifferentialEquations* equations = definition.equations();
  std::vector<NodeId> roots = equations != nullptr
                                  ? bind_equations(*equations, curve, binder,
                                                   {.declared = saved, .axes = {.x = 0}}, prepared)
                                  : std::vector{binder.bind(curve, {.declared = saved})};
  if (binder.parameters.size() > saved.size())
    fail("it has no value for '{}'", binder.parameters[saved.size()]);
  prepared.curve = roots[0];
  if (equations != nullptr)
    read_dynamics(json.at("inputs"), *equations, std::move(roots), prepared);
  prepared.unbroken_curve = prepared.curve;
}

void read_series(const Json& json, PreparedModel& prepared) {
  if (const auto series = json.find("series"); series != json.end())
    prepared.grid = {series->at("first").get<double>(), series->at("step").get<double>()};
  const Json& predictors = json.at("inputs").at("predictors");
  for (const Json& predictor : predictors) {
    if (!predictors.front().contains("values")) return;
    const std::vector<double>& values =
        prepared.tables.emplace_back(numbers_of(predictor.at("values")));
    if (values.empty() || values.size() != predictors.front()["values"].size())
      fail("the \"values\" of a predictor have the wrong length");
  }
}

// The model is rebuilt far enough to predict with. It has no programs, so it cannot be fitted.
FitResult read_part(const Json& json, std::span<const Measured> measured, bool predicts) {
  FitResult result;
  report::read_result(json, result);
  read_findings(json, result);
  report::read_inference(json, result);
  result.model = json.at("model");
  if (!predicts) return result;
  const auto prepared = std::make_shared<PreparedModel>();
  prepared->noise.loss = loss_named(json.at("loss").get<std::string>());
  read_columns(json, *prepared);
  read_curve(json, result, measured, *prepared);
  read_series(json, *prepared);
  read_noise_formula(json.at("inputs"), *prepared);
  result.prepared = prepared;
  result.inputs = read_inputs(json.at("inputs"));
  return result;
}

FitResult read_fit(const Json& json) {
  if (json.at("format") != 1)
    fail("its format is {}, and this version reads format 1", json["format"].dump());
  if (!json.contains("inputs")) fail("it is not the result of a fit");
  std::vector<Measured> measured;
  const Json curves = json.value("measured", Json());
  for (const auto& [name, curve] : curves.items())
    measured.push_back({name, numbers_of(curve.at("x")), numbers_of(curve.at("y"))});
  const bool grouped = json.contains("groups") && !json["groups"].empty();
  FitResult result = read_part(json, measured, !grouped);
  if (!grouped) return result;
  for (const auto& [name, member] : json["groups"].items())
    result.groups.emplace_back(read_part(member, measured, true)).group = name;
  result.prepared = result.groups[0].prepared;
  return result;
}

}  // namespace

report::Json report::fit_json(const FitResult& result) {
  Json json = part_json(result);
  for (const auto& [name, x, y] : result.prepared->measured)
    json["measured"][name] = {{"x", x}, {"y", y}};
  if (result.groups.empty()) return json;
  if (!result.by.empty()) json["by"] = result.by;
  // The names are distinct, so appending avoids a search for each.
  Json::object_t groups;
  groups.reserve(result.groups.size());
  for (const FitResult& member : result.groups)
    groups.emplace_back(member.group, part_json(member));
  json["groups"] = std::move(groups);
  return json;
}

std::string to_json(const FitResult& result) {
  const auto text_of = [](const FitResult& fit) { return report::dump(report::fit_json(fit)); };
  if (!result.loaded_json) return text_of(result);
  const std::string& stored = *result.loaded_json;
  return report::with_changes(stored, text_of(fit_from_json(stored)), text_of(result));
}

std::string report::bands_json(const Bands& bands, double level) {
  Json json = {{"format", 1}, {"level", level}};
  for (const auto& [name, field] : band_columns)
    json[field == &Bands::value ? "predictions" : name] = bands.*field;
  return dump(json);
}

std::string report::read_saved(const std::string& path) {
  constexpr std::size_t largest = 1 << 30;
  io::Input input(path);
  std::string text;
  for (std::string_view bytes = input.peek(1); !bytes.empty(); bytes = input.peek(1)) {
    if (input.size().value_or(text.size()) > largest)
      fail("{} is too large for a saved result: the limit is 1 GiB", input.name());
    text += bytes;
    input.consume(bytes.size());
  }
  return text;
}

std::string report::saved_kind(std::string_view json, std::string_view source) {
  std::string kind;
  read_or_refuse(json, source, [&] {
    // The ordered kind of value would take quadratic time over a wide trained model.
    const nlohmann::json parsed = nlohmann::json::parse(json);
    kind = parsed.value("kind", parsed.contains("peaks") ? "peaks" : "");
  });
  return kind;
}

FitResult report::saved_fit(std::string_view json, std::string_view source) {
  FitResult result;
  read_or_refuse(json, source, [&] { result = read_fit(Json::parse(json)); });
  result.loaded_json = text_to_keep(json);
  return result;
}

FitResult fit_from_json(std::string_view json) { return report::saved_fit(json, "the text"); }

void save(const FitResult& result, const std::string& path) { write_file(path, to_json(result)); }

FitResult load_fit(const std::string& path) {
  return report::saved_fit(report::read_saved(path), path);
}

}  // namespace talweg
