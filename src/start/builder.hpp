// One attempt at a minimum: building a model up a term at a time, then drawing its parts afresh.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "start/proposer.hpp"
#include "start/search.hpp"

namespace talweg::start {

/// Costs nearer than this fraction are taken to be those of one minimum.
inline constexpr double same_minimum = 1e-4;

class Builder {
 public:
  /// Its arguments must outlive it. It does the least it can once the work passes `budget`.
  Builder(Trials& trials, const Anatomy& anatomy, const SearchSettings& settings, double budget);

  /// Each round goes about it a little differently. It stops improving at `explored_cost`, the cost
  /// of a minimum that has had every move tried on it.
  [[nodiscard]] Candidate build(std::size_t round, double explored_cost);

  [[nodiscard]] bool is_spent() const;
  [[nodiscard]] Proposer& proposer() const { return *proposer_; }

 private:
  /// A candidate in which only some of the terms take part.
  struct Build : Candidate {
    std::vector<char> present;
  };

  [[nodiscard]] bool is_given(std::size_t i) const;
  [[nodiscard]] double inside(std::size_t i, double value) const;
  [[nodiscard]] std::vector<char> held_in(const Build& build) const;
  [[nodiscard]] Clues clues_of(const Build& build);
  void descend(Candidate& candidate, std::span<const char> held, std::size_t iterations);
  Candidate best_draw(std::span<const double> open, std::span<const char> held, Clues& clues);
  void redraw(Build& build, const Indices& which, Clues& clues, bool descends);

  void remove(Build& build, std::size_t t) const;
  /// Parameters that a present term shares are kept, unless `afresh`.
  void add(Build& build, const Indices& terms, bool descends, bool afresh);
  Build empty_build();
  Build assemble(std::size_t round);

  void replace(Build& build, const Indices& terms);
  void redraw_part(Build& build, const Indices& part);
  void replace_weakest_pair(Build& build);
  void exchange(Build& build, std::size_t one, std::size_t other);
  void improve(Build& build, double explored_cost, bool thorough);

  Trials& trials_;
  const FitProblem& sample_;
  const Anatomy& anatomy_;
  const SearchSettings& settings_;
  double budget_;
  Random random_;
  std::unique_ptr<Proposer> proposer_;
  Clues data_clues_;
  /// For each parameter that is drawn, before each descent.
  std::size_t draws_ = 0;
};

}  // namespace talweg::start
