// The names of shapes and baselines, and the checks on options.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "peaks/search.hpp"
#include "peaks/shape_choice.hpp"

namespace talweg {
namespace {

using peak_search::highest_degree;

constexpr std::size_t most_intervals = 200;

void check_shared(const PeaksOptions& options) {
  const auto suits = [&](PeakShape shape) { return peak_search::can_share(options.share, shape); };
  if (options.shape ? suits(*options.shape) : std::ranges::any_of(peak_search::usual_shapes, suits))
    return;
  fail(
      "{} peaks cannot share {}. Any shape has fwhm; a pseudo-voigt has eta, a voigt gaussian_fwhm "
      "and lorentzian_fwhm, an emg gaussian_fwhm and tau, a pearson7 exponent, and a fano or a "
      "doniach-sunjic asymmetry",
      options.shape ? to_string(*options.shape) : "the", list_in_words(options.share));
}

void check_positions(const PeaksOptions& options, Interval ends) {
  const std::size_t placed = options.at.size() * (options.doublet ? 2 : 1);
  const std::size_t most = options.count.value_or(peak_search::most_peaks);
  if (placed > most) {
    fail("the positions place {}, but the {} is {}", count_of(placed, "peak"),
         options.count ? "count" : "limit", most);
  }
  for (const double at : options.at) {
    if (!(at >= ends.lower && at <= ends.upper))
      fail("a peak cannot be placed at {}: x runs from {:.7g} to {:.7g}", at, ends.lower,
           ends.upper);
    if (std::ranges::count(options.at, at) > 1) fail("the position {} is given twice", at);
  }
}

void check_partner_widths(const PeaksOptions& options) {
  if (!options.doublet) fail("only the partners of a doublet can have their own widths");
  for (const std::string& name : options.share) {
    if (name.ends_with("fwhm") && (name != "gaussian_fwhm" || options.shape != PeakShape::voigt))
      fail("partners cannot both have their own widths and share {}", name);
  }
}

void check_doublet(const Doublet& doublet, std::optional<std::size_t> count, double extent) {
  if (!std::isfinite(doublet.splitting) || doublet.splitting == 0)
    fail("a doublet's splitting must be a number other than 0, but is {}", doublet.splitting);
  if (std::abs(doublet.splitting) >= extent)
    fail("a doublet's splitting is {}, but x spans only {:.7g}", doublet.splitting, extent);
  if (doublet.ratio && !(*doublet.ratio > 0 && *doublet.ratio < infinity))
    fail("a doublet's ratio of heights must be positive, but is {}", *doublet.ratio);
  if (count && *count % 2 != 0)
    fail("a doublet counts as two peaks, so the count cannot be {}", *count);
}

std::size_t coefficient_count(const Baseline& baseline) {
  if (baseline.kind == Baseline::polynomial && baseline.order > highest_degree) {
    fail("a polynomial baseline's degree is at most {}, but is {}; try a spline", highest_degree,
         baseline.order);
  }
  if (baseline.kind == Baseline::spline && baseline.order > most_intervals)
    fail("a spline baseline has at most {} intervals, but has {}", most_intervals, baseline.order);
  return peak_search::curve_count({baseline}) + (baseline.kind >= Baseline::shirley ? 1 : 0);
}

}  // namespace

void peak_search::check_options(const PeaksOptions& options, const Spectrum& spectrum) {
  check_ranges(options);
  const std::size_t rows = spectrum.size();
  if (!options.fit.by.empty() || !options.fit.share.empty())
    fail("peaks fits one spectrum at a time; choose a group's rows with a condition");
  if (!options.fit.test.empty() || !options.fit.versus.empty())
    fail("peaks tests no hypotheses and compares no models; give its formula to fit");
  if (!options.fit.start.ordered.empty()) fail("starts for peaks need names, such as center1");
  if (spectrum.extent() == 0) fail("only one x is left once the clipped rows are left out");
  check_shared(options);
  if (options.doublet) check_doublet(*options.doublet, options.count, spectrum.extent());
  if (options.partner_widths) check_partner_widths(options);
  if (options.count > most_peaks)
    fail("the count is {}; the limit is {} peaks", *options.count, most_peaks);
  check_positions(options, spectrum.ends());
  const std::size_t count = options.count.value_or(options.at.size() * (options.doublet ? 2 : 1));
  const std::size_t needed = count / (options.doublet ? 2 : 1) *
                                 facts_of(options.shape.value_or(PeakShape::gaussian)).size() +
                             (options.baseline ? coefficient_count(*options.baseline) : 1);
  if (rows < needed) {
    fail("too few rows: {} for the {} of {} and the baseline", rows, count_of(needed, "parameter"),
         count_of(count, "peak"));
  }
}

std::string_view to_string(PeakShape shape) { return peak_search::facts_of(shape).name; }

std::string to_string(const Baseline& baseline) {
  if (baseline.kind == Baseline::none) return "none";
  if (baseline.kind == Baseline::shirley) return "shirley";
  if (baseline.kind == Baseline::anchored_shirley) return "anchored-shirley";
  if (baseline.kind == Baseline::tougaard) return "tougaard";
  if (baseline.kind == Baseline::spline)
    return baseline.order == 0 ? "spline" : fmt::format("spline:{}", baseline.order);
  if (baseline.order > 1) return fmt::format("poly:{}", baseline.order);
  return baseline.order == 0 ? "constant" : "linear";
}

PeakShape shape_named(std::string_view name) {
  std::vector<std::string> known;
  for (const peak_search::ShapeFacts& facts : peak_search::all_shapes()) {
    if (equal_ignoring_case(name, facts.name) || equal_ignoring_case(name, facts.function))
      return static_cast<PeakShape>(known.size());
    known.emplace_back(facts.name);
  }
  fail("there is no shape '{}'; the shapes are {}{}", name, list_in_words(known),
       suggestion(name, known));
}

Baseline baseline_named(std::string_view name) {
  std::vector<std::string> known;
  for (const Baseline plain : {Baseline{Baseline::none},
                               {Baseline::polynomial, 0},
                               {Baseline::polynomial, 1},
                               {Baseline::spline},
                               {Baseline::shirley},
                               {Baseline::anchored_shirley},
                               {Baseline::tougaard}}) {
    if (equal_ignoring_case(name, known.emplace_back(to_string(plain)))) return plain;
  }
  const std::vector<std::string> parts = split(lower_case(name), ':');
  if (parts.size() == 2 && (parts[0] == "poly" || parts[0] == "spline")) {
    const double order = to_number(parts[1]).value_or(-1);
    const int least = parts[0] == "poly" ? 0 : 1;
    if (!(order >= least && order < 1e9) || order != std::floor(order))
      fail("the baseline '{}' needs a whole number, {} or more, after the colon", name, least);
    return {least == 0 ? Baseline::polynomial : Baseline::spline, static_cast<std::size_t>(order)};
  }
  known.insert(known.begin() + 3, "poly:N");
  known.insert(known.begin() + 5, "spline:N");
  fail("there is no baseline '{}'; the baselines are {}{}", name, list_in_words(known),
       suggestion(name, known));
}

PeakDirection direction_named(std::string_view name) {
  constexpr std::array<std::string_view, 3> names = {"up", "down", "both"};
  return static_cast<PeakDirection>(choice_named(name, names, "there is no direction"));
}

}  // namespace talweg
