// Filling in a batch's result, and what can be asked of it.
#include "batch/maps.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "batch/collect.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "problem/curve/problem.hpp"

namespace talweg {
namespace batch {
namespace {

struct NoteKind {
  std::uint8_t bit;
  std::string_view code;
  std::string_view meaning;
};

constexpr auto note_kinds = std::to_array<NoteKind>({
    {FitNote::bad_data, "bad_data", "the data cannot be fitted"},
    {FitNote::undetermined, "undetermined",
     "the data do not determine every parameter, and some have no error"},
    {FitNote::poor_fit, "poor_fit",
     "the residuals show structure or exceed the stated errors, so the model may not suit the "
     "data. Chance alone does this to about one fit in a thousand"},
    {FitNote::at_bound, "at_bound",
     "a parameter ended on a bound, so its error applies on one side only"},
    {FitNote::restarted, "restarted",
     "the given start led to no good minimum, and one was found from the data"},
    {FitNote::equivalent, "equivalent",
     "the same curve comes from other values, with two of them exchanged. A start or a bound "
     "chooses the branch"},
    {FitNote::rows_skipped, "rows_skipped",
     "points with a missing or infinite value were left out"},
});

static_assert(FitMaps::at_bound == FitNote::at_bound && FitMaps::poor_fit == FitNote::poor_fit);

// vᵀ·A·v, for a packed triangle A that is positive definite but for rounding. Its entries lie
// `stride` apart.
double quadratic_form(const double* triangle, std::size_t stride, std::span<const double> v) {
  double total = 0;
  for (std::size_t j = 0; j < v.size(); ++j) {
    for (std::size_t i = 0; i <= j; ++i)
      total += (i == j ? 1 : 2) * v[i] * triangle[packed(i, j) * stride] * v[j];
  }
  return std::max(total, 0.0);
}

template <class Value>
void fill_map(std::vector<Value>& map, std::size_t fits, Value value) {
  map.reserve(fits);
  prefer_huge_pages(map.data(), fits * sizeof(Value));
  map.assign(fits, value);
}

}  // namespace

void read_slots(const BlockTask& task, const FitMaps& found, std::size_t entry,
                const FitBlock& block, std::size_t place, std::span<double> slots) {
  const auto number = [&](std::size_t map) { return found.numbers[map * found.stride + entry]; };
  for (std::size_t k = 0; k < slots.size(); ++k)
    slots[k] = k < task.size() ? number(MapPlaces::values + k) : block.slot(k, place);
  if (task.rules.tuning > 0) slots[task.rules.scale_slot] = number(task.places().scale);
}

Maps::Maps(const Plan& plan, std::size_t fits, int threads, MapsOnCard* kept) : plan_(plan) {
  result_.model = plan.model.formula();
  for (const Parameter& parameter : plan.prepared->parameters)
    result_.parameters.push_back({parameter.name, parameter.role});
  for (const Definition& derived : plan.options.derive)
    result_.parameters.push_back({derived.name, Role::derived});
  if (kept != nullptr && plan.card && plan.can_stay_on_card)
    on_card_ = std::make_shared<cuda::CardMaps>(*plan.card, plan.task.size(), fits);
  if (on_card_ && !on_card_->has_room()) on_card_.reset();
  if (on_card_) {
    const std::size_t size = plan.task.size();
    *kept = {on_card_, *plan.card};
    for (const Parameter& each : plan.prepared->parameters) {
      if (each.role == Role::free)
        kept->maps[each.name] = {on_card_->map(each.slot), on_card_->map(size + each.slot)};
    }
  }
  // Touching fresh memory is a fair part of a quick fit's cost, so the threads share it.
  constexpr std::size_t most_on_one_thread = 4096;
  const std::size_t maps = 2 * result_.parameters.size();
  parallel_for(maps + 3, fits > most_on_one_thread ? threads : 1, [&](std::size_t k, std::size_t) {
    if (k < maps) {
      ParameterMap& map = result_.parameters[k / 2];
      if (!is_on_card(map)) fill_map(k % 2 == 0 ? map.values : map.errors, fits, unknown);
    } else if (k == maps) {
      fill_map(result_.objective, fits, unknown);
    } else if (k == maps + 1) {
      fill_map(result_.status, fits, Status::interrupted);
      fill_map(result_.notes, fits, {});
    } else {
      fill_map(result_.points, fits, {});
      fill_map(result_.iterations, fits, {});
    }
  });
}

void Maps::store(std::size_t fit, std::size_t count, const FitMaps& found, std::size_t entry,
                 const FitBlock& block, std::size_t place) {
  const MapPlaces places = plan_.task.places();
  const auto numbers = [&](std::size_t map) { return found.numbers + map * found.stride; };
  const auto copy = [&](const auto* from, auto& to) { std::copy_n(from + entry, count, &to[fit]); };
  ParameterMap* next = result_.parameters.data();
  for (const Parameter& parameter : plan_.prepared->parameters) {
    ParameterMap& map = *next++;
    for (std::size_t k = 0; map.role == Role::fixed && k < count; ++k)
      map.values[fit + k] = block.slot(parameter.slot, place + k);
    if (map.role != Role::free || on_card_) continue;
    copy(numbers(MapPlaces::values + parameter.slot), map.values);
    copy(numbers(places.errors + parameter.slot), map.errors);
  }
  std::vector<double> estimates(on_card_ && !block.is_kept ? 2 * plan_.task.size() : 0);
  for (std::size_t k = 0; k < count && on_card_ && !block.is_kept; ++k) {
    for (std::size_t map = 0; map < estimates.size(); ++map)
      estimates[map] = numbers(MapPlaces::values + map)[entry + k];
    on_card_->amend(fit + k, estimates);
  }
  std::fill_n(&result_.status[fit], count, Status::converged);
  copy(found.notes, result_.notes);
  copy(numbers(MapPlaces::cost), result_.objective);
  copy(found.points, result_.points);
  copy(found.iterations, result_.iterations);
  if (!plan_.quantities) return;
  const std::size_t size = plan_.task.size();
  std::vector<double> slots(plan_.slots.size());
  for (std::size_t k = 0; k < count; ++k) {
    read_slots(plan_.task, found, entry + k, block, place + k, slots);
    const Expansion all = plan_.quantities->at(slots);
    for (std::size_t q = 0; q < result_.parameters.size(); ++q) {
      ParameterMap& map = result_.parameters[q];
      if (map.role == Role::free || map.role == Role::fixed) continue;
      map.values[fit + k] = all.values[q];
      map.errors[fit + k] = std::sqrt(quadratic_form(numbers(places.covariance) + entry + k,
                                                     found.stride, {&all.slopes[q * size], size}));
    }
  }
}

void Maps::store(std::size_t fit, const FitResult& single, bool lacks_rows) {
  std::vector<double> estimates(on_card_ ? 2 * plan_.task.size() : 0);
  for (ParameterMap& map : result_.parameters) {
    const Estimate& estimate = single[map.name];
    const std::size_t slot = is_on_card(map) ? plan_.prepared->find(map.name)->slot : 0;
    (is_on_card(map) ? estimates[slot] : map.values[fit]) = estimate.value;
    (is_on_card(map) ? estimates[plan_.task.size() + slot] : map.errors[fit]) = estimate.error;
  }
  if (on_card_) on_card_->amend(fit, estimates);
  result_.status[fit] = single.status;
  result_.objective[fit] = single.objective;
  result_.points[fit] = static_cast<std::uint32_t>(single.points);
  result_.iterations[fit] = static_cast<std::uint32_t>(single.iterations);
  result_.notes[fit] = 0;
  for (const NoteKind& kind : note_kinds) {
    if (kind.bit == FitNote::rows_skipped ? lacks_rows : single.warns(kind.code))
      result_.notes[fit] |= kind.bit;
  }
}

void Maps::store_masked(std::size_t fit) {
  result_.status[fit] = Status::not_finite;
  result_.notes[fit] = FitNote::masked;
}

void Maps::store_refusal(std::size_t fit, std::string_view reason) {
  result_.status[fit] = Status::not_finite;
  result_.notes[fit] = FitNote::bad_data;
  if (on_card_) on_card_->amend(fit, std::vector(2 * plan_.task.size(), unknown));
  const std::scoped_lock lock(refusal_mutex_);
  if (fit > first_refused_) return;
  first_refused_ = fit;
  refusal_ = reason;
}

void Maps::read_free(std::size_t fit, std::span<double> slots) const {
  const ParameterMap* map = result_.parameters.data();
  for (const Parameter& parameter : plan_.prepared->parameters) {
    if (parameter.role == Role::free) slots[parameter.slot] = map->values[fit];
    ++map;
  }
}

BatchResult Maps::finish() {
  if (on_card_) on_card_->finish(plan_.task);
  result_.warnings = note_warnings(result_.notes);
  if (!refusal_.empty()) {
    result_.warnings[0].message +=
        fmt::format(" The first is number {}, from 0: {}.", first_refused_, refusal_);
  }
  return std::move(result_);
}

}  // namespace batch

std::string note_names(std::uint8_t notes) {
  std::string names;
  for (const batch::NoteKind& kind : batch::note_kinds) {
    if ((notes & kind.bit) != 0) names.append(names.empty() ? "" : " ").append(kind.code);
  }
  return names;
}

std::vector<Warning> note_warnings(std::span<const std::uint8_t> notes) {
  std::vector<Warning> warnings;
  const std::uint8_t present = std::reduce(notes.begin(), notes.end(), 0, std::bit_or());
  for (const batch::NoteKind& kind : batch::note_kinds) {
    if ((present & kind.bit) == 0) continue;
    const std::size_t count =
        std::ranges::count_if(notes, [&](int bits) { return bits & kind.bit; });
    warnings.push_back({std::string(kind.code),
                        {},
                        fmt::format("In {}, {}.", count_of(count, "fit"), kind.meaning)});
  }
  return warnings;
}

bool BatchResult::converged() const {
  for (std::size_t fit = 0; fit < size(); ++fit) {
    if (status[fit] != Status::converged && notes[fit] != FitNote::masked) return false;
  }
  return true;
}

std::string_view BatchResult::status_name(std::size_t fit) const {
  return notes[fit] == FitNote::masked ? "masked" : to_string(status[fit]);
}

const ParameterMap& BatchResult::operator[](std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &ParameterMap::name);
  if (found != parameters.end()) return *found;
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const ParameterMap& map : parameters) names.push_back(map.name);
  fail("there is no parameter '{}'; the parameters are {}", name, list_in_words(names));
}

}  // namespace talweg
