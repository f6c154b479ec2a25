// The verdict on a point of a large problem. Conjugate gradients find the Newton step, which must
// be negligible; run again on a random right side, they meet any direction that does not curve
// upwards.
#include "solve/optimality/terrain.hpp"
#include "solve/task/curvature.hpp"

namespace talweg::descent {
namespace {

class LargeInspection {
 public:
  LargeInspection(const Task& task, const Point& at, const Scrutiny& scrutiny)
      : task_(task),
        at_(at),
        scrutiny_(scrutiny),
        terrain_(task, at, scrutiny),
        curvature_(task, at, scrutiny.lengths),
        step_(at.x.size()) {
    const double grain = task.objective.precision * curvature_.length(at.x);
    terrain_.add_noise(4 * grain * grain);
  }

  Verdict run() {
    verdict_.finding = examine();
    return std::move(verdict_);
  }

 private:
  Finding examine() {
    // A few products usually show that there is further to go, and spare the rest.
    Curvature::Solution newton;
    for (const std::size_t products : {std::size_t{10}, std::size_t{5000}}) {
      newton = curvature_.minimize(at_.gradient, {1e-5, products}, step_);
      if (!settled(newton.decrease)) return Finding::unfinished;
      if (newton.finished) break;
    }
    if (falls_along(newton.unbent)) return Finding::saddle;
    if (falls_along(step_)) return Finding::unfinished;

    Vector noise(at_.x.size());
    curvature_.scatter(noise);
    for (std::size_t i = 0; i < noise.size() && curvature_.uneven(); ++i)
      noise[i] *= std::sqrt(curvature_.diagonal()[i]);
    const double reduction = 0.01 / std::sqrt(static_cast<double>(noise.size()));
    if (falls_along(curvature_.minimize(noise, {reduction, 100}, step_).unbent)) {
      return Finding::saddle;
    }
    if (edge_) return Finding::edge;
    return rough_ ? Finding::rough : judge_idle();
  }

  bool settled(double fall) {
    if (fall <= terrain_.noise() || terrain_.negligible(step_, fall)) return true;
    if (!scrutiny_.exhausted) return false;
    terrain_.measure_noise();
    verdict_.lower = terrain_.lower_towards(step_, height_, at_.value);
    return verdict_.lower.empty();
  }

  bool falls_along(In direction) {
    if (direction.empty() || dot(direction, direction) == 0) return false;
    Vector product(direction.size());
    curvature_.times(direction, product);
    const Axis axis{direction, dot(at_.gradient, direction), dot(direction, product)};
    if (terrain_.is_bowl(axis, height_, at_.value)) return false;
    terrain_.measure_noise();
    for (const double side : {1.0, -1.0}) {
      Walk walk = terrain_.walk(axis, side, height_, at_.value);
      rough_ = rough_ || walk.misled;
      edge_ = edge_ || walk.cut_off;
      if (walk.ground != Ground::falls) continue;
      verdict_.lower = std::move(walk.lowest);
      verdict_.across_plateau = walk.level_for > 1e-3;
      return true;
    }
    return false;
  }

  Finding judge_idle() {
    const Indices& idle = curvature_.idle();
    if (idle.empty()) return Finding::minimum;
    verdict_.level = true;
    Vector direction(at_.x.size());
    for (const std::size_t i : idle) direction[i] = scrutiny_.lengths[i];
    if (falls_along(direction)) return Finding::saddle;
    if (terrain_.walk({direction}, 1, height_, at_.value).ground == Ground::rises &&
        terrain_.walk({direction}, -1, height_, at_.value).ground == Ground::rises) {
      return Finding::minimum;
    }
    const Outlook outlook = terrain_.outlook(idle, idle.size() < at_.x.size(), height_, at_.value);
    if (outlook == Outlook::free) verdict_.undetermined = idle;
    return outlook == Outlook::plateau ? Finding::flat : Finding::minimum;
  }

  const Task& task_;
  const Point& at_;
  const Scrutiny& scrutiny_;
  Terrain terrain_;
  Curvature curvature_;
  Terrain::Height height_ = [this](Out x) {
    task_.box.clamp(x);
    return defined_value(task_, x);
  };
  Vector step_;
  bool rough_ = false;
  bool edge_ = false;
  Verdict verdict_;
};

}  // namespace

Verdict judge_large(const Task& task, const Point& point, const Scrutiny& scrutiny) {
  return LargeInspection(task, point, scrutiny).run();
}

}  // namespace talweg::descent
