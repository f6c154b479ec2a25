// Equally good twins: which is reported, and what the warning says of the other.
#include "start/twins.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/random.hpp"

namespace talweg {
namespace {

constexpr const char* oral_dose = "ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))";
constexpr const char* dose_response = "bottom + (top - bottom)/(1 + (x/mid)^slope)";

double concentration(double x) { return (std::exp(-0.1 * x) - std::exp(-1.5 * x)) * 1.5 / 0.7; }
double inhibition(double x) { return 1 + 4 / (1 + std::pow(x / 6, 3)); }

struct Series {
  explicit Series(double (*curve)(double), std::size_t groups = 1) {
    Random random(2);
    for (std::size_t k = 0; k < groups; ++k) {
      for (int row = 0; row < 40; ++row) {
        group.push_back(static_cast<double>(k));
        x.push_back(0.5 * row);
        y.push_back(curve(x.back()) + 0.005 * random.normal());
      }
    }
  }

  std::vector<double> group;
  std::vector<double> x;
  std::vector<double> y;
};

FitResult fit_to(double (*curve)(double), const char* model, const FitOptions& options = {}) {
  const Series series(curve);
  return fit(model, series.x, series.y, options);
}

TEST(Twins, RatesTradePlacesAndTheVolumeIsRescaled) {
  const Series series(concentration);
  const Data data = {{"x", series.x}, {"y", series.y}};
  // ka, V and ke; and then ka, V and the clearance, which is ke·V.
  const std::vector<double> point = {1.5, 0.6, 0.1};
  const auto twins = start::twins_of(set_up(oral_dose, data, {}), point);
  ASSERT_EQ(twins.size(), 1);
  EXPECT_NEAR(twins[0].point[1], 0.04, 1e-9);
  EXPECT_FALSE(twins[0].is_preferred);

  std::vector<double> flipped = {0.1, 0.04, 0.06};
  const char* by_clearance = "ka/(V*ka - Cl)*(exp(-Cl/V*x) - exp(-ka*x))";
  EXPECT_TRUE(start::take_preferred_branch(set_up(by_clearance, data, {}), flipped));
  EXPECT_NEAR(flipped[0], 1.5, 1e-9);
  EXPECT_NEAR(flipped[1], 0.6, 1e-9);
}

TEST(Twins, WithNoStartTheBranchIsFixedAndTheOtherIsNamed) {
  for (const Loss loss : {Loss::squares, Loss::huber}) {
    const FitResult rates = fit_to(concentration, oral_dose, {.loss = loss});
    EXPECT_NEAR(rates["ka"].value, 1.5, 0.05);
    EXPECT_TRUE(rates.warns("equivalent"));
  }
  const FitResult levels = fit_to(inhibition, dose_response);
  EXPECT_NEAR(levels["top"].value, 5, 0.05);
  const auto warning = std::ranges::find(levels.warnings, "equivalent", &Warning::code);
  ASSERT_NE(warning, levels.warnings.end());
  EXPECT_EQ(warning->parameters, (std::vector<std::string>{"bottom", "top", "slope"}));
}

TEST(Twins, AStartChoosesAndTheOtherIsStillNamed) {
  const FitResult rates =
      fit_to(concentration, oral_dose, {.start = {{"ka", 0.2}, {"ke", 0.3}, {"V", 1}}});
  EXPECT_NEAR(rates["ke"].value, 1.5, 0.05);
  EXPECT_TRUE(rates.warns("equivalent"));
  EXPECT_NEAR(fit_to(inhibition, dose_response, {.start = {{"slope", -1}}})["top"].value, 1, 0.05);
}

TEST(Twins, OneThatIsExcludedDoesNotCount) {
  for (const FitOptions& options :
       {FitOptions{.bounds = {{"ka", 0, 0.5}}}, FitOptions{.subject_to = {"ke >= ka"}},
        FitOptions{.fix = {{"V", 0.5 / 15}}}}) {
    const FitResult result = fit_to(concentration, oral_dose, options);
    EXPECT_NEAR(result["ke"].value, 1.5, 0.05);
    EXPECT_FALSE(result.warns("equivalent"));
  }
}

TEST(Twins, SignsAndLikeTermsAreNotNamed) {
  EXPECT_FALSE(fit_to(concentration, "a*exp(-k*x) + b*exp(-l*x)").warns("equivalent"));
  EXPECT_FALSE(fit_to(concentration, "a*(1 - exp(-k*x))*exp(-l*x)").warns("equivalent"));
  EXPECT_FALSE(fit_to(inhibition, "c + a/(1 + (x/mid)^slope)").warns("equivalent"));
}

TEST(Twins, AllGroupsTakeOneBranchAndTheWholeResultWarns) {
  const Series series(inhibition, 6);
  const Series doses(concentration, 6);
  const auto expect_one_branch = [](const char* model, const Series& rows, const char* name,
                                    double value, std::vector<std::string> share) {
    FitOptions options;
    options.by = "g";
    options.share = std::move(share);
    const FitResult whole =
        fit(model, Data{{"x", rows.x}, {"y", rows.y}, {"g", rows.group}}, options);
    EXPECT_TRUE(whole.warns("equivalent")) << model;
    for (const FitResult& group : whole.groups) EXPECT_NEAR(group[name].value, value, 0.05);
  };
  expect_one_branch(oral_dose, doses, "ka", 1.5, {});
  expect_one_branch(oral_dose, doses, "ka", 1.5, {"ka", "ke"});
  expect_one_branch(dose_response, series, "top", 5, {"mid"});
  expect_one_branch(dose_response, series, "top", 5, {"slope"});
}

}  // namespace
}  // namespace talweg
