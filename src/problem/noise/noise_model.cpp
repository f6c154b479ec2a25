// How a response scatters about the model.
#include "problem/noise/noise_model.hpp"

#include <fmt/format.h>

#include <array>
#include <cassert>

#include "talweg/fit.hpp"

namespace talweg {

double efficient_tuning(Loss loss) {
  assert(is_robust(loss));
  switch (loss) {
    case Loss::huber:
      return 1.345;
    case Loss::soft_l1:
      return 1.287;
    case Loss::cauchy:
      return 2.385;
    case Loss::arctan:
      return 2.571;
    case Loss::tukey:
      return 4.685;
    default:
      return 2.985;
  }
}

double NoiseModel::deviance(double cost, std::size_t rows, double log_weight) const {
  if (is_robust()) return unknown;
  const auto count = static_cast<double>(rows);
  return (is_absolute() ? cost : count * std::log(cost / count)) - log_weight;
}

std::string NoiseModel::cost_name() const {
  if (loss == Loss::events) return "-2 ln L";
  if (is_counting()) return "deviance";
  if (is_robust()) return fmt::format("{} loss", to_string(loss));
  return sigma ? "chi-square" : weights ? "weighted sum of squares" : "sum of squares";
}

// Products take few logarithms. Those of four interleaved parts run side by side.
double sum_of_logarithms(std::span<const double> values) {
  constexpr double safe = 1e150;
  std::array<double, 4> products = {1, 1, 1, 1};
  double sum = 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    double& product = products[k % products.size()];
    const double next = product * values[k];
    const bool in_range = next < safe && next > 1 / safe;
    if (!in_range) sum += std::log(product) + std::log(values[k]);
    product = in_range ? next : 1;
  }
  return sum + std::log(products[0] * products[1]) + std::log(products[2] * products[3]);
}

}  // namespace talweg
