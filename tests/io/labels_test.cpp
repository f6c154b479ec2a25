// Labels such as 1.1 and 1.10 stay apart in a table that was read, although its column is numbers.
#include "io/reading.hpp"
#include "talweg/fit.hpp"

namespace talweg::io {
namespace {

const char* const two_runs = "v,x,y\n1.1,1,1\n1.1,2,2\n1.10,1,3\n1.10,2,6\n";

TEST(Labels, ThatSpellOneNumberMakeTwoGroups) {
  const Table table = parsed(two_runs);
  EXPECT_EQ(table.columns[0].values, Values(4, 1.1));
  const FitResult result = fit("a*x", table, {.by = "v"});
  ASSERT_EQ(result.groups.size(), 2U);
  EXPECT_NEAR(result.group_named("1.10")["a"].value, 3, 1e-9);
  EXPECT_NEAR(result.bands(parsed("v,x\n1.10,2\n"), 0.95).value[0], 6, 1e-9);
}

TEST(Labels, InAConditionAreComparedAsTextOnlyIfQuoted) {
  const Table table = parsed(two_runs);
  EXPECT_NEAR(fit("a*x", table, {.where = "v == \"1.10\""})["a"].value, 3, 1e-9);
  EXPECT_NEAR(fit("a*x", table, {.where = "v != \"1.10\""})["a"].value, 1, 1e-9);
  EXPECT_NEAR(fit("a*x", table, {.where = "v == 1.10"})["a"].value, 2, 1e-9);
}

TEST(Labels, InAModelNeedTheirColumnAsText) {
  const Model model("y ~ a*x + b*x*(v == \"1.10\")");
  static_cast<void>(fit(model, parsed("v,x,y\n2,1,1\n2,2,2\n1.10,1,3\n1.10,2,6\n")));
  EXPECT_THROW(static_cast<void>(fit(model, parsed(two_runs))), InputError);
  EXPECT_NEAR(fit(model, parsed(two_runs, {.text = {"v"}}))["b"].value, 2, 1e-9);
}

}  // namespace
}  // namespace talweg::io
