// The entry points for fitting: one fit, or one for each group, or one of all groups together.
#include "talweg/fit.hpp"

#include <algorithm>
#include <cmath>

#include "core/budget.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "fit/inference/comparison.hpp"
#include "fit/inference/inference.hpp"
#include "fit/inference/replicates.hpp"
#include "fit/options.hpp"
#include "fit/pipeline.hpp"
#include "fit/predict/inputs.hpp"
#include "fit/search/local.hpp"
#include "fit/single.hpp"
#include "fit/summary.hpp"
#include "fit/twins.hpp"
#include "problem/binding/group_names.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/split.hpp"

namespace talweg {
namespace {

// One group that is too small should not stop the fits of the others.
std::optional<Warning> drop_small_groups(Groups& groups, const FitOptions& options) {
  std::vector<std::string> names;
  std::erase_if(groups.members, [&](const Group& group) {
    if (group.usable_rows + options.share.size() >= groups.free_count) return false;
    names.push_back(group.name);
    return true;
  });
  if (groups.members.empty()) {
    fail("no group of {} has enough usable rows for its {}", groups.by,
         count_of(groups.free_count - std::min(groups.free_count, options.share.size()),
                  "free parameter"));
  }
  if (names.empty()) return {};
  return Warning{"groups_skipped",
                 {},
                 fmt::format("Left out {} with fewer rows than parameters: {}.",
                             count_of(names.size(), "group"), list_in_words(names))};
}

// The groups whose start may have led to a wrong minimum, by the share of their variance that is
// left.
std::vector<std::size_t> worst_first(std::span<const FitResult> groups) {
  std::vector<std::size_t> suspects;
  for (std::size_t k = 0; k < groups.size(); ++k) {
    if (groups[k].warns("poor_fit") || !groups[k].outliers.empty()) suspects.push_back(k);
  }
  std::ranges::stable_sort(suspects, std::greater(), [&](std::size_t k) {
    const FitResult& group = groups[k];
    const double left = std::isnan(group.r_squared)
                            ? group.objective / static_cast<double>(group.points)
                            : 1 - group.r_squared;
    return std::isnan(left) ? 0 : left;
  });
  return suspects;
}

// Here and in `fit_shared`, each fit is left in `kept`, unless that is empty.
FitResult fit_each(const Model& model, std::span<const Group> groups, const FitOptions& options,
                   std::span<FinishedFit> kept) {
  FitResult whole;
  whole.groups.resize(groups.size());
  const int threads = model.definition()->callback ? 1 : options.threads;
  const bool across = groups.size() >= worker_count(threads);
  FitOptions each = options;
  if (across) each.threads = 1;
  const auto fit_group = [&](std::size_t k, OnMisfit on_misfit) {
    FinishedFit unwanted;
    FinishedFit& finished = kept.empty() ? unwanted : kept[k];
    whole.groups[k] =
        fit_single(model, groups[k].data, groups[k].own(each), on_misfit, nullptr, &finished);
    examine_predictors(finished, whole.groups[k]);
    return whole.groups[k].warns("restarted");
  };
  const bool many = groups.size() > few_suspects && !follows_start_only(options) &&
                    !(options.start.ordered.empty() && options.start.named.empty());
  parallel_for(groups.size(), across ? threads : 1, [&](std::size_t k, std::size_t) {
    fit_group(k, many ? OnMisfit::keep : OnMisfit::search);
  });
  if (many) {
    retry_while_useful(worst_first(whole.groups), across ? threads : 1,
                       [&](std::size_t k, std::size_t) { return fit_group(k, OnMisfit::search); });
  }
  whole.prepared = whole.groups[0].prepared;
  whole.objective = 0;
  std::vector<std::string> failed;
  for (std::size_t k = 0; k < groups.size(); ++k) {
    const FitResult& part = whole.groups[k];
    whole.objective += part.objective;
    whole.points += part.points;
    whole.log_weight += part.log_weight;
    whole.degrees_of_freedom += part.degrees_of_freedom;
    whole.iterations += part.iterations;
    whole.evaluations += part.evaluations;
    if (part.converged()) continue;
    if (failed.empty() || part.status == Status::interrupted) whole.status = part.status;
    failed.push_back(groups[k].name);
  }
  add_statistics(whole.points - whole.degrees_of_freedom, whole);
  if (failed.empty()) whole.status = Status::converged;
  warn_of_poor_groups(whole);
  const char* success = uses_textbook_rules(options)
                            ? "Every group stopped within gtol, xtol or ftol."
                            : "Every group converged to a minimum.";
  whole.message = failed.empty()
                      ? success
                      : fmt::format("{} of {} did not converge: {}.", failed.size(),
                                    count_of(groups.size(), "group"), list_in_words(failed));
  return whole;
}

FitResult fit_shared(const Model& model, std::span<const Group> groups, const FitOptions& options,
                     std::span<FinishedFit> kept) {
  FinishedFit unwanted;
  FinishedFit& finished = kept.empty() ? unwanted : kept[0];
  const auto set_up_group = [&](std::size_t k, const FitOptions& given) {
    return set_up(model, groups[k].data, groups[k].own(given));
  };
  FitResult whole = fit_blocks({.count = groups.size(),
                                .set_up = set_up_group,
                                .name = [&](std::size_t k) { return groups[k].name; },
                                .finished = &finished},
                               options);
  examine_predictors(finished, whole);
  return whole;
}

// Room for the fits, if there are questions to put to them.
std::vector<FinishedFit> fits_to_keep(std::size_t groups, const FitOptions& options) {
  std::vector<FinishedFit> kept(!has_questions(options) ? 0 : options.share.empty() ? groups : 1);
  if (options.intervals != Intervals::bootstrap) return kept;
  for (std::size_t k = 0; k < kept.size(); ++k) kept[k].resampled = {k * options.resamples};
  return kept;
}

FitResult fit_groups(const Model& model, std::span<const Data> sets, const FitOptions& options) {
  Groups groups = split_into_groups(model, sets, options);
  const std::optional<Warning> dropped = drop_small_groups(groups, options);
  std::vector<std::string> names(groups.members.size());
  std::ranges::transform(groups.members, names.begin(), &Group::name);
  check_group_names(options, names);
  FitOptions within = options;
  within.derive = derived_within_groups(options);
  std::vector<FinishedFit> kept = fits_to_keep(names.size(), options);
  FitResult whole = options.share.empty() ? fit_each(model, groups.members, within, kept)
                                          : fit_shared(model, groups.members, within, kept);
  whole.model = model.formula();
  whole.method = whole.groups[0].method;
  whole.by = groups.by;
  whole.level = options.level;
  whole.intervals = options.intervals;
  for (std::size_t k = 0; k < groups.members.size(); ++k) {
    const Group& group = groups.members[k];
    FitResult& part = whole.groups[k];
    part.model = whole.model;
    part.group = group.name;
    if (!options.share.empty()) note_inputs(group.data, part);
    for (Outlier& outlier : part.outliers) {
      if (!group.numbers.empty()) outlier.row = group.numbers[outlier.row];
    }
  }
  warn_of_twins_in_groups(whole);
  if (dropped) whole.warnings.push_back(*dropped);
  Rows rows;
  rows.skipped = groups.skipped_rows;
  if (const std::optional<Warning> skipped = skipped_rows_warning(rows))
    whole.warnings.push_back(*skipped);
  if (!kept.empty()) answer_questions(std::move(kept), options, whole);
  return whole;
}

FitResult fit_whole(const Model& model, const Data& data, const FitOptions& options) {
  if (!options.by.empty()) return fit_groups(model, {&data, 1}, options);
  if (!options.share.empty())
    fail("parameters can be shared only between groups or several data sets");
  check_group_names(options, {});
  std::vector<FinishedFit> kept(1);
  FitResult result = fit_single(model, data, options, OnMisfit::search, nullptr, kept.data());
  examine_predictors(kept[0], result);
  if (!options.test.empty()) answer_questions(std::move(kept), options, result);
  return result;
}

// A refused call gives NaN, which the solvers take for a step outside the domain.
Model charged_for_calls(const Model& model) {
  if (!model.definition()->callback || Budget::current() == nullptr) return model;
  Budget::current()->counts_calls = true;
  Callback callback = *model.definition()->callback;
  callback.values = [inner = callback.values](auto x, auto parameters, std::span<double> out) {
    if (Budget::current() != nullptr && !Budget::current()->spend())
      return std::fill(out.begin(), out.end(), unknown);
    const Budget::Scope outside(nullptr);
    inner(x, parameters, out);
  };
  return Model(std::move(callback));
}

FitResult fit_all_models(const Model& model, std::span<const Data> sets, const FitOptions& options,
                         const FitModel& fit_model) {
  check_options(options);
  FitResult result = within_budget(options, [&] {
    return fit_and_compare(charged_for_calls(model), sets[0], options, fit_model);
  });
  if ((!options.versus.empty() || has_questions(options)) && interrupted())
    mark_interrupted(result);
  for (const Data& data : sets) {
    const std::optional<Warning> warning = encoding_warning(data);
    if (warning && !result.warns(warning->code)) result.warnings.push_back(*warning);
  }
  return result;
}

}  // namespace

FitResult fit(const Model& model, const Data& data, const FitOptions& options) {
  return fit_all_models(model, {&data, 1}, options, [&](const Model& each, const FitOptions& own) {
    return fit_whole(each, data, own);
  });
}

FitResult fit_together(const Model& model, std::span<const Data> sets, const FitOptions& options) {
  if (sets.empty()) fail("there are no data sets to fit");
  return fit_all_models(model, sets, options, [&](const Model& each, const FitOptions& own) {
    return fit_groups(each, sets, own);
  });
}

FitResult fit(const Model& model, std::span<const double> x, std::span<const double> y,
              const FitOptions& options) {
  return fit(model, Data{{"x", x}, {"y", y}}, options);
}

}  // namespace talweg
