// The pictures of a spectrum's peaks.
#include <fmt/format.h>

#include <algorithm>

#include "peaks/curves.hpp"
#include "report/figure/album.hpp"
#include "report/figure/fit_panels.hpp"
#include "report/figure/scale.hpp"

namespace talweg {
namespace {

picture::Parts peak_parts(const PeaksResult& result, std::span<const double> x,
                          std::span<const double> total) {
  if (result.peaks.empty()) return {};
  picture::Parts parts = {.baseline = {total.begin(), total.end()}};
  for (std::size_t k = 0; k < result.peaks.size(); ++k) {
    std::vector<double> values = result.peak_curve(k, x);
    std::ranges::transform(parts.baseline, values, parts.baseline.begin(), std::minus());
    parts.terms.push_back(
        {fmt::format("peak {} at {}", k + 1, picture::number_text(result.peaks[k].center.value, 5)),
         std::move(values)});
  }
  if (result.baseline.kind == Baseline::none) parts.baseline.clear();
  return parts;
}

Page peaks_page(const PeaksResult& result, std::string_view source) {
  using picture::with_error;
  Page page = picture::fit_page(
      result, source.empty() ? "Peaks" : fmt::format("Peaks of {}", source), to_text(result));
  page.subject =
      fmt::format("shape: {}, baseline: {}", to_string(result.shape), to_string(result.baseline));
  page.verdict += " " + result.criterion;
  Page::Section table = {"Peaks", {{"Peak", "Centre", "Height", "FWHM", "Area"}}};
  for (const Peak& peak : result.peaks) {
    table.rows.push_back({std::to_string(table.rows.size()), with_error(peak.center),
                          with_error(peak.height), with_error(peak.fwhm), with_error(peak.area)});
  }
  page.tables.insert(page.tables.begin(), std::move(table));
  return page;
}

}  // namespace

Album album(const Data& data, const FitOptions& options, const PeaksResult& result) {
  FitOptions refit = refit_options(result, options);
  const auto draw = [data, refit, &result](const FigureOptions& look) {
    const Model model(result.model);
    picture::FitScene scene = {model, {&data, 1}, refit, result};
    scene.parts = [&](const FitResult&, auto x, auto total) {
      return peak_parts(result, x, total);
    };
    if (result.peaks.empty())
      scene.x = peak_curves_table(data, {.fit = refit}, result).columns[0].values;
    return picture::fit_figure(scene, look);
  };
  Album pictures = {{{"fit", draw}},
                    [source = data.source, &result] { return peaks_page(result, source); }};
  refit.intervals = Intervals::profile;
  picture::add_uncertainty(pictures, result,
                           [data, refit, &result] { return fit(result.model, data, refit); });
  return pictures;
}

}  // namespace talweg
