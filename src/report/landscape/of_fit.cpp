// The landscape of a fit. The parameters that are not shown are refitted at every point, since a
// slice through them would make the confidence regions too small.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "fit/predict/predictor.hpp"
#include "fit/search/local.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"
#include "report/landscape/survey.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

class FitLandscape {
 public:
  FitLandscape(const Model& model, const Data& data, FitOptions options,
               const LandscapeOptions& view)
      : result_(fit(model, data, options)), level_(options.level) {
    if (is_robust(options.loss) && !options.loss_scale) options.loss_scale = result_.loss_scale;
    problem_ = set_up(model, data, options);
    // Threads take a line of the grid each.
    threads_ = problem_.prepared->callback ? 1 : options.threads;
    problem_.threads = 1;
    for (const Estimate& estimate : result_.parameters) {
      if (estimate.role == Role::free) best_.push_back(estimate.value);
    }
    choose_axes(view);
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  [[nodiscard]] survey::AxisRange range(std::size_t k) const {
    const Estimate& estimate = result_.parameters[parameters_[k]];
    const double size = estimate.value != 0 ? std::abs(estimate.value) : 1;
    // An exact fit's errors are mere rounding.
    const double reach = estimate.error > 1e-9 * size ? 5 * estimate.error : size / 2;
    return {{problem_.lower[slots_[k]], problem_.upper[slots_[k]]},
            {estimate.value - reach, estimate.value + reach},
            false};
  }

  /// About how many points can be had in a second.
  [[nodiscard]] double budget() const {
    const auto size = static_cast<double>(best_.size() + 3);
    const double pass = 300 + static_cast<double>(problem_.rows.count) * size * (1 + size / 40);
    return 1e9 / (pass * (refits_ ? 12 : 1) * (problem_.prepared->callback ? 100 : 1));
  }

  void fill(Landscape& land) {
    land.model = result_.model;
    land.quantity = quantity();
    land.others = others_;
    measure(land.surface);
    if (result_.converged()) survey::add_minimum(land, {centre(), result_.objective});
    if (!refits_ && !others_.empty()) return;
    find_minima(land);
    if (slots_.size() == 2) add_regions(land);
  }

 private:
  void choose_axes(const LandscapeOptions& view) {
    std::vector<std::string> free;
    for (const Estimate& estimate : result_.parameters) {
      if (estimate.role == Role::free) free.push_back(estimate.name);
    }
    for (const std::size_t chosen : survey::chosen_axes(free, view)) names_.push_back(free[chosen]);
    held_.resize(best_.size());
    for (const std::string& name : names_) {
      parameters_.push_back(&result_[name] - result_.parameters.data());
      slots_.push_back(problem_.prepared->find(name)->slot);
      held_[slots_.back()] = 1;
      std::erase(free, name);
    }
    if (free.empty()) return;
    refits_ = !view.slice;
    others_ = refits_ ? fmt::format("With {} refitted at every point.", list_in_words(free))
                      : fmt::format("A slice, with {} held at the answer.", list_in_words(free));
  }

  [[nodiscard]] std::vector<double> centre() const { return picked(best_.data(), slots_); }

  [[nodiscard]] std::string quantity() const {
    const NoiseModel& noise = problem_.prepared->noise;
    if (!noise.is_robust())
      return noise.weights && !noise.is_counting() ? "sum of squares" : noise.cost_name();
    return fmt::format("{}, scale {:.3g}", noise.cost_name(),
                       problem_.slots[problem_.prepared->scale_slot()]);
  }

  // The least cost with the shown parameters held. It starts from `point`, and leaves the refitted
  // one there.
  double cost_at(std::span<const double> shown, squares::Residuals& residuals,
                 std::vector<double>& point) const {
    for (std::size_t k = 0; k < slots_.size(); ++k) {
      const std::size_t slot = slots_[k];
      if (shown[k] < problem_.lower[slot] || shown[k] > problem_.upper[slot]) return unknown;
      point[slot] = shown[k];
    }
    if (!refits_) {
      std::vector<double> triangle(triangle_size(point.size() + 1));
      return residuals.fold(point, Fold::gram, triangle);
    }
    squares::Solution found = squares::descend(problem_.with(residuals), point,
                                               {.tolerance = 1e-4, .max_iterations = 50}, held_);
    // A refit that failed would be a poor start for the next.
    if (found.status == Status::converged) point = std::move(found.point);
    return found.cost;
  }

  // Works outwards from the answer, so that each refit starts from its neighbour's. With a
  // close-up, the surface's axes are its sheared ones.
  void measure(Surface& surface, const CloseUp* close = nullptr) const {
    const std::vector<double> origin = close != nullptr ? std::vector<double>(2) : centre();
    const auto nearest = [&](std::size_t k) {
      const std::vector<double>& axis = surface.axes[k];
      return static_cast<std::size_t>(std::lower_bound(axis.begin(), axis.end() - 1, origin[k]) -
                                      axis.begin());
    };
    const std::size_t rows = surface.axes[0].size();
    const std::size_t stride = surface.values.size() / rows;
    const std::size_t first_column = stride > 1 ? nearest(1) : 0;
    std::vector<std::vector<double>> starts(rows);
    const auto walk = [](std::size_t from, std::size_t count, const std::vector<double>& start,
                         const auto& visit) {
      std::vector<double> point = start;
      for (std::size_t k = from; k < count; ++k) visit(k, point);
      point = start;
      for (std::size_t k = from; k-- > 0;) visit(k, point);
    };
    const auto measure_at = [&](squares::Residuals& residuals, std::size_t index,
                                std::vector<double>& point) {
      survey::stop_if_interrupted();
      std::vector<double> shown = survey::point_of(surface, index);
      if (close != nullptr) shown = survey::unsheared(*close, shown[0], shown[1]);
      surface.values[index] = cost_at(shown, residuals, point);
    };
    const auto first = make_residuals(problem_);
    walk(nearest(0), rows, best_, [&](std::size_t row, std::vector<double>& point) {
      measure_at(*first, row * stride + first_column, point);
      starts[row] = point;
    });
    parallel_for(stride > 1 ? rows : 0, threads_, [&](std::size_t row, std::size_t /*worker*/) {
      const auto own = make_residuals(problem_);
      walk(first_column, stride, starts[row], [&](std::size_t column, std::vector<double>& point) {
        measure_at(*own, row * stride + column, point);
      });
    });
  }

  void find_minima(Landscape& land) const {
    const auto residuals = make_residuals(problem_);
    survey::for_grid_minima(
        land.surface, std::clamp(budget() / 50, 3.0, 100.0), [&](std::size_t index) {
          std::vector<double> point = best_;
          cost_at(survey::point_of(land.surface, index), *residuals, point);
          const squares::Solution found = solve_from(problem_, point, {});
          if (squares::is_sound(found))
            survey::add_minimum(land, {picked(found.point.data(), slots_), found.cost});
        });
  }

  // A joint region for two parameters lies within a rise of variance·2F(2, freedom), or
  // variance·χ²(2) where the errors are known. Both quantiles have closed forms.
  void add_regions(Landscape& land) {
    const double across = result_.parameters[parameters_[0]].error;
    const double up = result_.parameters[parameters_[1]].error;
    if (!result_.converged() || !(across > 0 && up > 0)) return;
    const double correlation =
        std::clamp(result_.correlation(parameters_[0], parameters_[1]), -1.0, 1.0);
    CloseUp close = {{centre()[0], centre()[1]},
                     {across, correlation * up, std::sqrt(1 - correlation * correlation) * up}};
    const NoiseModel& noise = problem_.prepared->noise;
    const bool known = noise.is_absolute() && !noise.is_robust();
    const auto freedom = static_cast<double>(result_.degrees_of_freedom);
    double variance = known ? 1 : result_.objective / freedom;
    if (noise.is_robust()) {
      // No exact theory: take the rise over one standard error, which least squares would give.
      Surface ring = {{{-1, 0, 1}, {-1, 0, 1}}, std::vector<double>(9)};
      measure(ring, &close);
      variance = (ring.values[1] + ring.values[3] + ring.values[5] + ring.values[7]) / 4 -
                 result_.objective;
    }
    if (!(variance > 0 && variance < infinity)) return;
    constexpr double one_sigma = 0.683;
    double reach = 0;
    for (const double level : {one_sigma, level_}) {
      const double quantile =
          known ? -2 * std::log1p(-level) : freedom * std::expm1(-2 * std::log1p(-level) / freedom);
      if (land.regions.empty() || std::abs(level - land.regions[0].level) > 0.005)
        land.regions.push_back({level, result_.objective + variance * quantile});
      reach = std::max(reach, 1.6 * std::sqrt(quantile));
    }
    const auto count =
        static_cast<std::size_t>(std::clamp(std::sqrt(budget() / 3), 15.0, 61.0)) | 1U;
    const std::vector<double> axis = survey::evenly_spaced({-reach, reach}, count);
    close.surface = {{axis, axis}, std::vector<double>(count * count)};
    measure(close.surface, &close);
    land.close_up = std::move(close);
  }

  FitResult result_;
  double level_;
  FitProblem problem_;
  int threads_ = 0;
  /// The free parameters' estimates.
  std::vector<double> best_;
  /// For each axis: its name, and its place among the parameters and among the slots.
  std::vector<std::string> names_;
  std::vector<std::size_t> parameters_;
  std::vector<std::size_t> slots_;
  /// Marks those slots.
  std::vector<char> held_;
  bool refits_ = false;
  std::string others_;
};

}  // namespace

std::vector<Landscape> fit_landscapes(const Model& model, const Data& data,
                                      const FitOptions& options, const LandscapeOptions& view) {
  if (!options.by.empty() || !options.subject_to.empty() || !options.penalty.empty())
    fail("the landscape of a fit takes bounds, but no groups, constraints or penalties");
  if (!view.methods.empty()) fail("paths are drawn on the landscape of a function, not of a fit");
  const std::vector<Loss> losses = view.losses.empty() ? std::vector{options.loss} : view.losses;
  std::vector<FitLandscape> surveys;
  for (const Loss loss : losses) {
    FitOptions own = options;
    own.loss = loss;
    own.intervals = Intervals::none;
    if (!is_robust(loss) && std::ranges::any_of(losses, is_robust)) own.loss_scale.reset();
    surveys.emplace_back(model, data, std::move(own), view);
  }
  Landscape blank = {.names = surveys[0].names()};
  std::vector<survey::AxisRange> ranges;
  for (std::size_t k = 0; k < blank.names.size(); ++k) {
    Interval& shown = ranges.emplace_back(surveys[0].range(k)).interest;
    for (const FitLandscape& each : surveys) shown = survey::hull(shown, each.range(k).interest);
  }
  survey::lay_grid(blank, ranges, view, surveys[0].budget());
  std::vector<Landscape> landscapes(surveys.size(), blank);
  for (std::size_t k = 0; k < surveys.size(); ++k) surveys[k].fill(landscapes[k]);
  return landscapes;
}

}  // namespace talweg
