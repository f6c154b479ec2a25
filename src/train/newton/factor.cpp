// The factored Hessian of some of the variables, and the dependences among features that it shows.
#include "train/newton/factor.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

#include "eval/wide_triangle.hpp"

namespace talweg::training {
namespace {

constexpr double least_gram_pivot = 1e-13;
// Data that were written with ten digits hold their dependences no better than this.
constexpr double least_root_pivot = 1e-9 * 1e-9;

// A wide problem's factor takes seconds.
struct InterruptibleTriangle : WideTriangle {
  friend void eliminate_column(InterruptibleTriangle a, int j) {
    if (std::cmp_greater(j, most_narrow_features)) stop_if_interrupted();
    eliminate_column(WideTriangle{a.entries}, j);
  }
};

Dependence dependence_of(const Scaling& scaling, std::size_t feature, In direction, bool exact) {
  const double negligible = exact ? 1e-6 : 1e-3;
  Dependence found{feature, {}, exact};
  // The most that negligible partners could add to the intercept, through their centres.
  double offsets = 1;
  for (std::size_t j = 0; j < scaling.scale.size(); ++j) {
    if (std::abs(direction[j]) > negligible && j != feature) found.partners.push_back(j);
    offsets += std::abs(scaling.centre[j] / scaling.scale[j]) * negligible;
  }
  if (std::abs(scaling.to_user(direction).back()) > negligible * offsets)
    found.partners.push_back(scaling.scale.size());
  return found;
}

}  // namespace

Factor::Factor(const Evaluation& at, In ridge, Indices variables)
    : size_(ridge.size()),
      variables_(std::move(variables)),
      diagonal_(variables_.size()),
      factors_(triangle_size(variables_.size())) {
  assert(at.curvature.size() == triangle_size(size_));
  if (at.detail == Detail::qr) {
    orthogonalise(at.curvature, ridge);
    return;
  }
  for (std::size_t k = 0; k < variables_.size(); ++k) {
    for (std::size_t i = 0; i <= k; ++i) {
      const auto [row, column] = std::minmax(variables_[i], variables_[k]);
      factors_[packed(i, k)] = at.curvature[packed(row, column)];
    }
    diagonal_[k] = factors_[packed(k, k)] += ridge[variables_[k]];
  }
  factorize(static_cast<int>(variables_.size()), InterruptibleTriangle{{factors_.data()}},
            least_gram_pivot);
}

// Modified Gram-Schmidt on the chosen columns of R, with the ridge's root below them. Unlike a
// pivoted QR it keeps their order, so that the last of a dependent set is the one held.
void Factor::orthogonalise(In root, In ridge) {
  linalg::Matrix columns(variables_.size(), size_ + variables_.size());
  for (std::size_t k = 0; k < variables_.size(); ++k) {
    const std::size_t j = variables_[k];
    const Out column = columns[k].first(size_ + k + 1);
    linalg::copy(root.subspan(triangle_size(j), j + 1), column);
    column.back() = std::sqrt(ridge[j]);
    diagonal_[k] = linalg::dot(column, column);
    for (std::size_t i = 0; i < k; ++i) {
      const In earlier = columns[i].first(column.size());
      factors_[packed(i, k)] = linalg::dot(earlier, column) * factors_[packed(i, i)];
      linalg::move_along(column, -factors_[packed(i, k)], earlier, column);
    }
    const double pivot = linalg::dot(column, column);
    factors_[packed(k, k)] = pivot > least_root_pivot * diagonal_[k] ? 1 / pivot : 0;
  }
}

double Factor::independence(std::size_t k) const {
  const double inverse = factors_[packed(k, k)] * diagonal_[k];
  return inverse > 0 ? 1 / inverse : 0;
}

double Factor::least_independence() const {
  double least = 1;
  for (std::size_t k = 0; k < variables_.size(); ++k) least = std::min(least, independence(k));
  return least;
}

Vector Factor::newton_step(In gradient) const {
  Vector chosen(variables_.size());
  for (std::size_t k = 0; k < chosen.size(); ++k) chosen[k] = -gradient[variables_[k]];
  solve_factored<double>(static_cast<int>(chosen.size()), factors_, chosen);
  Vector step(size_);
  for (std::size_t k = 0; k < chosen.size(); ++k) step[variables_[k]] = chosen[k];
  return step;
}

linalg::Matrix Factor::conjugate_directions() const {
  Vector inverse = factors_;
  invert_unit_factor<double>(static_cast<int>(variables_.size()), WideTriangle{inverse.data()});
  linalg::Matrix rows(variables_.size(), size_);
  for (std::size_t k = 0; k < rows.rows; ++k) {
    for (std::size_t i = 0; i <= k; ++i) rows(k, variables_[i]) = i < k ? inverse[packed(i, k)] : 1;
  }
  return rows;
}

linalg::Matrix Factor::whitening() const {
  linalg::Matrix rows = conjugate_directions();
  for (std::size_t k = 0; k < rows.rows; ++k)
    linalg::multiply(rows[k], std::sqrt(factors_[packed(k, k)]));
  return rows;
}

bool affords_qr(const Objective& objective) {
  constexpr double most_operations = 2e10;
  const auto size = static_cast<double>(objective.size());
  if (objective.wide() || objective.has_l1 || objective.earlier.share > 0) return false;
  return !objective.store.sparse() ||
         static_cast<double>(objective.store.rows()) * size * size < most_operations;
}

bool represents_all(Objective& objective, const Pages& pages) {
  if (pages.size() == objective.all.size()) return true;
  const Evaluation design = objective.evaluate_design(pages, objective.usual_detail());
  // Over all the rows, a feature's mean square is 1.
  const auto usual = [&](std::size_t j) {
    return design.diagonal(j) > 0.5 && design.diagonal(j) < 2;
  };
  return std::ranges::all_of(objective.free, usual) &&
         (objective.wide() ||
          Factor(design, objective.l2, objective.free).least_independence() > weak_pivot);
}

std::vector<Dependence> find_dependences(Objective& objective) {
  constexpr std::size_t rows_per_feature = 10;
  constexpr std::size_t fewest_pages = 4;
  const Indices variables = objective.free;
  const std::size_t most_searched = std::min(most_cheap_features + 1, objective.store.rows());
  if (objective.wide() || (objective.penalised() && variables.size() > most_searched)) return {};
  const auto factor_of = [&](const Pages& pages, Detail detail) {
    return Factor(objective.evaluate_design(pages, detail), Vector(objective.size()), variables);
  };
  // A sample can show that there are none, but only all the rows can show one.
  const Pages sample = objective.sample(rows_per_feature, fewest_pages);
  Factor factor = factor_of(sample, Detail::gram);
  if (factor.least_independence() <= weak_pivot && sample.size() < objective.all.size())
    factor = factor_of(objective.all, Detail::gram);
  if (factor.least_independence() > weak_pivot) return {};
  if (affords_qr(objective)) factor = factor_of(objective.all, Detail::qr);
  const linalg::Matrix directions = factor.conjugate_directions();
  std::vector<Dependence> found;
  for (std::size_t k = 0; k < variables.size(); ++k) {
    if (factor.independence(k) > weak_pivot) continue;
    const bool exact = factor.independence(k) == 0;
    found.push_back(dependence_of(objective.survey.scaling, variables[k], directions[k], exact));
    if (exact && !objective.penalised()) std::erase(objective.free, variables[k]);
  }
  return found;
}

}  // namespace talweg::training
