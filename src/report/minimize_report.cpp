// The results of minimize, root, grad and compare, as text and as JSON.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "talweg/derivatives.hpp"
#include "talweg/fit.hpp"
#include "talweg/minimize.hpp"
#include "talweg/root.hpp"

namespace talweg {
namespace {

using report::by_name;
using report::digits;
using report::Json;
using report::section;
using report::TextRows;

std::string data_use_text(const DataUse& use) {
  if (use.rows == 0) return "";
  std::string text = fmt::format("Data:  {}", count_of(use.rows, "row"));
  for (const auto& [name, column] : use.columns) {
    text += name == column ? fmt::format("; column {}", column)
                           : fmt::format("; {} = {}", name, column);
  }
  if (!use.unused.empty()) text += "; not used: " + list_in_words(use.unused);
  return report::wrapped(text, 7);
}

void add_data_use(const DataUse& use, Json& json) {
  if (use.rows == 0) return;
  json["points"] = use.rows;
  for (const auto& [name, column] : use.columns) json["columns"][name] = column;
  json["unused_columns"] = use.unused;
}

template <class Value>
Json matrix_by_name(std::span<const std::string> names, const std::vector<Value>& values) {
  Json::object_t rows;
  for (std::size_t i = 0; i < names.size(); ++i)
    rows.emplace_back(names[i], by_name(names, std::span(values).subspan(i * names.size())));
  return rows;
}

std::string matrix_section(std::string_view title, const std::vector<std::string>& names,
                           std::span<const double> values) {
  if (values.empty()) return {};
  TextRows rows = {{""}};
  rows[0].insert(rows[0].end(), names.begin(), names.end());
  for (std::size_t i = 0; i < names.size(); ++i) {
    rows.push_back({names[i]});
    for (const double value : values.subspan(i * names.size(), names.size())) {
      rows.back().push_back(digits(value));
    }
  }
  return section(title, std::move(rows), fmt::format("<{:>>{}}", "", names.size()));
}

std::string verdict_text(const Result& result) {
  std::string status = report::status_words(result.status);
  status[0] = static_cast<char>(std::toupper(status[0]));
  return report::wrapped(fmt::format("{} ({}, {}, {}). {}", status, result.method,
                                     count_of(result.iterations, "iteration"),
                                     count_of(result.evaluations, "evaluation"), result.message));
}

std::string constraints_text(const MinimizeResult& result) {
  // Among more than this, those with room to spare are of no interest.
  constexpr std::size_t most_listed = 20;
  TextRows rows;
  for (const ConstraintState& state : result.constraints) {
    if (std::isnan(state.multiplier)) {
      rows.push_back({state.text, "active", "no multiplier exists"});
    } else if (state.active && result.converged()) {
      rows.push_back({state.text, "active", "multiplier " + digits(state.multiplier, 7)});
    } else if (state.active) {
      rows.push_back({state.text, "active"});
    } else if (state.violation == 0) {
      if (result.constraints.size() > most_listed) continue;
      rows.push_back({state.text, "not active", "left less right " + digits(state.value, 7)});
    } else {
      rows.push_back({state.text, "not met", "by " + digits(state.violation, 4)});
    }
  }
  return section("Constraints", std::move(rows), "<<<");
}

std::string minima_text(const MinimizeResult& result, const std::vector<std::string>& names) {
  constexpr std::size_t most_minima_shown = 10;
  if (result.minima.size() < 2) return "";
  const std::size_t shown = std::min<std::size_t>(names.size(), 8);
  TextRows rows = {{"objective"}};
  rows[0].insert(rows[0].end(), names.begin(), names.begin() + static_cast<std::ptrdiff_t>(shown));
  rows[0].emplace_back("starts");
  for (std::size_t k = 0; k < std::min(result.minima.size(), most_minima_shown); ++k) {
    const LocalMinimum& minimum = result.minima[k];
    rows.push_back({digits(minimum.objective, 8)});
    for (std::size_t i = 0; i < shown; ++i) rows.back().push_back(digits(minimum.x[i], 6));
    rows.back().push_back(std::to_string(minimum.hits));
  }
  const std::string title =
      fmt::format("{} {}", result.minima.size() > most_minima_shown ? "The best" : "Distinct",
                  result.maximized ? "maxima" : "minima");
  return section(title, std::move(rows), std::string(shown + 2, '>'));
}

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.0f} µs", 1e6 * seconds);
  return seconds < 1 ? fmt::format("{:.1f} ms", 1e3 * seconds) : fmt::format("{:.2f} s", seconds);
}

std::string heading(const MinimizeResult& result) {
  if (result.model.empty()) return "";
  return fmt::format("{}: {}\n{}\n", result.maximized ? "Maximize" : "Minimize",
                     report::printable(result.model), data_use_text(result.data));
}

// In the order of `x` and the gradient.
std::vector<std::string> variable_names(const MinimizeResult& result) {
  std::vector<std::string> names;
  for (const Estimate& estimate : result.parameters) {
    if (estimate.role == Role::free || result.x.size() == result.parameters.size())
      names.push_back(estimate.name);
  }
  return names;
}

Json minimize_json(const MinimizeResult& result) {
  const std::vector<std::string> names = variable_names(result);
  Json json = report::result_json(result);
  json["model"] = result.model;
  add_data_use(result.data, json);
  json["gradient"] = by_name(names, result.gradient);
  if (!result.hessian.empty()) json["hessian"] = matrix_by_name(names, result.hessian);
  for (const ConstraintState& state : result.constraints) {
    json["constraints"].push_back({{"constraint", state.text},
                                   {"value", state.value},
                                   {"active", state.active},
                                   {"multiplier", state.multiplier},
                                   {"violation", state.violation}});
  }
  for (const LocalMinimum& minimum : result.minima) {
    json["minima"].push_back({{"objective", minimum.objective},
                              {"parameters", by_name(names, minimum.x)},
                              {"starts", minimum.hits}});
  }
  if (result.intervals != Intervals::none) {
    json["intervals"] = to_string(result.intervals);
    json["level"] = result.level;
  }
  report::add_profiles(result.profiles, json);
  if (!result.notes.empty()) json["notes"] = result.notes;
  return json;
}

}  // namespace

std::string to_text(const MinimizeResult& result) {
  constexpr std::size_t most_variables_shown = 2000;
  const std::vector<std::string> names = variable_names(result);
  std::string text = heading(result) + verdict_text(result);
  if (result.intervals != Intervals::none) {
    text += fmt::format("In brackets: {:g}% {} intervals.\n", 100 * result.level,
                        to_string(result.intervals));
  }
  text += "\n";
  text += result.parameters.size() <= most_variables_shown
              ? report::estimates_text(result)
              : fmt::format("  {}\n", count_of(result.parameters.size(), "variable"));
  text += fmt::format("\n  objective  {}\n", digits(result.objective, 12));
  text += constraints_text(result) + minima_text(result, names);
  text += matrix_section("Hessian", names, result.hessian);
  for (const std::string& note : result.notes) text += fmt::format("\n{}", report::wrapped(note));
  return text + report::warnings_text(result);
}

std::string to_json(const MinimizeResult& result) { return report::dump(minimize_json(result)); }

std::string to_text(const RootResult& result) {
  std::string text;
  for (const std::string& equation : result.equations) {
    text += (text.empty() ? "Solve: " : "       ") + report::printable(equation) + "\n";
  }
  TextRows rows;
  for (const Estimate& estimate : result.parameters) {
    rows.push_back(
        {estimate.name, digits(estimate.value, 15), estimate.role == Role::fixed ? "fixed" : ""});
  }
  return fmt::format("{}{}{}\n{}\n  residual  {}\n{}", text, text.empty() ? "" : "\n",
                     verdict_text(result), report::aligned(rows, "<><"),
                     digits(result.objective, 3), report::warnings_text(result));
}

std::string to_json(const RootResult& result) {
  Json json = report::result_json(result);
  json["equations"] = result.equations;
  json["residuals"] = result.residuals;
  return report::dump(json);
}

std::string to_text(const Derivatives& found) {
  const std::vector<std::string>& names = found.names;
  std::string text =
      found.model.empty() ? "" : fmt::format("f = {}\n", report::printable(found.model));
  text += data_use_text(found.data);
  TextRows first;
  TextRows second;
  for (std::size_t i = 0; i < found.gradient_formulas.size(); ++i) {
    first.push_back({"df/d" + names[i], "= " + found.gradient_formulas[i]});
    for (std::size_t j = i; j < names.size() && !found.hessian_formulas.empty(); ++j) {
      second.push_back({i == j ? fmt::format("d²f/d{}²", names[i])
                               : fmt::format("d²f/d{} d{}", names[i], names[j]),
                        "= " + found.hessian_formulas[i * names.size() + j]});
    }
  }
  text += section("Gradient", std::move(first), "<<") + section("Hessian", std::move(second), "<<");
  if (!found.unvalued.empty()) {
    return text + "\n" +
           report::wrapped(fmt::format("For values, give one to {}, as in {}=1.",
                                       list_in_words(found.unvalued), found.unvalued[0]));
  }
  TextRows values = {{"", "value", "derivative"}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    values.push_back({names[i], digits(found.x[i]), digits(found.gradient[i], 12)});
  }
  text += section("At this point, f = " + digits(found.value, 12), std::move(values), "<>>");
  text += matrix_section("Hessian at this point", names, found.hessian);
  return text + report::warnings_text({.warnings = found.warnings});
}

std::string to_json(const Derivatives& found) {
  Result shared{.status = found.converged() ? Status::converged : Status::not_finite,
                .message = found.converged() ? "Differentiated."
                                             : "The value or a derivative is not finite here.",
                .objective = found.value,
                .warnings = found.warnings};
  const std::size_t size = found.names.size();
  for (std::size_t i = 0; i < size; ++i) {
    shared.parameters.push_back({found.names[i], found.x.empty() ? unknown : found.x[i]});
  }
  Json json = report::result_json(shared);
  for (const char* key : {"method", "iterations", "evaluations", "derived"}) json.erase(key);
  json["model"] = found.model;
  add_data_use(found.data, json);
  json["gradient"] =
      by_name(found.names, found.x.empty() ? std::vector(size, unknown) : found.gradient);
  json["gradient_formulas"] = by_name(found.names, found.gradient_formulas);
  if (!found.hessian.empty()) json["hessian"] = matrix_by_name(found.names, found.hessian);
  if (!found.hessian_formulas.empty())
    json["hessian_formulas"] = matrix_by_name(found.names, found.hessian_formulas);
  return report::dump(json);
}

report::TextRows report::method_rows(const Comparisons& comparisons) {
  TextRows rows = {{"method", "objective", "iterations", "evaluations", "time", "verdict"}};
  for (const auto& [method, result, seconds] : comparisons.runs) {
    rows.push_back({std::string(to_string(method)), digits(result.objective),
                    std::to_string(result.iterations), std::to_string(result.evaluations),
                    duration_text(seconds), std::string(to_string(result.status))});
  }
  return rows;
}

std::string to_text(const Comparisons& comparisons) {
  const MinimizeResult& best = comparisons.best().result;
  return fmt::format("{}{}\nBest, by {}:\n{}{}", heading(best),
                     report::aligned(report::method_rows(comparisons), "<>>>><"),
                     to_string(comparisons.best().method), report::estimates_text(best),
                     report::warnings_text(best));
}

std::string to_json(const Comparisons& comparisons) {
  Json json = minimize_json(comparisons.best().result);
  for (const auto& [method, result, seconds] : comparisons.runs) {
    Json run = minimize_json(result);
    run["method"] = to_string(method);
    run["seconds"] = seconds;
    json["methods"].push_back(std::move(run));
  }
  return report::dump(json);
}

}  // namespace talweg
