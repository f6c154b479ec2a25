// The landscape of a function.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "minimize/problem.hpp"
#include "report/landscape/survey.hpp"

namespace talweg {
namespace {

// The same problem for Talweg's own local method.
MinimizeOptions without_method(MinimizeOptions options) {
  options.method = Method::automatic;
  options.global = options.trace = options.hessian = false;
  options.errors = false;
  options.step = options.gtol = options.xtol = options.ftol = std::nullopt;
  options.max_iterations = options.batch_size = options.epochs = std::nullopt;
  options.callback = {};
  return options;
}

class FunctionLandscape {
 public:
  FunctionLandscape(const Function& objective, const MinimizeOptions& options,
                    const LandscapeOptions& view)
      : view_(view), problem_(objective, without_method(options), view.goal) {
    const auto* formula = std::get_if<std::string>(&objective.form());
    land_ = {.model = formula != nullptr ? *formula : "",
             .quantity = "objective",
             .maximized = view.goal == Goal::maximize};
    choose_axes();
    run_methods(objective, options);
    // Opaque code is taken to cost as much as a sum over this many rows.
    constexpr double opaque_rows = 20'000;
    budget_ = 4e8 / (problem_.root() ? static_cast<double>(options.data.rows()) + 1 : opaque_rows);
  }

  Landscape measured() && {
    const MinimizeResult answer = problem_.solve(problem_.statement.start);
    anchor_ = answer.converged() ? answer.x : problem_.statement.start;
    survey::lay_grid(land_, axis_ranges(), view_, budget_);
    hold_others(answer.converged());
    measure();
    if (answer.converged())
      survey::add_minimum(land_, {picked(answer.x.data(), axes_), answer.objective});
    find_minima();
    return std::move(land_);
  }

 private:
  void choose_axes() {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < problem_.statement.size(); ++i) {
      if (problem_.statement.box.fixes(i)) continue;
      others_.push_back(i);
      names.push_back(problem_.statement.name(i));
    }
    for (const std::size_t chosen : survey::chosen_axes(names, view_)) {
      axes_.push_back(others_[chosen]);
      land_.names.push_back(names[chosen]);
    }
    for (const std::size_t axis : axes_) std::erase(others_, axis);
  }

  [[nodiscard]] std::vector<double> whole_point(std::size_t index) const {
    std::vector<double> x = anchor_;
    const std::vector<double> point = survey::point_of(land_.surface, index);
    for (std::size_t k = 0; k < axes_.size(); ++k) x[axes_[k]] = point[k];
    return x;
  }

  void run_methods(const Function& objective, MinimizeOptions options) {
    const bool has_start = !options.start.named.empty() || !options.start.ordered.empty();
    options.trace = true;
    std::vector<MinimizeResult> runs;
    if (view_.methods.size() > 1) {
      for (Comparison& run : compare(objective, options, view_.methods, view_.goal).runs)
        runs.push_back(std::move(run.result));
    } else if (has_start || options.step || !view_.methods.empty()) {
      if (!view_.methods.empty()) options.method = view_.methods[0];
      runs.push_back(Problem(objective, options, view_.goal).solve());
    }
    for (MinimizeResult& run : runs) {
      // These start from many places, so their best so far is no path.
      if (options.global || run.method == "grid") continue;
      Trace trace = {
          axes_.size(), {}, std::move(run.trace.objective), std::move(run.trace.gradient_norm)};
      for (std::size_t step = 0; step < trace.size(); ++step) {
        for (const double at : picked(run.trace[step].data(), axes_)) trace.points.push_back(at);
      }
      land_.paths.push_back({run.method, run.status, run.iterations, std::move(trace)});
    }
  }

  // What the start, the answer and the paths cover of one axis. A path that runs away is followed
  // for a few steps only.
  [[nodiscard]] Interval visited(std::size_t k) const {
    const double answer = anchor_[axes_[k]];
    const double start = problem_.statement.start[axes_[k]];
    const double reach =
        3 * std::max({std::abs(answer - start), std::abs(start), std::abs(answer)});
    Interval range = {std::min(answer, start), std::max(answer, start)};
    for (const Path& path : land_.paths) {
      const bool runs_away = path.status == Status::diverged || path.status == Status::unbounded;
      for (std::size_t step = 0; step < path.trace.size(); ++step) {
        const double at = path.trace[step][k];
        if (!(std::abs(at - answer) <= reach * (runs_away ? 1 : 3))) continue;
        range = survey::hull(range, {at, at});
      }
    }
    return range;
  }

  // Widens what was visited by a half. An axis that spans over a twentieth of the widest is taken
  // to have its units, and gets a like range. One that nothing moved along is sized by the answer.
  [[nodiscard]] std::vector<survey::AxisRange> axis_ranges() const {
    std::vector<survey::AxisRange> ranges(axes_.size());
    double widest = 0;
    for (std::size_t k = 0; k < ranges.size(); ++k) {
      ranges[k] = {problem_.statement.box[axes_[k]], visited(k)};
      widest = std::max(widest, ranges[k].interest.upper - ranges[k].interest.lower);
    }
    for (std::size_t k = 0; k < ranges.size(); ++k) {
      Interval& range = ranges[k].interest;
      const double answer = anchor_[axes_[k]];
      const double width = range.upper - range.lower;
      const double size = std::abs(answer);
      double half = std::max(width * 0.75, width > widest / 20 ? widest * 0.45 : 0);
      if (land_.paths.empty()) {
        half = std::max(size, width > 0 && size < 1e-3 ? 0 : 2.0) * 1.5 + width / 2;
      } else if (problem_.statement.start[axes_[k]] != 0) {
        // It has shown its own scale, even if it has not moved.
        if (width <= 1e-6 * size) half = size > widest / 20 ? std::max(widest / 2, size) : size;
      } else if (width <= 1e-12 * widest) {
        half = widest > 0 ? widest / 2 : 3;
      }
      const double middle = std::midpoint(range.lower, range.upper);
      range = {middle - half, middle + half};
    }
    return ranges;
  }

  void hold_others(bool at_answer) {
    if (others_.empty()) return;
    std::vector<Interval> sides(anchor_.size());
    std::vector<std::string> names;
    for (std::size_t i = 0; i < anchor_.size(); ++i) sides[i] = problem_.statement.box[i];
    for (const std::size_t i : others_) {
      sides[i] = {anchor_[i], anchor_[i]};
      names.push_back(problem_.statement.name(i));
    }
    problem_.statement.box = descent::Box(sides);
    land_.others = fmt::format("A slice, with {} held at the {}.", list_in_words(names),
                               at_answer ? "answer" : "start");
  }

  void measure() {
    const descent::Task task = problem_.task();
    Surface& surface = land_.surface;
    for (const Interval& limits : task.limits)
      land_.constraints.push_back({surface, limits.lower == limits.upper});
    const std::size_t stride = surface.axes.back().size();
    linalg::Matrix points(stride, anchor_.size());
    std::vector<double> sides(task.limits.size());
    for (std::size_t first = 0; first < surface.values.size(); first += stride) {
      survey::stop_if_interrupted();
      for (std::size_t j = 0; j < stride; ++j) {
        const std::vector<double> x = whole_point(first + j);
        std::ranges::copy(x, &points.values[j * x.size()]);
        if (task.constrained()) task.constraints->values(x, sides);
        for (std::size_t c = 0; c < sides.size(); ++c) {
          const double above = sides[c] - task.limits[c].upper;
          land_.constraints[c].excess.values[first + j] =
              land_.constraints[c].equality ? above
                                            : std::max(above, task.limits[c].lower - sides[c]);
        }
      }
      task.objective.values(points, std::span(surface.values).subspan(first, stride));
    }
    if (std::ranges::none_of(surface.values, [](double value) { return std::isfinite(value); }))
      fail("the objective is not finite anywhere in view; choose another view");
    linalg::multiply(surface.values, problem_.sign());
    add_bounds();
  }

  // Bounds inside the view are drawn as constraints are.
  void add_bounds() {
    const Surface& surface = land_.surface;
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      const Interval bounds = problem_.statement.box[axes_[k]];
      if (bounds.lower <= surface.axes[k].front() && bounds.upper >= surface.axes[k].back())
        continue;
      Surface excess = surface;
      for (std::size_t index = 0; index < excess.values.size(); ++index) {
        const double at = survey::point_of(surface, index)[k];
        excess.values[index] = std::max(at - bounds.upper, bounds.lower - at);
      }
      land_.constraints.push_back({std::move(excess)});
    }
  }

  void find_minima() {
    Surface allowed = land_.surface;
    linalg::multiply(allowed.values, problem_.sign());
    const std::size_t stride = allowed.axes.back().size();
    for (const auto& [excess, equality] : land_.constraints) {
      const std::vector<double>& values = excess.values;
      for (std::size_t index = 0; index < values.size(); ++index) {
        const auto crosses = [&](std::size_t step) {
          return index + step < values.size() && (values[index] > 0) != (values[index + step] > 0);
        };
        if (equality ? !crosses(1) && !crosses(stride) : values[index] > 0)
          allowed.values[index] = unknown;
      }
    }
    survey::for_grid_minima(allowed, std::clamp(budget_ / 200, 5.0, 400.0), [&](std::size_t index) {
      const MinimizeResult found = problem_.solve(whole_point(index));
      if (found.converged())
        survey::add_minimum(land_, {picked(found.x.data(), axes_), found.objective});
    });
  }

  const LandscapeOptions& view_;
  ObjectiveProblem problem_;
  Landscape land_;
  std::vector<std::size_t> axes_;
  std::vector<std::size_t> others_;
  /// The point that the landscape passes through.
  std::vector<double> anchor_;
  /// About how many values can be had in a second.
  double budget_ = 0;
};

}  // namespace

Landscape landscape(const Function& objective, const MinimizeOptions& options,
                    const LandscapeOptions& view) {
  if (!view.losses.empty()) fail("losses are for the landscape of a fit, not of a function");
  return FunctionLandscape(objective, options, view).measured();
}

MinimizeResult survey::refined(const Function& objective, const MinimizeOptions& options,
                               const MinimizeResult& run) {
  Problem problem(objective, without_method(options), goal_of(run));
  const bool usable = run.status != Status::diverged && linalg::all_finite(run.x);
  return usable ? problem.solve(run.x) : problem.solve();
}

}  // namespace talweg
