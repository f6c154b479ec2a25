// Tests and comparisons of models: in words, and in the saved format.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "report/saved.hpp"
#include "report/text.hpp"

namespace talweg::report {
namespace {

// "F(1, 31) = 21.26, p = 6.53e-05".
std::string evidence_of(const HypothesisTest& test) {
  constexpr double least_p_shown = 1e-300;
  const std::string p =
      test.p_value < least_p_shown ? "p < 1e-300" : fmt::format("p = {:.3g}", test.p_value);
  if (std::isinf(test.residual_degrees_of_freedom))
    return fmt::format("χ²({}) = {:.4g}, {}", test.degrees_of_freedom, test.statistic, p);
  return fmt::format("F({}, {}) = {:.4g}, {}", test.degrees_of_freedom,
                     std::round(10 * test.residual_degrees_of_freedom) / 10, test.statistic, p);
}

std::string test_sentence(const HypothesisTest& test, double level) {
  return fmt::format("The data {} {} at the {:g}% level: {}.",
                     test.p_value < 1 - level ? "reject" : "do not reject", test.hypothesis,
                     100 * (1 - level), evidence_of(test));
}

std::string lack_of_fit_sentence(const HypothesisTest& test, double level) {
  return fmt::format("The replicates show {}: {}.",
                     test.p_value < 1 - level
                         ? "a lack of fit, since the curve misses them by more than they scatter"
                         : "no lack of fit",
                     evidence_of(test));
}

// Burnham and Anderson (2002) find substantial support for any model within 2 of the best.
std::string comparison_sentence(std::vector<ComparedModel> models) {
  constexpr double close = 2;
  std::erase_if(models, [](const ComparedModel& each) { return std::isnan(each.delta_aicc); });
  if (models.size() < 2) return {};
  std::ranges::stable_sort(models, {}, &ComparedModel::delta_aicc);
  if (models[1].delta_aicc < close) {
    return fmt::format("The data do not choose between {} and {}, which differ by {:.2g} in AICc.",
                       models[0].model, models[1].model, models[1].delta_aicc);
  }
  constexpr double most_weight_shown = 0.999;
  return fmt::format("The data favour {}, which has {}{:.3g}% of the evidence (its Akaike weight).",
                     models[0].model, models[0].weight > most_weight_shown ? "over " : "",
                     100 * std::min(models[0].weight, most_weight_shown));
}

Json test_json(const HypothesisTest& test) {
  Json json;
  if (!test.hypothesis.empty()) json["hypothesis"] = test.hypothesis;
  json["distribution"] = std::isinf(test.residual_degrees_of_freedom) ? "chi-square" : "F";
  json["statistic"] = test.statistic;
  json["degrees_of_freedom"] = test.degrees_of_freedom;
  json["residual_degrees_of_freedom"] = test.residual_degrees_of_freedom;
  json["p_value"] = test.p_value;
  return json;
}

HypothesisTest read_test(const Json& json) {
  const double p_value = number_or(json.at("p_value"));
  return {json.value("hypothesis", ""),
          number_or(json.at("statistic"), p_value == 0 ? infinity : unknown),
          json.at("degrees_of_freedom"),
          number_or(json.at("residual_degrees_of_freedom"), infinity), p_value};
}

}  // namespace

std::vector<std::string> findings_in_words(const FitResult& result) {
  std::vector<std::string> sentences;
  if (std::string ranked = comparison_sentence(result.comparison); !ranked.empty())
    sentences.push_back(std::move(ranked));
  for (const HypothesisTest& test : result.tests) {
    if (!std::isnan(test.p_value)) sentences.push_back(test_sentence(test, result.level));
  }
  if (result.lack_of_fit)
    sentences.push_back(lack_of_fit_sentence(*result.lack_of_fit, result.level));
  return sentences;
}

TextRows comparison_rows(const FitResult& result) {
  if (result.comparison.empty()) return {};
  TextRows rows = {{"model", "objective", "parameters", "ΔAICc", "weight"}};
  for (const ComparedModel& each : result.comparison) {
    const bool ranked = !std::isnan(each.delta_aicc);
    rows.push_back({each.model, digits(each.objective, 7), std::to_string(each.parameters),
                    ranked ? fmt::format("{:.2f}", each.delta_aicc) : "",
                    ranked ? digits(each.weight, 3) : ""});
  }
  return rows;
}

void add_inference(const FitResult& result, Json& json) {
  for (const HypothesisTest& test : result.tests) json["tests"].push_back(test_json(test));
  for (const ComparedModel& each : result.comparison) {
    json["comparison"].push_back({{"model", each.model},
                                  {"status", to_string(each.status)},
                                  {"objective", each.objective},
                                  {"parameters", each.parameters},
                                  {"aicc", each.aicc},
                                  {"delta_aicc", each.delta_aicc},
                                  {"weight", each.weight}});
  }
  if (result.lack_of_fit) json["lack_of_fit"] = test_json(*result.lack_of_fit);
  if (const auto& range = result.fitted_range)
    json["fitted_range"] = Json::array({range->lower, range->upper});
}

void read_inference(const Json& json, FitResult& result) {
  for (const Json& test : json.value("tests", Json())) result.tests.push_back(read_test(test));
  for (const Json& each : json.value("comparison", Json())) {
    result.comparison.push_back({each.at("model"), status_named(each.at("status")),
                                 number_or(each.at("objective")), each.at("parameters"),
                                 number_or(each.at("aicc")), number_or(each.at("delta_aicc")),
                                 number_or(each.at("weight"))});
  }
  if (json.contains("lack_of_fit")) result.lack_of_fit = read_test(json["lack_of_fit"]);
  if (const auto range = json.find("fitted_range"); range != json.end())
    result.fitted_range = {range->at(0).get<double>(), range->at(1).get<double>()};
}

std::string inverse_json(const InversePredictions& found, double level) {
  Json notes = Json::array();
  for (const InversePredictions::Note note : found.notes) notes.push_back(to_string(note));
  return dump({{"format", 1},
               {"level", level},
               {"predictions", found.value},
               {"prediction_lower", found.prediction_lower},
               {"prediction_upper", found.prediction_upper},
               {"notes", notes},
               {"warnings", warnings_json(found.warnings)}});
}

}  // namespace talweg::report
