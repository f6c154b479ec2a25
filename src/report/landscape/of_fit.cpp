// The landscape of a fit. The parameters that are not shown are refitted at every point, since a
// slice through them would make the confidence regions too small.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "fit/predict/fitted.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"
#include "report/landscape/survey.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

// The least cost with the shown parameters held. For one thread.
class HeldCost {
 public:
  HeldCost(const FitProblem& problem, std::span<const std::size_t> slots, bool refits)
      : problem_(problem),
        slots_(slots),
        refits_(refits),
        residuals_(make_residuals(problem)),
        lower_(problem.lower),
        upper_(problem.upper),
        linear_(problem.prepared->linear),
        triangle_(triangle_size(lower_.size() + 1)) {
    for (const std::size_t slot : slots) linear_[slot] = 0;
  }

  /// Starts from `point`, and leaves the refitted one there.
  double at(std::span<const double> shown, std::vector<double>& point) {
    for (std::size_t k = 0; k < slots_.size(); ++k) {
      const std::size_t slot = slots_[k];
      if (shown[k] < problem_.lower[slot] || shown[k] > problem_.upper[slot]) return unknown;
      point[slot] = lower_[slot] = upper_[slot] = shown[k];
    }
    if (!refits_) return residuals_->fold(point, Fold::gram, triangle_);
    squares::Solution found = squares::solve_once(
        {*residuals_, problem_.rows.count, lower_, upper_, linear_, problem_.data_squared}, point,
        {.tolerance = 1e-4, .max_iterations = 50});
    // A refit that has lost its way would mislead the next.
    if (squares::is_sound(found)) point = std::move(found.point);
    return found.cost;
  }

  squares::Solution descend_from(std::span<const double> point) {
    return squares::solve(problem_.with(*residuals_), point, {});
  }

 private:
  const FitProblem& problem_;
  std::span<const std::size_t> slots_;
  bool refits_;
  std::unique_ptr<squares::Residuals> residuals_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  std::vector<char> linear_;
  std::vector<double> triangle_;
};

class FitSurvey {
 public:
  FitSurvey(const Model& model, const Data& data, FitOptions options, const LandscapeOptions& view)
      : result_(fit(model, data, options)), level_(options.level) {
    if (is_robust(options.loss) && !options.loss_scale) options.loss_scale = result_.loss_scale;
    problem_ = set_up(model, data, options);
    // Threads take a line of the grid each.
    threads_ = problem_.prepared->callback ? 1 : options.threads;
    problem_.threads = 1;
    best_ = slots_of(result_);
    best_.resize(problem_.lower.size());
    choose_axes(view);
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  [[nodiscard]] survey::AxisClues clues(std::size_t k) const {
    const Estimate& estimate = result_.parameters[parameters_[k]];
    const double size = estimate.value != 0 ? std::abs(estimate.value) : 1;
    const double reach = estimate.error > 1e-9 * size ? 5 * estimate.error : size / 2;
    return {{problem_.lower[slots_[k]], problem_.upper[slots_[k]]},
            {estimate.value - reach, estimate.value + reach},
            false};
  }

  /// About how many points can be had in a second.
  [[nodiscard]] double affordable() const {
    const auto size = static_cast<double>(best_.size() + 3);
    const double pass = 300 + static_cast<double>(problem_.rows.count) * size * (1 + size / 40);
    return 1e9 / (pass * (refits_ ? 12 : 1) * (problem_.prepared->callback ? 100 : 1));
  }

  void fill(Landscape& land) {
    land.model = result_.model;
    land.quantity = quantity();
    land.others = others_;
    measure(land.surface, centre(), [](std::vector<double> point) { return point; });
    if (result_.converged()) survey::add_minimum(land, {centre(), result_.objective});
    if (refits_ || others_.empty()) {
      find_minima(land);
      if (slots_.size() == 2) add_regions(land);
    }
  }

 private:
  void choose_axes(const LandscapeOptions& view) {
    std::vector<std::string> free;
    for (const Estimate& estimate : result_.parameters) {
      if (estimate.role == Role::free) free.push_back(estimate.name);
    }
    for (const std::size_t chosen : survey::chosen_axes(free, view)) names_.push_back(free[chosen]);
    for (const std::string& name : names_) {
      parameters_.push_back(&result_[name] - result_.parameters.data());
      slots_.push_back(problem_.prepared->find(name)->slot);
      std::erase(free, name);
    }
    if (free.empty()) return;
    refits_ = !view.slice;
    others_ = refits_ ? fmt::format("With {} refitted at every point.", list_in_words(free))
                      : fmt::format("A slice, with {} held at the answer.", list_in_words(free));
  }

  [[nodiscard]] std::vector<double> shown(std::span<const double> point) const {
    std::vector<double> part;
    part.reserve(slots_.size());
    for (const std::size_t slot : slots_) part.push_back(point[slot]);
    return part;
  }
  [[nodiscard]] std::vector<double> centre() const { return shown(best_); }

  [[nodiscard]] std::string quantity() const {
    const PreparedModel& prepared = *problem_.prepared;
    if (prepared.noise.is_robust())
      return fmt::format("{} loss, scale {:.3g}", to_string(prepared.noise.loss),
                         problem_.slots[prepared.scale_slot]);
    if (prepared.noise.is_counting()) return "deviance";
    return prepared.noise.sigma ? "chi-square" : "sum of squares";
  }

  // Works outwards from the answer, so that each refit starts from its neighbour's.
  template <class Mapping>
  void measure(Surface& surface, const std::vector<double>& origin, const Mapping& to_parameters) {
    const auto nearest = [&](std::size_t k) {
      const std::vector<double>& axis = surface.axes[k];
      return static_cast<std::size_t>(std::lower_bound(axis.begin(), axis.end() - 1, origin[k]) -
                                      axis.begin());
    };
    const std::size_t rows = surface.axes[0].size();
    const std::size_t stride = surface.values.size() / rows;
    const std::size_t spine = stride > 1 ? nearest(1) : 0;
    std::vector<std::vector<double>> starts(rows);
    const auto walk = [](std::size_t from, std::size_t count, const std::vector<double>& start,
                         const auto& visit) {
      std::vector<double> point = start;
      for (std::size_t k = from; k < count; ++k) visit(k, point);
      point = start;
      for (std::size_t k = from; k-- > 0;) visit(k, point);
    };
    const auto measure_at = [&](HeldCost& cost, std::size_t index, std::vector<double>& point) {
      survey::stop_if_interrupted();
      surface.values[index] = cost.at(to_parameters(survey::point_of(surface, index)), point);
    };
    HeldCost first(problem_, slots_, refits_);
    walk(nearest(0), rows, best_, [&](std::size_t row, std::vector<double>& point) {
      measure_at(first, row * stride + spine, point);
      starts[row] = point;
    });
    parallel_for(stride > 1 ? rows : 0, threads_, [&](std::size_t row, std::size_t /*worker*/) {
      HeldCost cost(problem_, slots_, refits_);
      walk(spine, stride, starts[row], [&](std::size_t column, std::vector<double>& point) {
        measure_at(cost, row * stride + column, point);
      });
    });
  }

  void find_minima(Landscape& land) {
    HeldCost cost(problem_, slots_, refits_);
    const auto most = static_cast<std::size_t>(std::clamp(affordable() / 50, 3.0, 100.0));
    for (const std::size_t index : survey::hollows(land.surface, most)) {
      std::vector<double> point = best_;
      cost.at(survey::point_of(land.surface, index), point);
      const squares::Solution found = cost.descend_from(point);
      if (squares::is_sound(found)) survey::add_minimum(land, {shown(found.point), found.cost});
    }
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
    const auto to_parameters = [&](const std::vector<double>& at) {
      return std::vector{close.centre[0] + close.shear[0] * at[0],
                         close.centre[1] + close.shear[1] * at[0] + close.shear[2] * at[1]};
    };
    const PreparedModel& prepared = *problem_.prepared;
    const bool known = prepared.noise.is_counting() ||
                       (prepared.noise.sigma && prepared.noise.loss == Loss::squares);
    const auto freedom = static_cast<double>(result_.degrees_of_freedom);
    double variance = known ? 1 : result_.objective / freedom;
    if (prepared.noise.is_robust()) {
      // No exact theory: take the rise over one standard error, which least squares would give.
      Surface ring = {{{-1, 0, 1}, {-1, 0, 1}}, std::vector<double>(9)};
      measure(ring, {0, 0}, to_parameters);
      variance = (ring.values[1] + ring.values[3] + ring.values[5] + ring.values[7]) / 4 -
                 result_.objective;
    }
    if (!(variance > 0 && variance < infinity)) return;
    double reach = 0;
    for (const double level : {0.683, level_}) {
      const double quantile =
          known ? -2 * std::log1p(-level) : freedom * std::expm1(-2 * std::log1p(-level) / freedom);
      if (land.regions.empty() || std::abs(level - land.regions[0].level) > 0.005)
        land.regions.push_back({level, result_.objective + variance * quantile});
      reach = std::max(reach, 1.6 * std::sqrt(quantile));
    }
    const auto count =
        static_cast<std::size_t>(std::clamp(std::sqrt(affordable() / 3), 15.0, 61.0)) | 1U;
    const std::vector<double> axis = survey::evenly_spaced({-reach, reach}, count);
    close.surface = {{axis, axis}, std::vector<double>(count * count)};
    measure(close.surface, {0, 0}, to_parameters);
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
  std::vector<FitSurvey> surveys;
  for (const Loss loss : losses) {
    FitOptions own = options;
    own.loss = loss;
    own.intervals = Intervals::none;
    if (!is_robust(loss) && std::ranges::any_of(losses, is_robust)) own.loss_scale.reset();
    surveys.emplace_back(model, data, std::move(own), view);
  }
  Landscape blank = {.names = surveys[0].names()};
  std::vector<survey::AxisClues> clues;
  for (std::size_t k = 0; k < blank.names.size(); ++k) {
    Interval& range = clues.emplace_back(surveys[0].clues(k)).interest;
    for (const FitSurvey& each : surveys) {
      const Interval own = each.clues(k).interest;
      range = {std::min(range.lower, own.lower), std::max(range.upper, own.upper)};
    }
  }
  survey::lay_grid(blank, clues, view, surveys[0].affordable());
  std::vector<Landscape> landscapes(surveys.size(), blank);
  for (std::size_t k = 0; k < surveys.size(); ++k) surveys[k].fill(landscapes[k]);
  return landscapes;
}

}  // namespace talweg
