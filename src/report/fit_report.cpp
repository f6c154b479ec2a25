// A fit as text.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/prepared.hpp"
#include "report/text.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace {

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
  return report::section("Strongest correlations", std::move(rows), "<>");
}

std::string intervals_text(const FitResult& result) {
  if (result.intervals == Intervals::none) return "";
  const bool partly = result.intervals == Intervals::profile && !result.groups.empty() &&
                      result.groups[0].intervals == Intervals::symmetric;
  return report::wrapped(fmt::format(
      "In brackets: {:g}% {} intervals{}.", 100 * result.level, to_string(result.intervals),
      partly ? "; each group's own parameters have symmetric ones" : ""));
}

std::string outliers_text(const FitResult& result) {
  constexpr std::size_t most_listed = 12;
  if (std::isnan(result.loss_scale) || !result.groups.empty()) return "";
  if (result.outliers.empty()) return "\nNo outliers.\n";
  std::vector<Outlier> worst = result.outliers;
  std::ranges::stable_sort(worst, {},
                           [](const Outlier& outlier) { return -std::abs(outlier.residual); });
  worst.resize(std::min(worst.size(), most_listed));
  std::ranges::sort(worst, {}, &Outlier::row);
  std::string rows;
  for (const auto& [row, residual] : worst)
    rows += fmt::format("{}{} ({:+.3g}σ)", rows.empty() ? "" : ", ", row + 1, residual);
  return "\n" +
         report::wrapped(
             fmt::format("{}{} in data row{} {}.", count_of(result.outliers.size(), "outlier"),
                         worst.size() < result.outliers.size() ? ", the largest" : ",",
                         worst.size() == 1 ? "" : "s", rows),
             2);
}

std::string findings_text(const FitResult& result, std::string_view indent) {
  std::string text;
  for (const std::string& sentence : report::findings_in_words(result))
    text += std::string(indent) + report::wrapped(sentence, indent.size() + 2, indent.size());
  return text.empty() ? text : "\n" + text;
}

// What a group has of its own: the whole has shown the rest.
std::string group_text(const FitResult& whole, const FitResult& member) {
  Result own = member;
  const auto is_common = [&](const std::string& name) {
    return std::ranges::count(whole.parameters, name, &Estimate::name) +
               std::ranges::count(whole.derived, name, &Estimate::name) >
           0;
  };
  for (auto* list : {&own.parameters, &own.derived})
    std::erase_if(*list, [&](const Estimate& estimate) { return is_common(estimate.name); });
  std::erase_if(own.warnings, [&](const Warning& warning) {
    return warning.code == "rows_skipped" ||
           (!warning.parameters.empty() && std::ranges::all_of(warning.parameters, is_common));
  });
  return fmt::format(
      "\n{}: {}, {} {:.7g}\n{}{}{}{}{}", report::printable(member.group),
      count_of(member.points, "row"), member.prepared->noise.cost_name(), member.objective,
      member.converged() || member.message == whole.message ? "" : report::wrapped(member.message),
      report::estimates_text(own), member.outliers.empty() ? "" : outliers_text(member),
      findings_text(member, "  "), report::warnings_text(own));
}

}  // namespace

std::string report::data_text(const FitResult& result) {
  std::string text = fmt::format("Data:  {}", count_of(result.points, "row"));
  if (!result.groups.empty())
    text += " in " + count_of(result.groups.size(), result.by.empty() ? "data set" : "group");
  if (!result.by.empty()) text += " by " + result.by;
  for (const auto& [role, column] : result.columns_used()) {
    const bool predicts =
        std::ranges::count(result.prepared->predictors, role, &BoundName::name) > 0;
    text += predicts && role == column ? fmt::format("; predictor {}", column)
                                       : fmt::format("; {} = {}", role, column);
  }
  if (const auto& dynamics = result.prepared->dynamics; dynamics && dynamics->starts_at_first_row) {
    text += result.groups.empty() ? fmt::format("; initial values at t = {:.10g}",
                                                dynamics->held_at(dynamics->first_time_slot()))
                                  : "; initial values at each one's first time";
  }
  for (const Measured& curve : result.prepared->measured)
    text += fmt::format("; {} = a curve of {}", curve.name, count_of(curve.y.size(), "point"));
  const std::vector<std::string> unused = result.columns_unused();
  return report::wrapped(
      unused.empty() ? text : fmt::format("{}; not in the model: {}", text, list_in_words(unused)),
      7);
}

report::TextRows report::constraint_rows(const FitResult& result) {
  TextRows rows;
  for (const auto& [text, active] : result.constraints)
    rows.push_back({text, active ? "active" : "not active"});
  return rows;
}

report::TextRows report::quality_rows(const FitResult& result) {
  const NoiseModel& noise = result.prepared->noise;
  const bool estimated_scatter = !std::isnan(result.loss_scale) && !noise.sigma;
  return statistic_rows(
      {{noise.cost_name(), result.objective - result.penalty_value, 7},
       {"with the penalty", result.penalty_value != 0 ? result.objective : unknown, 7},
       {"scale of the loss", result.loss_scale, 4},
       {"scatter, outliers aside", estimated_scatter ? result.scatter : unknown, 4},
       {"degrees of freedom", static_cast<double>(result.degrees_of_freedom), 15},
       {"reduced chi-square", result.reduced_chi_square, 4},
       {"R²", result.r_squared, 6},
       {"AIC", result.aic, 6},
       {"BIC", result.bic, 6}});
}

std::string to_text(const FitResult& result) {
  std::string text =
      fmt::format("Model: {}\n{}\n{}{}", report::printable(result.model), report::data_text(result),
                  report::wrapped(fmt::format("{} ({})", result.message,
                                              count_of(result.iterations, "iteration"))),
                  intervals_text(result));
  if (!result.parameters.empty() || !result.derived.empty())
    text += (result.groups.empty() ? "\n" : "\nIn common:\n") + report::estimates_text(result);
  for (const FitResult& member : result.groups) text += group_text(result, member);
  return text + (result.groups.empty() ? "\n" : "\nIn all:\n") +
         report::aligned(report::quality_rows(result), "<<") + correlations_text(result) +
         (result.converged() ? report::section("Constraints", report::constraint_rows(result), "<<")
                             : "") +
         outliers_text(result) +
         report::section("Models", report::comparison_rows(result), "<>>>>") +
         findings_text(result, "") + report::warnings_text(result);
}

}  // namespace talweg
