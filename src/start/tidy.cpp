// Choosing among points that give the same curve. A symmetry is never assumed: each is tried, and
// kept only if the cost stays the same.
#include "start/tidy.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"

namespace talweg::start {
namespace {

class Tidier {
 public:
  Tidier(Candidate& candidate, Trials& trials)
      : best_(candidate),
        trials_(trials),
        sample_(trials.sample()),
        periods_(candidate.point.size()) {
    trials_.project(best_, {});
    find_periods();
  }

  void choose_signs(const Term& term) {
    constexpr std::size_t most_together = 6;
    const std::size_t count = std::min(term.shape.size(), most_together);
    for (const std::size_t i : term.shape) {
      if (!has_wrong_sign(best_.point, i)) continue;
      Indices with_phases = {i};
      for (std::size_t k = 0; k < periods_.size(); ++k) {
        if (periods_[k] > 0) with_phases.push_back(k);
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
    if (periods_[i] == 0) return;
    for (const double shift : {0.0, 0.5, 0.25, -0.25}) {
      std::vector<double> point = best_.point;
      point[i] =
          wanted(i) + std::remainder(point[i] + shift * periods_[i] - wanted(i), periods_[i]);
      offer(point);
    }
  }

  void order(const Term& first, const Term& second) {
    Pairs pairs = counterparts(first.shape, second.shape);
    if (pairs.empty()) return;
    std::ranges::copy(counterparts(first.linear, second.linear), std::back_inserter(pairs));
    const std::span<const double> start = sample_.start();
    const auto told = std::ranges::find_if(
        pairs, [&](auto pair) { return std::abs(start[pair.first] - start[pair.second]) > 0; });
    const auto started = [&](auto pair) {
      return std::isnan(start[pair.first]) != std::isnan(start[pair.second]);
    };
    if (told == pairs.end() && std::ranges::any_of(pairs, started)) return;
    const auto [i, j] = told != pairs.end() ? *told : pairs[0];
    if ((best_.point[i] > best_.point[j]) == (start[i] > start[j])) return;
    Candidate swapped = best_;
    for (const auto& [left, right] : pairs) std::swap(swapped.point[left], swapped.point[right]);
    if (fits_equally(swapped)) best_.point = std::move(swapped.point);
  }

 private:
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

  [[nodiscard]] double untidiness(std::span<const double> point) const {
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
    }
    trials_.project(other, {});
    if (other.cost < 1.01 * best_.cost) trials_.project(other, {});
    return !trials_.is_lower(best_.cost, other.cost, 1e-8);
  }

  void offer(std::vector<double> point) {
    Candidate other = {std::move(point)};
    if (fits_equally(other) && untidiness(other.point) < untidiness(best_.point))
      best_.point = std::move(other.point);
  }

  Candidate& best_;
  Trials& trials_;
  const FitProblem& sample_;
  /// 0 for a parameter that is not a phase.
  std::vector<double> periods_;
};

}  // namespace

void tidy(Candidate& candidate, Trials& trials, const Anatomy& anatomy) {
  const std::vector<Term>& terms = anatomy.terms;
  if (terms.empty()) return;
  Tidier tidier(candidate, trials);
  for (const Term& term : terms) tidier.choose_signs(term);
  for (std::size_t i = 0; i < candidate.point.size(); ++i) tidier.choose_phase(i);
  for (std::size_t first = 0; first < terms.size(); ++first) {
    for (std::size_t second = first + 1; second < terms.size(); ++second)
      tidier.order(terms[first], terms[second]);
  }
}

}  // namespace talweg::start
