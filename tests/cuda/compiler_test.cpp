#include "cuda/compiler.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "batch/gather.hpp"
#include "cuda/source.hpp"
#include "expr/operations.hpp"

namespace talweg::cuda {
namespace {

constexpr Target hopper = {.architecture = 90, .newest_cuda = 14};

std::string source_for(const std::string& formula, std::size_t points, bool float32,
                       const FitOptions& options = {}) {
  std::vector<double> x(points);
  std::iota(x.begin(), x.end(), 1);
  const std::vector<std::uint16_t> curves(2 * points, 1);
  const BatchData data = {.points = points, .columns = {{"x", x}}, .response = curves};
  const batch::Plan plan(formula, data, options);
  batch::Gatherer gatherer(plan);
  FitBlock& block = gatherer.gather(plan.part_of(data), std::array<std::size_t, 2>{0, 1});
  block.float32 = float32;
  return kernel_source(plan.task, block);
}

std::string every_function() {
  std::string formula = "where(x < a or x == 2 and x != a, a, x^a)";
  for (std::size_t index = 0; index < elementwise_count; ++index) {
    const Operation& operation = describe(static_cast<Op>(index));
    if (!operation.symbol.empty() || operation.arity > 2 || operation.name == "norm") continue;
    formula += " + " + std::string(operation.name) + (operation.arity == 1 ? "(a*x)" : "(2, a*x)");
  }
  return formula;
}

class Nvrtc : public testing::Test {
  void SetUp() override {
    if (!has_compiler(hopper)) GTEST_SKIP() << "NVRTC is not installed";
  }
};

TEST_F(Nvrtc, CompilesAThreadToEachFit) {
  const std::string source = source_for("a*exp(-(x - m)^2/(2*s^2)) + c", 49, false);
  EXPECT_TRUE(compile_image(source, hopper).starts_with("\177ELF"));
}

TEST_F(Nvrtc, CompilesAWarpToEachFitInSinglePrecision) {
  const FitOptions options = {.ties = {{"b", "2*k"}}, .loss = Loss::poisson};
  const std::string source = source_for("a*exp(-k*x) + b", 4096, true, options);
  EXPECT_TRUE(compile_image(source, hopper).starts_with("\177ELF"));
}

TEST_F(Nvrtc, CompilesARobustLossThatFindsItsScale) {
  const std::string source = source_for("a*exp(-k*x)", 200, true, {.loss = Loss::cauchy});
  EXPECT_NE(compile_image(source, {990, 14}).find(".entry talweg_run"), std::string::npos);
}

// A GPU that the compiler does not know gets PTX, which is also much quicker to make.
TEST_F(Nvrtc, CompilesEveryOperationForAGpuNewerThanItself) {
  for (const bool float32 : {false, true}) {
    const std::string image = compile_image(source_for(every_function(), 8, float32), {990, 14});
    EXPECT_NE(image.find(".entry talweg_run"), std::string::npos);
  }
}

TEST_F(Nvrtc, CompilesTheKernelThatKeepsMaps) {
  EXPECT_TRUE(compile_image(keeping_source(), hopper).starts_with("\177ELF"));
}

TEST(GpuSource, HoldsNoneOfTheUsersText) {
  EXPECT_EQ(source_for("`odd name`*exp(-rate*x)", 8, false), source_for("a*exp(-k*x)", 8, false));
}

}  // namespace
}  // namespace talweg::cuda
