// What a linear model determines, and the defaults for a model that forms no factor.
#include "solve/squares/linear_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace talweg::squares {

bool Determination::determines(std::span<const double> gradient) const {
  const std::size_t size = gradient.size();
  double length = 0;
  for (std::size_t i = 0; i < size; ++i) length = std::hypot(length, gradient[i] / column_norms[i]);
  for (std::size_t first = 0; first < null_directions.size(); first += size) {
    const double change =
        std::inner_product(gradient.begin(), gradient.end(), &null_directions[first], 0.0);
    if (!(std::abs(change) <= null_threshold * length)) return false;
  }
  return true;
}

bool Determination::determines_parameter(std::size_t index) const {
  for (std::size_t at = index; at < null_directions.size(); at += column_norms.size()) {
    if (std::abs(null_directions[at]) * column_norms[index] > null_threshold) return false;
  }
  return true;
}

bool Determination::complete() const {
  return null_directions.empty() && std::ranges::all_of(blocks, &Determination::complete);
}

double Determination::variance(std::size_t index) const {
  double total = 0;
  for (std::size_t k = 0; k < rank; ++k)
    total += std::pow(whitening[k * column_norms.size() + index], 2);
  return total;
}

Determination LinearModel::determine(std::span<const char> held) {
  Determination found = {.column_norms = std::vector<double>(size_), .rank = held.size()};
  for (int i = 0; i < size_; ++i) {
    found.column_norms[i] = diagonal(i) > 0 ? std::sqrt(diagonal(i)) : 1;
    found.rank -= held[i] != 0 ? 1 : 0;
  }
  return found;
}

void LinearModel::whiten(const Determination& found, std::span<const double> u,
                         std::span<double> step) const {
  std::ranges::fill(step, 0.0);
  for (std::size_t k = 0; k < found.rank; ++k) {
    for (int i = 0; i < size_; ++i) step[i] += found.whitening[k * size_ + i] * u[k];
  }
}

void LinearModel::whiten_gradient(const Determination& found, std::span<const double> gradient,
                                  std::span<double> u) const {
  for (std::size_t k = 0; k < found.rank; ++k)
    u[k] = std::inner_product(gradient.begin(), gradient.end(), &found.whitening[k * size_], 0.0);
}

}  // namespace talweg::squares
