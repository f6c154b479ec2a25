// Folding and factoring many columns, against plain loops in extended precision.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/random.hpp"
#include "eval/fold.hpp"
#include "eval/wide_triangle.hpp"
#include "kernel/triangle.hpp"

namespace talweg {
namespace {

constexpr std::size_t wide_rows = 701;

// Random columns, each of which fades to nothing over about `reach` rows.
std::vector<double> fading_columns(std::size_t columns, double reach) {
  Random random(columns);
  std::vector<double> entries;
  for (std::size_t j = 0; j < columns; ++j) {
    const double centre = static_cast<double>(j * wide_rows) / static_cast<double>(columns);
    for (std::size_t row = 0; row < wide_rows; ++row) {
      const double distance = (static_cast<double>(row) - centre) / reach;
      entries.push_back(random.normal() * std::exp(-distance * distance));
    }
  }
  return entries;
}

std::vector<double> gram_of(const std::vector<double>& entries, std::size_t columns) {
  std::vector<double> gram(triangle_size(columns));
  fold_stored(Fold::gram, entries.data(), wide_rows, columns, 1, wide_rows, gram);
  return gram;
}

template <class Check>
void for_wide_cases(Check check) {
  for (const SimdTarget target : {SimdTarget::portable, SimdTarget::avx2, SimdTarget::avx512}) {
    if (target > best_simd_target()) continue;
    use_simd_target(target);
    for (const std::size_t columns : {17, 25, 49, 64, 65, 66, 103}) {
      for (const double reach : {4.0, 1e9}) check(columns, fading_columns(columns, reach));
    }
  }
}

TEST(WideFold, GivesEveryProductOfBandedAndOfDenseColumns) {
  for_wide_cases([](std::size_t columns, const std::vector<double>& entries) {
    const std::vector<double> gram = gram_of(entries, columns);
    for (std::size_t j = 0; j < columns; ++j) {
      for (std::size_t i = 0; i <= j; ++i) {
        long double expected = 0;
        for (std::size_t row = 0; row < wide_rows; ++row)
          expected += entries[i * wide_rows + row] * entries[j * wide_rows + row];
        ASSERT_NEAR(gram[packed(i, j)], expected, 1e-11) << columns << " columns";
      }
    }
  });
}

TEST(WideFold, GivesTheEdgesOfTheWhole) {
  for_wide_cases([](std::size_t columns, const std::vector<double>& entries) {
    const std::vector<double> gram = gram_of(entries, columns);
    std::vector<double> edges(gram.size());
    fold_stored(Fold::edges, entries.data(), wide_rows, columns, 1, wide_rows, edges);
    for (std::size_t j = 0; j < columns; ++j) {
      ASSERT_NEAR(edges[packed(j, j)], gram[packed(j, j)], 1e-11);
      ASSERT_NEAR(edges[packed(j, columns - 1)], gram[packed(j, columns - 1)], 1e-11);
    }
  });
}

TEST(WideFold, KeepsANaNInAColumnThatIsOtherwiseZeroThere) {
  std::vector<double> entries = fading_columns(80, 4);
  entries[wide_rows - 1] = NAN;
  EXPECT_TRUE(std::isnan(gram_of(entries, 80)[0]));
}

TEST(WideTriangle, HasTheFactorsAndTheInverseThatPlainLoopsFind) {
  for_wide_cases([](std::size_t columns, const std::vector<double>& entries) {
    std::vector<double> found = gram_of(entries, columns);
    std::vector<long double> expected(found.begin(), found.end());
    const auto size = static_cast<int>(columns);
    EXPECT_NEAR(factorize(size, WideTriangle{found.data()}, 1e-14),
                factorize(size, expected, 1e-14L), 1e-12);
    invert_unit_factor<double>(size, WideTriangle{found.data()});
    invert_unit_factor<long double>(size, expected);
    for (std::size_t k = 0; k < found.size(); ++k)
      ASSERT_NEAR(found[k], expected[k], 1e-11 * (1 + std::abs(found[k]))) << columns << " columns";
  });
}

}  // namespace
}  // namespace talweg
