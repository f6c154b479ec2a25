// How each line shape is arranged, started and limited.
#include "peaks/family.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"

namespace talweg::peak_search {
namespace {

constexpr auto shape_table = std::to_array<ShapeFacts>({
    {"gaussian", "gaussian", {"height", "center", "fwhm"}},
    {"lorentzian", "lorentzian", {"height", "center", "fwhm"}},
    {"pseudo-voigt", "pseudo_voigt", {"height", "center", "fwhm", "eta"}},
    {"voigt", "voigt", {"height", "center", "gaussian_fwhm", "lorentzian_fwhm"}},
    {"emg", "emg", {"amplitude", "position", "gaussian_fwhm", "tau"}},
});

LinePrograms compile_line(const Family& family) {
  const ShapeFacts& facts = facts_of(family.shape);
  Graph graph;
  const auto slot = [&](std::size_t index) { return Expr(graph, graph.parameter(index)); };
  const auto peak = [&](const Expr& top, const Expr& position) {
    const std::array all = {Expr(graph, graph.column(0)), top, position, slot(width), slot(extra)};
    const std::span arguments = std::span(all).first(1 + facts.size());
    const Expr curve = traced::call(facts.function, arguments);
    if (!family.shirley) return curve;
    return curve + slot(rate) * traced::call(std::string(facts.function) + "_integral", arguments);
  };
  Expr line = peak(slot(height), slot(center));
  if (family.doublet) line += peak(slot(ratio) * slot(height), slot(center) + slot(splitting));

  LinePrograms compiled = {.slots = {height, center, width}};
  if (facts.size() == 4) compiled.slots.push_back(extra);
  if (family.doublet && !family.doublet->ratio) compiled.slots.push_back(ratio);
  if (family.shirley) compiled.slots.push_back(rate);
  const Expr weight(graph, graph.column(1));
  Outputs columns = {.columns = {{(Expr(graph, graph.column(2)) + weight * line).node_in(graph)}}};
  Outputs sums;
  compiled.add = compile(graph, columns);
  const std::vector<NodeId> slopes = derivatives(graph, line.node_in(graph), slot_count);
  for (const Slot index : compiled.slots) {
    const Expr slope = weight * Expr(graph, slopes[index]);
    columns.columns.push_back({slope.node_in(graph)});
    sums.values.push_back(sum(slope).node_in(graph));
  }
  compiled.linearize = compile(graph, columns);
  if (family.has_tails()) compiled.project = compile(graph, sums);
  return compiled;
}

double lorentzian_share(const Family& family, const Line& line) {
  if (family.shape == PeakShape::pseudo_voigt) return line[extra];
  if (family.shape == PeakShape::voigt) return std::min(line[extra] / family.rough_fwhm(line), 1.0);
  return family.shape == PeakShape::lorentzian ? 1 : 0;
}

// Sets the width and the extra slot, for a line that is this much of a Lorentzian. The factors keep
// its height, centre and width roughly as they were.
void shape_line(const Family& family, double fwhm, double share, Line& line) {
  line[width] = fwhm;
  line[extra] = share;
  if (family.shape == PeakShape::voigt) {
    share = std::clamp(share * (0.75 + 0.25 * share), 0.02, 0.95);
    line[width] = fwhm * std::sqrt(1 - share);
    line[extra] = fwhm * share;
  } else if (family.shape == PeakShape::emg) {
    line[height] *= 1.4;
    line[center] -= 0.22 * family.tail_side * fwhm;
    line[width] = 0.8 * fwhm;
    line[extra] = 0.3 * family.tail_side * fwhm;
  }
}

Interval shape_limits(const Family& family, const Line& line, Slot slot, double spacing,
                      double extent) {
  const bool voigt = family.shape == PeakShape::voigt;
  // Near a width or a tail of zero, a line's parameters can no longer be told apart.
  const double slight = 0.02 * std::min(family.rough_fwhm(line), extent);
  if (slot == width && voigt) return {std::max(slight, spacing - line[extra]), extent};
  if (slot == width) return {family.shape == PeakShape::emg ? 0.8 * spacing : spacing, extent};
  if (family.shape == PeakShape::pseudo_voigt) return {0, 1};
  if (voigt) return {0, extent};
  return family.tail_side > 0 ? Interval{slight, extent} : Interval{-extent, -slight};
}

}  // namespace

const ShapeFacts& facts_of(PeakShape shape) {
  return shape_table.at(static_cast<std::size_t>(shape));
}

const LinePrograms& Family::compiled() const {
  static std::mutex mutex;
  static std::map<std::tuple<PeakShape, bool, bool, bool>, LinePrograms> programs;
  const std::tuple key(shape, doublet.has_value(), doublet && doublet->ratio, shirley);
  const std::scoped_lock lock(mutex);
  const auto found = programs.find(key);
  return found != programs.end() ? found->second : programs[key] = compile_line(*this);
}

std::size_t Family::parameter_count(bool in_common) const {
  return std::ranges::count_if(compiled().slots,
                               [&](Slot slot) { return shared[slot] == in_common; });
}

Line Family::line_like(double top, double position, double fwhm) const {
  Line line = {top, position};
  shape_line(*this, fwhm, 0.3, line);
  if (doublet) {
    line[ratio] = doublet->ratio.value_or(0.6);
    line[splitting] = doublet->splitting;
  }
  return line;
}

Line Family::line_like(const Line& line, const Family& from) const {
  Line changed = line;
  shape_line(*this, from.rough_fwhm(line), lorentzian_share(from, line), changed);
  return changed;
}

bool Family::too_wide(const Line& line) const { return rough_fwhm(line) > 0.98 * widest; }

void Family::share_slots(const Line& from, Line& to) const {
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (shared[slot]) to[slot] = from[slot];
  }
}

double Family::rough_fwhm(const Line& line) const {
  if (shape == PeakShape::voigt) return line[extra] / 2 + std::hypot(line[extra] / 2, line[width]);
  return line[width] + (shape == PeakShape::emg ? 0.7 * std::abs(line[extra]) : 0);
}

Interval Family::around(const Line& line, double widths) const {
  const double tail = shape == PeakShape::emg ? 2 * widths * line[extra] : 0;
  const double half = widths * (shape == PeakShape::emg ? line[width] : rough_fwhm(line));
  return {line[center] - half + std::min(tail, 0.0) + std::min(line[splitting], 0.0),
          line[center] + half + std::max(tail, 0.0) + std::max(line[splitting], 0.0)};
}

Interval Family::core(const Line& line) const {
  if (shirley) return {};
  if (shape != PeakShape::emg) return around(line, shape == PeakShape::gaussian ? 3 : 8);
  const Interval near = around(line, 3);
  return {near.lower + 12 * std::min(line[extra], 0.0),
          near.upper + 12 * std::max(line[extra], 0.0)};
}

bool Family::has_tails() const {
  return !shirley && shape != PeakShape::gaussian && shape != PeakShape::emg;
}

Interval Family::reach(const Line& line, double negligible) const {
  if (!has_tails()) return core(line);
  const double tail = std::abs(line[height]) * (1 + line[ratio]) * lorentzian_share(*this, line);
  return around(line, 3 + std::sqrt(tail / (4 * negligible)));
}

Interval Family::limits(const Line& line, Slot slot, const Spectrum& spectrum,
                        RowRange rows) const {
  const Interval ends = {spectrum.x[rows.first], spectrum.x[rows.end - 1]};
  Interval allowed;
  if (slot == height) {
    const bool up =
        direction == PeakDirection::both ? line[height] >= 0 : direction == PeakDirection::up;
    (up ? allowed.lower : allowed.upper) = 0;
  } else if (slot == center) {
    // At an end of the spectrum, a line need only show half of its height.
    const double beyond = doublet ? 0 : rough_fwhm(line) / 2;
    allowed = {ends.lower - (rows.first == 0 ? beyond : 0),
               ends.upper + (rows.end == spectrum.size() ? beyond : 0)};
  } else if (slot == ratio) {
    allowed = {0.05, 20};
  } else if (slot != rate) {
    const double room = (ends.upper - ends.lower) / (rows.size() < spectrum.size() ? 2.5 : 1);
    const double spacing = spectrum.spacing_at(line[center]);
    const double most = std::min(std::max(room, std::abs(line[slot])), widest);
    allowed = shape_limits(*this, line, slot, spacing, std::max(most, 2 * spacing));
  }
  return allowed;
}

void add_lines(const Family& family, std::span<const Line> lines, double sign,
               const Spectrum& spectrum, RowRange rows, std::span<double> curve) {
  double* const total = curve.data();
  const std::array<const double*, 3> columns = {rows.of(spectrum.x).data(),
                                                rows.of(spectrum.precision).data(), total};
  Evaluator evaluator(family.compiled().add, columns, rows.size());
  for (Line line : lines) {
    line[height] *= sign;
    evaluator.run(line, {.columns = {&total, 1}});
  }
}

}  // namespace talweg::peak_search
