// The dual active-set method of Goldfarb and Idnani (1983). It starts at the unconstrained minimum
// and takes in one violated constraint at a time, dropping those whose multipliers reach zero.
#include "solve/task/quadratic_program.hpp"

#include <cassert>

namespace talweg::descent {
namespace {

// A row whose part outside the span of the active ones is below this share depends on them.
constexpr double dependence = 1e-11;
// How far such a row may miss its limits, since it cannot be met exactly.
constexpr double rounding_slack = 1e-12;

// Turns the pair of rows so that (a, b) becomes (hypot(a, b), 0).
void rotate_rows(double a, double b, Out first, Out second) {
  const double length = std::hypot(a, b);
  const double cosine = a / length;
  const double sine = b / length;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double turned = cosine * first[i] + sine * second[i];
    second[i] = cosine * second[i] - sine * first[i];
    first[i] = turned;
  }
}

class DualActiveSet {
 public:
  DualActiveSet(const Matrix& factor, In slope, const LinearLimits& constraints)
      : factor_(factor),
        constraints_(constraints),
        size_(slope.size()),
        step_(slope.begin(), slope.end()),
        settled_(constraints.rows.rows),
        image_(size_),
        rates_(size_) {
    multiply(step_, -1);
    solve_lower(factor, step_);
    solve_upper(factor, step_);
    farthest_ = norm(step_);
  }

  std::optional<QuadraticSolution> solve() {
    if (one_row_suffices()) return solution();
    basis_ = Matrix::identity(size_);
    for (std::size_t i = 0; i < size_; ++i) solve_upper(factor_, basis_[i].first(i + 1));
    triangle_.reset(size_, size_);
    for (std::size_t round = 0; round < 20 * (size_ + settled_.size()); ++round) {
      const std::optional<Member> violated = most_violated();
      if (!violated) return solution();
      if (!satisfy(*violated)) break;
    }
    return std::nullopt;
  }

 private:
  struct Member {
    std::size_t row;
    double sign;  // +1 at a lower limit, -1 at an upper one.
    double multiplier = 0;
  };

  [[nodiscard]] double miss(std::size_t row) const {
    return excess(dot(constraints_.rows[row], step_), constraints_.limits[row]);
  }

  [[nodiscard]] std::optional<Member> most_violated() const {
    std::optional<Member> worst;
    double most = 0;
    for (std::size_t row = 0; row < settled_.size(); ++row) {
      const double over = settled_[row] ? 0 : miss(row);
      if (std::abs(over) <= most) continue;
      most = std::abs(over);
      worst = Member{row, over < 0 ? 1.0 : -1.0};
    }
    return worst;
  }

  // With at most one active row, the answer needs no inverse of the factor.
  bool one_row_suffices() {
    std::optional<Member> only = most_violated();
    if (!only) return true;
    copy(constraints_.rows[only->row], image_);
    solve_lower(factor_, image_);
    const double freedom = norm(image_);
    only->multiplier = std::abs(miss(only->row)) / freedom / freedom;
    if (!(only->multiplier < infinity)) return false;
    solve_upper(factor_, image_);
    move_along(step_, only->sign * only->multiplier, image_, image_);
    step_.swap(image_);
    settled_[only->row] = true;
    if (most_violated()) {
      step_.swap(image_);
      settled_[only->row] = false;
      return false;
    }
    active_.push_back(*only);
    return true;
  }

  bool satisfy(Member entering) {
    while (true) {
      const std::size_t count = active_.size();
      basis_.times(constraints_.rows[entering.row], image_);
      multiply(image_, entering.sign);
      const double freedom = norm(In(image_).subspan(count));
      const bool dependent = freedom <= dependence * norm(image_);
      const double gap = std::abs(miss(entering.row));
      if (dependent && entering.multiplier == 0 &&
          gap <= rounding_slack + 100 * epsilon * farthest_) {
        settled_[entering.row] = true;
        return true;
      }
      const auto [leaving, dual_limit] = first_to_leave();
      const double full = dependent ? infinity : gap / freedom / freedom;
      const double length = std::min(full, dual_limit);
      if (!(length < infinity)) return false;

      for (std::size_t k = 0; k < count; ++k) active_[k].multiplier -= length * rates_[k];
      entering.multiplier += length;
      for (std::size_t k = count; k < size_ && !dependent; ++k) {
        move_along(step_, length * image_[k], basis_[k], step_);
      }
      farthest_ = std::max(farthest_, norm(step_));
      if (full <= dual_limit) {
        add(entering);
        return true;
      }
      drop(leaving);
    }
  }

  // Sets the rates at which the active multipliers fall, and finds the first inequality to reach 0.
  std::pair<std::size_t, double> first_to_leave() {
    std::pair<std::size_t, double> first{0, infinity};
    for (std::size_t k = active_.size(); k-- > 0;) {
      double rate = image_[k];
      for (std::size_t j = k + 1; j < active_.size(); ++j) rate -= triangle_(k, j) * rates_[j];
      rates_[k] = rate / triangle_(k, k);
      const Interval limits = constraints_.limits[active_[k].row];
      if (limits.lower == limits.upper || !(rates_[k] > rounding_slack)) continue;
      const double length = std::max(active_[k].multiplier, 0.0) / rates_[k];
      if (length < first.second) first = {k, length};
    }
    return first;
  }

  void add(const Member& member) {
    const std::size_t count = active_.size();
    for (std::size_t k = size_ - 1; k > count; --k) {
      if (image_[k] == 0) continue;
      rotate_rows(image_[k - 1], image_[k], basis_[k - 1], basis_[k]);
      image_[k - 1] = std::hypot(image_[k - 1], image_[k]);
    }
    for (std::size_t k = 0; k <= count; ++k) triangle_(k, count) = image_[k];
    active_.push_back(member);
    settled_[member.row] = true;
  }

  void drop(std::size_t position) {
    active_.erase(active_.begin() + static_cast<std::ptrdiff_t>(position));
    settled_.assign(settled_.size(), false);
    for (const Member& member : active_) settled_[member.row] = true;
    const std::size_t count = active_.size();
    for (std::size_t k = 0; k <= count; ++k) {
      for (std::size_t j = position; j < count; ++j) triangle_(k, j) = triangle_(k, j + 1);
      triangle_(k, count) = 0;
    }
    for (std::size_t k = position; k < count; ++k) {
      const double a = triangle_(k, k);
      const double b = triangle_(k + 1, k);
      rotate_rows(a, b, triangle_[k], triangle_[k + 1]);
      rotate_rows(a, b, basis_[k], basis_[k + 1]);
      triangle_(k + 1, k) = 0;
    }
  }

  [[nodiscard]] QuadraticSolution solution() const {
    QuadraticSolution result{step_, Vector(settled_.size())};
    for (const Member& member : active_) {
      result.multipliers[member.row] = -member.sign * member.multiplier;
    }
    return result;
  }

  const Matrix& factor_;
  const LinearLimits& constraints_;
  std::size_t size_;
  // The paper's J', whose first rows face the active constraints, and its R.
  Matrix basis_;
  Matrix triangle_;
  Vector step_;
  double farthest_ = 0;
  std::vector<Member> active_;
  std::vector<bool> settled_;  // Active, or implied by those that are.
  Vector image_;
  Vector rates_;
};

}  // namespace

std::optional<QuadraticSolution> solve_quadratic(const Matrix& factor, In slope,
                                                 const LinearLimits& constraints) {
  assert(factor.rows == slope.size() && constraints.limits.size() == constraints.rows.rows);
  return DualActiveSet(factor, slope, constraints).solve();
}

}  // namespace talweg::descent
