// The one loop that runs every local method. A stepper makes the iterates; the driver shows them,
// watches where they are heading, and asks after each whether the run is over.
#include "solve/driver/driver.hpp"

#include <bit>

#include "solve/driver/run.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

std::size_t iteration_limit(const Task& task, const Settings& settings, std::size_t size) {
  if (settings.budget) return *settings.budget;
  if (task.constrained()) return 300 + 2 * size;
  if (settings.max_iterations) return *settings.max_iterations;
  const bool second_order = recipe_of(settings.method).rule == Rule::trust_region;
  const bool dense_newton = second_order && size <= most_dense_variables;
  return dense_newton && !settings.step ? 2000 : 100'000;
}

}  // namespace

Run::Run(const Task& task, In start, const Settings& settings, Progress& progress)
    : task_(task),
      settings_(settings),
      progress_(progress),
      uses_gradient_(recipe_of(settings.method).uses_gradient()),
      limit_(iteration_limit(task, settings, start.size())),
      trigger_(settings.tolerance),
      reach_(start.size()) {
  current_.x.assign(start.begin(), start.end());
  outcome_.method = settings.method;
}

Outcome Run::run(bool verdict_first) {
  if (!begin()) return finish(Status::not_finite);
  if (verdict_first && !settings_.textbook() && conclude(false)) return std::move(outcome_);
  stepper_ = make_stepper(task_, settings_, current_.x.size());
  previous_.x.resize(current_.x.size());
  previous_.gradient.resize(current_.gradient.size());
  bool stuck = false;
  while (true) {
    if (progress_.stopped()) return finish(Status::interrupted);
    if (ends_here(stuck)) return std::move(outcome_);
    if (iterations_ >= limit_ || settings_.out_of_iterations(progress_)) return finish_at_limit();
    stuck = !step();
    if (const std::optional<Status> status = hopeless())
      return finish(*status, *status == Status::flat ? never_reached : "");
  }
}

bool Run::evaluate(Point& point) const {
  point.violation = violation_at(task_, point.x);
  if (uses_gradient_) return task_.evaluate(point) && point.violation < infinity;
  point.gradient.clear();
  point.value = task_.objective.value(point.x);
  return std::isfinite(point.value);
}

bool Run::begin() {
  task_.box.clamp(current_.x);
  if (!evaluate(current_) && !(std::isfinite(current_.value) && sidestep())) return false;
  first_value_ = std::isnan(settings_.first_value) ? current_.value : settings_.first_value;
  outcome_.first_value = first_value_;
  divergence_.emplace(current_.value);
  outward_ = steepening_ = Runaway(task_.constrained() ? current_.value : first_value_);
  stagnation_.note_value(current_.value);
  slope_ = task_.gradient_norm(current_);
  note_reach();
  if (settings_.step || task_.constrained()) best_ = current_;
  if (current_.violation <= 1e-6) progress_.milestones.note(norm(current_.x), current_.value);
  progress_.begin(current_.x, current_.value, progress_.watched() ? gradient_norm() : unknown);
  return true;
}

// The value is finite but the slope is not, as for sqrt(x) at 0: tries just beside the start.
bool Run::sidestep() {
  for (const double share : {1e-8, -1e-8, 1e-3, -1e-3}) {
    Point beside = current_;
    for (std::size_t i = 0; i < beside.x.size(); ++i) {
      beside.x[i] += share * magnitude(beside.x[i]) * (1 + 1 / static_cast<double>(i + 2));
    }
    task_.box.clamp(beside.x);
    if (!evaluate(beside)) continue;
    current_ = std::move(beside);
    return true;
  }
  return false;
}

double Run::gradient_norm() const {
  const std::optional<double> own = stepper_ ? stepper_->stationarity() : std::nullopt;
  return own ? *own : task_.gradient_norm(current_);
}

void Run::note_reach() {
  for (std::size_t i = 0; i < reach_.size(); ++i) {
    reach_[i] = std::max(reach_[i], std::abs(current_.x[i]));
  }
}

bool Run::step() {
  if (!stepper_->advance(current_, previous_)) return false;
  std::swap(current_, previous_);
  has_stepped_ = true;
  arrive();
  if (settings_.step) {
    divergence_->note(current_.value);
    unmoved_ = current_.x == previous_.x ? unmoved_ + 1 : 0;
    return unmoved_ < 3 || settings_.textbook();
  }
  return !stepper_->descends() || !stagnant();
}

void Run::arrive() {
  ++iterations_;
  const bool small = reach_.size() <= most_dense_variables;
  if (small || (iterations_ < 256 && std::countr_zero(iterations_) % 2 == 0 &&
                std::has_single_bit(iterations_))) {
    note_reach();
  }
  if (!best_.x.empty() && better(current_, best_)) best_ = current_;
  if (current_.violation <= 1e-6 && (small || iterations_ % 4 == 0)) {
    const double size = norm(current_.x);
    outward_.note(size, current_.value);
    progress_.milestones.note(size, current_.value);
  }
  if (uses_gradient_ && small && !task_.constrained()) {
    const double before = std::exchange(slope_, task_.gradient_norm(current_));
    flattening_ = slope_ < before ? slope_ / before : 1;
    steepening_.note(slope_, current_.value);
  }
  if (!stagnation_.note_value(current_.value))
    stagnation_.note_slope(task_.gradient_norm(current_));
  if (std::isfinite(current_.value)) {
    progress_.advance(current_.x, current_.value, progress_.watched() ? gradient_norm() : unknown);
  }
}

bool Run::stagnant() const {
  if (!uses_gradient_) return stagnation_.since_fall() > 100 + 20 * reach_.size();
  const bool quick = recipe_of(settings_.method).rule == Rule::trust_region;
  return stagnation_.since_progress() > (quick ? 5U : 50U) ||
         stagnation_.since_fall() > (quick ? 100U : 1000U);
}

std::optional<Status> Run::hopeless() const {
  if (settings_.step && divergence_->certain() && current_.value != -infinity) {
    return Status::diverged;
  }
  const bool bottomless = current_.value < -1e290 && current_.violation <= 1e-6;
  const bool lasting = outward_.steady_decades() > 40 && outward_.size() > 1e40;
  if (bottomless || (lasting && running_away())) {
    return Status::unbounded;
  }
  if (outward_.tapering_decades() > 40) return Status::flat;
  return std::nullopt;
}

bool Run::running_away() const {
  const bool outward = outward_.steady_decades() > 8 && outward_.size() > 1e8;
  return task_.structure.floor == -infinity && (outward || steepening_.steady_decades() > 8);
}

bool Run::wandered() const {
  return progress_.milestones.wandered_to(norm(current_.x), current_.value);
}

Outcome descend(const Task& task, In start, const Settings& settings, Progress& progress) {
  return Run(task, start, settings, progress).run(false);
}

Outcome confirm(const Task& task, In answer, const Settings& settings, Progress& progress) {
  return Run(task, answer, settings, progress).run(true);
}

}  // namespace talweg::descent
