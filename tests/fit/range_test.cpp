// A range of rows, as numbers and as dates.
#include <gtest/gtest.h>

#include "talweg/error.hpp"
#include "talweg/fit.hpp"
#include "talweg/read.hpp"

namespace talweg {
namespace {

TEST(Range, TakesNumbersInEveryWayThatAnOptionalIntervalDoes) {
  FitOptions options = {.range = {{1, 8}}};
  EXPECT_EQ(options.range->upper, 8);
  options.range = {.lower = 2};
  const std::optional<Interval> copy = options.range;
  EXPECT_EQ(copy.value_or(Interval{}).lower, 2);
  options.range = {};
  EXPECT_FALSE(options.range);
  options.range = copy;
  EXPECT_TRUE(options.range);
}

TEST(Range, ADateAloneIsItsWholeDay) {
  const Table table = read_bytes(
      "x,y\n2024-01-01 23:59:59,1\n2024-01-02 00:00:00,2\n2024-01-02 23:59:59,4\n"
      "2024-01-03 00:00:00,8\n");
  EXPECT_NEAR(fit("c", table, {.range = {"2024-01-02", "2024-01-02"}})["c"].value, 3, 1e-9);
  EXPECT_EQ(fit("c", table, {.range = {"2024-01-02", ""}}).points, 3U);
  EXPECT_THROW(Range("yesterday", ""), InputError);
}

}  // namespace
}  // namespace talweg
