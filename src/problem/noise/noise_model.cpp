// How a response scatters about the model.
#include "problem/noise/noise_model.hpp"

#include <fmt/format.h>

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

double NoiseModel::deviance(double cost, std::size_t rows) const {
  if (is_robust()) return unknown;
  const auto count = static_cast<double>(rows);
  return is_absolute() ? cost : count * std::log(cost / count);
}

std::string NoiseModel::cost_name() const {
  if (is_counting()) return "deviance";
  if (is_robust()) return fmt::format("{} loss", to_string(loss));
  return sigma ? "chi-square" : weights ? "weighted sum of squares" : "sum of squares";
}

}  // namespace talweg
