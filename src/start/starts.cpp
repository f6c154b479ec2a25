// Starting values: a search on a small sample, checked on larger ones and repeated there if need
// be.
#include "start/starts.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "start/jumps.hpp"
#include "start/sample.hpp"
#include "start/tidy.hpp"

namespace talweg::start {
namespace {

constexpr std::size_t sample_growth = 8;
constexpr std::size_t largest_sample = 32'768;

// Refits the minima of a smaller sample, and drops those that were far behind the best.
void carry_over(std::vector<Candidate>& minima, Trials& trials, const Indices& jumps) {
  if (minima.empty()) return;
  const double cutoff = 1.2 * minima[0].cost;
  std::erase_if(minima, [&](const Candidate& minimum) { return minimum.cost > cutoff; });
  for (Candidate& minimum : minima) {
    descend_past_jumps(minimum, trials, jumps, {}, 20, 1e-3);
    slide_jumps(minimum, trials, jumps);
  }
  std::erase_if(minima, [](const Candidate& minimum) { return !std::isfinite(minimum.cost); });
  std::ranges::stable_sort(minima, {}, &Candidate::cost);
}

}  // namespace

std::vector<std::vector<double>> find_starts(const FitProblem& problem, SearchSettings settings) {
  settings.all_rows = problem.rows.count;
  std::size_t wanted = std::max(smallest_sample, 24 * problem.lower.size());
  const Sampler sampler(problem);
  FitProblem sample = sampler.draw(wanted);
  const Anatomy anatomy = dissect(sample);
  // The solver cannot move a jump that has no slope, so it must be placed among all of the rows.
  Indices slopeless = anatomy.jumps;
  std::erase_if(slopeless, [&](std::size_t i) {
    return !sample.prepared->callback && sample.prepared->folded[i] != Graph::zero;
  });
  const std::size_t enough =
      slopeless.empty() ? std::min(problem.rows.count, largest_sample) : problem.rows.count;
  std::vector<Candidate> minima;
  while (true) {
    Trials trials(sample);
    carry_over(minima, trials, sample.rows.count < largest_sample ? anatomy.jumps : slopeless);
    // A smaller sample can have missed a narrow peak, a faint one or a fast wave.
    if (minima.empty() ||
        (sample.rows.count <= 2 * largest_sample && !is_convincing(minima[0], trials, anatomy)))
      minima = search(trials, anatomy, settings, std::move(minima));
    if (sample.rows.count >= enough || interrupted()) {
      for (Candidate& minimum : minima) tidy(minimum, trials, anatomy);
      break;
    }
    sample = sampler.draw(wanted *= sample_growth);
  }
  std::vector<std::vector<double>> starts;
  starts.reserve(minima.size());
  for (Candidate& minimum : minima) starts.push_back(std::move(minimum.point));
  return starts;
}

}  // namespace talweg::start
