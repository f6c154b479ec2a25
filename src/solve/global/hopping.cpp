// Basin hopping (Wales and Doye, 1997): a random walk from one local minimum to another, under
// Metropolis's rule. It needs no bounds, and its cost grows slowly with the number of variables.
#include <fmt/format.h>

#include "core/order.hpp"
#include "solve/driver/driver.hpp"
#include "solve/global/population.hpp"

namespace talweg::descent {
namespace {

// The default hop, as a share of the bounds or else of the start's typical size.
constexpr double share_of_bounds = 0.1;
constexpr double share_of_start = 0.4;
// The default temperature, as a share of the median rise to another minimum.
constexpr double share_of_rise = 0.3;
// A descent ends at a step that gains this share of that rise, or moves by this share of a hop.
constexpr double rough_gain = 1e-5;
constexpr double rough_move = 1e-7;

class Hopping {
 public:
  Hopping(const GlobalTask& global, Progress& progress)
      : global_(global),
        task_(global.task),
        rules_(global.options.rules),
        progress_(progress),
        random_(global.settings.seed, 3),
        lengths_(global.start.size()),
        size_(global.options.hop_size.value_or(1)) {
    const double typical = magnitude(norm(global.start) / std::sqrt(global.start.size()));
    for (std::size_t i = 0; i < lengths_.size(); ++i) {
      const double width = task_.box[i].upper - task_.box[i].lower;
      lengths_[i] = width < infinity ? share_of_bounds * width : share_of_start * typical;
      if (global.options.hop_size && width > 0) lengths_[i] = 1;
    }
  }

  GlobalOutcome run() {
    best_ = current_ = quench(global_.start, 0);
    decide(current_, true);
    progress_.begin(best_.point.x, best_.point.value, unknown);
    const std::size_t patience = 100 + 10 * lengths_.size();
    std::size_t hops = 0;
    for (; hops < global_.options.hops.value_or(last_gain_ + patience); ++hops) {
      if (progress_.stopped() || best_.status == Status::unbounded) break;
      hop();
      progress_.advance(best_.point.x, best_.point.value, unknown);
    }
    if (best_.status == Status::unbounded) return {std::move(best_)};
    const std::string message = fmt::format("The best optimum found in {} hops.", hops);
    // The limit on iterations is on each descent.
    Progress quiet;
    GlobalTask last = global_;
    if (!global_.options.polish) last.polish = {};
    Outcome outcome = conclude_search(last, std::move(best_.point), Status::converged, message,
                                      progress_.stopped() ? progress_ : quiet);
    if (outcome.converged()) outcome.message = message;
    outcome.method = Method::hopping;
    return {std::move(outcome)};
  }

 private:
  // A descent with no verdict, until a step gains under `least_gain`.
  [[nodiscard]] Outcome quench(In start, double least_gain) const {
    Progress quiet;
    if (task_.constrained()) return global_.polish(start, quiet);
    Settings settings = global_.local;
    if (!settings.named) settings.method = Method::lbfgs;
    settings.ftol = least_gain;
    settings.xtol = rough_move * size_ * largest(lengths_);
    settings.budget = settings.max_iterations.value_or(500 + 20 * start.size());
    settings.verified = false;
    task_.objective.begin(Care::quick);
    return descend(task_, start, settings, quiet);
  }

  // A move that crosses a bound is reflected from it.
  [[nodiscard]] Vector displaced() {
    Vector x = current_.point.x;
    if (rules_.displace) rules_.displace(size_, x);
    for (std::size_t i = 0; i < x.size() && !rules_.displace; ++i) {
      x[i] += size_ * lengths_[i] * random_.uniform(-1, 1);
      x[i] -= 2 * excess(x[i], task_.box[i]);
    }
    task_.box.clamp(x);
    return x;
  }

  bool decide(const Outcome& next, bool accepted) {
    if (!rules_.accept) return accepted;
    return rules_.accept({next.point.x, next.point.value, next.converged(), accepted});
  }

  // What a rough descent to the same minimum can leave.
  [[nodiscard]] double blur() const {
    return 100 * rough_gain * rise_ + 1e6 * rounding_in(current_.point.value);
  }

  // Only rises to other minima count.
  void note_rise(double rise) {
    constexpr std::size_t remembered = 63;
    if (!(rise > blur()) || rise == infinity) return;
    if (rises_.size() == remembered) rises_.erase(rises_.begin());
    rises_.push_back(rise);
    rise_ = median(rises_);
  }

  void hop() {
    Outcome next = quench(displaced(), rough_gain * rise_);
    const double close = 1e3 * rough_gain * rise_;
    if (next.point.value < best_.point.value + close && next.converged() && rise_ > 0 &&
        !task_.constrained())
      next = quench(next.point.x, rough_gain * rough_gain * rise_);
    const double rise = next.point.value - current_.point.value;
    note_rise(rise);
    const double temperature = global_.options.temperature.value_or(share_of_rise * rise_);
    const bool feasible = next.point.violation <= rough_feasibility;
    const bool lucky = feasible && rise <= -temperature * std::log(1 - random_.uniform());
    const bool accepted = decide(next, lucky || better(next.point, current_.point));
    // A hop that comes back to the same minimum was too short, whichever way its value rounds.
    adapt(accepted || (!rules_.accept && std::abs(rise) <= blur()));
    if (!accepted) return;
    current_ = std::move(next);
    if (!better(current_.point, best_.point)) return;
    const double margin = rough_gain * rise_ + 1e6 * rounding_in(best_.point.value);
    if (!(best_.point.value - current_.point.value <= margin)) last_gain_ = progress_.iterations();
    best_ = current_;
  }

  // Longer hops are accepted less often. Where all are, as in a single basin, they stop growing.
  void adapt(bool accepted) {
    constexpr double most_growth = 30;
    const double error = (accepted ? 1 : 0) - rules_.acceptance;
    size_ = std::min(size_ * std::exp(rules_.adaptation * error),
                     most_growth * global_.options.hop_size.value_or(1));
  }

  const GlobalTask& global_;
  const Task& task_;
  const SearchRules& rules_;
  Progress& progress_;
  Random random_;
  Vector lengths_;  // Of a hop of size 1.
  double size_;
  Outcome current_;
  Outcome best_;
  Vector rises_;
  double rise_ = 0;  // Their median.
  std::size_t last_gain_ = 0;
};

}  // namespace

GlobalOutcome hop_basins(const GlobalTask& global, Progress& progress) {
  return Hopping(global, progress).run();
}

}  // namespace talweg::descent
