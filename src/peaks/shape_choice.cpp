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
      const bool is_width = slot == width || !facts.pure_limits;
      if (name == facts.parameters[slot] || (name == "fwhm" && is_width)) slots.set(slot);
    }
  }
  return slots;
}

Decomposition reshaped(const Decomposition& whole, PeakShape shape, double tail_side,
                       SharedNames names) {
  Decomposition other = whole;
  other.family.shape = shape;
  other.family.tail_side = tail_side;
  for (Line& line : other.lines) line = other.family.line_like(line, whole.family);
  if (whole.family.shared != Family().shared) share_slots(other, names);
  return other;
}

// Symmetric lines imitate a tail with lower ones close by on its side. Without those companions, a
// shape with a tail fits far better than they do, and the selection goes on from there.
void tails_for_companions(Decomposition& best, const Decomposition& first, double side,
                          SharedNames names) {
  // The share of the cost of losing them that the tails must win back.
  constexpr double least_regained = 0.4;
  constexpr double clear_tail = 0.2;
  constexpr Effort effort = {.evaluations = 10, .worth = 2};
  const Family& family = first.family;
  const auto is_companion = [&](const Line& line) {
    return std::ranges::any_of(first.lines, [&](const Line& other) {
      const double distance = side * (line[center] - other[center]);
      return std::abs(line[height]) < std::abs(other[height]) && distance > 0 &&
             distance < 0.8 * (family.rough_fwhm(line) + family.rough_fwhm(other));
    });
  };
  Decomposition lean = first;
  if (std::erase_if(lean.lines, is_companion) == 0) return;
  lean.refit(effort);
  Decomposition tailed = reshaped(lean, PeakShape::emg, side, names);
  const double goal = std::lerp(lean.cost, first.cost, least_regained);
  if (!tailed.refit({2 * effort.evaluations, effort.worth, goal})) return;
  // Unless most of the height has tails, they only stand in for neighbours.
  double balance = 0;
  for (const Line& line : tailed.lines)
    balance += std::copysign(line[height], std::abs(line[extra]) - clear_tail * line[width]);
  if (balance < 0) return;
  select_stepwise(tailed, true, first.lines.size());
  if (criterion_gain(tailed, best) > best.line_penalty() / 2) best = std::move(tailed);
}

// Refits `other`, and says whether it beats `best`.
bool wins(Decomposition& other, const Decomposition& best) {
  // A tail can hide a neighbour, and a Voigt is a slower pseudo-Voigt, so those two shapes must be
  // more than barely better.
  const PeakShape shape = other.family.shape;
  const double margin = shape == PeakShape::emg     ? best.line_penalty()
                        : shape == PeakShape::voigt ? 4
                                                    : 0;
  const double goal = cost_to_beat(other, best, margin);
  return other.refit({other.lines.size() <= few_lines ? 30 : 10, usual_effort.worth, goal}) &&
         criterion_gain(other, best) > margin;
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
    Decomposition other = reshaped(first, shape, tail_side, names);
    if (!can_share(names, best.family.shape) || first.lines.empty()) {
      best = std::move(other);
      best.refit();
    } else if (wins(other, best)) {
      best = std::move(other);
    }
    if (may_prune && shape == PeakShape::emg) tails_for_companions(best, first, tail_side, names);
  };
  for (const PeakShape shape : usual_shapes) {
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
