// Names and numbers in text.
#include "core/text.hpp"

#include <gtest/gtest.h>

namespace talweg {

TEST(Text, ANumberMustFillTheWholeText) {
  EXPECT_EQ(to_number(" +1.5e3 "), 1500);
  EXPECT_FALSE(to_number("1.5x"));
  EXPECT_FALSE(to_number(""));
}

TEST(Text, SuggestsOnlyANearName) {
  const std::vector<std::string> names = {"exp", "sqrt"};
  EXPECT_EQ(suggestion("epx", names), "; did you mean 'exp'?");
  EXPECT_EQ(suggestion("banana", names), "");
}

}  // namespace talweg
