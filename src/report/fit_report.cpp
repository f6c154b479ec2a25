// A fit as text and as JSON.
#include "report/fit_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "fit/prepared.hpp"
#include "report/text.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace {

std::string data_text(const FitResult& result) {
  std::string text = fmt::format("Data:  {}", count_of(result.points, "row"));
  for (const auto& [role, column] : result.columns_used()) {
    text += role == column ? fmt::format("; predictor {}", column)
                           : fmt::format("; {} = {}", role, column);
  }
  const std::vector<std::string> unused = result.columns_unused();
  return report::wrapped(
      unused.empty() ? text : fmt::format("{}; not in the model: {}", text, list_in_words(unused)),
      7);
}

std::string objective_name(const PreparedModel& prepared) {
  if (prepared.loss == Loss::poisson) return "deviance";
  if (prepared.loss != Loss::squares) return fmt::format("{} loss", to_string(prepared.loss));
  if (prepared.sigma) return "chi-square";
  return prepared.weights ? "weighted sum of squares" : "sum of squares";
}

std::string statistics_text(const FitResult& result) {
  report::TextRows rows;
  const auto add = [&](const std::string& name, double value, int digits) {
    if (std::isfinite(value)) rows.push_back({name, fmt::format("{:.{}g}", value, digits)});
  };
  add(objective_name(*result.prepared), result.objective, 7);
  add("degrees of freedom", static_cast<double>(result.degrees_of_freedom), 15);
  add("reduced chi-square", result.reduced_chi_square, 4);
  add("R²", result.r_squared, 6);
  add("AIC", result.aic, 6);
  add("BIC", result.bic, 6);
  return report::aligned(rows, "<<");
}

std::string correlations_text(const FitResult& result) {
  constexpr double strong = 0.8;
  constexpr std::size_t most_listed = 8;
  std::vector<std::pair<double, std::string>> pairs;
  for (std::size_t j = 0; j < result.parameters.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const double correlation = result.correlation(i, j);
      if (result.parameters[i].role != Role::free || result.parameters[j].role != Role::free ||
          !(std::abs(correlation) >= strong))
        continue;
      pairs.emplace_back(correlation, result.parameters[i].name + ", " + result.parameters[j].name);
    }
  }
  std::ranges::stable_sort(pairs, {}, [](const auto& pair) { return -std::abs(pair.first); });
  pairs.resize(std::min(pairs.size(), most_listed));
  report::TextRows rows;
  for (const auto& [correlation, names] : pairs)
    rows.push_back({names, fmt::format("{:+.3f}", correlation)});
  return rows.empty() ? "" : "\nStrongest correlations:\n" + report::aligned(rows, "<>");
}

}  // namespace

std::string to_text(const FitResult& result) {
  return fmt::format("Model: {}\n{}\n{}\n{}\n{}{}{}", report::printable(result.model),
                     data_text(result),
                     report::wrapped(fmt::format("{} ({})", result.message,
                                                 count_of(result.iterations, "iteration"))),
                     report::estimates_text(result), statistics_text(result),
                     correlations_text(result), report::warnings_text(result));
}

report::Json report::fit_json(const FitResult& result) {
  Json json = result_json(result);
  json["model"] = result.model;
  json["loss"] = to_string(result.prepared->loss);
  json["points"] = result.points;
  json["degrees_of_freedom"] = result.degrees_of_freedom;
  json["reduced_chi_square"] = result.reduced_chi_square;
  json["r_squared"] = result.r_squared;
  json["aic"] = result.aic;
  json["bic"] = result.bic;
  for (const auto& [role, column] : result.columns_used()) json["columns"][role] = column;
  json["unused_columns"] = result.columns_unused();
  const std::size_t count = result.parameters.size();
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < count; ++j) {
      json["covariance"][i][j] = result.covariance[i * count + j];
      json["correlation"][i][j] = result.correlation(i, j);
    }
  }
  return json;
}

std::string to_json(const FitResult& result) { return report::dump(report::fit_json(result)); }

}  // namespace talweg
