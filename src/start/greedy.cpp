// Building a model up a term at a time, then drawing its parts afresh.
#include "start/greedy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/interrupt.hpp"
#include "core/order.hpp"

namespace talweg::start {
namespace {

// The best of many draws nearly always lies in the same basin, so some rounds take few.
constexpr std::array<std::size_t, 4> draws_by_round = {6, 3, 8, 16};
// Most searches end after so many rounds, and only later ones try the costly moves.
constexpr std::size_t brief_rounds = 3;
// Where the model is not finite, this many times the usual draws are tried.
constexpr std::size_t persistence = 10;

}  // namespace

GreedySearch::GreedySearch(Trials& trials, const Separation& model, const SearchSettings& settings,
                           std::size_t all_rows, double most_work, const FitProblem* original)
    : trials_(trials),
      sample_(trials.sample()),
      model_(model),
      given_(settings.given),
      all_rows_(all_rows),
      work_limit_(trials.work() + most_work),
      random_(settings.seed, sample_.rows.count),
      proposer_(
          make_proposer(original != nullptr ? *original : sample_, random_, original != nullptr)) {}

Candidate GreedySearch::attempt(std::size_t round, double explored_cost) {
  Partial fit = construct(round);
  if (!std::isfinite(fit.cost)) return {};
  improve(fit, explored_cost, round >= brief_rounds);
  return finished({std::move(fit.point), fit.cost});
}

Candidate GreedySearch::finished(Candidate fit) {
  constexpr int most_slides = 3;
  trials_.descend_past_jumps(fit, model_.jumps, {}, is_spent() ? 20 : 200, same_minimum);
  for (int slides = 0; slides < most_slides && trials_.slide_jumps(fit, model_.jumps); ++slides)
    trials_.descend_past_jumps(fit, model_.jumps, {}, 50, same_minimum);
  return fit;
}

bool GreedySearch::is_spent() const { return trials_.work() > work_limit_ || interrupted(); }

bool GreedySearch::is_given(std::size_t i) const {
  return sample_.prepared->linear[i] == 0 && !std::isnan(given_[i]);
}

double GreedySearch::inside(std::size_t i, double value) const {
  return std::clamp(value, sample_.lower[i], sample_.upper[i]);
}

// The parameters of absent terms, and the given starts.
std::vector<char> GreedySearch::held_in(const Partial& fit) const {
  std::vector<char> held(fit.point.size());
  for (std::size_t i = 0; i < held.size(); ++i) held[i] = sample_.prepared->linear[i] == 0 ? 1 : 0;
  for (std::size_t t = 0; t < model_.terms.size(); ++t) {
    const Term& term = model_.terms[t];
    for (const std::size_t i : fit.present[t] != 0 ? term.shape : term.linear)
      held[i] = static_cast<char>(fit.present[t] == 0 || is_given(i));
  }
  return held;
}

Features GreedySearch::features_of(const Partial& fit) {
  return {sample_, trials_.residuals(fit.point), all_rows_};
}

// A rough descent. One that lands on an alias of a frequency, which fits as well, is undone.
void GreedySearch::descend(Candidate& candidate, std::span<const char> held) {
  constexpr std::size_t iterations = 12;
  constexpr double tolerance = 3e-3;
  if (!std::isfinite(candidate.cost)) return;
  const Candidate before = candidate;
  trials_.descend_past_jumps(candidate, model_.jumps, held, iterations, tolerance);
  const double nyquist = std::numbers::pi * static_cast<double>(all_rows_ - 1);
  const double angle = proposer_->swept_angle(candidate.point);
  if (angle > nyquist && angle > 1.1 * proposer_->swept_angle(before.point)) candidate = before;
}

// The entries of `open` that are NaN are drawn.
Candidate GreedySearch::best_draw(std::span<const double> open, std::span<const char> held,
                                  Features& features) {
  constexpr std::size_t most_dimensions = 8;
  const std::size_t dimensions =
      std::ranges::count_if(open, [](double x) { return std::isnan(x); });
  const std::size_t draws = dimensions == 0 ? 1 : draws_ * std::min(dimensions, most_dimensions);
  Candidate best;
  Candidate drawn;
  for (std::size_t n = 0; n < (std::isfinite(best.cost) ? 1 : persistence) * draws; ++n) {
    if (interrupted()) break;
    drawn.point.assign(open.begin(), open.end());
    proposer_->propose(drawn.point, features);
    trials_.project(drawn, held);
    if (drawn.cost < best.cost) std::swap(best, drawn);
  }
  trials_.add_work(features.take_work());
  return best;
}

// Replaces some parameters by the best of a few descents, each from the best of its own draws.
// Two that agree are enough.
void GreedySearch::redraw(Partial& fit, const Indices& which, Features features, bool descends) {
  const std::vector<char> held = held_in(fit);
  std::vector<double> open = fit.point;
  for (const std::size_t i : which) open[i] = given_[i];
  const int descents = open == fit.point || is_spent() ? 1 : 3;
  fit.cost = infinity;
  for (int k = 0; k < descents; ++k) {
    Candidate found = best_draw(open, held, features);
    if (descends) descend(found, held);
    const bool agrees = std::abs(found.cost - fit.cost) < same_minimum * found.cost;
    if (found.cost < fit.cost) static_cast<Candidate&>(fit) = std::move(found);
    if (agrees) break;
  }
  if (descends) descend(fit, held);
}

void GreedySearch::remove(Partial& fit, std::size_t t) const {
  fit.present[t] = 0;
  // A callback is never called outside its bounds.
  for (const std::size_t i : model_.terms[t].linear)
    fit.point[i] = sample_.prepared->callback ? inside(i, 0) : 0;
}

// Parameters that a present term shares are kept, unless `redraws_shared`.
void GreedySearch::add(Partial& fit, const Indices& terms, bool descends, bool redraws_shared) {
  constexpr double greatest_overrun = 8;
  if (!std::isfinite(fit.cost)) return;
  Indices fresh;
  for (const std::size_t t : terms)
    std::ranges::copy(model_.terms[t].shape, std::back_inserter(fresh));
  for (std::size_t other = 0; other < model_.terms.size() && !redraws_shared; ++other) {
    std::erase_if(fresh, [&](std::size_t i) {
      return fit.present[other] != 0 && std::ranges::binary_search(model_.terms[other].shape, i);
    });
  }
  Features features = features_of(fit);
  for (const std::size_t t : terms) {
    fit.present[t] = 1;
    for (const std::size_t i : model_.terms[t].linear) fit.point[i] = inside(i, 0);
  }
  // Even the first round must end, however large the model: its last terms stay where they lie.
  if (trials_.work() > greatest_overrun * work_limit_) return;
  redraw(fit, fresh, std::move(features), descends);
}

GreedySearch::Partial GreedySearch::construct(std::size_t round) {
  // First comes the baseline alone, with the shapes of the absent terms anywhere that is finite.
  Partial fit = {{{given_.begin(), given_.end()}}, std::vector<char>(model_.terms.size())};
  for (std::size_t i = 0; i < fit.point.size(); ++i) {
    if (sample_.prepared->linear[i] != 0) fit.point[i] = inside(i, 0);
  }
  for (std::size_t t = 0; t < model_.terms.size(); ++t) remove(fit, t);
  const std::vector<double> open = fit.point;
  Features of_data(sample_, all_rows_);
  for (std::size_t n = 0; n < 20 * persistence && !std::isfinite(fit.cost) && !is_spent(); ++n) {
    fit.point = open;
    proposer_->propose(fit.point, of_data);
    trials_.project(fit, held_in(fit));
  }

  Indices order = first_places(model_.terms.size());
  if (round > 0) random_.shuffle(order);
  // A term that cannot go just anywhere goes first, before another takes its place.
  std::ranges::stable_sort(order, {}, [&](std::size_t t) -> std::ptrdiff_t {
    const Term& term = model_.terms[t];
    if (term.linear.empty()) return -1;
    const auto is_drawn = [&](std::size_t i) { return !is_given(i); };
    return round % 2 == 0 ? std::ranges::count_if(term.shape, is_drawn) : 0;
  });
  draws_ = draws_by_round[round % draws_by_round.size()] * proposer_->dilution();
  // A term that is fitted alone may spread over its neighbours, so some rounds place all first.
  const bool places_first = round % 3 == 1;
  for (const std::size_t t : order) add(fit, {t}, !places_first || t == order.back(), false);
  return fit;
}

void GreedySearch::replace(Partial& fit, const Indices& terms) {
  constexpr double chance_to_redraw_shared = 0.3;
  for (const std::size_t t : terms) remove(fit, t);
  trials_.project(fit, held_in(fit));
  add(fit, terms, true, random_.uniform() < chance_to_redraw_shared);
}

// Two terms that have merged, with great opposite heights, return to that if drawn one at a time.
void GreedySearch::replace_weakest_pair(Partial& fit) {
  const std::vector<double> scores = trials_.significance(fit.point, model_.terms);
  const Indices weakest = rising_order(scores);
  if (!(scores[weakest[0]] < significant)) return;
  const std::size_t usual = std::exchange(draws_, proposer_->dilution() * (1 + random_.below(4)));
  replace(fit, {weakest[0], weakest[1]});
  draws_ = usual;
}

// Two terms that are not quite alike may each have taken the other's place.
void GreedySearch::exchange(Partial& fit, const Pairs& pairs) {
  const Candidate before = fit;
  // A value that pressed on its bound is free to move in its new place, though the cost is the
  // same.
  bool was_stopped = false;
  for (std::size_t i = 0; i < fit.point.size(); ++i)
    was_stopped |= fit.point[i] == sample_.lower[i] || fit.point[i] == sample_.upper[i];
  for (const auto& [i, j] : pairs) {
    if (is_given(i) || is_given(j)) continue;
    fit.point[i] = inside(i, before.point[j]);
    fit.point[j] = inside(j, before.point[i]);
  }
  const std::vector<char> held = held_in(fit);
  trials_.project(fit, held);
  if (was_stopped || std::abs(fit.cost - before.cost) > same_minimum * before.cost)
    descend(fit, held);
}

// Local search: each move is kept if it lowers the cost.
void GreedySearch::improve(Partial& fit, double explored_cost, bool thorough) {
  constexpr int most_passes = 4;
  const std::size_t terms = model_.terms.size() > 1 ? model_.terms.size() : 0;
  bool improved = true;
  const auto offer = [&](const auto& move) {
    if (is_spent() || trials_.is_exact(fit.cost) ||
        std::abs(fit.cost - explored_cost) < same_minimum * fit.cost)
      return;
    Partial trial = fit;
    move(trial);
    if (!trials_.is_lower(trial.cost, fit.cost, same_minimum)) return;
    improved |= trials_.is_lower(trial.cost, fit.cost, 10 * same_minimum);
    fit = std::move(trial);
  };
  const auto offer_redrawn = [&](const Indices& part) {
    offer([&](Partial& trial) { redraw(trial, part, features_of(trial), true); });
  };
  for (int pass = 0; pass < most_passes && std::exchange(improved, false); ++pass) {
    if (terms > 0) offer([&](Partial& trial) { replace_weakest_pair(trial); });
    for (std::size_t t = 0; t < terms; ++t) offer([&](Partial& trial) { replace(trial, {t}); });
    for (const Indices& part : model_.parts) offer_redrawn(part);
    for (const Term& term : model_.terms) {
      const auto any = [&] { return term.shape[random_.below(term.shape.size())]; };
      for (std::size_t k = 0; thorough && term.shape.size() > 2 && k < term.shape.size(); ++k)
        offer_redrawn({any(), any()});
    }
    for (const Pairs& pairs : model_.pairings)
      offer([&](Partial& trial) { exchange(trial, pairs); });
  }
}

}  // namespace talweg::start
