// Names and numbers in text.
#include "core/text.hpp"

#include <gtest/gtest.h>

#include "core/printable.hpp"

namespace talweg {

TEST(Text, IsPrintableAsUtf8OrElseAsEscapes) {
  EXPECT_EQ(printable("µ€𝄞"), "µ€𝄞");
  EXPECT_EQ(printable("\xB5m\x1B"), R"(\xB5m )");
  EXPECT_EQ(printable("\xE2\x82"), R"(\xE2\x82)");          // Cut short.
  EXPECT_EQ(printable("\xC0\xAF"), R"(\xC0\xAF)");          // Longer than it need be.
  EXPECT_EQ(printable("\xED\xA0\x80"), R"(\xED\xA0\x80)");  // A surrogate.
  EXPECT_EQ(printable("\xC2\x9B"), R"(\xC2\x9B)");          // A control code.
}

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
