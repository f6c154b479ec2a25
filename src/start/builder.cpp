// One attempt at a minimum: building a model up a term at a time, then drawing its parts afresh.
#include "start/builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "start/jumps.hpp"

namespace talweg::start {
namespace {

// One or two of them.
Indices some_of(const Indices& all, Random& random) {
  return {all[random.below(all.size())], all[random.below(all.size())]};
}

// Most searches end after three rounds, so those are brief. The best of many draws nearly always
// lies in the same basin, so some later rounds take few too.
std::size_t draws_in(std::size_t round) {
  constexpr std::array<std::size_t, 3> first = {6, 3, 8};
  constexpr std::array<std::size_t, 4> later = {12, 3, 6, 24};
  return round < first.size() ? first[round] : later[round % later.size()];
}

}  // namespace

Builder::Builder(Trials& trials, const Anatomy& anatomy, const SearchSettings& settings,
                 double budget)
    : trials_(trials),
      sample_(trials.sample()),
      anatomy_(anatomy),
      settings_(settings),
      budget_(budget),
      random_(settings.seed, sample_.rows.count),
      proposer_(make_proposer(sample_, random_)),
      data_clues_(sample_, settings.all_rows) {}

Candidate Builder::build(std::size_t round, double explored_cost) {
  Build build = assemble(round);
  if (std::isfinite(build.cost)) improve(build, explored_cost, round >= 3);
  return {std::move(build.point), build.cost};
}

bool Builder::is_spent() const { return trials_.work() > budget_ || interrupted(); }

bool Builder::is_given(std::size_t i) const {
  return sample_.prepared->linear[i] == 0 && !std::isnan(settings_.given[i]);
}

double Builder::inside(std::size_t i, double value) const {
  return std::clamp(value, sample_.lower[i], sample_.upper[i]);
}

// The parameters of absent terms, and the given starts.
std::vector<char> Builder::held_in(const Build& build) const {
  std::vector<char> held(build.point.size());
  for (std::size_t i = 0; i < held.size(); ++i) held[i] = sample_.prepared->linear[i] == 0 ? 1 : 0;
  for (std::size_t t = 0; t < anatomy_.terms.size(); ++t) {
    const Term& term = anatomy_.terms[t];
    for (const std::size_t i : build.present[t] != 0 ? term.shape : term.linear)
      held[i] = static_cast<char>(build.present[t] == 0 || is_given(i));
  }
  return held;
}

Clues Builder::clues_of(const Build& build) {
  return {sample_, trials_.residuals(build.point), settings_.all_rows};
}

// A long step can land on an alias of a frequency, which fits as well and means nothing.
void Builder::descend(Candidate& candidate, std::span<const char> held, std::size_t iterations) {
  if (!std::isfinite(candidate.cost)) return;
  const Candidate before = candidate;
  descend_past_jumps(candidate, trials_, anatomy_.jumps, held, iterations, 3e-3);
  const double nyquist = std::numbers::pi * static_cast<double>(settings_.all_rows - 1);
  const double turning = proposer_->turning(candidate.point);
  if (turning > nyquist && turning > 1.1 * proposer_->turning(before.point)) candidate = before;
}

// The entries of `open` that are NaN are drawn.
Candidate Builder::best_draw(std::span<const double> open, std::span<const char> held,
                             Clues& clues) {
  const auto dimensions =
      std::ranges::count_if(open, [](double value) { return std::isnan(value); });
  const std::size_t draws = std::max<std::size_t>(draws_ * std::min<std::size_t>(dimensions, 8), 1);
  Candidate best;
  Candidate drawn;
  for (std::size_t n = 0; n < (std::isfinite(best.cost) ? draws : 10 * draws) && !interrupted();
       ++n) {
    drawn.point.assign(open.begin(), open.end());
    proposer_->propose(drawn.point, clues);
    trials_.project(drawn, held);
    if (drawn.cost < best.cost) std::swap(best, drawn);
  }
  trials_.add_work(clues.take_work());
  return best;
}

// Replaces some parameters by the best of a few descents, each from the best of its own draws.
// Two that agree are enough.
void Builder::redraw(Build& build, const Indices& which, Clues& clues, bool descends) {
  const std::vector<char> held = held_in(build);
  std::vector<double> open = build.point;
  for (const std::size_t i : which) open[i] = settings_.given[i];
  const int descents = open == build.point || is_spent() ? 1 : 3;
  build.cost = infinity;
  for (int k = 0; k < descents; ++k) {
    Candidate found = best_draw(open, held, clues);
    if (descends) descend(found, held, 12);
    const bool agrees = std::abs(found.cost - build.cost) < same_minimum * found.cost;
    if (found.cost < build.cost) static_cast<Candidate&>(build) = std::move(found);
    if (agrees) break;
  }
  if (descends) descend(build, held, 25);
}

void Builder::remove(Build& build, std::size_t t) const {
  build.present[t] = 0;
  // A callback is never called outside its bounds.
  for (const std::size_t i : anatomy_.terms[t].linear)
    build.point[i] = sample_.prepared->callback ? inside(i, 0) : 0;
}

void Builder::add(Build& build, const Indices& terms, bool descends, bool afresh) {
  if (!std::isfinite(build.cost)) return;
  Indices fresh;
  for (const std::size_t t : terms)
    std::ranges::copy(anatomy_.terms[t].shape, std::back_inserter(fresh));
  for (std::size_t other = 0; other < anatomy_.terms.size() && !afresh; ++other) {
    if (build.present[other] == 0) continue;
    std::erase_if(fresh, [&](std::size_t i) {
      return std::ranges::binary_search(anatomy_.terms[other].shape, i);
    });
  }
  Clues clues = clues_of(build);
  for (const std::size_t t : terms) {
    build.present[t] = 1;
    for (const std::size_t i : anatomy_.terms[t].linear) build.point[i] = inside(i, 0);
  }
  // Even the first round must end, however large the model: its last terms stay where they lie.
  if (trials_.work() > 8 * budget_) return;
  redraw(build, fresh, anatomy_.terms[terms[0]].linear.empty() ? data_clues_ : clues, descends);
}

// The baseline alone, with the shapes of the absent terms anywhere that is finite.
Builder::Build Builder::empty_build() {
  Build build = {{std::vector(settings_.given.begin(), settings_.given.end())},
                 std::vector<char>(anatomy_.terms.size())};
  for (std::size_t i = 0; i < build.point.size(); ++i) {
    if (sample_.prepared->linear[i] != 0) build.point[i] = inside(i, 0);
  }
  for (std::size_t t = 0; t < anatomy_.terms.size(); ++t) remove(build, t);
  const std::vector<char> held = held_in(build);
  const std::vector<double> open = build.point;
  for (int tries = 0; tries < 200 && !std::isfinite(build.cost) && !is_spent(); ++tries) {
    build.point = open;
    proposer_->propose(build.point, data_clues_);
    trials_.project(build, held);
  }
  return build;
}

Builder::Build Builder::assemble(std::size_t round) {
  Build build = empty_build();
  Indices order(anatomy_.terms.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t k = 1; round > 0 && k < order.size(); ++k)
    std::swap(order[k], order[random_.below(k + 1)]);
  // A term that cannot go just anywhere goes first, before another takes its place.
  std::ranges::stable_sort(order, {}, [&](std::size_t t) -> std::ptrdiff_t {
    const Term& term = anatomy_.terms[t];
    if (term.linear.empty()) return -1;
    const auto is_drawn = [&](std::size_t i) { return !is_given(i); };
    return round % 2 == 0 ? std::ranges::count_if(term.shape, is_drawn) : 0;
  });
  draws_ = draws_in(round) * proposer_->dilution();
  // A term that is fitted alone may spread over its neighbours, so some rounds place all first.
  const bool places_first = round % 3 == 1;
  for (const std::size_t t : order) add(build, {t}, !places_first || t == order.back(), false);
  return build;
}

void Builder::replace(Build& build, const Indices& terms) {
  for (const std::size_t t : terms) remove(build, t);
  const std::vector<char> held = held_in(build);
  trials_.project(build, held);
  if (random_.uniform() < 0.5) descend(build, held, 6);
  add(build, terms, true, random_.uniform() < 0.3);
}

void Builder::redraw_part(Build& build, const Indices& part) {
  Clues clues = clues_of(build);
  redraw(build, part, random_.uniform() < 0.7 ? clues : data_clues_, true);
}

// Two terms that have merged, with great opposite heights, return to that if drawn one at a time.
void Builder::replace_weakest_pair(Build& build) {
  const std::vector<double> scores = trials_.significance(build.point, anatomy_.terms);
  Indices weakest(scores.size());
  std::iota(weakest.begin(), weakest.end(), 0);
  std::ranges::stable_sort(weakest, {}, [&](std::size_t t) { return scores[t]; });
  if (!(scores[weakest[0]] < clear_of_noise)) return;
  const std::size_t usual = std::exchange(draws_, proposer_->dilution() * (1 + random_.below(4)));
  replace(build, {weakest[0], weakest[1]});
  draws_ = usual;
}

// Two terms that are not quite alike may each have taken the other's place.
void Builder::exchange(Build& build, std::size_t one, std::size_t other) {
  const Candidate before = build;
  for (const auto& [i, j] : counterparts(anatomy_.terms[one].shape, anatomy_.terms[other].shape)) {
    if (is_given(i) || is_given(j)) continue;
    build.point[i] = inside(i, before.point[j]);
    build.point[j] = inside(j, before.point[i]);
  }
  const std::vector<char> held = held_in(build);
  trials_.project(build, held);
  if (std::abs(build.cost - before.cost) > same_minimum * before.cost) descend(build, held, 12);
}

void Builder::improve(Build& build, double explored_cost, bool thorough) {
  constexpr int most_passes = 4;
  const std::size_t terms = anatomy_.terms.size() > 1 ? anatomy_.terms.size() : 0;
  bool improved = true;
  const auto attempt = [&](const auto& move) {
    if (is_spent() || trials_.is_exact(build.cost) ||
        std::abs(build.cost - explored_cost) < same_minimum * build.cost)
      return;
    Build trial = build;
    move(trial);
    if (!trials_.is_lower(trial.cost, build.cost, same_minimum)) return;
    improved |= trials_.is_lower(trial.cost, build.cost, 10 * same_minimum);
    build = std::move(trial);
  };
  for (int pass = 0; pass < most_passes && std::exchange(improved, false); ++pass) {
    if (terms > 0) attempt([&](Build& trial) { replace_weakest_pair(trial); });
    for (std::size_t t = 0; t < terms; ++t) attempt([&](Build& trial) { replace(trial, {t}); });
    for (const Indices& part : anatomy_.parts)
      attempt([&](Build& trial) { redraw_part(trial, part); });
    for (const Term& term : anatomy_.terms) {
      if (!thorough || term.shape.size() < 3) continue;
      for (std::size_t k = 0; k < term.shape.size(); ++k)
        attempt([&](Build& trial) { redraw_part(trial, some_of(term.shape, random_)); });
    }
    for (std::size_t t = 0; t < terms; ++t) {
      for (std::size_t other = 0; other < t; ++other)
        attempt([&](Build& trial) { exchange(trial, t, other); });
    }
  }
}

}  // namespace talweg::start
