// One attempt at the lowest minimum, as in a greedy randomized adaptive search (GRASP): the model
// is built up a term at a time, and then improved by drawing parts of it afresh.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "start/proposer.hpp"
#include "start/starts.hpp"
#include "start/trials.hpp"

namespace talweg::start {

/// Costs nearer than this fraction are taken to be those of one minimum.
inline constexpr double same_minimum = 1e-4;

class GreedySearch {
 public:
  /// Its arguments must outlive it. The sample of `trials` was drawn from `all_rows`. Once it has
  /// done `most_work`, it only finishes the attempt in hand. If the sample was cleared of poles,
  /// `original` has them, and values are drawn by their roles there.
  GreedySearch(Trials& trials, const Separation& model, const SearchSettings& settings,
               std::size_t all_rows, double most_work, const FitProblem* original = nullptr);

  /// A minimum, with the given starts freed too. Rounds differ in their order and effort. It stops
  /// improving at `explored_cost`, the cost of a minimum that has had every move tried on it.
  [[nodiscard]] Candidate attempt(std::size_t round, double explored_cost);

  /// The last stage of an attempt: a close descent on every parameter.
  [[nodiscard]] Candidate finished(Candidate fit);

  [[nodiscard]] bool is_spent() const;
  [[nodiscard]] Proposer& proposer() const { return *proposer_; }

 private:
  /// A candidate in which only some of the terms take part.
  struct Partial : Candidate {
    std::vector<char> present;
  };

  [[nodiscard]] bool is_given(std::size_t i) const;
  [[nodiscard]] double inside(std::size_t i, double value) const;
  [[nodiscard]] std::vector<char> held_in(const Partial& fit) const;
  [[nodiscard]] Features features_of(const Partial& fit);
  void descend(Candidate& candidate, std::span<const char> held);
  Candidate best_draw(std::span<const double> open, std::span<const char> held, Features& features);
  void redraw(Partial& fit, const Indices& which, Features features, bool descends);
  void remove(Partial& fit, std::size_t t) const;
  void add(Partial& fit, const Indices& terms, bool descends, bool redraws_shared);
  Partial construct(std::size_t round);
  void replace(Partial& fit, const Indices& terms);
  void replace_weakest_pair(Partial& fit);
  void exchange(Partial& fit, const Pairs& pairs);
  void improve(Partial& fit, double explored_cost, bool thorough);

  Trials& trials_;
  const FitProblem& sample_;
  const Separation& model_;
  std::span<const double> given_;
  std::size_t all_rows_;
  double work_limit_;
  Random random_;
  std::unique_ptr<Proposer> proposer_;
  /// For each parameter that is drawn, before each descent.
  std::size_t draws_ = 0;
};

}  // namespace talweg::start
