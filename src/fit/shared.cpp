// One fit to several groups that have some parameters in common: its result and its intervals.
#include "fit/shared.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "fit/constraints/shared_restrictions.hpp"
#include "fit/search/local.hpp"
#include "fit/search/runaway.hpp"
#include "fit/search/shared_search.hpp"
#include "fit/summary.hpp"
#include "fit/uncertainty/bootstrap.hpp"
#include "fit/uncertainty/intervals.hpp"
#include "fit/uncertainty/profile.hpp"

namespace talweg {
namespace {

class SharedFit {
 public:
  SharedFit(SharedProblem problem, const FitOptions& options)
      : options_(options),
        problem_(std::move(problem)),
        layout_(problem_.parts.size(), problem_.shared),
        quantities_(*problem_.parts[0].prepared, options.derive),
        restrictions_(problem_, quantities_, options) {
    for (std::size_t k = 0; k < quantities_.size(); ++k) {
      if (quantities_.reads_only(quantities_.nodes[k], problem_.shared)) common_.push_back(k);
    }
    for (const FitProblem& part : problem_.parts) whole_.points += part.rows.count;
    if (whole_.points < layout_.size()) {
      fail("too few rows: {} for {} in all", count_of(whole_.points, "usable row"),
           count_of(layout_.size(), "free parameter"));
    }
  }

  // Empty if a curve came near its far rows.
  std::optional<FitResult> run() {
    SharedMinimum found = find_shared_minimum(problem_, options_);
    JointlyRestricted restricted = restrictions_.impose(std::move(found.solution));
    solution_ = std::move(restricted.solution);
    standings_ = std::move(restricted.standings);
    for (std::size_t k = 0; k < layout_.parts(); ++k) {
      if (!problem_.far_rows[k].stay_far(problem_.parts[k], solution_.parts[k].point)) return {};
    }
    const std::vector<std::size_t> run_off = runaway_slots();
    if (!run_off.empty() && solution_.whole.status != Status::iteration_limit) {
      solution_.whole.status = Status::flat;
      for (squares::Solution& part : solution_.parts) part.status = Status::flat;
    }
    scatter_ = measure_scatter(problem_.parts, solution_.parts, solution_.rank);
    summarize_whole();
    explain_runaways(*whole_.prepared, run_off, whole_);
    if (found.restarted) whole_.warnings.push_back(restarted_warning());
    whole_.groups.reserve(layout_.parts());
    for (std::size_t k = 0; k < layout_.parts(); ++k) summarize_part(k);
    if (whole_.converged() && options_.intervals == Intervals::profile) add_profiles();
    if (whole_.converged() && options_.intervals == Intervals::bootstrap) add_bootstrap();
    for (std::size_t k = 0; k < layout_.parts(); ++k) {
      FitResult& part = whole_.groups[k];
      drop_errors_at_limits(part);
      const double far = problem_.far_rows[k].restore(problem_.parts[k], part);
      part.objective += far;
      whole_.objective += far;
    }
    gather_common();
    if (interrupted()) mark_interrupted(whole_);
    return std::move(whole_);
  }

 private:
  // Those of the first part in which any has run off. Each test refits all parts, so few are made.
  [[nodiscard]] std::vector<std::size_t> runaway_slots() const {
    const Status status = solution_.whole.status;
    if (status == Status::infeasible || status == Status::not_finite ||
        uses_textbook_rules(options_))
      return {};
    const Valley valley = {
        [&](std::span<const double> from, std::size_t place) { return pinned(place, from); },
        [&](std::span<const double> at) {
          return blocks::joint_rank(
              PosedJointly(problem_.parts, problem_.shared, problem_.threads).problem(), at);
        },
        visible_rise(problem_.parts, solution_.whole.cost)};
    int tests_left = 4;
    for (std::size_t k = 0; k < layout_.parts() && tests_left > 0; ++k) {
      std::vector<std::size_t> slots = runaway_suspects(problem_.parts[k], solution_.parts[k]);
      tests_left -= slots.empty() ? 0 : 1;
      std::erase_if(slots, [&](std::size_t slot) {
        return !has_run_off(valley, solution_.whole, layout_.place(k, layout_.column_of(slot)));
      });
      if (!slots.empty()) return slots;
    }
    return {};
  }

  void summarize_whole() {
    const squares::Solution& joint = solution_.whole;
    whole_.status = joint.status;
    whole_.message = solution_.message.empty() ? fit_verdict(joint.status) : solution_.message;
    whole_.iterations = joint.iterations;
    whole_.evaluations = joint.evaluations;
    whole_.prepared = problem_.parts[0].prepared;
    whole_.scatter = scatter_.deviation;
    whole_.loss_scale = problem_.parts[0].loss_scale();
    whole_.level = options_.level;
    Standing total = {0, standings_[0].constraints};
    for (const auto& [penalty, constraints] : standings_) {
      total.penalty += penalty;
      for (std::size_t i = 0; i < constraints.size(); ++i)
        total.constraints[i].active |= constraints[i].active;
    }
    whole_.objective = joint.cost - total.penalty;
    add_statistics(solution_.rank, whole_);
    note_standing(total, whole_);
  }

  // A part keeps its own objective and points, but its errors are those of the whole.
  void summarize_part(std::size_t k) {
    const FitProblem& problem = problem_.parts[k];
    FitResult& part =
        whole_.groups.emplace_back(summarize(problem, {solution_.parts[k]}, scatter_));
    part.message = whole_.message;
    note_standing(standings_[k], part);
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
        const std::size_t place = layout_.place(0, layout_.column_of(parameters[k].slot));
        std::vector<double> start(from.begin(), from.end());
        start[place] = value;
        return pinned(place, start);
      };
      add_profile(estimate, bounds_of(problem_.parts[0], k), solution_.whole.point, scatter_, refit,
                  whole_);
      for (FitResult& part : whole_.groups) part.parameters[k].interval = estimate.interval;
    }
  }

  void add_bootstrap() {
    if (std::isnan(scatter_.variance)) return;
    const Resampler resampler(problem_.parts, solution_.parts, scatter_, whole_);
    const ResampledFit refit = [&](Random& random, std::span<double> values) {
      std::vector<FitProblem> parts;
      parts.reserve(layout_.parts());
      for (std::size_t k = 0; k < layout_.parts(); ++k) parts.push_back(resampler.draw(k, random));
      const squares::Solution found = descend(parts, solution_.whole.point, 1);
      for (std::size_t k = 0; k < parts.size() && !std::isnan(found.cost); ++k) {
        std::ranges::copy(quantities_.at(parts[k].slots_at(layout_.part_of(found.point, k))).values,
                          values.subspan(k * quantities_.size()).begin());
      }
      return found.status == Status::converged;
    };
    std::vector<Estimate*> estimates;
    for (FitResult& part : whole_.groups)
      std::ranges::copy(estimates_of(part), std::back_inserter(estimates));
    add_percentiles(estimates, refit, scatter_, options_, whole_);
  }

  // The best fit with one place of the joint point held where it starts.
  [[nodiscard]] squares::Solution pinned(std::size_t place, std::span<const double> start) const {
    std::vector<FitProblem> parts;
    for (std::size_t k = 0; k < layout_.parts(); ++k) {
      FitProblem& part = parts.emplace_back(view_of(problem_.parts[k]));
      for (std::size_t slot = 0; slot < layout_.width(); ++slot) {
        if (layout_.place(k, layout_.column_of(slot)) != place) continue;
        part.lower[slot] = part.upper[slot] =
            std::clamp(start[place], part.lower[slot], part.upper[slot]);
      }
    }
    return descend(parts, {start.begin(), start.end()}, problem_.threads);
  }

  [[nodiscard]] squares::Solution descend(std::span<const FitProblem> parts,
                                          std::vector<double> start, int threads) const {
    for (std::size_t k = 0; k < parts.size(); ++k)
      layout_.set_part(inside_bounds(parts[k], layout_.part_of(start, k)), k, start);
    if (restrictions_.empty()) {
      return blocks::descend_jointly(PosedJointly(parts, problem_.shared, threads).problem(), start,
                                     {.tolerance = 1e-6});
    }
    squares::Solution found = restrictions_.solve(parts, start, threads).solution.whole;
    if (found.status == Status::infeasible) found.cost = unknown;
    return found;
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
  blocks::Layout layout_;
  Quantities quantities_;
  SharedRestrictions restrictions_;
  /// The quantities that depend on no group's own parameters.
  std::vector<std::size_t> common_;
  blocks::JointSolution solution_;
  std::vector<Standing> standings_;
  Dispersion scatter_;
  FitResult whole_;
};

}  // namespace

FitResult fit_shared(const Model& model, std::span<const Group> groups, const FitOptions& options) {
  for (bool bring_in_far_rows = true;; bring_in_far_rows = false) {
    SharedFit fit(set_up_shared(model, groups, options, bring_in_far_rows), options);
    if (std::optional<FitResult> result = fit.run()) return std::move(*result);
  }
}

}  // namespace talweg
