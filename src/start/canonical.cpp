// Choosing among points that give the same curve. A symmetry is never assumed: each is tried, and
// kept only if the cost stays the same.
#include "start/canonical.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numbers>
#include <utility>

#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/curve_values.hpp"
#include "start/sample.hpp"
#include "start/twins.hpp"

namespace talweg::start {
namespace {

// Two points fit equally if their costs differ by less than this share of the cost of the fit.
constexpr double equal_share = 1e-8;

class Symmetries {
 public:
  /// The linear parameters of `start` that are not `held` must be at their best values.
  Symmetries(Candidate start, Trials& trials, std::vector<char> held, double tolerance)
      : best_(std::move(start)),
        trials_(trials),
        sample_(trials.sample()),
        held_(std::move(held)),
        tolerance_(tolerance),
        periods_(held_.size()) {}

  std::vector<double> canonical(std::span<const Term> terms) && {
    if (terms.empty()) return std::move(best_.point);
    find_periods();
    for (const Term& term : terms) choose_signs(term);
    for (std::size_t i = 0; i < periods_.size(); ++i) choose_phase(i);
    for (std::size_t first = 0; first < terms.size(); ++first) {
      for (const Term& second : terms.subspan(first + 1)) order(terms[first], second);
    }
    take_preferred_branch(sample_, best_.point, held_);
    return std::move(best_.point);
  }

 private:
  void choose_signs(const Term& term) {
    constexpr std::size_t most_together = 6;
    const std::size_t count = std::min(term.shape.size(), most_together);
    for (const std::size_t i : term.shape) {
      if (!has_wrong_sign(best_.point, i)) continue;
      Indices with_phases = {i};
      for (std::size_t k = 0; k < periods_.size(); ++k) {
        if (periods_[k] > 0 && held_[k] == 0) with_phases.push_back(k);
      }
      offer(negated({i}));
      offer(negated(with_phases));
    }
    for (std::size_t subset = 1; subset < std::size_t{1} << count; ++subset) {
      Indices which;
      for (std::size_t k = 0; k < count; ++k) {
        if ((subset >> k & 1) != 0) which.push_back(term.shape[k]);
      }
      const auto wrong = [&](std::size_t i) { return has_wrong_sign(best_.point, i); };
      if (std::ranges::any_of(which, wrong) || std::ranges::any_of(term.linear, wrong))
        offer(negated(which));
    }
  }

  void choose_phase(std::size_t i) {
    if (periods_[i] == 0 || held_[i] != 0) return;
    for (const double shift : {0.0, 0.5, 0.25, -0.25}) {
      std::vector<double> point = best_.point;
      point[i] += shift * periods_[i];
      point[i] -= periods_[i] * std::round((point[i] - wanted(i)) / periods_[i]);
      if (point[i] != best_.point[i]) offer(point);
    }
  }

  void order(const Term& first, const Term& second) {
    Pairs pairs = counterparts(first.shape, second.shape);
    if (pairs.empty()) return;
    std::ranges::copy(counterparts(first.linear, second.linear), std::back_inserter(pairs));
    // The first pair whose starts differ decides the order; without starts, the first pair does.
    const std::span<const double> start = sample_.start();
    const auto deciding = std::ranges::find_if(
        pairs, [&](auto pair) { return std::abs(start[pair.first] - start[pair.second]) > 0; });
    const auto started = [&](auto pair) {
      return std::isnan(start[pair.first]) != std::isnan(start[pair.second]);
    };
    if (deciding == pairs.end() && std::ranges::any_of(pairs, started)) return;
    const auto [i, j] = deciding != pairs.end() ? *deciding : pairs[0];
    if ((best_.point[i] > best_.point[j]) == (start[i] > start[j])) return;
    Candidate swapped = best_;
    for (const auto& [left, right] : pairs) std::swap(swapped.point[left], swapped.point[right]);
    if (fits_equally(swapped)) best_.point = std::move(swapped.point);
  }

  // A phase is a parameter that moves the argument of a wave by the same amount in every row.
  void find_periods() {
    const PreparedModel& model = *sample_.prepared;
    constexpr double turn = 2 * std::numbers::pi;
    for (std::size_t i = 0; model.callback && i < periods_.size(); ++i) {
      Candidate whole = best_;
      Candidate part = best_;
      whole.point[i] += turn;
      part.point[i] += 1;
      if (model.linear[i] == 0 && fits_equally(whole) && !fits_equally(part)) periods_[i] = turn;
    }
    std::vector<NodeId> angles;
    for (const NodeId id : reachable(model.graph, {&model.curve, 1})) {
      const Node& node = model.graph[id];
      if (node.op == Op::sin || node.op == Op::cos) angles.push_back(node.in[0]);
    }
    if (angles.empty()) return;
    Graph graph = model.graph;
    Differentiator differentiator(graph, angles);
    for (std::size_t i = 0; i < periods_.size(); ++i) {
      std::vector<NodeId> slopes = differentiator.by(graph.parameter(i));
      std::erase(slopes, Graph::zero);
      if (slopes.empty() || graph[slopes[0]].per_row()) continue;
      const double slope = evaluate_values(graph, {slopes.data(), 1}, sample_.slots_at(best_.point),
                                           sample_.rows.columns, sample_.rows.count)[0];
      if (std::isnormal(slope)) periods_[i] = turn / std::abs(slope);
    }
  }

  [[nodiscard]] double wanted(std::size_t i) const {
    return std::isnan(sample_.start()[i]) ? 0 : sample_.start()[i];
  }
  [[nodiscard]] bool has_wrong_sign(std::span<const double> point, std::size_t i) const {
    return periods_[i] == 0 && (wanted(i) < 0 ? point[i] > 0 : point[i] < 0);
  }

  // A wrong sign in a shape outweighs wrong heights, and those outweigh the phases.
  [[nodiscard]] double penalty(std::span<const double> point) const {
    double total = 0;
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (has_wrong_sign(point, i)) total += sample_.prepared->linear[i] != 0 ? 1 : 100;
      if (periods_[i] == 0) continue;
      const double turns = std::abs(point[i] - wanted(i)) / periods_[i];
      total += 0.1 * turns / (1 + turns);
    }
    return total;
  }

  [[nodiscard]] std::vector<double> negated(const Indices& which) const {
    std::vector<double> point = best_.point;
    for (const std::size_t i : which) point[i] = -point[i];
    return point;
  }

  bool fits_equally(Candidate& other) {
    for (std::size_t i = 0; i < other.point.size(); ++i) {
      if (!(other.point[i] >= sample_.lower[i] && other.point[i] <= sample_.upper[i])) return false;
      if (held_[i] != 0 && other.point[i] != best_.point[i]) return false;
    }
    // The cost that a projection predicts is confirmed by another, if it comes near.
    trials_.project(other, held_);
    if (other.cost < 1.01 * best_.cost + tolerance_) trials_.project(other, held_);
    return !trials_.is_lower(best_.cost + tolerance_, other.cost, 0);
  }

  void offer(std::vector<double> point) {
    Candidate other = {std::move(point)};
    if (fits_equally(other) && penalty(other.point) < penalty(best_.point))
      best_.point = std::move(other.point);
  }

  Candidate best_;
  Trials& trials_;
  const FitProblem& sample_;
  std::vector<char> held_;
  double tolerance_;
  /// 0 for a parameter that is not a phase.
  std::vector<double> periods_;
};

}  // namespace

std::vector<double> canonical_minimum(Candidate minimum, Trials& trials,
                                      std::span<const Term> terms) {
  trials.project(minimum, {});
  const double tolerance = equal_share * minimum.cost;
  std::vector<char> held(minimum.point.size());
  return Symmetries(std::move(minimum), trials, std::move(held), tolerance).canonical(terms);
}

// The response is replaced by the point's own curve, of which the point is an exact minimum.
std::vector<double> canonical_point(const FitProblem& problem, std::span<const double> point,
                                    std::span<const char> may_change) {
  assert(point.size() == problem.lower.size() && may_change.size() == point.size());
  FitProblem exact = Sampler(problem).draw(problem.rows.count);
  const std::vector<double> residuals = CurveValues(exact).residuals_at(point);
  const double tolerance = equal_share * linalg::dot(residuals, residuals);
  if (!std::isfinite(tolerance) || !take_curve_as_response(exact, point))
    return {point.begin(), point.end()};
  std::vector<char> held(point.size());
  std::ranges::transform(may_change, held.begin(), [](char free) { return free == 0; });
  Trials trials(exact);
  // Rounding in the curve and in the linear solve, as a share of the data's sum of squares.
  constexpr double rounding = 1e-24;
  return Symmetries({{point.begin(), point.end()}, 0}, trials, std::move(held),
                    tolerance + rounding * exact.data_squared)
      .canonical(separate(exact).terms);
}

}  // namespace talweg::start
