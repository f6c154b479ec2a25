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
    {"pseudo-voigt",
     "pseudo_voigt",
     {"height", "center", "fwhm", "eta"},
     ShapeFacts::symmetric,
     Interval{0, 1}},
    {"voigt", "voigt", {"height", "center", "gaussian_fwhm", "lorentzian_fwhm"}},
    {"emg", "emg", {"amplitude", "position", "gaussian_fwhm", "tau"}, ShapeFacts::one_sided},
    // The area is finite above an exponent of 0.5, and at 100 the line is a Gaussian to 0.3%.
    {"pearson7",
     "pearson7",
     {"height", "center", "fwhm", "exponent"},
     ShapeFacts::symmetric,
     Interval{0.6, 100},
     2},
    // Beyond an asymmetry of 1, the same curve is a line of the other sign.
    {"fano",
     "fano",
     {"amplitude", "position", "lorentzian_fwhm", "asymmetry"},
     ShapeFacts::skewed,
     Interval{-1, 1}},
    {"doniach-sunjic",
     "doniach_sunjic",
     {"amplitude", "position", "lorentzian_fwhm", "asymmetry"},
     ShapeFacts::one_sided,
     Interval{1e-9, 0.5},
     0.1},
});

LinePrograms compile_line(const Family& family) {
  const ShapeFacts& facts = facts_of(family.shape);
  Graph graph;
  const auto slot = [&](std::size_t index) { return Expr(graph, graph.parameter(index)); };
  const auto peak = [&](const Expr& top, const Expr& position, bool widened) {
    std::array all = {Expr(graph, graph.column(0)), top, position, slot(width), slot(extra)};
    if (widened) all[1 + family.widened_slot()] = slot(family.widened_slot()) * slot(widening);
    const auto arguments = std::span<const Expr>(all).first(1 + facts.size());
    const Expr curve = traced::call(facts.function, arguments);
    if (!family.shirley) return curve;
    return curve + slot(rate) * traced::call(std::string(facts.function) + "_integral", arguments);
  };
  Expr line = peak(slot(height), slot(center), false);
  if (family.doublet)
    line += peak(slot(ratio) * slot(height), slot(center) + slot(splitting), family.partner_widths);

  LinePrograms compiled = {.slots = {height, center, width}};
  if (facts.size() == 4) compiled.slots.push_back(extra);
  if (family.doublet && !family.doublet->ratio) compiled.slots.push_back(ratio);
  if (family.partner_widths) compiled.slots.push_back(widening);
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
  return family.shape == PeakShape::gaussian || family.shape == PeakShape::emg ? 0 : 1;
}

// An emg with a moderate tail is this much lower than its amplitude, and its top lies this many
// widths beyond its position.
constexpr double emg_amplitude = 1.4;
constexpr double emg_shift = 0.22;

// Sets the width and the extra slot, for a line that is this much of a Lorentzian. The factors keep
// its height, centre and width roughly as they were.
void shape_line(const Family& family, double fwhm, double share, Line& line) {
  line[width] = fwhm;
  line[extra] = family.shape == PeakShape::pseudo_voigt
                    ? share
                    : family.tail_side * facts_of(family.shape).pure_start;
  if (family.shape == PeakShape::voigt) {
    share = std::clamp(share * (0.75 + 0.25 * share), 0.02, 0.95);
    line[width] = fwhm * std::sqrt(1 - share);
    line[extra] = fwhm * share;
  } else if (family.shape == PeakShape::emg) {
    line[height] *= emg_amplitude;
    line[center] -= emg_shift * family.tail_side * fwhm;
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
  const Interval allowed =
      facts_of(family.shape).pure_limits.value_or(Interval{voigt ? 0 : slight, extent});
  return family.tail_side > 0 ? allowed : Interval{-allowed.upper, -allowed.lower};
}

// Whether a line falls off no faster than 1/x, so that every row counts in its core.
bool has_no_end(const Family& family) {
  return family.shirley || family.shape == PeakShape::fano ||
         family.shape == PeakShape::doniach_sunjic;
}

}  // namespace

std::span<const ShapeFacts> all_shapes() { return shape_table; }

const ShapeFacts& facts_of(PeakShape shape) {
  return shape_table.at(static_cast<std::size_t>(shape));
}

const LinePrograms& Family::compiled() const {
  static std::mutex mutex;
  static std::map<std::tuple<PeakShape, bool, bool, bool, bool>, LinePrograms> programs;
  const std::tuple key(shape, doublet.has_value(), doublet && doublet->ratio, partner_widths,
                       shirley);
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
    line[widening] = 1;
    line[splitting] = doublet->splitting;
  }
  return line;
}

Line Family::line_like(const Line& line, const Family& from) const {
  Line changed = line;
  if (from.shape == PeakShape::emg) {
    changed[height] /= emg_amplitude;
    changed[center] += emg_shift * from.tail_side * from.rough_fwhm(line);
  }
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
  if (has_no_end(*this)) return {};
  if (shape != PeakShape::emg) return around(line, shape == PeakShape::gaussian ? 3 : 8);
  const Interval near = around(line, 3);
  return {near.lower + 12 * std::min(line[extra], 0.0),
          near.upper + 12 * std::max(line[extra], 0.0)};
}

bool Family::has_tails() const {
  return !has_no_end(*this) && shape != PeakShape::gaussian && shape != PeakShape::emg;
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
  } else if (slot == center && is_placed(line)) {
    allowed = {line[anchor] - line[leeway], line[anchor] + line[leeway]};
  } else if (slot == center) {
    // At an end of the spectrum, a line need only show half of its height.
    const double beyond = doublet ? 0 : rough_fwhm(line) / 2;
    allowed = {ends.lower - (rows.first == 0 ? beyond : 0),
               ends.upper + (rows.end == spectrum.size() ? beyond : 0)};
  } else if (slot == ratio) {
    allowed = {0.05, 20};
  } else if (slot == widening) {
    allowed = {0.2, 5};
  } else if (slot != rate) {
    const double room = (ends.upper - ends.lower) / (rows.size() < spectrum.size() ? 2.5 : 1);
    const double spacing = spectrum.resolution_at(line[center]);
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
