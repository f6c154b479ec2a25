// Values rounded by their errors.
#include <gtest/gtest.h>

#include "report/text.hpp"

namespace talweg::report {

TEST(Rounding, ShowsTwoDigitsOfTheErrorAndTheValueToTheSamePlace) {
  const auto shown = [](double value, double error) {
    const Rounded rounded = round_by_error(value, error);
    return rounded.value + " " + rounded.error;
  };
  EXPECT_EQ(shown(0.4763357, 0.00666746), "0.4763 0.0067");
  EXPECT_EQ(shown(2440003616.2363, 32.2571), "2440003616 32");
  EXPECT_EQ(shown(1.20473e-12, 7.76781e-15), "1.2047e-12 0.0078e-12");
  EXPECT_EQ(shown(1.2345, 0.0996), "1.23 0.10");
  EXPECT_EQ(shown(-6e-19, 0.004877), "0.0000 0.0049");
  EXPECT_EQ(shown(1.5, unknown), "1.5 ");
}

}  // namespace talweg::report
