// Searching one sample for its lowest minima.
//
// Each round builds the model up from nothing, a term at a time against the residuals, and then
// draws each term afresh in turn for as long as that helps. Rounds end once several agree.
#include "fit/start/search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "fit/start/jumps.hpp"
#include "fit/start/proposer.hpp"
#include "fit/start/structure.hpp"

namespace talweg::start {
namespace {

// Costs nearer than this fraction are taken to be those of one minimum.
constexpr double same_minimum = 1e-4;

// A candidate in which only some of the terms take part.
struct Build : Candidate {
  std::vector<char> present;
};

class Search {
 public:
  Search(Trials& trials, const Anatomy& anatomy, const SearchSettings& settings)
      : trials_(trials),
        sample_(trials.sample()),
        anatomy_(anatomy),
        settings_(settings),
        random_(settings.seed, sample_.rows.count),
        proposer_(make_proposer(sample_, random_)),
        data_clues_(sample_, weighted_response(), settings.all_rows) {
    const auto terms = static_cast<double>(anatomy.terms.size());
    budget_ = 3e7 * static_cast<double>(settings.effort) * std::clamp(terms * terms / 6, 1.0, 20.0);
  }

  std::vector<Candidate> run(std::vector<Candidate> known) {
    constexpr std::size_t most_kept = 4;
    minima_ = std::move(known);
    std::ranges::stable_sort(minima_, {}, &Candidate::cost);
    for (std::size_t round = 0; !interrupted() && (round == 0 || !may_stop(round)); ++round) {
      Build build = assemble(round);
      if (!std::isfinite(build.cost)) continue;
      improve(build);
      record(finished(build));
    }
    minima_.resize(std::min(minima_.size(), most_kept));
    return std::move(minima_);
  }

 private:
  [[nodiscard]] std::vector<double> weighted_response() const {
    std::vector<double> values(sample_.rows.count);
    for (std::size_t row = 0; row < values.size(); ++row)
      values[row] = sample_.response()[row] * precision_at(sample_, row);
    return values;
  }

  [[nodiscard]] bool is_exact(double cost) const {
    return cost <= std::max(1e-18 * sample_.data_spread, 1e-28 * sample_.data_squared);
  }
  [[nodiscard]] bool is_spent() const { return trials_.work() > budget_ || interrupted(); }

  bool may_stop(std::size_t rounds) {
    if (is_spent() || rounds >= 40 * settings_.effort) return true;
    if (minima_.empty()) return false;
    if (anatomy_.terms.empty() || is_exact(minima_[0].cost)) return true;
    const std::size_t needed = settings_.effort * (proposer_->dilution() > 1 ? 4 : 3);
    if (agreeing_ < needed) return false;
    return agreeing_ >= 3 * needed || is_convincing(minima_[0], trials_, anatomy_);
  }

  // With every parameter free. A descent that runs to the edge of overflow is undone.
  Candidate finished(const Candidate& build) {
    Candidate found = build;
    trials_.descend(found, {}, 200, 1e-4);
    for (int slides = 0; slides < 3 && slide_jumps(found, trials_, anatomy_.jumps, {}); ++slides)
      trials_.descend(found, {}, 50, 1e-4);
    return trials_.is_safe(found.point)   ? found
           : trials_.is_safe(build.point) ? build
                                          : Candidate();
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
    } else if (trials_.is_lower(found.cost, place->cost, 1e-7) &&
               proposer_->turning(found.point) <= 1.001 * proposer_->turning(place->point)) {
      *place = std::move(found);
    }
  }

  [[nodiscard]] bool is_given(std::size_t i) const {
    return sample_.prepared->linear[i] == 0 && !std::isnan(settings_.given[i]);
  }

  // The parameters of absent terms. Given starts are held too, until every term is in.
  [[nodiscard]] std::vector<char> held_in(const Build& build) const {
    std::vector<char> held(build.point.size());
    for (std::size_t i = 0; i < held.size(); ++i)
      held[i] = sample_.prepared->linear[i] == 0 ? 1 : 0;
    for (std::size_t t = 0; t < anatomy_.terms.size(); ++t) {
      const Term& term = anatomy_.terms[t];
      for (const std::size_t i : build.present[t] != 0 ? term.shape : term.linear)
        held[i] = static_cast<char>(build.present[t] == 0 || is_given(i));
    }
    return held;
  }

  // A callback is never called outside its bounds.
  [[nodiscard]] double absent_value(std::size_t i) const {
    return sample_.prepared->callback ? inside(i, 0) : 0;
  }
  [[nodiscard]] double inside(std::size_t i, double value) const {
    return std::clamp(value, sample_.lower[i], sample_.upper[i]);
  }

  void remove(Build& build, std::size_t t) const {
    build.present[t] = 0;
    for (const std::size_t i : anatomy_.terms[t].linear) build.point[i] = absent_value(i);
  }

  // The baseline alone, with the shapes of the absent terms anywhere that is finite.
  Build empty_build() {
    Build build = {{std::vector(settings_.given.begin(), settings_.given.end())},
                   std::vector<char>(anatomy_.terms.size())};
    for (std::size_t i = 0; i < build.point.size(); ++i) {
      if (sample_.prepared->linear[i] != 0) build.point[i] = inside(i, 0);
    }
    for (std::size_t t = 0; t < anatomy_.terms.size(); ++t) remove(build, t);
    const std::vector<char> held = held_in(build);
    const std::vector<double> open = build.point;
    for (int tries = 0; tries < 200 && !std::isfinite(build.cost) && !interrupted(); ++tries) {
      build.point = open;
      proposer_->propose(build.point, data_clues_);
      trials_.project(build, held);
    }
    return build;
  }

  Build assemble(std::size_t round) {
    Build build = empty_build();
    Indices order(anatomy_.terms.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t k = 1; round > 0 && k < order.size(); ++k)
      std::swap(order[k], order[random_.below(k + 1)]);
    // A term that cannot go just anywhere goes first, before another takes its place.
    std::ranges::stable_sort(order, {}, [&](std::size_t t) {
      const Term& term = anatomy_.terms[t];
      const auto is_drawn = [&](std::size_t i) { return !is_given(i); };
      return term.linear.empty() ? -1
             : round % 2 == 0    ? std::ranges::count_if(term.shape, is_drawn)
                                 : 0;
    });
    // The best of many draws nearly always lies in the same basin, so later rounds also take few.
    draws_ = std::array<std::size_t, 4>{12, 3, 24, 6}[round % 4] * proposer_->dilution();
    // A term that is fitted alone may spread over its neighbours, so some rounds place all first.
    const bool places_first = round % 3 == 1 && order.size() > 1;
    for (const std::size_t t : order) {
      if (std::isfinite(build.cost)) add(build, t, !places_first || t == order.back(), false);
    }
    return build;
  }

  // Parameters that a present term shares are kept, unless `afresh`.
  void add(Build& build, std::size_t t, bool descends, bool afresh) {
    const Term& term = anatomy_.terms[t];
    Indices fresh = term.shape;
    for (std::size_t other = 0; other < anatomy_.terms.size(); ++other) {
      if (build.present[other] == 0 || afresh) continue;
      std::erase_if(fresh, [&](std::size_t i) {
        return std::ranges::binary_search(anatomy_.terms[other].shape, i);
      });
    }
    Clues clues = clues_of(build);
    build.present[t] = 1;
    for (const std::size_t i : term.linear) build.point[i] = inside(i, 0);
    redraw(build, fresh, term.linear.empty() ? data_clues_ : clues, descends);
  }

  Clues clues_of(const Build& build) {
    return {sample_, trials_.residuals(build.point), settings_.all_rows};
  }

  // Replaces some parameters by the best of a few descents, each from the best of its own draws.
  void redraw(Build& build, const Indices& which, Clues& clues, bool descends) {
    constexpr std::size_t descents = 3;
    const std::vector<char> held = held_in(build);
    std::vector<double> open = build.point;
    for (const std::size_t i : which) open[i] = settings_.given[i];
    const auto dimensions = static_cast<std::size_t>(
        std::ranges::count_if(open, [](double value) { return std::isnan(value); }));
    const std::size_t draws =
        std::max<std::size_t>(draws_ * std::min<std::size_t>(dimensions, 8), 1);
    build.cost = infinity;
    Candidate drawn;
    for (std::size_t k = 0; k < (dimensions == 0 || is_spent() ? 1 : descents); ++k) {
      Candidate best;
      for (std::size_t n = 0; n < (std::isfinite(best.cost) ? draws : 10 * draws) && !interrupted();
           ++n) {
        drawn.point = open;
        proposer_->propose(drawn.point, clues);
        trials_.project(drawn, held);
        if (drawn.cost < best.cost) std::swap(best, drawn);
      }
      if (descends && std::isfinite(best.cost)) descend(best, held, 12);
      if (best.cost < build.cost) static_cast<Candidate&>(build) = std::move(best);
    }
    trials_.add_work(clues.take_work());
    if (descends && std::isfinite(build.cost)) descend(build, held, 25);
  }

  // A long step can land on an alias of a frequency, which fits as well and means nothing.
  void descend(Candidate& candidate, std::span<const char> held, std::size_t iterations) {
    const Candidate before = candidate;
    trials_.descend(candidate, held, iterations, 3e-3);
    const double nyquist = std::numbers::pi * static_cast<double>(settings_.all_rows - 1);
    const double turning = proposer_->turning(candidate.point);
    if (turning > nyquist && turning > 1.1 * proposer_->turning(before.point)) candidate = before;
  }

  void improve(Build& build) {
    constexpr int most_passes = 4;
    const std::size_t terms = anatomy_.terms.size() > 1 ? anatomy_.terms.size() : 0;
    bool improved = true;
    for (int pass = 0; pass < most_passes && std::exchange(improved, false); ++pass) {
      for (std::size_t move = 0; move < terms + anatomy_.parts.size(); ++move) {
        if (is_spent() || is_exact(build.cost) || is_best_known(build)) return;
        Build trial = build;
        if (move < terms) {
          replace(trial, move);
        } else {
          Clues clues = clues_of(trial);
          redraw(trial, anatomy_.parts[move - terms], random_.uniform() < 0.7 ? clues : data_clues_,
                 true);
        }
        if (!trials_.is_lower(trial.cost, build.cost, same_minimum)) continue;
        improved |= trials_.is_lower(trial.cost, build.cost, 10 * same_minimum);
        build = std::move(trial);
      }
      for (std::size_t t = 0; t < terms; ++t) {
        for (std::size_t other = 0; other < t && !is_spent(); ++other)
          improved |= exchange(build, t, other);
      }
    }
  }

  // Two terms that are not quite alike may each have taken the other's place.
  bool exchange(Build& build, std::size_t one, std::size_t other) {
    Build trial = build;
    for (const auto& [i, j] :
         counterparts(anatomy_.terms[one].shape, anatomy_.terms[other].shape)) {
      if (is_given(i) || is_given(j)) return false;
      trial.point[i] = inside(i, build.point[j]);
      trial.point[j] = inside(j, build.point[i]);
    }
    const std::vector<char> held = held_in(trial);
    trials_.project(trial, held);
    if (!std::isfinite(trial.cost) ||
        std::abs(trial.cost - build.cost) <= same_minimum * build.cost)
      return false;
    descend(trial, held, 12);
    if (!trials_.is_lower(trial.cost, build.cost, 10 * same_minimum)) return false;
    build = std::move(trial);
    return true;
  }

  // The lowest minimum has had every move tried on it already.
  [[nodiscard]] bool is_best_known(const Build& build) const {
    return !minima_.empty() && agreeing_ % 3 != 0 &&
           std::abs(build.cost - minima_[0].cost) < same_minimum * build.cost;
  }

  void replace(Build& build, std::size_t t) {
    remove(build, t);
    const std::vector<char> held = held_in(build);
    trials_.project(build, held);
    if (std::isfinite(build.cost) && random_.uniform() < 0.5) descend(build, held, 6);
    if (std::isfinite(build.cost)) add(build, t, true, random_.uniform() < 0.3);
  }

  Trials& trials_;
  const FitProblem& sample_;
  const Anatomy& anatomy_;
  const SearchSettings& settings_;
  Random random_;
  std::unique_ptr<Proposer> proposer_;
  Clues data_clues_;
  double budget_;
  /// For each parameter that is drawn, before each descent.
  std::size_t draws_ = 0;
  std::vector<Candidate> minima_;
  /// The rounds that ended at the lowest of them.
  std::size_t agreeing_ = 0;
};

}  // namespace

bool is_convincing(const Candidate& minimum, Trials& trials, const Anatomy& anatomy) {
  // Among many places, widths or frequencies, noise alone reaches four or five standard errors.
  constexpr double clear = 6;
  const FitProblem& sample = trials.sample();
  const double variance = minimum.cost / static_cast<double>(sample.rows.count);
  if (!(sample.data_spread - minimum.cost > 2 * clear * clear * variance)) return false;
  const std::vector<double> scores = trials.significance(minimum.point);
  const auto stands_clear = [&](const Term& term) {
    return term.linear.empty() ||
           std::ranges::any_of(term.linear, [&](std::size_t i) { return scores[i] > clear; });
  };
  return (anatomy.terms.size() == 1 || std::ranges::all_of(anatomy.terms, stands_clear)) &&
         !shows_structure(sample, minimum.point);
}

std::vector<Candidate> search(Trials& trials, const Anatomy& anatomy,
                              const SearchSettings& settings, std::vector<Candidate> known) {
  return Search(trials, anatomy, settings).run(std::move(known));
}

}  // namespace talweg::start
