// Running a program along several directions at once.
#include "ode/tangents.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>

namespace talweg::ode {
namespace {

constexpr Place unused = std::numeric_limits<Place>::max();

}  // namespace

Tangents::Tangents(const System& system, const Program& program, std::size_t directions,
                   std::size_t seeded)
    : program_(program), places_(system.mode(system.switches.size()), unused) {
  assert(program.stages.size() == 1 && program.stages[0].passes.empty());
  const std::size_t lanes = machines_.emplace_back(program).lanes();
  while (machines_.size() * lanes < directions) machines_.emplace_back(program);
  for (const auto [place, index] : program.parameters) {
    places_[index] = place;
    set(index, 0);
  }
  const std::size_t size = system.size();
  const std::size_t count = program.values.size() / 2;
  for (const Place value : std::span(program.values).first(count))
    results_.push_back(machines_[0].at(value));
  for (std::size_t j = 0; j < std::max<std::size_t>(directions, 1); ++j) {
    const auto lane_at = [&](Place place) {
      return place == unused ? nullptr : machines_[j / lanes].at(place) + j % lanes;
    };
    if (double* const time = lane_at(places_[system.problem.time()])) times_.push_back(time);
    for (std::size_t i = 0; i < size; ++i)
      loads_.push_back({lane_at(places_[system.problem.state(i)]), i});
    if (directions == 0) break;
    for (std::size_t i = 0; i < size; ++i)
      loads_.push_back({lane_at(places_[system.tangent(i)]), (j + 1) * size + i});
    if (double* const seed = j < seeded ? lane_at(places_[system.seed(j)]) : nullptr) *seed = 1;
    for (const Place rate : std::span(program.values).last(count))
      results_.push_back(lane_at(rate));
  }
  std::erase_if(loads_, [](const Move& load) { return load.lane == nullptr; });
}

void Tangents::set(std::size_t parameter, double value) {
  if (places_[parameter] == unused) return;
  for (const Machine& machine : machines_) machine.set(places_[parameter], value);
}

void Tangents::run(double time, const double* in, double* out) {
  for (double* const lane : times_) *lane = time;
  for (const auto [lane, entry] : loads_) *lane = in[entry];
  // A root of a state that is zero has an infinite slope, but that state has not moved either.
  if (std::isnan(run_machines(false, out))) run_machines(true, out);
}

// Returns the sum of the results.
double Tangents::run_machines(bool zero_wins, double* out) {
  for (const Machine& machine : machines_) machine.run(program_.stages[0], zero_wins);
  double total = 0;
  for (const double* const result : results_) total += * out++ = *result;
  return total;
}

}  // namespace talweg::ode
