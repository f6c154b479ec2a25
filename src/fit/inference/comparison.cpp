// Ranking models by Akaike's criterion, with Hurvich and Tsai's correction for few rows (1989).
#include "fit/inference/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit/inference/inference.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/prepared.hpp"
#include "problem/curve/responses.hpp"
#include "problem/curve/rivals.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_rivals = 100;

void require_likelihood(const NoiseModel& noise) {
  if (noise.is_robust())
    fail("the loss '{}' has no likelihood, so models cannot be ranked under it; test a hypothesis",
         to_string(noise.loss));
}

// Arrays have no names to go by, but without weights R² shows the variance of the response.
bool differ_in_response(const FitResult& a, const FitResult& b) {
  constexpr double least_unexplained = 1e-10;
  constexpr double rounding = 1e-4;
  const auto spread = [](const FitResult& fit) {
    if (fit.prepared->noise.column() || fit.prepared->noise.sigma_x) return unknown;
    const double unexplained = 1 - fit.r_squared;
    return unexplained > least_unexplained ? (fit.objective - fit.penalty_value) / unexplained
                                           : unknown;
  };
  return std::abs(spread(a) / spread(b) - 1) > rounding;
}

void require_same_rows(const FitResult& first, const FitResult& other) {
  const std::string response = first.columns_used()[0].column;
  if (const std::string own = other.columns_used()[0].column; own != response) {
    fail("'{}' is fitted to {}, but '{}' to {}; only models of the same response can be compared",
         other.model, own, first.model, response);
  }
  if (other.points != first.points) {
    fail("'{}' is fitted to {}, but '{}' to {}; choose rows that have every column, with --where",
         other.model, count_of(other.points, "row"), first.model, first.points);
  }
  if (differ_in_response(first, other)) {
    fail(
        "'{}' and '{}' are fitted to different values; only models of the same response can be "
        "compared",
        other.model, first.model);
  }
  const NoiseModel& noise = other.prepared->noise;
  if (noise.loss != first.prepared->noise.loss ||
      noise.is_absolute() != first.prepared->noise.is_absolute())
    fail("'{}' and '{}' are not fitted with the same kind of noise", other.model, first.model);
}

ComparedModel standing_of(const FitResult& fit) {
  const std::size_t variances = fit.prepared->noise.is_absolute() ? 0 : 1;
  ComparedModel standing = {fit.model, fit.status, fit.objective,
                            fit.points - fit.degrees_of_freedom + variances};
  const auto count = static_cast<double>(standing.parameters);
  const double spare_rows = static_cast<double>(fit.points) - count - 1;
  const double correction = spare_rows > 0 ? 2 * count * (count + 1) / spare_rows : unknown;
  standing.aicc = fit.aic + 2 * static_cast<double>(variances) + correction;
  return standing;
}

// By its name if it has one, since several data sets may order their columns differently.
std::string choice_of(const Data& data, std::size_t column) {
  const std::string_view name = data.columns[column].name;
  return name.empty() || to_number(name) ? std::to_string(column + 1) : std::string(name);
}

// A model that names no response takes the first one's, and its x is the first one's predictor.
FitResult fit_rival(const Model& rival, const FitResult& first, const Data& data,
                    FitOptions options, const FitModel& fit_model) {
  const PreparedModel& prepared = *first.prepared;
  options.start.ordered.clear();
  options.test.clear();
  options.derive = options.subject_to.empty() && options.penalty.empty()
                       ? std::vector<Definition>()
                       : derived_within_groups(options);
  options.intervals = Intervals::none;
  if (options.x.empty() && prepared.axes.x && !column_named(data, "x", true))
    options.x = choice_of(data, *prepared.axes.x);
  const ModelDefinition& definition = *rival.definition();
  if (definition.sides.left || definition.statements || !prepared.axes.y ||
      !response_labels(prepared).empty())
    return fit_model(rival, options);
  if (prepared.response_column < data.columns.size() || options.trials.given()) {
    options.y = choice_of(data, *prepared.axes.y);
    return fit_model(rival, options);
  }
  FitResult result =
      fit_model(fmt::format("{} ~ {}", first.columns_used()[0].column, rival.formula()), options);
  result.model = rival.formula();
  return result;
}

void warn_of_unsure_ranks(FitResult& result) {
  for (const ComparedModel& each : result.comparison) {
    if (std::isnan(each.aicc)) {
      result.warnings.push_back(
          {"not_ranked",
           {},
           fmt::format("'{}' is not ranked: {}.", each.model,
                       std::isfinite(each.objective) ? "it has too many parameters for the rows"
                                                     : "it is not finite at any start")});
    } else if (each.status != Status::converged && &each != result.comparison.data()) {
      result.warnings.push_back(
          {"not_ranked",
           {},
           fmt::format("'{}' did not converge ({}), so its rank is that of its best point. It may "
                       "have more parameters than the data can determine.",
                       each.model, to_string(each.status))});
    }
  }
}

}  // namespace

std::vector<ComparedModel> compare_fits(std::span<const FitResult> fits) {
  std::vector<ComparedModel> all;
  double lowest = infinity;
  for (const FitResult& fit : fits) {
    require_likelihood(fit.prepared->noise);
    require_same_rows(fits[0], fit);
    lowest = std::fmin(lowest, all.emplace_back(standing_of(fit)).aicc);
  }
  double total = 0;
  for (ComparedModel& each : all) {
    // An exact fit has an AICc of minus infinity.
    each.delta_aicc = each.aicc == lowest ? 0 : each.aicc - lowest;
    each.weight = std::exp(-each.delta_aicc / 2);
    if (!std::isnan(each.weight)) total += each.weight;
  }
  for (ComparedModel& each : all) each.weight /= total;
  return all;
}

FitResult fit_and_compare(const Model& model, const Data& data, const FitOptions& options,
                          const FitModel& fit_model) {
  if (options.versus.empty()) return fit_model(model, options);
  if (options.versus.size() > most_rivals)
    fail("{} models are too many to compare; the limit is {}", options.versus.size(), most_rivals);
  require_likelihood({.loss = options.loss});
  std::vector<Model> models = {model};
  models.insert(models.end(), options.versus.begin(), options.versus.end());
  std::vector<FitResult> fits;
  fits.reserve(models.size());
  fits.push_back(fit_model(model, options_among(model, models, options)));
  for (const Model& rival : std::span(models).subspan(1)) {
    fits.push_back(
        fit_rival(rival, fits[0], data, options_among(rival, models, options), fit_model));
  }
  fits[0].comparison = compare_fits(fits);
  warn_of_unsure_ranks(fits[0]);
  return std::move(fits[0]);
}

}  // namespace talweg
