// Quantities that read the values of particular groups: their errors and intervals.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "fit/inference/inference.hpp"
#include "fit/inference/linked.hpp"
#include "fit/uncertainty/intervals.hpp"
#include "problem/noise/profile.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// A profile of each group's own quantity refits every group, so the time goes with their square.
constexpr std::size_t most_profiled_groups = 100;

// Groups that were fitted apart keep their own scatters, so each block's cost is divided by that.
class GroupComparison {
 public:
  GroupComparison(const PooledFit& fit, const FitOptions& options, FitResult& whole)
      : fit_(fit),
        options_(options),
        whole_(whole),
        linked_(fit, options, {}),
        point_(linked_.widened(fit.solution.point)),
        scatter_(fit.own_scatter.empty() ? fit.scatter : Dispersion()),
        weights_(fit.weights(&Dispersion::variance)),
        found_(fit.blocks.size() == 1 ? fit.solution : linked_.solve({}, point_, weights_)) {}

  void add(const std::string& name) {
    const Quantities& quantities = linked_.quantities();
    const auto index = static_cast<std::size_t>(std::ranges::find(quantities.names, name) -
                                                quantities.names.begin());
    if (quantities.reads_only(quantities.nodes[index], linked_.joint().shared)) {
      whole_.derived.push_back(estimate_in(0, index, name, options_.intervals, whole_));
      return;
    }
    Intervals kind = options_.intervals;
    if (kind == Intervals::profile && fit_.blocks.size() > most_profiled_groups) {
      kind = Intervals::symmetric;
      whole_.warnings.push_back(
          {"not_profiled",
           {name},
           fmt::format("With over {} groups, the intervals of {} are symmetric ones.",
                       most_profiled_groups, name)});
    }
    for (std::size_t k = 0; k < fit_.blocks.size(); ++k) {
      FitResult& part = *fit_.parts[k];
      const std::string spelt = fmt::format("{}[\"{}\"]", name, part.group);
      part.derived.push_back(estimate_in(k, index, spelt, kind, part));
    }
  }

 private:
  // `spelt` names it in a formula. Its profile and warnings go to the `owner`.
  Estimate estimate_in(std::size_t block, std::size_t index, const std::string& spelt,
                       Intervals kind, FitResult& owner) {
    const Quantities& quantities = linked_.quantities();
    Expansion all = quantities.at(linked_.joint().slots_at(point_, block));
    Estimate estimate = {
        .name = quantities.names[index], .value = all.values[index], .role = Role::derived};
    if (!std::isfinite(estimate.value)) {
      owner.warnings.push_back(not_finite_warning({estimate.name}));
      return estimate;
    }
    if (found_.status != Status::converged) return estimate;
    const std::size_t width = quantities.free_count();
    const std::span gradient = std::span(all.slopes).subspan(index * width, width);
    linked_.coupling().redirect(block, gradient);
    estimate.error =
        std::sqrt(scatter_.variance) * unit_error(found_.determination.of_block(block), gradient);
    if (kind == Intervals::none || std::isnan(estimate.error)) return estimate;

    Dispersion scatter = scatter_;
    if (!weights_.empty()) scatter.freedom = freedom_along(block, gradient);
    if (kind == Intervals::bootstrap) {
      estimate.interval =
          percentile_interval(resampled_values(block, index), options_.level, scatter.freedom);
    } else if (kind == Intervals::profile && estimate.error > 0) {
      profile(estimate, spelt, scatter, owner);
    } else {
      estimate.interval =
          symmetric_interval(estimate, two_sided_quantile(options_.level, scatter.freedom));
    }
    return estimate;
  }

  // The blocks are independent, so the variance is a sum over those whose values are read.
  [[nodiscard]] double freedom_along(std::size_t block, std::span<const double> gradient) const {
    const std::span<const Coupling::Link> links = linked_.coupling().links;
    const std::size_t width = gradient.size() - links.size();
    std::vector<std::size_t> sources(width, block);
    for (const Coupling::Link& link : links) sources.push_back(link.block);
    std::vector<double> variances(fit_.blocks.size());
    for (const std::size_t source : sources) {
      std::vector<double> part(gradient.size());
      for (std::size_t i = 0; i < part.size(); ++i)
        part[i] = sources[i] == source ? gradient[i] : 0;
      variances[source] = std::pow(unit_error(found_.determination.of_block(block), part), 2);
    }
    return fit_.freedom_of_sum(variances);
  }

  [[nodiscard]] std::vector<double> resampled_values(std::size_t block, std::size_t index) {
    std::vector<double> values;
    if (!fit_.resampled || interrupted()) return values;
    const JointProblem wide = linked_.joint();
    for (const std::vector<double>& point : fit_.resampled->points) {
      if (point.empty()) continue;
      values.push_back(
          linked_.quantities().at(wide.slots_at(linked_.widened(point), block)).values[index]);
    }
    return values;
  }

  // Each point of the profile is a fit under the hypothesis that the quantity has that value.
  void profile(Estimate& estimate, const std::string& spelt, const Dispersion& scatter,
               FitResult& owner) const {
    LinkedFit linked(fit_, options_, {&spelt, 1});
    const std::vector<double> weights = fit_.weights(&Dispersion::cost_unit);
    const std::vector<double> start = linked.widened(fit_.solution.point);
    const double cost = weights.empty() ? found_.cost : linked.solve({}, start, weights).cost;
    const PinnedFit refit = [&](double value, std::span<const double> from) {
      const std::string equation = fmt::format("`{}` == {}", spelt, value);
      squares::Solution found = linked.solve({&equation, 1}, from, weights);
      if (found.status == Status::infeasible) found.cost = unknown;
      return found;
    };
    add_profile(estimate, {}, {start, cost, scatter, options_.level}, refit, owner.profiles,
                owner.warnings);
  }

  const PooledFit& fit_;
  const FitOptions& options_;
  FitResult& whole_;
  LinkedFit linked_;
  std::vector<double> point_;
  Dispersion scatter_;
  std::vector<double> weights_;
  /// At that point, with the determination of the linked parameters.
  squares::Solution found_;
};

}  // namespace

void derive_between_groups(const PooledFit& fit, std::span<const std::string> names,
                           const FitOptions& options, FitResult& whole) {
  GroupComparison comparison(fit, options, whole);
  for (const std::string& name : names) comparison.add(name);
}

}  // namespace talweg
