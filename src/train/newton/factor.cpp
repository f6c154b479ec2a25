// The Hessian of some of the variables, factored. A variable that depends on those before it is
// held.
#include "train/newton/factor.hpp"

#include "eval/wide_triangle.hpp"
#include "kernel/triangle.hpp"

namespace talweg::training {
namespace {

constexpr double least_gram_pivot = 1e-13;
// Data that were written with ten digits hold their dependences no better than this.
constexpr double least_root_pivot = 1e-9 * 1e-9;

}  // namespace

Factor::Factor(const Evaluation& at, In ridge, Indices variables)
    : size_(ridge.size()),
      variables_(std::move(variables)),
      diagonal_(variables_.size()),
      factors_(triangle_size(variables_.size())) {
  if (at.detail == Detail::qr) {
    factor_root(at.curvature, ridge);
  } else {
    factor_gram(at.curvature, ridge);
  }
  for (std::size_t k = 0; k < variables_.size(); ++k)
    weakest_ = std::min(weakest_, independence(k));
}

void Factor::factor_gram(In gram, In ridge) {
  for (std::size_t k = 0; k < variables_.size(); ++k) {
    for (std::size_t i = 0; i <= k; ++i) {
      const auto [row, column] = std::minmax(variables_[i], variables_[k]);
      factors_[packed(i, k)] = gram[packed(row, column)];
    }
    diagonal_[k] = factors_[packed(k, k)] += ridge[variables_[k]];
  }
  const auto size = static_cast<int>(variables_.size());
  if (size < WideTriangle::fewest_columns) {
    factorize(size, factors_, least_gram_pivot);
  } else {
    factorize(size, WideTriangle{factors_.data()}, least_gram_pivot);
  }
}

// Modified Gram-Schmidt on the chosen columns of R, with the ridge's root below them.
void Factor::factor_root(In root, In ridge) {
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

Vector Factor::solve(In right) const {
  Vector chosen(variables_.size());
  for (std::size_t k = 0; k < chosen.size(); ++k) chosen[k] = right[variables_[k]];
  solve_factored<double>(static_cast<int>(chosen.size()), factors_, chosen);
  Vector solution(size_);
  for (std::size_t k = 0; k < chosen.size(); ++k) solution[variables_[k]] = chosen[k];
  return solution;
}

Vector Factor::cancelling(std::size_t k) const {
  Vector chosen(k + 1);
  Vector direction(size_);
  chosen[k] = 1;
  for (std::size_t i = k + 1; i-- > 0;) {
    const Out earlier = Out(chosen).first(i);
    linalg::move_along(earlier, -chosen[i], In(factors_).subspan(triangle_size(i), i), earlier);
    direction[variables_[i]] = chosen[i];
  }
  return direction;
}

linalg::Matrix Factor::whitening() const {
  linalg::Matrix rows(variables_.size(), size_);
  for (std::size_t k = 0; k < variables_.size(); ++k) {
    linalg::move_along(rows[k], std::sqrt(factors_[packed(k, k)]), cancelling(k), rows[k]);
  }
  return rows;
}

}  // namespace talweg::training
