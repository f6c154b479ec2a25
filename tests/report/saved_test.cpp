// Saved results open whole, and are saved again whole.
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "talweg/error.hpp"
#include "talweg/peaks.hpp"
#include "talweg/report.hpp"
#include "talweg/train.hpp"

namespace talweg {
namespace {

std::string with_a_note(const std::string& json) { return R"({"note": [1, 2],)" + json.substr(1); }

TEST(Saved, PeaksAreKeptEvenByALoadedFit) {
  std::vector<double> x(60);
  std::vector<double> y(60);
  for (std::size_t k = 0; k < x.size(); ++k) {
    x[k] = static_cast<double>(k);
    y[k] = 5 * std::exp(-std::pow((x[k] - 25) / 4, 2)) + (k % 2 == 0 ? 0.01 : -0.01);
  }
  const PeaksResult found = peaks(x, y);
  const std::string path = testing::TempDir() + "talweg_saved_peaks.json";
  save(found, path);
  save(load_fit(path), path);
  const PeaksResult loaded = load_peaks(path);
  std::filesystem::remove(path);
  ASSERT_EQ(loaded.peaks.size(), 1U);
  EXPECT_NEAR(loaded.peaks[0].center.value, 25, 0.01);
  EXPECT_EQ(to_json(loaded), to_json(found));

  FitResult changed = fit_from_json(with_a_note(to_json(found)));
  changed.message = "Checked.";
  const std::string again = to_json(changed);
  EXPECT_NE(again.find("\"note\""), std::string::npos);
  EXPECT_EQ(peaks_from_json(again).message, "Checked.");
  EXPECT_EQ(peaks_from_json(again).peaks.size(), 1U);
}

TEST(Saved, ATrainedResultIsWrittenAsItWasRead) {
  const std::vector<double> x = {1, 2, 3, 4};
  const std::vector<double> y = {3.1, 4.9, 7.1, 8.9};
  const std::string json = to_json(train(Data{{"t", x, "s"}, {"y", y}}, {}));
  EXPECT_EQ(to_json(trained_from_json(with_a_note(json))), with_a_note(json));
  TrainResult loaded = trained_from_json(json);
  loaded.loaded_json.reset();
  EXPECT_EQ(to_json(loaded), json);
  EXPECT_THROW((void)loaded.model.predict_table(Data{{"t", x, "ms"}}), InputError);
}

}  // namespace
}  // namespace talweg
