// A suspect is walked back towards zero, with the others refitted. It has run off if the cost stays
// level for several decades, and then the data determine more than they did, or the cost climbs to
// stay. A redundant parameter can be walked too, as `a` in a·sin(b), but is never better
// determined.
#include "solve/squares/runaway.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/interrupt.hpp"
#include "solve/squares/dense_model.hpp"
#include "solve/squares/solve.hpp"

namespace talweg::squares {
namespace {

// A rise in the cost that the data can tell.
double visible_rise(const Problem& problem, double cost) {
  const double variance =
      std::fmin(cost / static_cast<double>(problem.rows), std::pow(problem.loss_scale, 2));
  return std::min(10 * variance, cost / 2) + 1e-14 * problem.data_squared;
}

// A parameter that has no effect by itself lies on a plateau, which the verdict has judged.
bool is_undetermined_with_others(const Determination& found, std::size_t i) {
  const std::size_t size = found.column_norms.size();
  bool moves = false;
  for (std::size_t first = 0; first < found.null_directions.size(); first += size) {
    const std::span direction = std::span(found.null_directions).subspan(first, size);
    if (!(std::abs(direction[i]) * found.column_norms[i] > 1e-3)) continue;
    if (std::ranges::count(direction, 0.0) + 1 == std::ssize(direction)) return found.rank == 0;
    moves = true;
  }
  return moves;
}

// Refits along a valley, with one parameter moved towards zero by so many decades at a time.
class InwardWalk {
 public:
  InwardWalk(const Problem& problem, std::span<const double> start, std::size_t parameter)
      : problem_(problem),
        parameter_(parameter),
        before_(start.begin(), start.end()),
        last_(before_) {}

  /// The other values start on the likeliest of three courses: as powers of the one that is walked,
  /// in step with it, or in step with its logarithm.
  [[nodiscard]] Solution look(double decades) const {
    const double strides = decades / stride_;
    const double walked = last_[parameter_] * std::pow(10, -decades);
    const double share = (walked - last_[parameter_]) / (last_[parameter_] - before_[parameter_]);
    const std::unique_ptr<LinearModel> model = problem_.evaluator.make_model(last_.size());
    std::vector<double> start;
    double lowest = infinity;
    for (const double steps : {unknown, share, strides}) {
      std::vector<double> next = last_;
      for (std::size_t i = 0; i < next.size(); ++i) {
        const double power = last_[i] * std::pow(last_[i] / before_[i], strides);
        if (std::isfinite(steps)) next[i] += steps * (last_[i] - before_[i]);
        if (std::isnan(steps) && before_[i] * last_[i] > 0 && std::isnormal(power)) next[i] = power;
        next[i] =
            std::clamp(i == parameter_ ? walked : next[i], problem_.lower[i], problem_.upper[i]);
      }
      const double cost = has_moved() ? model->evaluate(next, Fold::edges) : unknown;
      if (start.empty() || cost < lowest) start = std::move(next);
      lowest = std::fmin(lowest, cost);
    }
    std::vector<char> held(start.size());
    held[parameter_] = 1;
    return descend(problem_, start, {.tolerance = 1e-4, .max_iterations = 30}, held);
  }

  /// Returns false, and stays, if a bound has kept the parameter where it was.
  bool move_to(std::vector<double> point) {
    if (point[parameter_] == last_[parameter_]) return false;
    before_ = std::exchange(last_, std::move(point));
    stride_ = std::log10(before_[parameter_] / last_[parameter_]);
    return true;
  }

  [[nodiscard]] bool has_moved() const { return last_ != before_; }
  [[nodiscard]] std::span<const double> point() const { return last_; }

 private:
  const Problem& problem_;
  std::size_t parameter_;
  std::vector<double> before_;
  std::vector<double> last_;
  double stride_ = 1;
};

bool has_run_off(const Problem& problem, double visible, const Solution& solution,
                 std::size_t parameter) {
  constexpr double enough_decades = 4;
  constexpr int most_refits = 48;
  // The first move has no course to follow, and may have to be short to stay in a narrow valley.
  constexpr double least_first_stride = 1e-5;
  const auto rank_at = [&](std::span<const double> point) {
    return determine_at(problem.evaluator, point).rank;
  };
  const std::size_t rank = rank_at(solution.point);
  InwardWalk walk(problem, solution.point, parameter);
  const auto is_far_in = [&] {
    return std::log10(solution.point[parameter] / walk.point()[parameter]) >= enough_decades;
  };
  double stride = 0.05;
  for (int refits = 0; refits < most_refits && !interrupted(); ++refits) {
    Solution next = walk.look(stride);
    const bool is_free = next.cost <= solution.cost + visible;
    if (next.point[parameter] == 0) return false;
    // A valley that stays level for a decade and then falls was no minimum either.
    if (next.cost < solution.cost - visible &&
        solution.point[parameter] / walk.point()[parameter] > 10)
      return true;
    if (is_free && walk.move_to(std::move(next.point))) {
      if (rank < solution.point.size() && is_far_in() && rank_at(walk.point()) > rank) return true;
      stride = rank < solution.point.size() ? std::min(4 * stride, enough_decades) : 4 * stride;
    } else if (!is_free && stride > (walk.has_moved() ? 1 : least_first_stride)) {
      stride /= 8;
    } else {
      // A factor before an exponential is free for decades too, but its valley is never level.
      return is_far_in() && rank_at(walk.point()) == solution.point.size() &&
             std::abs(walk.look(-2.5).cost - walk.look(-3.5).cost) <= 0.01 * visible;
    }
  }
  return false;
}

// Whether the errors of parameter i, among those that `found` describes, allow it to have run off.
bool is_ill_determined(const Determination& found, std::size_t i, double value, double visible) {
  // Far along a valley, a parameter's column is all but a sum of the others, and a squared relative
  // error of this size is a sign. Elsewhere the error must dwarf the value.
  constexpr double collinear_inflation = 1e6;
  constexpr double collinear_spread = 0.3;
  constexpr double lone_spread = 1e6;
  const std::size_t size = found.column_norms.size();
  double inflation = 0;
  for (std::size_t k = 0; k < found.rank; ++k)
    inflation += std::pow(found.whitening[k * size + i] * found.column_norms[i], 2);
  const double spread = visible * inflation / std::pow(found.column_norms[i] * value, 2);
  const bool collinear = inflation > collinear_inflation || size == 1;
  return spread > (collinear ? collinear_spread : lone_spread) ||
         is_undetermined_with_others(found, i);
}

}  // namespace

std::vector<std::size_t> runaway_suspects(const Problem& problem, const Layout& layout,
                                          double response, const Solution& solution) {
  constexpr std::size_t most_suspects = 8;
  constexpr double vast_ratio = 1e6;
  if (!std::isfinite(solution.cost) || solution.status == Status::interrupted) return {};
  Determination examined;
  if (solution.status != Status::converged)
    examined = determine_at(problem.evaluator, solution.point);
  const Determination& whole =
      solution.status == Status::converged ? solution.determination : examined;
  if (whole.of_block(0).column_norms.empty()) return {};
  const double visible = visible_rise(problem, solution.cost);
  std::vector<std::size_t> suspects;
  bool nonlinear = false;
  for (std::size_t block = 0; block < layout.blocks(); ++block) {
    const Determination& found = whole.of_block(block);
    for (std::size_t k = 0; k < layout.width() && suspects.size() < most_suspects; ++k) {
      const std::size_t i = layout.place(block, k);
      const double value = solution.point[i];
      const bool amplitude = problem.amplitudes[i] != 0;
      // In a·(1 - exp(-x/t)), rounding can make the errors of vast values look small.
      const bool vast = amplitude && found.inflation > 10 && response > 0 &&
                        std::abs(value) > vast_ratio * response;
      if (value == 0 || (block > 0 && i == k) || problem.lower[i] == problem.upper[i] ||
          !(vast || is_ill_determined(found, k, value, visible)))
        continue;
      if (value == (value > 0 ? problem.upper[i] : problem.lower[i])) return {};
      suspects.push_back(i);
      nonlinear |= !amplitude || (vast && std::ranges::count(problem.amplitudes, 0) > 0);
    }
  }
  if (!nonlinear) suspects.clear();
  return suspects;
}

void confirm_runaways(const Problem& problem, std::span<const double> point,
                      std::vector<std::size_t>& suspects) {
  if (suspects.empty()) return;
  const Solution here = {
      .point = {point.begin(), point.end()},
      .cost = problem.evaluator.make_model(point.size())->evaluate(point, Fold::edges)};
  const double visible = visible_rise(problem, here.cost);
  std::erase_if(suspects, [&](std::size_t i) { return !has_run_off(problem, visible, here, i); });
}

}  // namespace talweg::squares
