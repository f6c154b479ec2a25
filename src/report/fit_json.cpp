// A fit as JSON, with all that is needed to predict from it.
#include <cmath>
#include <nlohmann/json.hpp>

#include "problem/curve/prepared.hpp"
#include "report/fit_report.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace {

report::Json matrix_json(std::span<const double> entries, std::size_t rows) {
  report::Json matrix = report::Json::array();
  for (std::size_t i = 0; i < rows && !entries.empty(); ++i)
    matrix.push_back(entries.subspan(i * (entries.size() / rows), entries.size() / rows));
  return matrix;
}

report::Json inputs_json(const FitResult& result) {
  const PreparedModel& prepared = *result.prepared;
  report::Json inputs = {{"response", result.columns_used()[0].column},
                         {"predictors", report::Json::array()}};
  for (const auto& [name, column] : prepared.predictors) {
    report::Json predictor = {{"name", name}, {"column", prepared.column_labels[column]}};
    if (!prepared.levels.empty() && !prepared.levels[column].empty())
      predictor["levels"] = prepared.levels[column];
    inputs["predictors"].push_back(std::move(predictor));
  }
  if (prepared.sigma) inputs["sigma"] = prepared.column_labels[*prepared.sigma];
  if (prepared.weights) inputs["weights"] = prepared.column_labels[*prepared.weights];
  return inputs;
}

void add_optional_findings(const FitResult& result, report::Json& json) {
  if (!std::isnan(result.loss_scale)) {
    json["loss_scale"] = result.loss_scale;
    if (result.groups.empty()) json["outliers"] = report::Json::array();
  }
  for (const auto& [row, residual] : result.outliers)
    json["outliers"].push_back({{"row", row + 1}, {"residual", residual}});
  if (result.penalty_value != 0) json["penalty"] = result.penalty_value;
  for (const auto& [text, active] : result.constraints)
    json["constraints"].push_back({{"text", text}, {"active", active}});
  for (const auto& [name, values, objective, threshold] : result.profiles)
    json["profiles"][name] = {
        {"values", values}, {"objective", objective}, {"threshold", threshold}};
}

report::Json part_json(const FitResult& result) {
  report::Json json = report::result_json(result);
  json["model"] = result.model;
  json["loss"] = to_string(result.prepared->loss);
  json["points"] = result.points;
  json["degrees_of_freedom"] = result.degrees_of_freedom;
  for (const auto& [key, field] : report::fit_statistics) json[key] = result.*field;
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
  add_optional_findings(result, json);
  if (const auto& grid = result.prepared->grid)
    json["series"] = {{"first", grid->first}, {"step", grid->step}};
  return json;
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

std::string to_json(const FitResult& result) { return report::dump(report::fit_json(result)); }

std::string report::bands_json(const Bands& bands, double level) {
  return dump({{"format", 1},
               {"level", level},
               {"predictions", bands.value},
               {"error", bands.error},
               {"lower", bands.lower},
               {"upper", bands.upper},
               {"prediction_lower", bands.prediction_lower},
               {"prediction_upper", bands.prediction_upper}});
}

}  // namespace talweg
