// One fit to several groups that have some parameters in common: its result and its intervals.
#include "fit/groups/shared.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "fit/groups/shared_search.hpp"
#include "fit/results/summary.hpp"
#include "fit/uncertainty/bootstrap.hpp"
#include "fit/uncertainty/intervals.hpp"
#include "fit/uncertainty/profile.hpp"

namespace talweg {
namespace {

class SharedFit {
 public:
  SharedFit(const Model& model, std::span<const Group> groups, const FitOptions& options)
      : options_(options),
        problem_(set_up_shared(model, groups, options)),
        quantities_(*problem_.parts[0].prepared, options.derive) {
    for (std::size_t k = 0; k < quantities_.size(); ++k) {
      const std::vector<std::size_t> slots =
          leaves_used(quantities_.graph, {&quantities_.nodes[k], 1}, Op::parameter);
      const auto is_own = [&](std::size_t slot) {
        return slot < problem_.shared.size() && problem_.shared[slot] == 0;
      };
      if (std::ranges::none_of(slots, is_own)) common_.push_back(k);
    }
    for (const FitProblem& part : problem_.parts) whole_.points += part.rows.count;
    const std::size_t size = blocks::Layout(groups.size(), problem_.shared).size();
    if (whole_.points < size) {
      fail("too few rows: {} for {} in all", count_of(whole_.points, "usable row"),
           count_of(size, "free parameter"));
    }
  }

  FitResult run() {
    SharedMinimum found = find_shared_minimum(problem_, options_);
    solution_ = std::move(found.solution);
    scatter_ = measure_scatter(problem_.parts, solution_.parts, solution_.rank);
    summarize_whole();
    if (found.restarted) whole_.warnings.push_back(restarted_warning());
    for (std::size_t k = 0; k < problem_.parts.size(); ++k) summarize_part(k);
    if (whole_.converged() && options_.intervals == Intervals::profile) add_profiles();
    if (whole_.converged() && options_.intervals == Intervals::bootstrap) add_bootstrap();
    gather_common();
    if (interrupted()) mark_interrupted(whole_);
    return std::move(whole_);
  }

 private:
  void summarize_whole() {
    const squares::Solution& joint = solution_.whole;
    whole_.status = joint.status;
    whole_.message = fit_verdict(joint.status);
    whole_.objective = joint.cost;
    whole_.iterations = joint.iterations;
    whole_.evaluations = joint.evaluations;
    whole_.prepared = problem_.parts[0].prepared;
    whole_.scatter = scatter_.deviation;
    whole_.loss_scale = problem_.parts[0].slots.back();
    whole_.level = options_.level;
    add_statistics(solution_.rank, whole_);
  }

  // A part keeps its own objective and points, but its errors are those of the whole.
  void summarize_part(std::size_t k) {
    const FitProblem& problem = problem_.parts[k];
    FitResult& part =
        whole_.groups.emplace_back(summarize(problem, {solution_.parts[k]}, scatter_));
    part.degrees_of_freedom = whole_.degrees_of_freedom;
    part.reduced_chi_square = whole_.reduced_chi_square;
    part.aic = part.bic = unknown;
    part.level = options_.level;
    add_derived(problem, solution_.parts[k], scatter_, quantities_, part);
    if (options_.intervals == Intervals::none || !part.converged()) return;
    part.intervals =
        options_.intervals == Intervals::bootstrap ? options_.intervals : Intervals::symmetric;
    add_symmetric_intervals(problem, scatter_, part);
  }

  // Of the shared parameters only: one for each group's own would cost the square of their number.
  void add_profiles() {
    const std::vector<PreparedParameter>& parameters = whole_.prepared->parameters;
    for (const std::size_t k : common_) {
      if (k >= parameters.size() || parameters[k].role != Role::free) continue;
      Estimate estimate = whole_.groups[0].parameters[k];
      if (std::isnan(estimate.error)) continue;
      const PinnedFit refit = [&](double value, std::span<const double> from) {
        std::vector<FitProblem> parts;
        for (const FitProblem& part : problem_.parts) {
          FitProblem& held = parts.emplace_back(view_of(part));
          held.lower[parameters[k].slot] = held.upper[parameters[k].slot] = value;
        }
        return descend(parts, {from.begin(), from.end()}, problem_.threads);
      };
      add_profile(estimate, bounds_of(problem_.parts[0], k), solution_.whole.point, scatter_, refit,
                  whole_);
      for (FitResult& part : whole_.groups) part.parameters[k].interval = estimate.interval;
    }
  }

  void add_bootstrap() {
    if (std::isnan(scatter_.variance)) return;
    const Resampler resampler(problem_.parts, solution_.parts, scatter_, whole_);
    const blocks::Layout layout(problem_.parts.size(), problem_.shared);
    const ResampledFit refit = [&](Random& random, std::span<double> values) {
      std::vector<FitProblem> parts;
      parts.reserve(layout.parts());
      for (std::size_t k = 0; k < layout.parts(); ++k) parts.push_back(resampler.draw(k, random));
      const squares::Solution found = descend(parts, solution_.whole.point, 1);
      for (std::size_t k = 0; k < parts.size() && !std::isnan(found.cost); ++k) {
        std::ranges::copy(quantities_.at(parts[k].slots_at(layout.part_of(found.point, k))).values,
                          values.subspan(k * quantities_.size()).begin());
      }
      return found.status == Status::converged;
    };
    std::vector<Estimate*> estimates;
    for (FitResult& part : whole_.groups)
      std::ranges::copy(estimates_of(part), std::back_inserter(estimates));
    add_percentiles(estimates, refit, scatter_, options_, whole_);
  }

  [[nodiscard]] squares::Solution descend(std::span<const FitProblem> parts,
                                          std::vector<double> start, int threads) const {
    const PosedJointly posed(parts, problem_.shared, threads);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      std::vector<double> own = posed.layout.part_of(start, k);
      for (std::size_t i = 0; i < own.size(); ++i)
        own[i] = std::clamp(own[i], parts[k].lower[i], parts[k].upper[i]);
      posed.layout.set_part(own, k, start);
    }
    return blocks::descend_jointly(posed.problem(), start, {.tolerance = 1e-6});
  }

  // The whole reports what is the same in every group, and the warnings about that.
  void gather_common() {
    const FitResult& first = whole_.groups[0];
    const std::size_t count = first.parameters.size();
    for (const std::size_t i : common_) {
      if (i >= count) {
        whole_.derived.push_back(first.derived[i - count]);
        continue;
      }
      whole_.parameters.push_back(first.parameters[i]);
      for (const std::size_t j : common_) {
        if (j < count) whole_.covariance.push_back(first.covariance[i * count + j]);
      }
    }
    for (Warning warning : first.warnings) {
      std::erase_if(warning.parameters, [&](const std::string& name) {
        return std::ranges::count(whole_.parameters, name, &Estimate::name) == 0;
      });
      if (!warning.parameters.empty()) whole_.warnings.push_back(std::move(warning));
    }
  }

  const FitOptions& options_;
  SharedProblem problem_;
  Quantities quantities_;
  /// The quantities that depend on no group's own parameters.
  std::vector<std::size_t> common_;
  blocks::JointSolution solution_;
  Dispersion scatter_;
  FitResult whole_;
};

}  // namespace

FitResult fit_shared(const Model& model, std::span<const Group> groups, const FitOptions& options) {
  return SharedFit(model, groups, options).run();
}

}  // namespace talweg
