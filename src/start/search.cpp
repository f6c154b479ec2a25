// Searching one sample for its lowest minima: independent attempts, until several of them agree.
#include "start/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "start/builder.hpp"
#include "start/jumps.hpp"
#include "start/structure.hpp"

namespace talweg::start {
namespace {

// Some tens of milliseconds, and more for many terms. The first search must get somewhere even if
// the model is slow and cannot be sampled.
double budget_of(const Trials& trials, const Anatomy& anatomy, std::size_t effort, bool is_first) {
  const auto terms = static_cast<double>(anatomy.terms.size());
  const double usual = 3e7 * std::clamp(terms * terms / 6, 1.0, 20.0);
  const double least = is_first ? std::min(3000 * trials.projection_work(), 2e9) : 0;
  return trials.work() + static_cast<double>(effort) * std::max(usual, least);
}

class Search {
 public:
  Search(Trials& trials, const Anatomy& anatomy, const SearchSettings& settings,
         std::vector<Candidate> known)
      : trials_(trials),
        anatomy_(anatomy),
        effort_(settings.effort),
        builder_(trials, anatomy, settings, budget_of(trials, anatomy, effort_, known.empty())),
        minima_(std::move(known)) {}

  std::vector<Candidate> run() {
    constexpr std::size_t most_kept = 4;
    for (std::size_t round = 0; round == 0 || !may_stop(round); ++round) {
      const bool explores = minima_.empty() || agreeing_ % 3 == 0;
      const Candidate built = builder_.build(round, explores ? unknown : minima_[0].cost);
      if (std::isfinite(built.cost)) record(released(built));
    }
    for (std::size_t i = 0; !minima_.empty() && i < minima_[0].point.size(); ++i)
      look_beyond_infinity(i);
    minima_.resize(std::min(minima_.size(), most_kept));
    return std::move(minima_);
  }

 private:
  bool may_stop(std::size_t rounds) {
    if (builder_.is_spent() || rounds >= 40 * effort_) return true;
    if (minima_.empty()) return false;
    if (anatomy_.terms.empty() || trials_.is_exact(minima_[0].cost)) return true;
    const std::size_t needed = effort_ * (builder_.proposer().dilution() > 1 ? 4 : 3);
    if (agreeing_ < needed) return false;
    // Many starts can run off to the same limit of the model, which is seldom its best fit.
    return agreeing_ >= 3 * needed || (trials_.is_determined(minima_[0].point) &&
                                       is_convincing(minima_[0], trials_, anatomy_));
  }

  // With the given starts free too. A descent that runs to the edge of overflow is undone.
  Candidate released(const Candidate& built) {
    Candidate found = built;
    descend_past_jumps(found, trials_, anatomy_.jumps, {}, builder_.is_spent() ? 20 : 200, 1e-4);
    for (int slides = 0; slides < 3 && slide_jumps(found, trials_, anatomy_.jumps); ++slides)
      descend_past_jumps(found, trials_, anatomy_.jumps, {}, 50, 1e-4);
    if (trials_.is_safe(found.point)) return found;
    return trials_.is_safe(built.point) ? built : Candidate();
  }

  // A divisor that has run off to infinity may fit best with the other sign, which no descent can
  // reach. It is brought in from that side, to where it just begins to show.
  void look_beyond_infinity(std::size_t i) {
    const FitProblem& sample = trials_.sample();
    const Candidate& best = minima_[0];
    const auto moved_by = [&](double decades) {
      Candidate other = best;
      other.point[i] *= -std::pow(10, -decades);
      trials_.project(other, {});
      return other;
    };
    const auto shows = [&](double decades) {
      return !(std::abs(moved_by(decades).cost - best.cost) <= 1e-3 * best.cost);
    };
    const bool is_open = -best.point[i] > sample.lower[i] && -best.point[i] < sample.upper[i];
    if (sample.prepared->linear[i] != 0 || !is_open || shows(1) || shows(0)) return;
    double hidden = 1;
    double shown = 300;
    while (shown - hidden > 0.3) {
      const double middle = (hidden + shown) / 2;
      (shows(middle) ? shown : hidden) = middle;
    }
    Candidate other = moved_by(shown);
    const bool allowed = other.point[i] >= sample.lower[i] && other.point[i] <= sample.upper[i];
    if (allowed && other.cost < best.cost) record(released(other));
  }

  void record(Candidate found) {
    if (!std::isfinite(found.cost)) return;
    const auto place = std::ranges::find_if(minima_, [&](const Candidate& other) {
      return !trials_.is_lower(other.cost, found.cost, same_minimum);
    });
    const bool is_new =
        place == minima_.end() || trials_.is_lower(found.cost, place->cost, same_minimum);
    if (place == minima_.begin()) agreeing_ = is_new ? 1 : agreeing_ + 1;
    if (is_new) {
      minima_.insert(place, std::move(found));
      return;
    }
    // Of two equal fits, the one of lower frequency is kept.
    const double turning = builder_.proposer().turning(found.point);
    const double held_turning = builder_.proposer().turning(place->point);
    if (turning < 0.99 * held_turning ||
        (turning <= 1.01 * held_turning && trials_.is_lower(found.cost, place->cost, 1e-7)))
      *place = std::move(found);
  }

  Trials& trials_;
  const Anatomy& anatomy_;
  std::size_t effort_;
  Builder builder_;
  std::vector<Candidate> minima_;
  /// The rounds that ended at the lowest of them.
  std::size_t agreeing_ = 0;
};

}  // namespace

bool is_convincing(const Candidate& minimum, Trials& trials, const Anatomy& anatomy) {
  const FitProblem& sample = trials.sample();
  const double variance = minimum.cost / static_cast<double>(sample.rows.count);
  if (!(sample.data_spread - minimum.cost > 2 * clear_of_noise * clear_of_noise * variance))
    return false;
  return (anatomy.terms.size() < 2 ||
          std::ranges::min(trials.significance(minimum.point, anatomy.terms)) > clear_of_noise) &&
         !shows_structure(sample, minimum.point);
}

std::vector<Candidate> search(Trials& trials, const Anatomy& anatomy,
                              const SearchSettings& settings, std::vector<Candidate> known) {
  return Search(trials, anatomy, settings, std::move(known)).run();
}

}  // namespace talweg::start
