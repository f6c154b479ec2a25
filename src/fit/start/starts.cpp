// Starting values: a search on a small sample, checked on larger ones and repeated there if need
// be.
#include "fit/start/starts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/interrupt.hpp"
#include "fit/start/sample.hpp"
#include "fit/start/structure.hpp"
#include "fit/start/tidy.hpp"

namespace talweg::start {
namespace {

constexpr std::size_t sample_growth = 8;
constexpr std::size_t largest_sample = 32'768;

// Refits the minima of a smaller sample, and drops those that were far behind the best.
void carry_over(std::vector<Candidate>& minima, Trials& trials) {
  if (minima.empty()) return;
  const double cutoff = 1.2 * minima[0].cost;
  std::erase_if(minima, [&](const Candidate& minimum) { return minimum.cost > cutoff; });
  for (Candidate& minimum : minima) trials.descend(minimum, {}, 20, 1e-3);
  std::erase_if(minima, [](const Candidate& minimum) { return !std::isfinite(minimum.cost); });
  std::ranges::stable_sort(minima, {}, &Candidate::cost);
}

// A small sample can miss a narrow peak, a faint one or a fast wave.
bool is_doubtful(const std::vector<Candidate>& minima, const FitProblem& sample) {
  return minima.empty() || minima[0].cost > 0.5 * sample.data_spread ||
         shows_structure(sample, minima[0].point);
}

// Least squares lets a model go negative, where counts have no likelihood. This fits it to counts
// that are raised a little, and then more, until it does not.
void make_positive(Candidate& candidate, const FitProblem& problem, const FitProblem& sample) {
  FitProblem raised = draw_sample(problem, sample.prepared, sample.rows.count);
  std::vector<double> counts(raised.response().begin(), raised.response().end());
  raised.rows.columns[raised.prepared->response_column] = counts.data();
  Trials trials(raised);
  Misfit misfit(problem);
  std::vector<double> residuals(problem.rows.count);
  const double mean =
      std::reduce(counts.begin(), counts.end()) / static_cast<double>(counts.size());
  Candidate trial = candidate;
  for (int tries = 0; tries < 12; ++tries) {
    // Only a model that is not positive has a weight, and so a residual, of zero.
    misfit.write(trial.point, 0, residuals);
    if (std::ranges::all_of(residuals, [](double r) { return r != 0 && std::isfinite(r); })) {
      candidate = std::move(trial);
      return;
    }
    for (double& count : counts) count += 0.01 * mean * std::exp2(tries);
    trials.project(trial, {});
  }
}

}  // namespace

std::vector<std::vector<double>> find_starts(const FitProblem& problem, SearchSettings settings) {
  settings.all_rows = problem.rows.count;
  std::size_t wanted = std::max<std::size_t>(512, 24 * problem.lower.size());
  FitProblem first = draw_sample(problem, under_squares(problem), wanted);
  if (first.prepared->callback) first.prepared = sound_out_callback(first);
  const Anatomy anatomy = dissect(first);
  Trials first_trials(first);
  std::vector<Candidate> minima = search(first_trials, anatomy, settings, {});
  for (std::size_t rows = first.rows.count;
       rows < std::min(problem.rows.count, largest_sample) && !interrupted();) {
    const FitProblem sample = draw_sample(problem, first.prepared, wanted *= sample_growth);
    rows = sample.rows.count;
    Trials trials(sample);
    carry_over(minima, trials);
    if (is_doubtful(minima, sample)) minima = search(trials, anatomy, settings, std::move(minima));
    if (rows < std::min(problem.rows.count, largest_sample)) continue;
    for (Candidate& minimum : minima) tidy(minimum, trials, anatomy);
  }
  std::vector<std::vector<double>> starts;
  for (Candidate& minimum : minima) {
    if (first.rows.count >= std::min(problem.rows.count, largest_sample))
      tidy(minimum, first_trials, anatomy);
    if (problem.prepared->loss == Loss::poisson) make_positive(minimum, problem, first);
    starts.push_back(std::move(minimum.point));
  }
  return starts;
}

}  // namespace talweg::start
