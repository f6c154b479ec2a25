// A trained model as text and as JSON, and back from JSON.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "talweg/train.hpp"
#include "train/predict.hpp"

namespace talweg {
namespace {

std::string trained_model_text(const TrainResult& result) {
  const TrainedModel& model = result.model;
  std::string text =
      fmt::format("Model: {} from {}, with the {} loss", result.response,
                  count_of(model.coefficients.size(), "feature"), to_string(model.loss));
  if (std::isfinite(result.loss_scale)) text += fmt::format(" at scale {:.4g}", result.loss_scale);
  if (model.classes.size() == 2)
    text += fmt::format("; the log-odds of {} against {}", model.classes[1], model.classes[0]);
  if (result.l1 > 0) text += fmt::format("; l1 = {}", result.l1);
  if (result.l2 > 0) text += fmt::format("; l2 = {}", result.l2);
  text = report::wrapped(text, 7) + fmt::format("Data:  {}", count_of(result.points, "row"));
  return text + (result.holdout_points > 0
                     ? fmt::format(", and {} held out\n", result.holdout_points)
                     : "\n");
}

// A wide model shows only its largest coefficients.
std::string coefficients_text(const TrainResult& result) {
  constexpr std::size_t most_shown = 100;
  const std::size_t features = result.model.coefficients.size();
  if (features <= most_shown) return report::estimates_text(result);
  Result shown;
  shown.parameters.resize(most_shown / 2);
  const auto size = [](const Estimate& estimate) { return -std::abs(estimate.value); };
  const auto intercept = result.parameters.begin() + static_cast<std::ptrdiff_t>(features);
  std::ranges::partial_sort_copy(std::span(result.parameters).first(features), shown.parameters, {},
                                 size, size);
  shown.parameters.insert(shown.parameters.end(), intercept, result.parameters.end());
  return report::estimates_text(shown) + fmt::format(
                                             "  These are the {} largest coefficients of {}, of "
                                             "which {} are zero; --json gives them all.\n",
                                             most_shown / 2, features,
                                             std::ranges::count(result.model.coefficients, 0.0));
}

// A label that spells a number is written as one.
report::Json label_json(const std::string& label) {
  const report::Json number = report::Json::parse(label, nullptr, false);
  return number.is_number() && number.dump() == label ? number : report::Json(label);
}

// The plain kind of JSON value, since the ordered one takes quadratic time to read a large object.
TrainedModel model_in(const nlohmann::json& json) {
  TrainedModel model{.loss = train_loss_named(json.at("loss").get<std::string>()),
                     .intercept = json.at("intercept")};
  json.at("features").get_to(model.features);
  for (const std::string& name : model.features)
    model.coefficients.push_back(json.at("parameters").at(name).at("value"));
  if (json.contains("columns")) {
    json.at("columns").get_to(model.columns);
    json.at("file_columns").get_to(model.file_columns);
  }
  if (model.loss != TrainLoss::logistic) return model;
  for (const std::size_t k : {0, 1}) {
    const nlohmann::json& label = json.at("classes").at(k);
    model.classes.push_back(label.is_string() ? label.get<std::string>() : label.dump());
  }
  return model;
}

}  // namespace

report::TextRows report::quality_rows(const TrainResult& result) {
  return statistic_rows(
      {{"objective", result.l1 > 0 || result.l2 > 0 ? result.objective : unknown, 7},
       {"mean loss", result.mean_loss, 7},
       {"held-out loss", result.holdout_loss, 7},
       {"accuracy", result.accuracy, 4}});
}

std::string to_text(const TrainResult& result) {
  if (result.parameters.empty()) return report::wrapped(result.message);
  const std::string effort =
      result.batch_size == 0
          ? count_of(result.iterations, "Newton step")
          : fmt::format("{} of {} in batches of {}", count_of(result.iterations, "epoch"),
                        result.method, result.batch_size);
  return fmt::format("{}\n{}\n{}\n{}{}", trained_model_text(result),
                     report::wrapped(fmt::format("{} ({})", result.message, effort)),
                     coefficients_text(result), report::aligned(report::quality_rows(result), "<<"),
                     report::warnings_text(result));
}

std::string to_json(const TrainResult& result) {
  const TrainedModel& model = result.model;
  report::Json json = report::result_json(result);
  json["kind"] = "train";
  json["model"] =
      fmt::format("{} ~ {}", result.response, count_of(model.features.size(), "feature"));
  json["loss"] = to_string(model.loss);
  json["loss_scale"] = result.loss_scale;
  json["l1"] = result.l1;
  json["l2"] = result.l2;
  json["points"] = result.points;
  json["holdout_points"] = result.holdout_points;
  json["mean_loss"] = result.mean_loss;
  json["holdout_loss"] = result.holdout_loss;
  json["accuracy"] = result.accuracy;
  if (result.batch_size > 0) json["batch_size"] = result.batch_size;
  json["response"] = result.response;
  json["intercept"] = model.intercept;
  json["features"] = model.features;
  for (const std::string& label : model.classes) json["classes"].push_back(label_json(label));
  if (!model.columns.empty()) {
    json["columns"] = model.columns;
    json["file_columns"] = model.file_columns;
  }
  json["history"] = report::Json::array();
  for (const auto& [iteration, objective, holdout_loss, rate] : result.history) {
    json["history"].push_back({{"iteration", iteration},
                               {"objective", objective},
                               {"holdout_loss", holdout_loss},
                               {"rate", rate}});
  }
  return report::dump(json);
}

TrainedModel trained_model_from_json(std::string_view json, std::string_view source) {
  try {
    TrainedModel model = model_in(nlohmann::json::parse(json));
    const auto outside = [&](std::size_t column) {
      return column < 1 || column > model.file_columns;
    };
    if (model.features.empty() ||
        (!model.columns.empty() && model.columns.size() != model.features.size()) ||
        std::ranges::any_of(model.columns, outside)) {
      fail(
          "{} does not hold a whole trained model: it has no features, or its columns do not match "
          "them",
          source);
    }
    return model;
  } catch (const nlohmann::json::exception& error) {
    fail("{} does not hold a whole trained model: {}", source, report::printable(error.what()));
  }
}

std::string predictions_json(const TrainedModel& model, const std::string& path,
                             const ReadOptions& reading) {
  report::Json means = report::Json::array();
  report::Json classes = report::Json::array();
  training::predict_blocks(model, path, reading, [&](std::span<const double> predictions) {
    for (const double value : predictions) {
      means.push_back(value);
      if (model.loss == TrainLoss::logistic)
        classes.push_back(std::isnan(value) ? report::Json()
                                            : label_json(training::class_for(model, value)));
    }
  });
  report::Json json = {{"format", 1}, {"points", means.size()}, {"predictions", means}};
  if (model.loss == TrainLoss::logistic) {
    json["probabilities"] = std::move(means);
    json["classes"] = std::move(classes);
  }
  return report::dump(json);
}

}  // namespace talweg
