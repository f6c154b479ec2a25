// The method of multipliers (Hestenes and Powell, 1969) on the block solver. Each constraint and
// penalty adds rows to its own part's factor, so that the time stays linear in the parts.
#include "fit/constraints/shared_restrictions.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/threads.hpp"
#include "fit/constraints/restricted_errors.hpp"
#include "fit/constraints/restrictions.hpp"
#include "fit/search/local.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"

namespace talweg {
namespace {

// One part's cost, plus its penalty, plus weight·(how far value + shift lies outside its limits)²
// for each relation. The multiplier is 2·weight·shift. It folds into a QR factor only.
class Augmented final : public squares::Residuals {
 public:
  Augmented(const FitProblem& part, const Conditions& conditions)
      : part_(part),
        conditions_(conditions),
        data_(make_residuals(part)),
        size_(part.lower.size()),
        springs_(conditions.relations.size()) {}

  double fold(std::span<const double> point, Fold /*kind*/, std::span<double> triangle) override {
    double cost = data_->fold(point, Fold::qr, triangle);
    const std::vector<double> slots = part_.slots_at(point);
    const Expansion terms = conditions_.at(slots);
    std::vector<double> rows =
        curvature_rows(conditions_.curvature_at(slots), column_norms(triangle, size_));
    blocks::Factor factor(triangle, size_ + 1);
    std::vector<double> row(size_ + 1);
    for (std::size_t first = 0; first < rows.size(); first += size_) {
      std::copy_n(&rows[first], size_, row.begin());
      factor.add(row);
    }
    for (std::size_t k = 0; k < springs_.size(); ++k) {
      const double root = std::sqrt(springs_[k].weight);
      if (!is_active(k, terms.values[k])) continue;
      for (std::size_t i = 0; i < size_; ++i) row[i] = root * terms.slopes[k * size_ + i];
      row[size_] = root * stretch(k, terms.values[k]);
      cost += row[size_] * row[size_];
      factor.add(row);
    }
    factor.write(triangle);
    if (conditions_.has_penalty()) add_gradient(std::span(terms.slopes).last(size_), triangle);
    return cost + terms.values.back();
  }

  [[nodiscard]] double resolution() const override { return data_->resolution(); }

  /// Takes the multipliers that the point implies, and makes each spring so many times as stiff as
  /// the data. Returns whether the point meets the relations, with no pull from one that has slack.
  bool tighten(std::span<const double> point, double stiffness) {
    std::vector<double> triangle(triangle_size(size_ + 1));
    data_cost = data_->fold(point, Fold::qr, triangle);
    const std::vector<double> norms = column_norms(triangle, size_);
    const Expansion terms = conditions_.at(part_.slots_at(point));
    standing = conditions_.slack();
    standing.penalty = terms.values.back();
    bool met = true;
    for (std::size_t k = 0; k < springs_.size(); ++k) {
      double compliance = 0;
      double size = 0;
      for (std::size_t i = 0; i < size_; ++i) {
        compliance += std::pow(terms.slopes[k * size_ + i] / norms[i], 2);
        size += std::abs(terms.slopes[k * size_ + i] * point[i]);
      }
      Spring& spring = springs_[k];
      const double pull = stretch(k, terms.values[k]);
      const double miss = std::abs(pull - spring.shift);
      spring.worst_miss = std::max(spring.worst_miss, miss);
      met &=
          miss <= 1e-10 * (size + std::min(spring.worst_miss, std::sqrt(compliance * data_cost)));
      standing.constraints[k].active = is_active(k, terms.values[k]);
      const double weight = std::isnormal(compliance) ? stiffness / compliance : stiffness;
      spring = {weight, pull * spring.weight / weight, spring.worst_miss};
    }
    return met;
  }

  /// As of the last `tighten`.
  double data_cost = unknown;
  Standing standing;

 private:
  struct Spring {
    double weight = 0;
    double shift = 0;
    double worst_miss = 0;
  };

  [[nodiscard]] double stretch(std::size_t k, double value) const {
    const auto [lower, upper] = conditions_.relations[k].limits;
    const double shifted = value + springs_[k].shift;
    return shifted - std::clamp(shifted, lower, upper);
  }

  [[nodiscard]] bool is_active(std::size_t k, double value) const {
    const auto [lower, upper] = conditions_.relations[k].limits;
    return lower == upper || stretch(k, value) != 0;
  }

  // Adds z to the residuals' column, where 2·Rᵀz is the gradient.
  void add_gradient(std::span<const double> gradient, std::span<double> triangle) const {
    const std::vector<double> norms = column_norms(triangle, size_);
    std::vector<double> z(size_);
    for (std::size_t j = 0; j < size_; ++j) {
      double rest = gradient[j] / 2;
      for (std::size_t i = 0; i < j; ++i) rest -= triangle[packed(i, j)] * z[i];
      if (std::abs(rest) <= 1e-12 * std::abs(gradient[j])) continue;
      // A part with few rows may have no pivot to carry it.
      double& pivot = triangle[packed(j, j)];
      if (pivot == 0) pivot = 1e-8 * norms[j];
      triangle[packed(j, size_)] += z[j] = rest / pivot;
    }
  }

  const FitProblem& part_;
  const Conditions& conditions_;
  std::unique_ptr<squares::Residuals> data_;
  std::size_t size_;
  std::vector<Spring> springs_;
};

}  // namespace

SharedRestrictions::SharedRestrictions(const SharedProblem& problem, Quantities& quantities,
                                       const FitOptions& options)
    : problem_(problem),
      options_(options),
      conditions_(quantities, options, problem.shared, problem.parts.size()) {
  for (const Relation& relation : conditions_.relations)
    common_.push_back(quantities.reads_only(relation.difference, problem.shared) ? 1 : 0);
}

JointlyRestricted SharedRestrictions::solve(std::span<const FitProblem> parts,
                                            std::span<const double> start, int threads) const {
  constexpr int most_rounds = 16;
  const blocks::Layout layout(parts.size(), problem_.shared);
  std::deque<Augmented> augmented;
  std::vector<squares::Problem> posed;
  for (const FitProblem& part : parts)
    posed.push_back(part.with(augmented.emplace_back(part, conditions_)));
  const auto tighten = [&](std::span<const double> point, double stiffness) {
    bool met = true;
    for (std::size_t k = 0; k < parts.size(); ++k)
      met &= augmented[k].tighten(layout.part_of(point, k), stiffness);
    return met;
  };
  const squares::Settings settings = {.tolerance = options_.tolerance.value_or(1e-10),
                                      .max_iterations = options_.max_iterations.value_or(300)};
  JointlyRestricted found = {{{.point = {start.begin(), start.end()}}}};
  squares::Solution& whole = found.solution.whole;
  bool met = tighten(start, 1);
  // The last rounds are so stiff that the errors pass from part to part as if the springs were
  // rods.
  for (int round = 0; round < most_rounds && !(met && round > 2); ++round) {
    const squares::Solution before = whole;
    found.solution = blocks::solve_jointly({layout, posed, threads}, before.point, settings);
    count_effort(before, whole);
    met = tighten(whole.point, round == 0 ? 1e3 : round < 8 ? 1e6 : 1e9);
    if (whole.status == Status::not_finite || whole.status == Status::interrupted) break;
    if (!met && round + 1 == most_rounds && whole.status != Status::iteration_limit)
      whole.status = Status::infeasible;
  }
  whole.cost = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    found.solution.parts[k].status = whole.status;
    found.solution.parts[k].cost = augmented[k].data_cost;
    whole.cost += augmented[k].data_cost + augmented[k].standing.penalty;
    found.standings.push_back(std::move(augmented[k].standing));
  }
  if (whole.status == Status::converged) determine(parts, found);
  return found;
}

// Each active constraint takes one direction from what is fitted.
void SharedRestrictions::determine(std::span<const FitProblem> parts,
                                   JointlyRestricted& found) const {
  for (std::size_t k = 0; k < parts.size(); ++k) {
    squares::Solution& part = found.solution.parts[k];
    const Standing& standing = found.standings[k];
    keep_along(conditions_.normals_at(parts[k].slots_at(part.point), standing), part.determination);
    for (std::size_t i = 0; i < common_.size(); ++i) {
      if (standing.constraints[i].active && (k == 0 || common_[i] == 0) && found.solution.rank > 0)
        --found.solution.rank;
    }
  }
}

// A part on its own can cross to a mirror image, such as the other order of two like terms.
std::vector<double> SharedRestrictions::restricted_apart(const blocks::JointSolution& free) const {
  const blocks::Layout layout(problem_.parts.size(), problem_.shared);
  const FitOptions only_relations = {.subject_to = options_.subject_to, .derive = options_.derive};
  std::vector<std::vector<double>> points(layout.parts());
  parallel_for(layout.parts(), problem_.threads, [&](std::size_t k, std::size_t) {
    const FitProblem& part = problem_.parts[k];
    Quantities quantities(*part.prepared, options_.derive);
    points[k] = Restrictions(quantities, only_relations).impose(part, free.parts[k]).solution.point;
  });
  std::vector<double> joint = free.whole.point;
  for (std::size_t k = 0; k < points.size(); ++k) layout.set_part(points[k], k, joint);
  return joint;
}

JointlyRestricted SharedRestrictions::impose(blocks::JointSolution free) const {
  const std::vector<FitProblem>& parts = problem_.parts;
  bool untouched = true;
  for (std::size_t k = 0; k < parts.size(); ++k)
    untouched = untouched && conditions_.leave_alone(parts[k].slots_at(free.parts[k].point));
  if (untouched || free.whole.status == Status::interrupted)
    return {std::move(free), std::vector(parts.size(), conditions_.slack())};

  JointlyRestricted best = solve(parts, free.whole.point, problem_.threads);
  const auto try_from = [&](std::span<const double> start) {
    JointlyRestricted other = solve(parts, start, problem_.threads);
    if (is_clearly_lower(other.solution.whole, best.solution.whole)) best = std::move(other);
  };
  if (has_whole_start(parts[0])) try_from(problem_.given_start());
  if (!conditions_.relations.empty() && !follows_start_only(options_))
    try_from(restricted_apart(free));
  count_effort(free.whole, best.solution.whole);
  return best;
}

}  // namespace talweg
