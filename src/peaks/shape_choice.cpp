// Trying shapes in turn, each from the same lines.
#include "peaks/shape_choice.hpp"

#include <algorithm>
#include <cmath>

#include "peaks/stepwise.hpp"

namespace talweg::peak_search {
namespace {

std::bitset<slot_count> slots_named(SharedNames names, PeakShape shape) {
  const ShapeFacts& facts = facts_of(shape);
  std::bitset<slot_count> slots;
  for (const std::string& name : names) {
    for (std::size_t slot = width; slot < facts.size(); ++slot) {
      if (name == facts.parameters[slot] || (name == "fwhm" && facts.parameters[slot] != "eta"))
        slots.set(slot);
    }
  }
  return slots;
}

// Whether some line has a lower one close by on this side, as it needs to imitate a tail.
bool has_companion(const Decomposition& whole, double side) {
  const Family& family = whole.family;
  return std::ranges::any_of(whole.lines, [&](const Line& line) {
    return std::ranges::any_of(whole.lines, [&](const Line& other) {
      const double distance = side * (other[center] - line[center]);
      return std::abs(other[height]) < std::abs(line[height]) && distance > 0 &&
             distance < 0.6 * (family.rough_fwhm(line) + family.rough_fwhm(other));
    });
  });
}

// Refits `other`, which was made from the lines of `first`, and says whether it beats `best`.
bool wins(Decomposition& other, const Decomposition& best, const Decomposition& first,
          bool may_prune) {
  // A tail can hide a neighbour, and a Voigt is a slower pseudo-Voigt, so those two shapes must be
  // more than barely better.
  const PeakShape shape = other.family.shape;
  const double margin = shape == PeakShape::emg     ? best.line_penalty()
                        : shape == PeakShape::voigt ? 4
                                                    : 0;
  double goal = cost_to_beat(other, best, margin);
  // Where no shape quite fits, a plainer one that fits far worse would only call for more lines.
  const double leeway = 1.1 + 50 / static_cast<double>(first.spectrum->size());
  if (!first.noise.white()) goal = std::min(goal, leeway * first.cost);
  const bool prunes = may_prune && shape == PeakShape::emg && other.lines.size() <= 3 * few_lines;
  if (prunes && has_companion(first, other.family.tail_side)) goal = 1.5 * first.cost;
  if (!other.refit({other.lines.size() <= few_lines ? 30 : 10, usual_effort.worth, goal}))
    return false;
  if (prunes) {
    while (prune(other) > 0) other.refit();
    choose_baseline(other);
  }
  return criterion_gain(other, best) > margin;
}

}  // namespace

bool can_share(SharedNames names, PeakShape shape) {
  return std::ranges::all_of(
      names, [&](const std::string& name) { return slots_named({&name, 1}, shape).any(); });
}

bool share_slots(Decomposition& whole, SharedNames names) {
  Family& family = whole.family;
  family.shared = Family().shared | slots_named(names, family.shape);
  family.shared[ratio] = family.doublet && !family.doublet->ratio;
  if (family.shared == Family().shared || whole.lines.empty()) return false;
  const Line tallest =
      std::ranges::max(whole.lines, {}, [](const Line& line) { return std::abs(line[height]); });
  for (Line& line : whole.lines) family.share_slots(tallest, line);
  whole.refit();
  return true;
}

bool choose_shape(Decomposition& best, SharedNames names, bool may_prune) {
  const Decomposition first = best;
  const auto offer = [&](PeakShape shape, double tail_side) {
    if (shape == first.family.shape || !can_share(names, shape)) return;
    Decomposition other = first;
    other.family.shape = shape;
    other.family.tail_side = tail_side;
    for (Line& line : other.lines) line = other.family.line_like(line, first.family);
    if (first.family.shared != Family().shared) share_slots(other, names);
    if (!can_share(names, best.family.shape) || first.lines.empty()) {
      best = std::move(other);
      best.refit();
    } else if (wins(other, best, first, may_prune)) {
      best = std::move(other);
    }
  };
  for (const PeakShape shape : all_shapes) {
    const bool changed = best.family.shape != first.family.shape;
    if (changed && first.lines.empty()) break;
    // A Voigt fits much as a pseudo-Voigt does, so it cannot win where that has lost.
    if (shape == PeakShape::voigt && changed && best.noise.white() &&
        can_share(names, first.family.shape))
      continue;
    offer(shape, 1);
    if (shape == PeakShape::emg) offer(shape, -1);
  }
  return best.family.shape != first.family.shape;
}

}  // namespace talweg::peak_search
