// Trying shapes in turn, each from the same lines.
#include "peaks/shape_choice.hpp"

#include <algorithm>
#include <cmath>

#include "peaks/baseline_choice.hpp"
#include "peaks/moves.hpp"

namespace talweg::peak_search {
namespace {

constexpr auto sided_shapes = std::to_array<SidedShape>({{PeakShape::gaussian},
                                                         {PeakShape::lorentzian},
                                                         {PeakShape::pseudo_voigt},
                                                         {PeakShape::voigt},
                                                         {PeakShape::emg, 1},
                                                         {PeakShape::emg, -1}});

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

Effort effort_for(const Decomposition& whole, double goal) {
  return {whole.lines.size() <= few_lines ? 30 : 10, usual_effort.worth, goal};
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

// A tail can hide a neighbour, and a Voigt is a slower pseudo-Voigt, so those two shapes must be
// more than barely better.
double least_margin(const Decomposition& other, const Decomposition& best) {
  if (other.family.shape == PeakShape::emg) return best.line_charge();
  return other.family.shape == PeakShape::voigt ? 4 : 0;
}

// Refits `other`. `first` has the pseudo-Voigt lines that it was made from.
bool convinces(Decomposition& other, const Decomposition& best, const Decomposition& first) {
  const PeakShape shape = other.family.shape;
  const double margin = least_margin(other, best);
  const double much_closer = 0.8 * first.cost;
  const bool many_voigts = shape == PeakShape::voigt && other.lines.size() > few_lines;
  double goal = cost_to_beat(other, best, margin);
  // Where no shape quite fits, a plainer one that fits far worse would only call for more lines.
  const double leeway = 1.1 + 50 / static_cast<double>(first.spectrum->size());
  if (!first.noise.white()) goal = std::min(goal, leeway * first.cost);
  if (many_voigts) goal = std::min(goal, much_closer);
  // Its own tail may spare it some lines, or a bend in the baseline.
  const bool may_shed = shape == PeakShape::emg && other.lines.size() <= 3 * few_lines;
  if (may_shed && first.baseline_bends()) goal = std::max(goal, first.cost);
  if (may_shed && has_companion(first, other.family.tail_side)) goal = 1.5 * first.cost;
  if (!other.refit(effort_for(other, goal))) return false;
  if (may_shed) {
    while (prune(other) > 0) other.refit();
    choose_baseline(other);
  }
  return advantage(other, best) > margin &&
         (margin == 0 || other.noise.white() || other.cost < much_closer);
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

Decomposition reshaped(const Decomposition& whole, SidedShape other) {
  Decomposition changed = whole;
  changed.family.shape = other.shape;
  changed.family.tail_side = other.tail_side;
  for (Line& line : changed.lines) line = changed.family.line_like(line, whole.family);
  return changed;
}

bool choose_shape(Decomposition& best, SharedNames names) {
  const Decomposition first = best;
  for (const SidedShape shape : sided_shapes) {
    if (shape.shape == first.family.shape || !can_share(names, shape.shape)) continue;
    // A Voigt fits much as a pseudo-Voigt does, so it cannot win where that has lost.
    if (shape.shape == PeakShape::voigt && best.family.shape != first.family.shape &&
        best.noise.white() && can_share(names, first.family.shape))
      continue;
    Decomposition other = reshaped(first, shape);
    if (!can_share(names, best.family.shape) || first.lines.empty()) {
      best = std::move(other);
      best.refit();
      if (first.lines.empty()) break;
    } else if (convinces(other, best, first)) {
      best = std::move(other);
    }
  }
  return best.family.shape != first.family.shape;
}

void compare_shapes(Decomposition& best, SharedNames names) {
  const Decomposition first = best;
  for (const SidedShape shape : sided_shapes) {
    if (shape.shape == first.family.shape || !can_share(names, shape.shape)) continue;
    Decomposition other = reshaped(first, shape);
    share_slots(other, names);
    if (other.refit(effort_for(other, cost_to_beat(other, best))))
      keep_preferred(best, std::move(other));
  }
}

}  // namespace talweg::peak_search
