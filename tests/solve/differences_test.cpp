// Finite differences against derivatives that are known exactly.
#include "solve/differences/differences.hpp"

#include <gtest/gtest.h>

#include "core/random.hpp"
#include "solve/differences/noise.hpp"

namespace talweg::differences {
namespace {

constexpr std::size_t variables = 6;

// Row i is exp(x[i]/unit) + (x[i + 1]/unit)², and the function refuses to leave the bounds.
struct Chain {
  double unit = 1;
  Interval side;
  std::size_t calls = 0;

  void operator()(In x, Out values) {
    ++calls;
    for (std::size_t i = 0; i < variables; ++i) {
      EXPECT_EQ(descent::excess(x[i], side), 0);
      values[i] = std::exp(x[i] / unit) + (i + 1 < variables ? std::pow(x[i + 1] / unit, 2) : 0);
    }
  }
};

// The largest error of an entry, at a point whose ends lie on the bounds.
double error_of(Chain& chain, Scheme scheme, bool by_effect) {
  chain.side = {0.5 * chain.unit, 2 * chain.unit};
  Options options = {.typical_sizes = Vector(variables, chain.unit), .by_effect = by_effect};
  Random random(1);
  Vector x(variables);
  for (double& each : x) each = random.uniform(chain.side.lower, chain.side.upper);
  x.front() = chain.side.lower;
  x.back() = chain.side.upper;
  Vector exact;
  for (std::int32_t j = 0; j < std::ssize(x); ++j) {
    for (std::int32_t i = std::max(j - 1, 0); i <= j; ++i) {
      options.row.push_back(i);
      options.column.push_back(j);
      exact.push_back(i == j ? std::exp(x[j] / chain.unit) : 2 * x[j] / chain.unit);
    }
  }
  Vector values(variables);
  chain(x, values);
  Vector entries(exact.size());
  Differencer(descent::Box(std::vector(variables, chain.side)), options)
      .jacobian(std::ref(chain), x, values, {scheme}, entries);
  move_along(exact, -chain.unit, entries, entries);
  return all_finite(entries) ? largest(entries) : infinity;
}

TEST(Differences, KeepTheirOrderInAnyUnitsAndOnBoundsWithOneCallForEachGroupAndSide) {
  for (const double unit : {1e-12, 1.0, 1e9}) {
    for (const bool by_effect : {false, true}) {
      Chain chain = {unit};
      EXPECT_LT(error_of(chain, Scheme::forward, by_effect), 1e-6);
      EXPECT_EQ(chain.calls, 1 + 2);
      EXPECT_LT(error_of(chain, Scheme::central, by_effect), 2e-9);
    }
  }
}

TEST(Noise, IsFoundBeneathASteepTrend) {
  Random random(2);
  Vector samples(12);
  for (double t = 0; double& sample : samples) sample = std::pow(++t, 3) + 1e-6 * random.normal();
  EXPECT_GT(noise_level(samples), 0.3e-6);
  EXPECT_LT(noise_level(samples), 4e-6);
}

}  // namespace
}  // namespace talweg::differences
