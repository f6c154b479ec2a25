// Running one of a system's programs along several directions, in groups of one vector each.
#pragma once

#include <vector>

#include "eval/machine.hpp"
#include "eval/simd/lanes.hpp"
#include "kernel/number.hpp"
#include "ode/system.hpp"

namespace talweg::ode::TALWEG_TARGET {

namespace base = ::talweg::TALWEG_TARGET;
using base::lane_count;
using base::Lanes;
using base::Mask;
using Vectors = std::vector<Lanes>;

/// The lanes of some vectors, one vector after another.
HWY_INLINE const double* numbers_of(const Lanes* vectors) {
  return reinterpret_cast<const double*>(vectors);
}

/// `value(lane)` in each lane.
template <class Value>
HWY_INLINE Lanes by_lane(const Value& value) {
  HWY_ALIGN double numbers[lane_count];
  for (std::size_t lane = 0; lane < lane_count; ++lane)
    numbers[lane] = static_cast<double>(value(lane));
  return Lanes::load(numbers);
}

HWY_INLINE Mask no_lanes() { return Mask::first(0); }

/// Where the directions lie. With a solution in each lane, a group is one direction. Otherwise it
/// has a direction in each lane, and all else is the same in every lane.
struct Layout {
  /// In a group.
  std::size_t directions;

  [[nodiscard]] std::size_t solutions() const { return lane_count / directions; }
  [[nodiscard]] std::size_t groups(std::size_t count) const {
    return (count + directions - 1) / directions;
  }
  /// 1 in the lanes of its group that hold direction j, and 0 in the others.
  [[nodiscard]] Lanes unit(std::size_t j) const {
    return by_lane([&](std::size_t lane) { return lane % directions == j % directions; });
  }
  /// Direction j's entry in each solution, of groups that lie `stride` vectors apart.
  [[nodiscard]] Lanes entry(const Lanes* first, std::size_t stride, std::size_t j) const {
    if (directions == 1) return first[j * stride];
    return Lanes(numbers_of(first + j / lane_count * stride)[j % lane_count]);
  }
  /// The largest in each solution.
  [[nodiscard]] Lanes largest(Lanes x) const {
    return directions == 1 ? x : Lanes(base::hn::MaxOfLanes(base::tag, x.raw));
  }
};

/// The system must outlive it.
class Tangents {
 public:
  Tangents(const System& system, const Program& program, std::size_t groups)
      : program_(program),
        machine_count_(groups > 0 ? groups : 1),
        size_(system.size()),
        ports_(system.mode(system.switches.size()) * machine_count_, &unused_),
        times_(&ports_[system.problem.time() * machine_count_]),
        states_(&ports_[system.problem.state(0) * machine_count_]) {
    const std::size_t count = program.values.size() / 2;
    for (std::size_t g = 0; g < machine_count_; ++g) {
      const Machine& machine = groups_.emplace_back(Group{Machine(program)}).machine;
      const auto at = [&](Place place) { return reinterpret_cast<Lanes*>(machine.at(place)); };
      for (const auto [place, index] : program.parameters)
        *(ports_[index * machine_count_ + g] = at(place)) = Lanes(0);
      for (std::size_t k = g == 0 ? 0 : count; k < (groups > 0 ? 2 : 1) * count; ++k)
        results_.push_back(at(program.values[k]));
      for (std::size_t i = 0; i < size_ && groups > 0; ++i)
        tangents_.push_back(ports_[system.tangent(i) * machine_count_ + g]);
    }
  }
  Tangents(const Tangents&) = delete;
  Tangents& operator=(const Tangents&) = delete;

  /// Sets one of the program's parameters in one group, or in all.
  void set(std::size_t parameter, std::size_t group, Lanes value) {
    *ports_[parameter * machine_count_ + group] = value;
  }
  void set(std::size_t parameter, Lanes value) {
    for (std::size_t g = 0; g < machine_count_; ++g) set(parameter, g, value);
  }

  /// `point(k)` gives the states, and then their tangents in each group. `out` gets the program's
  /// values, and then their rates in each group. Only the `live` lanes need be right.
  template <class Point>
  HWY_INLINE void run(Lanes time, const Point& point, Lanes* out, Mask live) {
    const std::size_t machines = machine_count_;
    for (std::size_t g = 0; g < machines; ++g) *times_[g] = time;
    std::size_t k = 0;
    for (const std::size_t size = size_; k < size; ++k) {
      const Lanes state = point(k);
      for (std::size_t g = 0; g < machines; ++g) *states_[k * machines + g] = state;
    }
    for (Lanes* const port : tangents_) *port = point(k++);
    // A root of a state that is zero has an infinite slope, but that state has not moved either.
    for (bool zero_wins = false; any(run_machines(zero_wins, out) && live) && !zero_wins;)
      zero_wins = true;
  }
  void run(Lanes time, const Vectors& in, Vectors& out, Mask live) {
    run(time, [&](std::size_t k) { return in[k]; }, out.data(), live);
  }

 private:
  struct Group {
    Machine machine;
    Block block = {.memory = machine.at(0)};
  };

  // Returns the lanes in which a result is NaN.
  HWY_INLINE Mask run_machines(bool zero_wins, Lanes* out) {
    const Stage& stage = program_.stages[0];
    if (code_ == nullptr && !stage.uniform.empty())
      code_ = native_code(program_, stage, lane_count);
    for (const Group& group : groups_) {
      code_ != nullptr && !zero_wins ? code_(&group.block) : group.machine.run(stage, zero_wins);
    }
    Lanes total(0);
    for (const Lanes* const result : results_) total = total + (*out++ = *result);
    return !(total == total);
  }

  Lanes unused_;
  const Program& program_;
  NativeCode code_ = nullptr;
  std::size_t machine_count_;
  std::size_t size_;
  std::vector<Group> groups_;
  /// For each parameter, its place in each machine.
  std::vector<Lanes*> ports_;
  Lanes* const* times_;
  Lanes* const* states_;
  std::vector<Lanes*> tangents_;
  std::vector<const Lanes*> results_;
};

}  // namespace talweg::ode::TALWEG_TARGET
