// Evaluating a task at a point, following its progress, and saying how it ended.
#include "solve/task/task.hpp"

#include "core/budget.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

const char* advice(Status status) {
  switch (status) {
    case Status::converged:
      return "No feasible point nearby is better.";
    case Status::iteration_limit:
      return "The iteration limit came first. Raise it, or try the default method.";
    case Status::diverged:
      return "The fixed steps keep making the objective worse, or not finite. Try a smaller step, "
             "or give none so that it is chosen for you.";
    case Status::unbounded:
      return "The objective improves without end. Check its sign, or add bounds or constraints.";
    case Status::infeasible:
      return "No point was found that meets the constraints; this one comes nearest. Check that "
             "they agree with each other and with the bounds, or try another start.";
    case Status::flat:
      return "The objective does not respond to some variables here, so nothing shows this to be "
             "an optimum. Start where they have an effect, or give bounds and search globally.";
    case Status::not_finite:
      return "The objective, its gradient or a constraint is not finite at the start. Start where "
             "they are defined.";
    case Status::interrupted:
      return "Stopped on request, at the best point so far.";
    default:
      return "No step helps, yet this point is not shown to be an optimum. Try the default method "
             "or another start, and look for noise or jumps in the objective.";
  }
}

}  // namespace

bool Task::evaluate(Point& point) const {
  point.gradient.resize(point.x.size());
  point.value = objective.gradient(point.x, point.gradient);
  if (!std::isfinite(point.value)) return false;
  if (all_finite(point.gradient)) return true;
  for (std::size_t i = 0; i < point.x.size(); ++i) {
    double& slope = point.gradient[i];
    if (std::isfinite(slope)) continue;
    if (!box.blocks(i, point.x[i], -slope)) return false;
    slope = box.fixes(i) ? 0 : std::copysign(huge_slope, slope);
  }
  return true;
}

Point Task::point_at(Vector x) const {
  Point point{std::move(x)};
  evaluate(point);
  point.violation = violation_at(*this, point.x);
  return point;
}

double Task::gradient_norm(const Point& point) const {
  if (point.gradient.empty()) return unknown;
  if (box.open()) return norm(point.gradient);
  Vector free = point.gradient;
  box.drop_held(point.x, point.gradient, free);
  return norm(free);
}

bool Progress::stopped() const {
  return stopped_ || (Budget::current() != nullptr && Budget::current()->ran_out());
}

void Progress::begin(In x, double value, double gradient_norm) {
  if (!begun_) show(x, value, gradient_norm);
}

void Progress::advance(In x, double value, double gradient_norm) {
  ++iterations_;
  show(x, value, gradient_norm);
}

void Progress::show(In x, double value, double gradient_norm) {
  begun_ = true;
  Vector own(watched() ? units.size() : 0);
  std::ranges::transform(x, units.first(own.size()), own.begin(), std::multiplies());
  if (!own.empty()) x = own;
  if (trace_ != nullptr) {
    constexpr std::size_t longest_trace = 200'000'000;
    if (trace_->points.size() > longest_trace)
      fail("the trace would hold over {} numbers; watch the run with a callback", longest_trace);
    trace_->variables = x.size();
    trace_->points.insert(trace_->points.end(), x.begin(), x.end());
    trace_->objective.push_back(sign_ * value);
    trace_->gradient_norm.push_back(gradient_norm);
  }
  if (callback_ != nullptr && !(*callback_)({iterations_, x, sign_ * value, gradient_norm}))
    stopped_ = true;
  if (interrupted()) stopped_ = true;
}

void Progress::note_size(double size, double value) {
  if (lows_.empty()) first_value_ = value;
  if (lows_.empty() || size > 10 * lows_.back().first) lows_.emplace_back(size, value);
  lows_.back().second = std::min(lows_.back().second, value);
}

bool Progress::has_drifted_to(const Point& point) const {
  constexpr double far = 300;
  constexpr double last_share = 1e-3;
  return std::ranges::any_of(lows_, [&](const auto& low) {
    const double since = low.second - point.value;
    return low.first > 0 && since > 0 && since < last_share * (first_value_ - point.value) &&
           norm(point.x) > far * low.first;
  });
}

void Outcome::end(Status ending, std::string text) {
  status = ending;
  message = text.empty() ? advice(ending) : std::move(text);
  if (!converged()) undetermined.clear();
}

Vector magnitudes(In x) {
  Vector found(x.size());
  std::ranges::transform(x, found.begin(), magnitude);
  return found;
}

bool better(const Point& a, const Point& b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return !std::isnan(a.value);
  if (std::max(a.violation, b.violation) > feasibility_tolerance) return a.violation < b.violation;
  return a.value < b.value;
}

}  // namespace talweg::descent
