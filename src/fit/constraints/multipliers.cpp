// The method of multipliers (Hestenes and Powell, 1969) on several blocks. Each constraint and
// penalty adds rows to its own block's factor, so that the time stays linear in the blocks.
#include <algorithm>
#include <cassert>
#include <cmath>

#include "fit/constraints/restricted_errors.hpp"
#include "fit/constraints/restrictions.hpp"
#include "kernel/triangle.hpp"
#include "linalg/pivoted_qr.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/solve.hpp"
#include "solve/task/multiplier.hpp"

namespace talweg {
namespace {

// One block's cost, plus its penalty, plus a term of the augmented Lagrangian for each relation.
class Augmented final : public squares::Residuals {
 public:
  Augmented(const FitProblem& block, const Conditions& conditions)
      : block_(block),
        conditions_(conditions),
        data_(make_residuals(block)),
        size_(block.lower.size()),
        worst_misses_(conditions.relations.size()) {
    for (const Relation& relation : conditions.relations) multipliers_.push_back({relation.limits});
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    assert(kind == Fold::qr);
    double cost = data_->fold(point, kind, triangle);
    const std::vector<double> slots = block_.slots_at(point);
    const Expansion terms = conditions_.at(slots);
    std::vector<double> rows =
        curvature_rows(conditions_.curvature_at(slots), column_norms(triangle, size_));
    linalg::TriangularFactor factor(triangle, size_ + 1);
    std::vector<double> row(size_ + 1);
    for (std::size_t first = 0; first < rows.size(); first += size_) {
      std::copy_n(&rows[first], size_, row.begin());
      factor.add(row);
    }
    for (std::size_t k = 0; k < multipliers_.size(); ++k) {
      const double root = std::sqrt(multipliers_[k].weight);
      if (!multipliers_[k].is_active(terms.values[k])) continue;
      for (std::size_t i = 0; i < size_; ++i) row[i] = root * terms.slopes[k * size_ + i];
      row[size_] = root * multipliers_[k].excess(terms.values[k]);
      cost += row[size_] * row[size_];
      factor.add(row);
    }
    factor.write(triangle);
    if (conditions_.has_penalty()) add_gradient(std::span(terms.slopes).last(size_), triangle);
    return cost + terms.values.back();
  }

  [[nodiscard]] double resolution() const override { return data_->resolution(); }

  /// Takes the multipliers that the point implies, and weights each relation so that it curves the
  /// cost `stiffness` times as much as the data do. Returns whether the point is feasible and
  /// complementary.
  bool tighten(std::span<const double> point, double stiffness) {
    std::vector<double> triangle(triangle_size(size_ + 1));
    data_cost = data_->fold(point, Fold::qr, triangle);
    const std::vector<double> norms = column_norms(triangle, size_);
    const Expansion terms = conditions_.at(block_.slots_at(point));
    state = conditions_.slack();
    state.penalty = terms.values.back();
    bool met = true;
    for (std::size_t k = 0; k < multipliers_.size(); ++k) {
      double compliance = 0;
      double size = 0;
      for (std::size_t i = 0; i < size_; ++i) {
        compliance += std::pow(terms.slopes[k * size_ + i] / norms[i], 2);
        size += std::abs(terms.slopes[k * size_ + i] * point[i]);
      }
      constexpr double accuracy = 1e-10;
      const double miss = multipliers_[k].miss(terms.values[k]);
      worst_misses_[k] = std::max(worst_misses_[k], miss);
      met &=
          miss <= accuracy * (size + std::min(worst_misses_[k], std::sqrt(compliance * data_cost)));
      state.constraints[k].active = multipliers_[k].is_active(terms.values[k]);
      multipliers_[k].update(terms.values[k],
                             std::isnormal(compliance) ? stiffness / compliance : stiffness);
    }
    return met;
  }

  /// As of the last `tighten`.
  double data_cost = unknown;
  ConditionState state;

 private:
  // Adds z to the residuals' column, where 2·Rᵀz is the gradient.
  void add_gradient(std::span<const double> gradient, std::span<double> triangle) const {
    const std::vector<double> norms = column_norms(triangle, size_);
    std::vector<double> z(size_);
    for (std::size_t j = 0; j < size_; ++j) {
      double rest = gradient[j] / 2;
      double size = std::abs(rest);
      for (std::size_t i = 0; i < j; ++i) {
        rest -= triangle[packed(i, j)] * z[i];
        size += std::abs(triangle[packed(i, j)] * z[i]);
      }
      if (std::abs(rest) <= resolution() * size) continue;
      // A block with few rows may have no pivot to carry it.
      double& pivot = triangle[packed(j, j)];
      if (pivot == 0) pivot = 1e-8 * norms[j];
      triangle[packed(j, size_)] += z[j] = rest / pivot;
    }
  }

  const FitProblem& block_;
  const Conditions& conditions_;
  std::unique_ptr<squares::Residuals> data_;
  std::size_t size_;
  std::vector<Multiplier> multipliers_;
  std::vector<double> worst_misses_;
};

}  // namespace

Restricted solve_by_multipliers(const JointProblem& joint, const Conditions& conditions,
                                std::span<const double> start, const FitOptions& options) {
  // From the third round on the weights are so large that the errors are those of exact
  // constraints.
  constexpr int first_judged = 2;
  constexpr int most_rounds = 16;
  const auto stiffness_after = [](int round) {
    return round == 0 ? 1e3 : round < most_rounds / 2 ? 1e6 : 1e9;
  };
  std::vector<std::unique_ptr<squares::Residuals>> owned;
  std::vector<Augmented*> blocks;
  for (const FitProblem& block : joint.blocks) {
    auto augmented = std::make_unique<Augmented>(block, conditions);
    blocks.push_back(augmented.get());
    owned.push_back(std::move(augmented));
  }
  Posed posed(joint, std::move(owned));
  const std::vector<char> none(start.size());
  posed.problem.linear = none;
  const auto tighten = [&](std::span<const double> point, double stiffness) {
    bool met = true;
    for (std::size_t k = 0; k < blocks.size(); ++k)
      met &= blocks[k]->tighten(joint.layout.part_of(point, k), stiffness);
    return met;
  };
  const squares::Settings settings = {.tolerance = options.tolerance.value_or(1e-10),
                                      .max_iterations = options.max_iterations.value_or(300)};
  Restricted found = {{.point = {start.begin(), start.end()}}};
  squares::Solution& solution = found.solution;
  bool met = tighten(start, 1);
  for (int round = 0; round < most_rounds && !(met && round > first_judged); ++round) {
    squares::Solution next = round < first_judged
                                 ? squares::descend(posed.problem, solution.point, settings)
                                 : squares::solve_once(posed.problem, solution.point, settings);
    count_effort(solution, next);
    solution = std::move(next);
    met = tighten(solution.point, stiffness_after(round));
    if (solution.status == Status::not_finite || solution.status == Status::interrupted) break;
    if (!met && round + 1 == most_rounds && solution.status != Status::iteration_limit)
      solution.status = Status::infeasible;
  }
  solution.cost = 0;
  for (std::size_t k = 0; k < blocks.size(); ++k) {
    const ConditionState& state = found.states.emplace_back(std::move(blocks[k]->state));
    solution.cost += blocks[k]->data_cost + state.penalty;
    if (solution.status != Status::converged) continue;
    // Each active constraint takes one direction from what is fitted.
    squares::Determination& whole = solution.determination;
    keep_along(conditions.normals_at(joint.slots_at(solution.point, k), state), whole.blocks[k]);
    for (std::size_t i = 0; i < conditions.common.size(); ++i) {
      if (state.constraints[i].active && (k == 0 || conditions.common[i] == 0) && whole.rank > 0)
        --whole.rank;
    }
  }
  return found;
}

}  // namespace talweg
