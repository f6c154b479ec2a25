// The primal-dual interior-point method of Wächter and Biegler (2006). It follows the minima of a
// barrier problem as the barrier fades, and restores feasibility where the line search fails. Near
// the end, Newton's method on the active set puts the point exactly on its bounds.
#include "core/interrupt.hpp"
#include "solve/interior/filter.hpp"
#include "solve/methods/stepper.hpp"
#include "solve/optimality/sparse_face.hpp"

namespace talweg::descent {
namespace {

// A barrier problem is solved once its error is this many times mu.
constexpr double error_per_mu = 10;
// The active set is first guessed below the upper end, and mu never falls below the lower.
constexpr Interval last_mus{1e-20, 1e-8};

// Superlinearly (7), but never by so much that the next problem begins far from its answer.
double next_mu(double mu) { return std::max(std::min(0.2 * mu, std::pow(mu, 1.5)), 1e-3 * mu); }

// The primal-dual active-set method (Hintermüller, Ito and Kunisch, 2002), from a good guess.
// Returns nothing unless it comes to rest where the model is convex.
std::optional<Point> solve_on_face(Kkt& kkt, In start, Vector targets, In multipliers) {
  constexpr int most_steps = 50;  // At a degenerate minimum they shrink only linearly.
  constexpr int most_changes = 8;
  constexpr double last_step = 1e-7;  // Its square is rounding error.
  constexpr double most_shift = 1e-6;
  Vector x(start.begin(), start.end());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::isnan(targets[i]) ? x[i] : targets[i];
  SparseFace face(kkt, std::move(targets), {multipliers.begin(), multipliers.end()});
  const Vector lengths = magnitudes(resolved_lengths(start, start));
  double before = infinity;
  std::size_t fewest_changed = kkt.size();
  for (int steps = 0, changes = 0; steps < most_steps && changes <= most_changes; ++steps) {
    if (!kkt.linearize(x) || !face.find_step(lengths, most_shift)) break;
    move_along(x, 1, face.step, x);
    const double size = relative_size(face.step, lengths);
    const std::size_t released = face.release();
    const std::size_t changed = released + face.hold_broken(x);
    if (changed > 0) {
      if (changed > 4 * fewest_changed + 4) break;
      fewest_changed = std::min(fewest_changed, changed);
      before = infinity;
      ++changes;
      continue;
    }
    const bool shrinks = size < 0.9 * std::exchange(before, size);
    if (shrinks && size > last_step && std::abs(face.decrease) > face.least_decrease) continue;
    if (std::isnan(face.restore(x)) || !kkt.linearize(x)) break;
    return kkt.point_with(face.multipliers);
  }
  return std::nullopt;
}

class InteriorPoint final : public Stepper {
 public:
  explicit InteriorPoint(const Task& task) : kkt_(*task.kkt) {}

  bool advance(const Point& from, Point& to) override {
    if (!barrier_ && !finished_) begin(from.x);
    if (finished_ || !barrier_ || lies_on_endless_ray(from.x)) return false;
    Barrier& barrier = restoration_ ? *restoration_ : *barrier_;
    if (!barrier.linearize()) return false;
    if (!restoration_ && lower_mu_or_finish(to)) return true;
    if (!finished_ && !restoration_ && !step()) begin_restoration();
    if (restoration_ && !restore()) finished_ = true;
    // The driver hears of Ctrl-C with an iterate.
    if (finished_ && !interrupted()) return false;
    const Barrier& last = restoration_ ? *restoration_ : *barrier_;
    to = kkt_.point_with(barrier_->multipliers());
    // The barrier pulls on an inactive bound with up to the root of mu, which gtol must not excuse.
    stationarity_ = std::max(last.stationarity(), std::sqrt(last.mu())) / kkt_.objective_scale();
    return true;
  }

  void restart() override {
    constexpr int most_starts = 4;
    barrier_.reset();
    restoration_.reset();
    finished_ = starts_ >= most_starts;
  }

  [[nodiscard]] bool descends() const override { return false; }
  [[nodiscard]] std::optional<double> stationarity() const override { return stationarity_; }

 private:
  // A later start lies near an answer, which a strong barrier would throw away.
  void begin(In x) {
    const bool first = starts_++ == 0;
    barrier_.emplace(kkt_, x, first ? 0.1 : 1e-4, first ? 1e-2 : 1e-4);
    finished_ = !barrier_->linearize();
    filter_ = FilterSearch(finished_ ? 0 : barrier_->merit().violation);
    solved_ = has_stepped_ = false;
    idle_steps_ = 0;
    if (first) first_size_ = std::max(largest(x), 1.0);
  }

  // Steps are no longer than the inverse of the least pivot, so they could only creep along a ray
  // on which the objective falls without end. A point that is far out is tried much further out.
  bool lies_on_endless_ray(In x) {
    constexpr double far = 1e12;
    constexpr double growth = 1e30;
    constexpr double least_share = 1e-6;  // Of the largest variable, for another to grow with it.
    const double size = largest(x);
    if (size < far * first_size_ || !(kkt_.value < 0)) return false;
    const double goal = kkt_.value * growth / 4;
    Vector further(x.begin(), x.end());
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (std::abs(x[i]) > least_share * size) further[i] *= growth;
      if (excess(further[i], kkt_.limits(i)) != 0) return false;
    }
    return kkt_.linearize(further) && kkt_.value < goal &&
           kkt_.violation(magnitudes(further)) <= rough_feasibility;
  }

  // Returns whether `to` is the answer.
  bool lower_mu_or_finish(Point& to) {
    Barrier& barrier = *barrier_;
    while (std::exchange(solved_, false) || barrier.error() <= error_per_mu * barrier.mu()) {
      if (barrier.mu() <= last_mus.upper && std::exchange(has_stepped_, false) && finish(to))
        return finished_ = true;
      finished_ = barrier.mu() <= last_mus.lower;
      if (finished_) return finish(to);
      barrier.set_mu(next_mu(barrier.mu()));
      filter_.clear();
    }
    return false;
  }

  bool finish(Point& to) {
    // The active set may move the objective by what the barrier and the residuals were worth.
    constexpr double allowance = 1e-6;
    const Barrier& barrier = *barrier_;
    const double value = kkt_.value;
    const double slack = allowance * (std::abs(value) + 1) +
                         2 * norm(barrier.multipliers()) * norm(barrier.residuals());
    std::optional<Point> found =
        solve_on_face(kkt_, barrier.x(), barrier.active_limits(), barrier.multipliers());
    if (!found || !(kkt_.value <= value + slack)) {
      barrier_->linearize();
      return false;
    }
    to = std::move(*found);
    stationarity_ = 0;
    return true;
  }

  // On a face of equally good points, a faint barrier leaves the steps to rounding error. So once
  // the objective has stood still for a while, they are damped more and more.
  [[nodiscard]] double idle_damping() const {
    constexpr int patience = 8;
    constexpr double first = 1e-8;
    return idle_steps_ < patience ? 0 : std::min(first * std::pow(10, idle_steps_ - patience), 1.0);
  }

  // Returns false if feasibility must be restored.
  bool step() {
    Barrier& barrier = *barrier_;
    const double before = kkt_.value;
    const auto result = barrier.find_step(idle_damping(), step_) ? filter_.search(barrier, step_)
                                                                 : FilterSearch::Result::failed;
    has_stepped_ = true;
    constexpr double slight_change = 1e-9;
    const bool idle = barrier.mu() <= last_mus.upper &&
                      std::abs(kkt_.value - before) <= slight_change * std::abs(before);
    idle_steps_ = idle ? idle_steps_ + 1 : 0;
    const bool failed = result == FilterSearch::Result::failed;
    if (failed && barrier.infeasibility() > feasibility_tolerance) return false;
    solved_ = result != FilterSearch::Result::moved;
    return true;
  }

  void begin_restoration() {
    // The largest multiplier that the violation begins with, as in section 3.3.
    constexpr double pull = 1e3;
    const double worst = largest(barrier_->residuals());
    const Barrier::Merit merit = barrier_->merit();
    filter_.add(merit);
    restored_violation_ = 0.9 * merit.violation;
    restoration_ = barrier_;
    restoration_->seek_feasibility(pull / worst);
    restoration_->set_mu(std::max(barrier_->mu(), std::min(worst, 1.0)));
    restoration_->linearize();
    damping_ = std::sqrt(restoration_->mu());
  }

  // A Levenberg-Marquardt step on the squared violation. Returns false at a local minimum of that.
  bool restore() {
    constexpr int most_cuts = 30;
    constexpr double least_mu = 1e-9;
    Barrier& barrier = *restoration_;
    while (std::exchange(solved_, false) || barrier.error() <= error_per_mu * barrier.mu()) {
      if (barrier.mu() < least_mu) return false;
      barrier.set_mu(next_mu(barrier.mu()));
    }
    if (!barrier.find_step(damping_, step_)) return false;
    const double here = barrier.merit().objective;
    const double slope = barrier.slope_along(step_);
    double share = barrier.longest(step_);
    int cuts = 0;
    for (; cuts < most_cuts; ++cuts, share /= 2) {
      const double found = barrier.try_step(step_, share).objective;
      if (found <= here + 1e-4 * share * slope + rounding_in(here) && barrier.accept(step_, share))
        break;
    }
    solved_ = cuts == most_cuts || -slope <= 1e-10 * std::abs(here);
    damping_ *= cuts == 0 ? 0.2 : std::exp2(std::min(cuts, 6));
    Barrier resumed = *barrier_;
    resumed.move_to(barrier);
    const Barrier::Merit merit = resumed.merit();
    if (merit.violation > restored_violation_) return true;
    // At a feasible point, a filter that bars the way on has no more to say.
    if (barrier.infeasibility() <= feasibility_tolerance) filter_.clear();
    if (!filter_.admits(merit)) return true;
    resumed.reset_multipliers();
    barrier_ = std::move(resumed);
    restoration_.reset();
    solved_ = false;
    return true;
  }

  Kkt& kkt_;
  std::optional<Barrier> barrier_;
  std::optional<Barrier> restoration_;
  FilterSearch filter_{0};
  Barrier::Step step_;
  int starts_ = 0;
  double first_size_ = 1;
  int idle_steps_ = 0;        // In a row.
  bool solved_ = false;       // Whether steps can do no more for this barrier problem.
  bool has_stepped_ = false;  // Since the active set was last tried.
  bool finished_ = false;
  double restored_violation_ = 0;
  double damping_ = 0;
  std::optional<double> stationarity_;
};

}  // namespace

std::unique_ptr<Stepper> make_interior_point(const Task& task) {
  return std::make_unique<InteriorPoint>(task);
}

}  // namespace talweg::descent
