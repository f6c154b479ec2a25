// Differential evolution: Storn and Price's rand/1/bin, in which each member keeps the mutation and
// crossover rates that last served it (Brest and others, 2006).
#include <fmt/format.h>

#include <array>

#include "solve/global/population.hpp"

namespace talweg::descent {
namespace {

struct Rates {
  double mutation = 0.5;
  double crossover = 0.9;
};

class Evolution {
 public:
  explicit Evolution(const GlobalTask& global)
      : box_(global.task.box),
        rules_(global.options.rules),
        random_(global.settings.seed, 1),
        sampler_(global) {
    const std::size_t size = global.start.size();
    if (rules_.first_members.empty()) {
      const std::size_t usual = std::clamp<std::size_t>(16 * size, 48, 256);
      population_ = sampler_.draw(global.start, global.options.population.value_or(usual), random_);
    } else {
      Matrix points(rules_.first_members.size() / size, size);
      copy(rules_.first_members, points.values);
      for (std::size_t k = 0; k < points.rows; ++k) box_.clamp(points[k]);
      population_ = sampler_.evaluate(std::move(points));
    }
    rates_.resize(population_.size());
  }

  /// Shows the population to the user's rule. Returns whether to go on.
  [[nodiscard]] bool observe() const {
    return !rules_.observe ||
           rules_.observe({population_.points.values, population_.values, population_.violations});
  }

  [[nodiscard]] Point best() const { return population_.point(population_.best()); }

  void breed() {
    constexpr double renewal = 0.1;  // The chance of trying another rate.
    Matrix children = population_.points;
    std::vector<Rates> tried = rates_;
    const std::size_t best = population_.best();
    for (std::size_t k = 0; k < children.rows; ++k) {
      if (rules_.breed) {
        rules_.breed(k, children[k]);
        box_.clamp(children[k]);
        continue;
      }
      if (random_.uniform() < renewal) tried[k].mutation = random_.uniform(0.1, 1);
      if (random_.uniform() < renewal) tried[k].crossover = random_.uniform();
      if (rules_.mutation)
        tried[k].mutation = random_.uniform(rules_.mutation->lower, rules_.mutation->upper);
      tried[k].crossover = rules_.crossover.value_or(tried[k].crossover);
      mutate(k, best, tried[k], children[k]);
    }
    const Population next = sampler_.evaluate(std::move(children));
    for (std::size_t k = 0; k < next.size(); ++k) {
      if (population_.rank(k) < next.rank(k)) continue;
      copy(next.points[k], population_.points[k]);
      population_.values[k] = next.values[k];
      population_.violations[k] = next.violations[k];
      rates_[k] = tried[k];
    }
  }

  /// The widest spread of the members along a variable, as a share of its bounds.
  [[nodiscard]] double spread() const {
    double widest = 0;
    for (std::size_t i = 0; i < population_.points.columns; ++i) {
      if (box_.fixes(i)) continue;
      double gap = 0;
      for (std::size_t k = 1; k < population_.size(); ++k) {
        gap = std::max(gap, std::abs(population_.points(k, i) - population_.points(0, i)));
      }
      widest = std::max(widest, gap / (box_[i].upper - box_[i].lower));
    }
    return widest;
  }

  /// The range of the members' values.
  [[nodiscard]] double value_range() const {
    const auto [least, most] = std::ranges::minmax(population_.values);
    return most - least;
  }

 private:
  void mutate(std::size_t member, std::size_t best, Rates rates, Out child) {
    std::array<std::size_t, 4> chosen{member};
    for (std::size_t k = 1; k < chosen.size(); ++k) {
      do {
        chosen[k] = random_.below(population_.size());
      } while (std::count(chosen.begin(), chosen.begin() + k, chosen[k]) > 0);
    }
    if (rules_.from_best) chosen[1] = best;
    const Matrix& points = population_.points;
    const std::size_t certain = random_.below(child.size());
    for (std::size_t i = 0; i < child.size(); ++i) {
      if (i != certain && random_.uniform() >= rates.crossover) continue;
      const double difference = points(chosen[2], i) - points(chosen[3], i);
      const double mutant = points(chosen[1], i) + rates.mutation * difference;
      const double inside = std::clamp(mutant, box_[i].lower, box_[i].upper);
      child[i] = inside == mutant ? mutant : (child[i] + inside) / 2;
    }
  }

  const Box& box_;
  const SearchRules& rules_;
  Random random_;
  Sampler sampler_;
  Population population_;
  std::vector<Rates> rates_;
};

}  // namespace

GlobalOutcome evolve(const GlobalTask& global, Progress& progress) {
  const Settings& settings = global.settings;
  Evolution evolution(global);
  Point best = evolution.best();
  progress.begin(best.x, best.value, unknown);
  const double least_spread = global.polish ? 1e-4 : std::max(settings.tolerance, 1e-14);
  const std::size_t limit =
      settings.budget.value_or(settings.max_iterations.value_or(1000 + 100 * global.start.size()));
  // Values that agree this closely, after so many generations, show a level minimum.
  constexpr double level = 1e-13;
  constexpr std::size_t patience = 100;
  std::size_t generation = 0;
  std::size_t last_gain = 0;
  const auto settled = [&] {
    const double range = evolution.value_range();
    if (settings.ftol && range <= *settings.ftol) return true;
    // Noise keeps a population apart for ever.
    const std::size_t idle = generation - last_gain;
    if (global.task.structure.opaque && idle > std::max(patience, last_gain)) return true;
    return evolution.spread() <= least_spread ||
           (range <= level * std::abs(best.value) && progress.iterations() > patience);
  };
  for (; evolution.observe() && generation < limit && !settled() && !settings.must_stop(progress);
       ++generation) {
    evolution.breed();
    const Point before = std::exchange(best, evolution.best());
    if (better(best, before)) last_gain = generation;
    progress.advance(best.x, best.value, unknown);
  }
  const Status status = settled() ? Status::converged : Status::iteration_limit;
  std::string message =
      settled() ? fmt::format("The population gathered here in {} generations.", generation) : "";
  return {conclude_search(global, std::move(best), status, std::move(message), progress)};
}

}  // namespace talweg::descent
