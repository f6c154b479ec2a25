// Starting values: a multistart search on a small sample of the rows, checked on larger samples and
// repeated there if it is in doubt.
#include "start/starts.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "core/budget.hpp"
#include "core/interrupt.hpp"
#include "start/canonical.hpp"
#include "start/greedy.hpp"
#include "start/minima.hpp"
#include "start/poles.hpp"
#include "start/sample.hpp"
#include "start/structure.hpp"
#include "start/trajectories.hpp"

namespace talweg::start {
namespace {

constexpr std::size_t rows_per_parameter = 24;
constexpr std::size_t sample_growth = 8;
constexpr std::size_t largest_sample = 32'768;

// Whether the model and each of its terms are significant, and it shows no misfit.
bool is_convincing(const Candidate& minimum, Trials& trials, const Separation& model) {
  const FitProblem& sample = trials.sample();
  const double variance = minimum.cost / static_cast<double>(sample.rows.count);
  return sample.data_spread - minimum.cost > 2 * significant * significant * variance &&
         (model.terms.size() < 2 ||
          std::ranges::min(trials.significance(minimum.point, model.terms)) > significant) &&
         misfit_at(sample, minimum.point, minimum.cost) == Misfit::none;
}

// In the units of Trials::work: some tens of milliseconds, and more for many terms. The first
// search must get somewhere even if the model is slow and cannot be sampled.
double work_limit(const Trials& trials, const Separation& model, bool is_first) {
  const auto terms = static_cast<double>(model.terms.size());
  const double usual = 3e7 * std::clamp(terms * terms / 6, 1.0, 20.0);
  return is_first ? std::clamp(3000 * trials.projection_work(), usual, 2e9) : usual;
}

// Makes independent attempts on one sample, until several of them end at the lowest minimum.
class Multistart {
 public:
  /// It adds to `minima`, which are distinct and lowest first.
  Multistart(Trials& trials, const Separation& model, const SearchSettings& settings,
             std::size_t all_rows, std::vector<Candidate>& minima)
      : trials_(trials),
        model_(model),
        settings_(settings),
        all_rows_(all_rows),
        effort_(settings.effort),
        greedy_(trials, model, settings, all_rows,
                static_cast<double>(effort_) * work_limit(trials, model, minima.empty())),
        minima_(minima) {}

  void run() {
    for (std::size_t round = 0; round == 0 || !may_stop(round); ++round) {
      // Now and then a minimum that is found again has every move tried on it again.
      record(greedy_.attempt(round, agreeing_ % 3 == 0 ? unknown : minima_[0].cost));
    }
    if (!minima_.empty()) {
      search_without_poles();
      search_with_even_weights();
    }
    for (std::size_t i = 0; !minima_.empty() && i < minima_[0].point.size(); ++i) try_other_sign(i);
    minima_.resize(std::min(minima_.size(), most_minima));
  }

 private:
  bool may_stop(std::size_t rounds) {
    constexpr std::size_t most_rounds = 40;
    if (greedy_.is_spent() || rounds >= most_rounds * effort_) return true;
    if (minima_.empty()) return false;
    if (model_.terms.empty() || trials_.is_exact(minima_[0].cost)) return true;
    const std::size_t needed = effort_ * (greedy_.proposer().dilution() > 1 ? 4 : 3);
    if (agreeing_ < needed) return false;
    // Many starts can run off to the same limit of the model, which is seldom its best fit.
    return agreeing_ >= 3 * needed ||
           (trials_.is_determined(minima_[0].point) && is_convincing(minima_[0], trials_, model_));
  }

  // Attempts on an easier form of the sample, each finished on the sample itself, for as long as
  // the lowest minimum is in doubt.
  void search_easier(const FitProblem& easier, const FitProblem* with_poles,
                     const auto& is_in_doubt) {
    constexpr std::size_t most_rounds = 24;
    constexpr std::size_t enough_agreeing = 6;
    Trials trials(easier);
    GreedySearch search(trials, model_, settings_, all_rows_,
                        static_cast<double>(effort_) * work_limit(trials, model_, false),
                        with_poles);
    agreeing_ = 0;
    for (std::size_t round = 0; round < most_rounds * effort_ && !search.is_spent(); ++round) {
      Candidate found = search.attempt(round, unknown);
      if (std::isfinite(found.cost)) record(greedy_.finished(std::move(found)));
      if (agreeing_ >= enough_agreeing * effort_ || !is_in_doubt()) return;
    }
  }

  void search_without_poles() {
    const FitProblem& sample = trials_.sample();
    const std::vector<NodeId> poles = movable_poles(*sample.prepared);
    const auto is_in_doubt = [&] { return may_miss_a_pole(minima_[0], trials_); };
    if (poles.empty() || !is_in_doubt()) return;
    record(greedy_.finished(past_extreme_rows(sample, minima_[0])));
    search_easier(cleared_of_poles(sample, poles), &sample, is_in_doubt);
  }

  // A model that still lacks terms bends to meet a few heavy rows, and leads every attempt astray.
  void search_with_even_weights() {
    const FitProblem& sample = trials_.sample();
    const auto is_in_doubt = [&] {
      return misfit_at(sample, minima_[0].point, minima_[0].cost) != Misfit::none;
    };
    if (model_.terms.empty() || !sample.noise().column() || !is_in_doubt()) return;
    if (const std::optional<FitProblem> even = with_capped_weights(sample))
      search_easier(*even, nullptr, is_in_doubt);
  }

  // A divisor that has run off to infinity may fit best with the other sign, which no descent can
  // reach. Bisection brings it in from that side, to where it just begins to show.
  void try_other_sign(std::size_t i) {
    constexpr double least_visible = 1e-3;
    const FitProblem& sample = trials_.sample();
    const Candidate& best = minima_[0];
    const auto moved_by = [&](double decades) {
      Candidate other = best;
      other.point[i] =
          std::clamp(-best.point[i] * std::pow(10, -decades), sample.lower[i], sample.upper[i]);
      trials_.project(other, {});
      return other;
    };
    const auto shows = [&](double decades) {
      return !(std::abs(moved_by(decades).cost - best.cost) <= least_visible * best.cost);
    };
    if (sample.prepared->linear[i] != 0 || shows(1) || shows(0)) return;
    double hidden = 1;
    double shown = std::numeric_limits<double>::max_exponent10;
    while (shown - hidden > std::log10(2)) {
      const double middle = (hidden + shown) / 2;
      (shows(middle) ? shown : hidden) = middle;
    }
    Candidate other = moved_by(shown);
    if (other.cost < best.cost) record(greedy_.finished(std::move(other)));
  }

  void record(Candidate found) {
    record_minimum(
        std::move(found),
        [&](double cost, double other) { return trials_.is_lower(cost, other, same_minimum); },
        std::bind_front(&Multistart::is_preferred, this), minima_, agreeing_);
  }

  // Of two equal fits, the one of lower frequency; or else the one that is better converged.
  bool is_preferred(const Candidate& one, const Candidate& other) {
    constexpr double same_frequency = 0.01;
    const double angle = greedy_.proposer().swept_angle(one.point);
    const double other_angle = greedy_.proposer().swept_angle(other.point);
    if (std::abs(angle - other_angle) > same_frequency * other_angle) return angle < other_angle;
    return trials_.is_lower(one.cost, other.cost, 1e-3 * same_minimum);
  }

  Trials& trials_;
  const Separation& model_;
  const SearchSettings& settings_;
  std::size_t all_rows_;
  std::size_t effort_;
  GreedySearch greedy_;
  std::vector<Candidate>& minima_;
  /// The rounds that ended at the lowest minimum.
  std::size_t agreeing_ = 0;
};

// Refits the minima of a smaller sample, and drops those that were far behind the best.
void carry_over(std::vector<Candidate>& minima, Trials& trials, const Indices& jumps) {
  constexpr double far_behind = 1.2;
  if (minima.empty()) return;
  const double cutoff = far_behind * minima[0].cost;
  std::erase_if(minima, [&](const Candidate& minimum) { return minimum.cost > cutoff; });
  for (Candidate& minimum : minima) {
    trials.descend_past_jumps(minimum, jumps, {}, 20, 1e-3);
    trials.slide_jumps(minimum, jumps);
  }
  std::erase_if(minima, [](const Candidate& minimum) { return !std::isfinite(minimum.cost); });
  std::ranges::stable_sort(minima, {}, &Candidate::cost);
}

std::vector<std::vector<double>> search_samples(const FitProblem& problem,
                                                const SearchSettings& settings) {
  assert(settings.given.size() == problem.lower.size() && settings.effort > 0);
  if (problem.prepared->dynamics) return find_trajectory_starts(problem, settings);
  const std::size_t all_rows = problem.rows.count;
  std::size_t wanted = std::max(smallest_sample, rows_per_parameter * problem.lower.size());
  const Sampler sampler(problem);
  FitProblem sample = sampler.draw(wanted);
  const Separation model = separate(sample);
  // The solver cannot move a jump that has no slope, so it must be placed among all of the rows.
  Indices slopeless = model.jumps;
  std::erase_if(slopeless, [&](std::size_t i) {
    return !sample.prepared->callback && sample.prepared->folded[i] != Graph::zero;
  });
  const std::size_t enough = slopeless.empty() ? std::min(all_rows, largest_sample) : all_rows;
  for (std::vector<Candidate> minima;; sample = sampler.draw(wanted *= sample_growth)) {
    Trials trials(sample);
    carry_over(minima, trials, sample.rows.count < largest_sample ? model.jumps : slopeless);
    // A smaller sample can have missed a narrow peak, a faint one or a fast wave.
    if (minima.empty() ||
        (sample.rows.count <= 2 * largest_sample && !is_convincing(minima[0], trials, model)))
      Multistart(trials, model, settings, all_rows, minima).run();
    if (sample.rows.count < enough && !interrupted()) continue;
    std::vector<std::vector<double>> starts;
    starts.reserve(minima.size());
    for (Candidate& minimum : minima)
      starts.push_back(canonical_minimum(std::move(minimum), trials, model.terms));
    return starts;
  }
}

}  // namespace

std::vector<std::vector<double>> find_starts(const FitProblem& problem, SearchSettings settings) {
  return within_half_of_budget([&] { return search_samples(problem, settings); });
}

}  // namespace talweg::start
