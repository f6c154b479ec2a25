// The variance is a function of the fitted curve, times a trend along x. Each is chosen among a few
// sums of terms by penalized pseudo-likelihood (Carroll and Ruppert, 1988), on the residuals of a
// weighted fit. What correlation is then left is fitted as an autoregression.
#include "peaks/noise_law.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "linalg/vectors.hpp"

namespace talweg::peak_search {
namespace {

// What a law must take off the deviance of an even variance. Whole numbers that scatter as counts
// do are taken to be counts; a law with one coefficient has no more than an even variance has.
constexpr double counts_penalty = -6;
constexpr double one_term_penalty = 4;
constexpr double two_term_penalty = 8;
constexpr double trend_penalty = 13;
constexpr double further_term_penalty = 2.5;
// In standard deviations of the first autocorrelation of white noise.
constexpr double least_correlation_score = 3.3;

using Term = std::vector<double>;

// A fit's rows. The mean of a squared residual is its variance times `kept`.
struct Sample {
  explicit Sample(const Decomposition& whole);

  [[nodiscard]] std::size_t size() const { return residual.size(); }

  const Spectrum& spectrum;
  /// These three are in units of the range of y.
  std::vector<double> residual;
  std::vector<double> curve;
  std::vector<double> signal;
  /// One less the row's leverage, roughly: each line's parameters are spread over its body.
  std::vector<double> kept;
  double unit;
  /// Added to squares and variances alike, so that neither rounding nor a variance of zero decides.
  double floor;
};

Sample::Sample(const Decomposition& whole)
    : spectrum(*whole.spectrum),
      unit(spectrum.y_range.upper - spectrum.y_range.lower),
      floor(std::pow(spectrum.least_noise / unit, 2)) {
  constexpr double body_widths = 1.1;
  constexpr double least_kept = 0.2;
  const std::size_t rows = spectrum.size();
  const double precision = linalg::norm(spectrum.precision) / std::sqrt(static_cast<double>(rows));
  residual.resize(rows);
  curve.resize(rows);
  signal.resize(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    residual[row] = whole.residual[row] / (unit * precision);
    curve[row] = whole.curve_at(row) / unit;
    signal[row] = std::abs(whole.signal[row]) / unit;
  }
  unit *= precision;
  kept.assign(rows, 1 - static_cast<double>(whole.basis->size()) / static_cast<double>(rows));
  const auto own = static_cast<double>(whole.family.parameter_count(false));
  for (const Line& line : whole.lines) {
    const RowRange body = spectrum.rows_in(whole.family.around(line, body_widths));
    for (std::size_t row = body.first; row < body.end; ++row)
      kept[row] = std::max(kept[row] - own / static_cast<double>(body.size()), least_kept);
  }
}

// The step in which y counts up from zero, or 0 if it does not.
double count_step(const Spectrum& spectrum) {
  constexpr double most_counts = 1e9;
  if (spectrum.y_range.lower < 0 ||
      std::ranges::any_of(spectrum.precision, [](double precision) { return precision != 1; }))
    return 0;
  const auto divides_all = [&](double step) {
    return spectrum.y_range.upper < most_counts * step &&
           std::ranges::all_of(
               spectrum.y,
               [&](double y) { return std::abs(std::remainder(y, step)) < 1e-3 * step; });
  };
  const double least = least_change(spectrum.y);
  return divides_all(least) ? least : divides_all(1) ? 1 : 0;
}

double lagged_mean(std::span<const double> series, std::size_t lag) {
  return linalg::dot(series.subspan(lag), series.first(series.size() - lag)) /
         static_cast<double>(series.size());
}

// The products of neighbours are judged by their own scatter, so the variance need not be even.
bool is_correlated(std::span<const double> series) {
  double sum = 0;
  double squares = 0;
  for (std::size_t row = 1; row < series.size(); ++row) {
    const double product = series[row] * series[row - 1];
    sum += product;
    squares += product * product;
  }
  return std::abs(sum) > least_correlation_score * std::sqrt(squares);
}

// Score tests, which spare most white noise the fitting of any law (Breusch and Pagan, 1979).
bool may_be_uneven(const Sample& sample) {
  constexpr double least_growth_score = 1.7;
  constexpr double least_stretch_score = 2.8;
  constexpr std::size_t stretches = 6;
  const std::size_t rows = sample.size();
  const double mean = lagged_mean(sample.residual, 0);
  std::vector<double> excess(rows);
  for (std::size_t row = 0; row < rows; ++row)
    excess[row] = (sample.residual[row] * sample.residual[row] - mean) / (mean + sample.floor);
  const auto score = [&](std::span<const double> term) {
    const double total = std::reduce(term.begin(), term.end());
    const double spread = linalg::dot(term, term) - total * total / static_cast<double>(rows);
    return linalg::dot(term, excess) / std::sqrt(2 * spread);
  };
  if (std::max(score(sample.curve), score(sample.signal)) > least_growth_score) return true;
  for (std::size_t k = 0; k < stretches; ++k) {
    const auto part = RowRange{k * rows / stretches, (k + 1) * rows / stretches}.of(excess);
    if (std::abs(std::reduce(part.begin(), part.end())) >
        least_stretch_score * std::sqrt(2 * static_cast<double>(part.size())))
      return true;
  }
  return false;
}

// Fits variances to squared residuals. Runs of rows over which the curve hardly changes are pooled.
class VarianceFit {
 public:
  /// What each residual owes to the one before is taken out, so that the squares are independent.
  VarianceFit(const Sample& sample, double correlation) : sample_(sample) {
    constexpr double slight_change = 0.15;
    constexpr double faint_signal = 1e-3;
    const std::size_t longest = sample.size() / 64 + 1;
    for (std::size_t row = 0; row < sample.size(); ++row) {
      const RowRange run = runs_.empty() ? RowRange{} : runs_.back();
      const double level = sample.signal[run.first];
      if (runs_.empty() || run.size() == longest ||
          std::abs(sample.signal[row] - level) > slight_change * (level + faint_signal)) {
        runs_.push_back({row, row});
        squares_.push_back(0);
      }
      ++runs_.back().end;
      const double owed = row > 0 ? correlation * sample.residual[row - 1] : 0;
      const double share = row > 0 ? 1 - correlation * correlation : 1;
      squares_.back() += std::pow(sample.residual[row] - owed, 2) / share + sample.floor;
    }
  }

  /// A term's share of the squares of each run.
  [[nodiscard]] Term pooled(const Term& term) const {
    Term sums(runs_.size());
    for (std::size_t run = 0; run < sums.size(); ++run)
      sums[run] = linalg::dot(runs_[run].of(term), runs_[run].of(sample_.kept));
    return sums;
  }

  /// Minus twice the log-likelihood of a variance, up to a constant.
  [[nodiscard]] double deviance(const Term& variance) const {
    const Term means = pooled(variance);
    double sum = 0;
    for (std::size_t run = 0; run < means.size(); ++run) {
      const auto rows = static_cast<double>(runs_[run].size());
      const double mean = means[run] / rows + sample_.floor;
      sum += squares_[run] / mean + rows * std::log(mean);
    }
    return sum;
  }

  /// The likeliest sum of these terms, by multiplicative updates, which keep each one positive.
  [[nodiscard]] Term best_sum(std::span<const Term> terms) const {
    constexpr int most_updates = 40;
    constexpr double settled = 0.005;
    const double total = std::reduce(squares_.begin(), squares_.end());
    std::vector<Term> parts;
    std::vector<double> factors;
    for (const Term& term : terms) {
      const Term& part = parts.emplace_back(pooled(term));
      const double size = std::reduce(part.begin(), part.end());
      factors.push_back(size > 0 ? total / size / static_cast<double>(terms.size()) : 0);
    }
    Term seen(runs_.size());
    Term expected(runs_.size());
    double change = infinity;
    for (int update = 0; update < most_updates && change > settled; ++update) {
      for (std::size_t run = 0; run < runs_.size(); ++run) {
        const auto rows = static_cast<double>(runs_[run].size());
        double mean = rows * sample_.floor;
        for (std::size_t k = 0; k < parts.size(); ++k) mean += factors[k] * parts[k][run];
        expected[run] = rows / mean;
        seen[run] = expected[run] * squares_[run] / mean;
      }
      change = 0;
      for (std::size_t k = 0; k < parts.size(); ++k) {
        if (factors[k] == 0) continue;
        const double growth = linalg::dot(parts[k], seen) / linalg::dot(parts[k], expected);
        factors[k] *= growth;
        change = std::max(change, std::abs(growth - 1));
      }
    }
    Term sum(sample_.size());
    for (std::size_t k = 0; k < terms.size(); ++k) add_multiple(terms[k], factors[k], sum.data());
    return sum;
  }

 private:
  const Sample& sample_;
  std::vector<RowRange> runs_;
  std::vector<double> squares_;
};

struct VarianceLaw {
  Term variance;
  /// The deviance and the penalty.
  double criterion = infinity;
  double penalty = 0;
  bool grows = false;
  bool drifts = false;
};

Term squares_of(Term term) {
  for (double& entry : term) entry *= entry;
  return term;
}

// Hats on even knots, each times a variance.
std::vector<Term> trend_terms(const Term& variance, std::size_t intervals) {
  std::vector<Term> terms(intervals + 1, Term(variance.size()));
  for (std::size_t row = 0; row < variance.size(); ++row) {
    const double place =
        static_cast<double>(row * intervals) / static_cast<double>(variance.size());
    const auto knot = static_cast<std::size_t>(place);
    terms[knot + 1][row] = (place - static_cast<double>(knot)) * variance[row];
    terms[knot][row] = variance[row] - terms[knot + 1][row];
  }
  return terms;
}

VarianceLaw choose_variance(const Sample& sample, double step, double correlation) {
  const VarianceFit fit(sample, correlation);
  VarianceLaw best;
  const auto offer = [&](Term variance, double penalty, bool grows, bool drifts = false) {
    const double criterion = fit.deviance(variance) + penalty;
    if (best.variance.empty() || criterion < best.criterion)
      best = {std::move(variance), criterion, penalty, grows, drifts};
  };
  const Term even(sample.size(), 1);
  offer(fit.best_sum({&even, 1}), 0, false);
  const auto offer_quadratic = [&](const Term& level) {
    const std::array terms = {even, level, squares_of(level)};
    offer(fit.best_sum(std::span(terms).first(2)), two_term_penalty, true);
    offer(fit.best_sum(terms), two_term_penalty + further_term_penalty, true);
  };
  offer_quadratic(sample.signal);
  // Growth with a sloping baseline can pass for a trend, so only this is joined with one.
  const VarianceLaw on_peaks = best;

  Term size = sample.curve;
  for (double& entry : size) entry = std::abs(entry);
  for (const Term& term : {size, squares_of(size)})
    offer(fit.best_sum({&term, 1}), one_term_penalty, true);
  for (double& entry : size) entry *= step / sample.unit;
  if (step > 0) offer(std::move(size), counts_penalty, true);

  Term rise = sample.curve;
  const double lowest = std::ranges::min(rise);
  for (double& entry : rise) entry -= lowest;
  offer_quadratic(rise);

  constexpr std::size_t rows_in_interval = 30;
  for (std::size_t intervals = 1; intervals <= 8; intervals *= 2) {
    if (intervals > 1 && intervals * rows_in_interval > sample.size()) break;
    const double penalty =
        trend_penalty + further_term_penalty * static_cast<double>(intervals - 1);
    offer(fit.best_sum(trend_terms(even, intervals)), penalty, false, true);
    if (on_peaks.grows)
      offer(fit.best_sum(trend_terms(on_peaks.variance, intervals)), on_peaks.penalty + penalty,
            true, true);
  }
  return best;
}

// The residuals over their deviations, with a mean square of about 1. A row whose variance is below
// the rounding, as in a stretch of empty bins, counts for less.
std::vector<double> standardized(const Sample& sample, const Term& variance) {
  std::vector<double> series(sample.size());
  double counted = 0;
  for (std::size_t row = 0; row < series.size(); ++row) {
    const double usable = std::max(variance[row], sample.floor);
    series[row] = sample.residual[row] / std::sqrt(usable);
    counted += variance[row] / usable;
  }
  for (double& term : series) term *= std::sqrt(static_cast<double>(series.size()) / counted);
  return series;
}

// The first autocorrelation, where it is clear.
double clear_correlation(std::span<const double> series) {
  return is_correlated(series) ? lagged_mean(series, 1) / lagged_mean(series, 0) : 0;
}

// The order is chosen by the Bayesian information criterion. Each smooth parameter of the fit has
// taken the long-run variance out of the sums of lagged products, and that is put back.
Autoregression choose_autoregression(std::span<const double> series, std::size_t parameters) {
  constexpr std::size_t highest_order = 16;
  constexpr std::size_t rows_for_lag = 20;
  const auto rows = static_cast<double>(series.size());
  std::vector<double> seen(std::clamp<std::size_t>(series.size() / rows_for_lag, 1, highest_order) +
                           1);
  for (std::size_t lag = 0; lag < seen.size(); ++lag) seen[lag] = lagged_mean(series, lag);
  std::size_t order = 1;
  double least = infinity;
  for (std::size_t lags = 1; lags < seen.size(); ++lags) {
    const double innovation = autoregression_of(std::span(seen).first(lags + 1)).innovation;
    const double criterion =
        2 * rows * std::log(innovation) + static_cast<double>(lags) * std::log(rows);
    if (criterion < least) order = lags;
    least = std::min(least, criterion);
  }
  seen.resize(order + 1);
  constexpr int corrections = 4;
  constexpr double most_lost = 0.5;
  Autoregression fitted = autoregression_of(seen);
  for (int round = 0; round < corrections; ++round) {
    const double lost = std::min(
        fitted.long_run_variance() * static_cast<double>(parameters) / rows, most_lost * seen[0]);
    std::vector<double> restored = seen;
    for (double& autocovariance : restored) autocovariance += lost;
    fitted = autoregression_of(restored);
  }
  return fitted;
}

// The same lines, refitted with these variances. Without weights, the errors that the noisy rows
// make in the parameters can outweigh the noise of the quiet ones.
Sample reweighted(const Decomposition& found, const Sample& sample, const Term& variance) {
  const double usual = lagged_mean(sample.residual, 0);
  Spectrum weighted = *found.spectrum;
  for (std::size_t row = 0; row < weighted.size(); ++row) {
    weighted.precision[row] *= std::sqrt(usual / (variance[row] + sample.floor));
    weighted.weighted_y[row] = weighted.precision[row] * weighted.y[row];
  }
  Decomposition other = found;
  other.spectrum = &weighted;
  other.make_curves();
  other.refit(brief_effort);
  for (std::size_t row = 0; row < weighted.size(); ++row)
    other.residual[row] *= found.spectrum->precision[row] / weighted.precision[row];
  other.spectrum = found.spectrum;
  return Sample(other);
}

}  // namespace

std::optional<NoiseLaw> choose_noise_law(const Decomposition& found) {
  // With fewer, a law would be less sure than the errors that it is to correct.
  constexpr std::size_t least_freedom = 20;
  const Spectrum& spectrum = *found.spectrum;
  if (spectrum.size() < found.parameter_count() + least_freedom) return {};
  std::optional<Sample> sample(std::in_place, found);
  constexpr double clear_of_rounding = 1e-12;
  const double mean_square = lagged_mean(sample->residual, 0);
  if (!(mean_square > clear_of_rounding && mean_square < infinity)) return {};
  const double step = count_step(spectrum);
  if (step == 0 && !may_be_uneven(*sample) && !is_correlated(sample->residual)) return {};

  VarianceLaw law = choose_variance(*sample, step, clear_correlation(sample->residual));
  for (int round = 0; round < 2 && (law.grows || law.drifts); ++round) {
    sample.emplace(reweighted(found, *sample, law.variance));
    law = choose_variance(*sample, step, clear_correlation(standardized(*sample, law.variance)));
  }
  NoiseLaw noise;
  std::vector<std::string> traits;
  if (law.grows) traits.emplace_back("grows with the signal");
  if (law.drifts) traits.emplace_back("varies along x");
  if (const std::vector<double> series = standardized(*sample, law.variance);
      is_correlated(series)) {
    noise.correlation = choose_autoregression(series, found.parameter_count());
    traits.emplace_back("is correlated from row to row");
  }
  if (traits.empty()) return {};
  noise.in_words = list_in_words(traits);
  noise.variance = std::move(law.variance);
  const double least = 1e-6 * sample->floor;
  for (double& variance : noise.variance)
    variance = std::max(variance, least) * sample->unit * sample->unit;
  return noise;
}

}  // namespace talweg::peak_search
