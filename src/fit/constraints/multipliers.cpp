// The method of multipliers (Hestenes and Powell, 1969) on several blocks. Each constraint and
// penalty adds rows to its own block's factor, so that the time stays linear in the blocks.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

#include "fit/constraints/restricted_errors.hpp"
#include "fit/constraints/restrictions.hpp"
#include "kernel/triangle.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/dense_model.hpp"
#include "solve/squares/solve.hpp"
#include "solve/task/multiplier.hpp"

namespace talweg {
namespace {

// One block's cost, plus its penalty, plus a term of the augmented Lagrangian for each relation.
class Augmented final : public squares::Residuals {
 public:
  Augmented(const FitProblem& block, std::size_t index, const Conditions& conditions,
            const Coupling& coupling)
      : block_(block),
        index_(index),
        conditions_(conditions),
        coupling_(coupling),
        data_(make_residuals(coupling.blocks[index])),
        size_(block.lower.size()),
        width_(size_ - coupling.links.size()),
        worst_misses_(conditions.relations.size()) {
    for (const Relation& relation : conditions.relations) multipliers_.push_back({relation.limits});
  }

  double fold(std::span<const double> point, [[maybe_unused]] Fold kind,
              std::span<double> triangle) override {
    assert(kind == Fold::qr);
    const std::vector<double> slots = slots_at(point);
    std::ranges::fill(triangle, 0.0);
    double cost = only_normals ? 0 : fold_data(slots, triangle);
    const Expansion terms = conditions_.at(slots);
    std::vector<double> rows;
    if (!only_normals)
      rows = curvature_rows(conditions_.curvature_at(slots), column_norms(triangle, size_));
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
    if (conditions_.has_penalty() && !only_normals)
      add_gradient(std::span(terms.slopes).last(size_), triangle);
    cost += terms.values.back() + follow_links(point, triangle);
    linalg::multiply(triangle, std::sqrt(coupling_.weight(index_)));
    return coupling_.weight(index_) * cost;
  }

  /// A linked slot is read from its shared parameter.
  [[nodiscard]] std::vector<double> slots_at(std::span<const double> point) const {
    std::vector<double> slots = block_.slots_at(point);
    for (std::size_t j = 0; j < coupling_.links.size(); ++j) {
      if (coupling_.links[j].block == index_) slots[coupling_.links[j].slot] = point[width_ + j];
    }
    return slots;
  }

  [[nodiscard]] double resolution() const override { return data_->resolution(); }

  /// Takes the multipliers that the point implies, and weights each relation so that it curves the
  /// cost `stiffness` times as much as the data do. Returns whether the point is feasible and
  /// complementary.
  bool tighten(std::span<const double> point, double stiffness) {
    std::vector<double> triangle(triangle_size(size_ + 1));
    const std::vector<double> slots = slots_at(point);
    data_cost = fold_data(slots, triangle);
    std::vector<double> norms = column_norms(triangle, size_);
    for (std::size_t j = width_; j < size_; ++j) norms[j] = link_norm(coupling_.links[j - width_]);
    const Expansion terms = conditions_.at(slots);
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
  /// Leaves out the data and the penalty, so that the rank is that of the active constraints.
  bool only_normals = false;

 private:
  [[nodiscard]] double link_norm(const Coupling::Link& link) const {
    return link.norm * std::sqrt(coupling_.weight(link.block) / coupling_.weight(index_));
  }

  // The triangle arrives as zeros, which the columns of the links remain.
  double fold_data(std::span<const double> slots, std::span<double> triangle) {
    std::vector<double> narrow(triangle_size(width_ + 1));
    const double cost = data_->fold(slots.first(width_), Fold::qr, narrow);
    std::copy_n(narrow.begin(), triangle_size(width_), triangle.begin());
    for (std::size_t i = 0; i < width_; ++i) triangle[packed(i, size_)] = narrow[packed(i, width_)];
    triangle.back() = narrow.back();
    return cost;
  }

  // Gives the columns of linked slots to their shared parameters. Each such slot then has only one
  // residual, its distance from that parameter, which keeps it determined. Returns their cost.
  double follow_links(std::span<const double> point, std::span<double> triangle) const {
    if (std::ranges::count(coupling_.links, index_, &Coupling::Link::block) == 0) return 0;
    linalg::TriangularFactor factor(size_ + 1);
    std::vector<double> row(size_ + 1);
    for (std::size_t i = 0; i <= size_; ++i) {
      for (std::size_t j = 0; j <= size_; ++j) row[j] = j < i ? 0 : triangle[packed(i, j)];
      coupling_.redirect(index_, std::span(row).first(size_));
      factor.add(row);
    }
    double cost = 0;
    for (std::size_t j = width_; j < size_; ++j) {
      const Coupling::Link& link = coupling_.links[j - width_];
      if (link.block != index_) continue;
      std::ranges::fill(row, 0.0);
      row[link.slot] = link_norm(link);
      row[j] = -link_norm(link);
      row[size_] = link_norm(link) * (point[link.slot] - point[j]);
      cost += row[size_] * row[size_];
      factor.add(row);
    }
    factor.write(triangle);
    return cost;
  }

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
  std::size_t index_;
  const Conditions& conditions_;
  const Coupling& coupling_;
  std::unique_ptr<squares::Residuals> data_;
  /// The parameters with the links, and without.
  std::size_t size_;
  std::size_t width_;
  std::vector<Multiplier> multipliers_;
  std::vector<double> worst_misses_;
};

// How many directions the active constraints and the links take from what is fitted. One that
// follows from the others takes none.
std::size_t rank_of_normals(std::span<Augmented* const> blocks, const squares::Problem& problem,
                            std::span<const double> point) {
  for (Augmented* block : blocks) block->only_normals = true;
  std::vector<char> pinned(point.size());
  for (std::size_t i = 0; i < pinned.size(); ++i)
    pinned[i] = static_cast<char>(problem.lower[i] == problem.upper[i]);
  return squares::determine_at(problem.evaluator, point, pinned).rank;
}

}  // namespace

void Coupling::redirect(std::size_t block, std::span<double> gradient) const {
  const std::size_t width = gradient.size() - links.size();
  for (std::size_t j = 0; j < links.size(); ++j) {
    if (links[j].block == block) gradient[width + j] += std::exchange(gradient[links[j].slot], 0);
  }
}

Restricted solve_by_multipliers(const JointProblem& joint, const Conditions& conditions,
                                std::span<const double> start, const FitOptions& options,
                                Coupling coupling) {
  // From the third round on the weights are so large that the errors are those of exact
  // constraints.
  constexpr int first_judged = 2;
  constexpr int most_rounds = 16;
  const auto stiffness_after = [](int round) {
    return round == 0 ? 1e3 : round < most_rounds / 2 ? 1e6 : 1e9;
  };
  std::vector<std::unique_ptr<squares::Residuals>> owned;
  std::vector<Augmented*> blocks;
  if (coupling.blocks.empty()) coupling.blocks = joint.blocks;
  for (const FitProblem& block : joint.blocks) {
    auto augmented = std::make_unique<Augmented>(block, blocks.size(), conditions, coupling);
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
    solution.cost += coupling.weight(k) * (blocks[k]->data_cost + state.penalty);
    if (solution.status != Status::converged) continue;
    std::vector<double> normals =
        conditions.normals_at(blocks[k]->slots_at(joint.layout.part_of(solution.point, k)), state);
    for (std::size_t first = 0; first < normals.size(); first += joint.layout.width())
      coupling.redirect(k, std::span(normals).subspan(first, joint.layout.width()));
    keep_along(normals, solution.determination.blocks[k]);
  }
  std::size_t& rank = solution.determination.rank;
  if (rank > 0) rank -= std::min(rank, rank_of_normals(blocks, posed.problem, solution.point));
  return found;
}

}  // namespace talweg
