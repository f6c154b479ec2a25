// Putting all the fits of a batch on the same branch.
#include "batch/branches.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "batch/gather.hpp"
#include "core/interrupt.hpp"
#include "fit/search/local.hpp"
#include "fit/single.hpp"
#include "start/twins.hpp"

namespace talweg::batch {
namespace {

// NaN where a value is unknown.
double gap_of(const PreparedModel& model, const Exchange& exchange, std::span<const double> slots) {
  return value_at(model.graph, exchange.first, slots) -
         value_at(model.graph, exchange.second, slots);
}

// Its sign tells the branches apart: that of a sigmoid's slope, or of the gap between two rates.
double side_of(const PreparedModel& model, std::size_t index, std::span<const double> slots) {
  const Exchange& exchange = model.exchanges[index];
  return exchange.negated.empty() ? gap_of(model, exchange, slots) : slots[exchange.negated[0]];
}

}  // namespace

// A stored fit, as a problem with the starts that it was given.
struct Branches::StoredFit {
  StoredFit(const Branches& all, const Part& part, std::size_t offset, std::size_t fit)
      : curve(all.plan_, part, fit), slots(all.plan_.slots.size()) {
    all.plan_.write_starts(part, fit, slots);
    problem = set_up(all.plan_.model, curve.data(), all.plan_.options_at(slots));
    all.maps_.read_free(offset + fit, slots);
  }

  [[nodiscard]] std::span<double> point() { return std::span(slots).first(problem.lower.size()); }

  Curve curve;
  std::vector<double> slots;
  FitProblem problem;
};

bool Branches::is_astray(std::size_t index, std::span<const double> slots,
                         std::span<const double> start) const {
  const PreparedModel& model = *plan_.prepared;
  if (const double gap = gap_of(model, model.exchanges[index], start); std::abs(gap) > 0)
    return gap * gap_of(model, model.exchanges[index], slots) < 0;
  const double given = side_of(model, index, start);
  return (std::abs(given) > 0 ? given : sides_[index]) * side_of(model, index, slots) < 0;
}

std::size_t Branches::learn_sides(const Part& part, std::size_t offset,
                                  std::span<const std::size_t> sample) {
  std::size_t with_twins = 0;
  for (const std::size_t fit : sample) {
    StoredFit stored(*this, part, offset, fit);
    start::take_preferred_branch(stored.problem, stored.point());
    bool has_twin = false;
    for (std::size_t k = 0; k < sides_.size(); ++k) {
      if (!start::twin_by(plan_.prepared->exchanges[k], stored.problem, stored.point())) continue;
      has_twin = true;
      if (sides_[k] == 0) sides_[k] = std::copysign(1, side_of(*plan_.prepared, k, stored.slots));
    }
    with_twins += static_cast<std::size_t>(has_twin);
  }
  return with_twins;
}

bool Branches::move(const Part& part, std::size_t offset, std::size_t fit) const {
  StoredFit stored(*this, part, offset, fit);
  bool moved = false;
  // Three rates can take several passes to sort.
  for (std::size_t step = 0; step < sides_.size() * sides_.size(); ++step) {
    const std::size_t k = step % sides_.size();
    if (!is_astray(k, stored.slots, stored.problem.slots)) continue;
    const std::optional<start::Twin> twin =
        start::twin_by(plan_.prepared->exchanges[k], stored.problem, stored.point());
    if (!twin) continue;
    std::ranges::copy(twin->point, stored.slots.begin());
    moved = true;
  }
  if (!moved) return false;
  FitOptions options = plan_.options_at(stored.slots);
  options.search = options.global = false;
  const FitResult single = fit_single(plan_.model, stored.curve.data(), options);
  if (!single.converged()) return false;
  const std::uint8_t kept =
      maps_.notes(offset + fit) & (FitNote::restarted | FitNote::rows_skipped);
  maps_.store(offset + fit, single, false);
  maps_.add_notes(offset + fit, kept);
  return true;
}

Fits Branches::align(const Part& part, std::size_t offset, std::size_t count) {
  constexpr std::size_t most_asked = 8;
  // Restricted fits are made singly, and the restrictions choose their branch.
  if (sides_.empty() || is_constrained(plan_.options)) return {};
  const Fits fits =
      fits_where(count, threads_, [&](std::size_t fit) { return maps_.is_sound(offset + fit); });
  std::vector<std::size_t> sample(std::min(fits.size(), most_asked));
  for (std::size_t k = 0; k < sample.size(); ++k) sample[k] = fits[k * fits.size() / sample.size()];
  const std::size_t with_twins = learn_sides(part, offset, sample);
  if (with_twins == 0) return {};

  const bool may_move = !follows_start_only(plan_.options) && !uses_textbook_rules(plan_.options);
  std::vector<char> moved(count);
  constexpr std::size_t fits_in_task = 256;
  for_runs(fits.size(), threads_, fits_in_task, [&](std::size_t first, std::size_t end) {
    if (interrupted()) return;
    std::vector<double> given(plan_.slots.size());
    std::vector<double> slots;
    for (const std::size_t fit : std::span(fits).subspan(first, end - first)) {
      plan_.write_starts(part, fit, given);
      maps_.read_free(offset + fit, slots = given);
      bool astray = false;
      for (std::size_t k = 0; k < sides_.size(); ++k) astray = astray || is_astray(k, slots, given);
      moved[fit] = static_cast<char>(may_move && astray && move(part, offset, fit));
      // Bounds can rule out the twins of only some fits.
      if (with_twins < sample.size()) {
        StoredFit stored(*this, part, offset, fit);
        if (start::twins_of(stored.problem, stored.point()).empty()) continue;
      }
      maps_.add_notes(offset + fit, FitNote::equivalent);
    }
  });
  return fits_where(count, threads_, [&](std::size_t fit) { return moved[fit] != 0; });
}

}  // namespace talweg::batch
