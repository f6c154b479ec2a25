// Solving a system at many times: the control of steps, the choice of method, and switches. Each
// decision is a mask, so that solutions in different lanes go their own ways.
#include "ode/integrator.hpp"

#include <cfloat>
#include <optional>

#include "core/interrupt.hpp"
#include "ode/simd/explicit_stepper.hpp"
#include "ode/simd/implicit_stepper.hpp"

namespace talweg::ode::TALWEG_TARGET {
namespace {

// A state that has decayed is followed to relative accuracy down to this share of its peak.
constexpr double followed_share = 1e-4;

// The next step's length over this one's. An error of NaN means that the attempt failed.
Lanes growth_after(Lanes error, Lanes inverse_order) {
  constexpr double safety = 0.85;
  constexpr double least = 0.1;
  constexpr double most = 8;
  constexpr double after_failure = 0.3;
  const Lanes wanted = Lanes(safety) * exp(-log(error) * inverse_order);
  return where(is_finite(error), smaller(larger(wanted, Lanes(least)), Lanes(most)),
               Lanes(after_failure));
}

class LaneIntegrator final : public Integrator {
 public:
  LaneIntegrator(const System& system, Layout layout) : system_(system), layout_(layout) {
    for (std::size_t j = 0; j < system.problem.varying; ++j) {
      for (Tangents* each : {&slopes_, &initial_, &crossings_})
        each->set(system.seed(j), j / layout.directions, layout.unit(j));
    }
    crossings_.set(system.seed(system.problem.varying), groups_, Lanes(1));
  }

  bool solve(const double* inputs, const Course* courses) override {
    courses_ = courses;
    steps = 0;
    is_interrupted_ = false;
    take_inputs(inputs);
    most_steps_ = by_solution([&](std::size_t s) { return courses[s].most_steps; });
    const Mask solved = solve_both_legs(is_finite(step_.origin));

    // A state that stayed below its floor has another unit, and is solved for again at its own
    // scale. If that takes far longer, the state is only the rounding of terms that cancel.
    Mask is_coarse = no_lanes();
    for (std::size_t i = 0; i < size_; ++i) {
      const Mask is_low = peaks_[i] > Lanes(0) && peaks_[i] < floors_[i];
      floors_[i] =
          where(is_low, larger(Lanes(followed_share) * peaks_[i], Lanes(DBL_MIN)), floors_[i]);
      is_coarse = is_coarse || (solved && is_low);
    }
    most_steps_ = smaller(most_steps_, Lanes(2000) + Lanes(20) * own_steps_);
    if (any(is_coarse)) solve_both_legs(is_coarse);
    return !is_interrupted_;
  }

 private:
  template <class Value>
  [[nodiscard]] Lanes by_solution(const Value& value) const {
    return layout_.directions == 1 ? by_lane(value) : Lanes(static_cast<double>(value(0)));
  }

  void set_everywhere(std::size_t parameter, Lanes value) {
    for (Tangents* each : {&slopes_, &initial_, &modes_, &crossings_, &jacobian_})
      each->set(parameter, value);
  }

  void take_inputs(const double* inputs) {
    // The derivatives need fewer digits than the values.
    constexpr double looser = 10;
    // Until a state has shown its size, it is taken to reach at least this share of the largest.
    constexpr double presumed_share = 1e-6;
    const Lanes zero(0);
    for (std::size_t k = 0; k < system_.problem.inputs; ++k) {
      const Lanes input = step_.tolerance =
          by_solution([&](std::size_t s) { return inputs[k * layout_.solutions() + s]; });
      set_everywhere(k, input);
      if (k >= system_.problem.varying) continue;
      Lanes& leverage = leverage_[k / layout_.directions];
      leverage = where(layout_.unit(k) == zero, leverage,
                       Lanes(looser) / where(input == zero, Lanes(1), abs(input)));
    }
    explicit_.take_tolerance();
    initial_.run(zero, [&](std::size_t) { return zero; }, start_.data(), !no_lanes());
    step_.origin = start_[size_];

    Lanes largest = zero;
    for (std::size_t i = 0; i < size_; ++i) largest = larger(largest, abs(start_[i]));
    largest = where(largest > zero, largest, Lanes(1));
    const Lanes presumed = Lanes(presumed_share) * largest;
    for (std::size_t i = 0; i < size_; ++i) {
      const Lanes own = larger(abs(start_[i]), Lanes(DBL_EPSILON) * largest);
      floors_[i] = where(start_[i] == zero, presumed, smaller(own, presumed));
    }
  }

  // Returns the lanes that reached all their times.
  Mask solve_both_legs(Mask chosen) {
    for (Lanes& peak : peaks_) peak = Lanes(0);
    own_steps_ = Lanes(0);
    const Mask forward = follow(1, chosen);
    return follow(-1, chosen) && forward;
  }

  // A leg has the times on one side of the initial one. Returns the distance to its last, or -1 if
  // it has none.
  Lanes begin_leg(std::ptrdiff_t direction) {
    direction_ = direction;
    const Lanes span = by_solution([&](std::size_t s) {
      const Course& course = courses_[s];
      std::ptrdiff_t first = 0;
      while (first < course.count && course.times[first] < numbers_of(&step_.origin)[s]) ++first;
      next_[s] = direction > 0 ? first : first - 1;
      const bool is_empty = distance_to(s, next_[s]) == HUGE_VAL;
      return is_empty ? -1 : distance_to(s, direction > 0 ? course.count - 1 : 0);
    });
    due_ = by_solution([&](std::size_t s) { return distance_to(s, next_[s]); });
    return span;
  }

  [[nodiscard]] double distance_to(std::size_t s, std::ptrdiff_t time) const {
    if (time < 0 || time >= courses_[s].count) return HUGE_VAL;
    return fabs(courses_[s].times[time] - numbers_of(&step_.origin)[s]);
  }

  // Writes the components of the chosen solutions at the times that are due.
  void write_output(Mask chosen, const Vectors& components) {
    const Lanes flags = where(chosen, Lanes(1), Lanes(0));
    due_ = by_solution([&](std::size_t s) {
      if (numbers_of(&flags)[s] == 0) return numbers_of(&due_)[s];
      double* out = courses_[s].out + next_[s] * system_.components();
      for (const Source source : sources_) *out++ = numbers_of(components.data())[source.place + s];
      return distance_to(s, next_[s] += direction_);
    });
  }

  // A later initial time moves the whole solution with it. It leaves the slopes in the scratch.
  void begin(Mask chosen) {
    step_.time = Lanes(0);
    for (std::size_t k = 0; k < step_.count; ++k) {
      step_.values[k] = start_[k + k / size_];
      step_.sizes[k] = Lanes(0);
    }
    for (std::size_t k = 0; k < held_.size(); ++k) {
      modes_change(step_.time, step_.values, chosen);
      adopt_mode(k, !no_lanes());
    }
    slopes_.run(step_.origin, step_.values, scratch_, chosen);
    for (std::size_t k = size_; k < step_.count; ++k) {
      const Lanes delay = start_[k / size_ * (size_ + 1) + size_];
      step_.values[k] =
          step_.values[k] - where(delay == Lanes(0), delay, scratch_[k % size_] * delay);
    }
    update_sizes(chosen);
    is_stiff_ = no_lanes();
    restart(chosen);
  }

  void restart(Mask chosen) {
    slopes_.run(step_.origin + step_.time, step_.values, scratch_, chosen);
    explicit_.restart(chosen, scratch_);
    if (implicit_) implicit_->restart(chosen);
  }

  // A size is forgotten slowly, so that a state that only passes through zero keeps its steps.
  void update_sizes(Mask chosen) {
    constexpr double remembered = 0.8;
    for (std::size_t i = 0; i < size_; ++i) {
      const Lanes now = abs(step_.values[i]);
      peaks_[i] = where(chosen, larger(peaks_[i], now), peaks_[i]);
      const Lanes least = larger(floors_[i], Lanes(followed_share) * peaks_[i]);
      const Lanes kept = where(chosen, Lanes(remembered) * step_.sizes[i], step_.sizes[i]);
      const Lanes own = step_.sizes[i] = larger(larger(now, kept), least);
      for (std::size_t g = 0, k = size_ + i; g < groups_; ++g, k += size_)
        step_.sizes[k] = larger(own * leverage_[g], abs(step_.values[k]));
    }
  }

  [[nodiscard]] Lanes first_length(Lanes span) const {
    const Lanes share(0.03);
    Lanes length = share * span;
    for (std::size_t i = 0; i < size_; ++i) {
      const Lanes own = share * step_.sizes[i] / abs(scratch_[i]);
      length = where(own < length && !(step_.values[i] == Lanes(0)), own, length);
    }
    return larger(length, Lanes(DBL_EPSILON) * span);
  }

  Lanes attempt(Mask live) {
    constexpr std::size_t steps_between_checks = 1024;
    if (++steps % steps_between_checks == 0) is_interrupted_ = interrupted();
    own_steps_ = own_steps_ + where(live, Lanes(1), Lanes(0));
    const Mask stiff = live && is_stiff_;
    const Lanes error = any(live && !stiff) ? explicit_.attempt(live && !stiff) : Lanes(NAN);
    return any(stiff) ? where(stiff, implicit_->attempt(stiff), error) : error;
  }

  // Takes the last attempt, which ends at the distance `to`.
  void accept(Mask chosen, Lanes to) {
    const Lanes direction(static_cast<double>(direction_));
    while (any(chosen && due_ <= to)) {
      step_.interpolate(direction * due_, scratch_);
      write_output(chosen && due_ <= to, scratch_);
    }
    if (any(chosen && !is_stiff_)) explicit_.accept(chosen && !is_stiff_);
    if (any(chosen && is_stiff_)) implicit_->accept(chosen && is_stiff_);
    for (std::size_t k = 0; k < step_.count; ++k)
      step_.values[k] = where(chosen, step_.next[k], step_.values[k]);
    step_.time = where(chosen, direction * to, step_.time);
  }

  // Distances here are from the origin, whichever way the leg runs. Returns the chosen lanes that
  // reach its end.
  Mask follow(std::ptrdiff_t way, Mask chosen) {
    // The implicit method is of lower order, so it must save many steps.
    constexpr double steps_worth_saving = 20;
    constexpr double longest_share = 0.25;
    const Lanes direction(static_cast<double>(way));
    const Lanes span = begin_leg(way);
    Mask live = chosen && span >= Lanes(0);
    if (!any(live)) return chosen;
    begin(live);
    Lanes length = first_length(span);
    write_output(live && due_ == Lanes(0), step_.values);
    Mask meets_switch = no_lanes();
    Lanes stop(0);
    while (true) {
      const Lanes from = abs(step_.time);
      live =
          live && from < span && own_steps_ < most_steps_ && length > Lanes(4 * DBL_EPSILON) * from;
      if (!any(live) || is_interrupted_) return chosen && from >= span;
      const Lanes to = where(meets_switch, stop, smaller(from + length, span));
      step_.length = direction * (to - from);
      const Lanes error = attempt(live);
      const Lanes inverse_order = where(is_stiff_, Lanes(1 / ImplicitStepper::error_order),
                                        Lanes(1 / ExplicitStepper::error_order));
      const Lanes proposed = (to - from) * growth_after(error, inverse_order);
      const Mask is_good = live && error <= Lanes(1);
      const Mask crosses = is_good && meets_switch;
      meets_switch = held_.empty() ? no_lanes()
                                   : modes_change(direction * to, step_.next, is_good && !crosses);
      if (const Mask plain = is_good && !is_stiff_; any(plain))
        explicit_.complete(plain, plain && (meets_switch || due_ <= to));
      if (any(meets_switch)) stop = time_of_switch(meets_switch, Lanes(DBL_EPSILON) * span);
      length =
          where(meets_switch || crosses, length, smaller(proposed, Lanes(longest_share) * span));
      const Mask taken = is_good && !meets_switch;
      if (!any(taken)) continue;
      accept(taken, to);
      if (any(crosses)) cross_switches(crosses);
      update_sizes(taken);
      const Mask stiffens = taken && !is_stiff_ && explicit_.is_held_back() &&
                            span - to > Lanes(steps_worth_saving) * length;
      if (!any(stiffens)) continue;
      if (!implicit_) implicit_.emplace(step_, slopes_, jacobian_);
      implicit_->restart(stiffens);
      is_stiff_ = is_stiff_ || stiffens;
    }
  }

  // The chosen lanes in which a switch calls for another mode than it has. It leaves the modes
  // that they call for in `wanted_`.
  Mask modes_change(Lanes time, const Vectors& values, Mask chosen) {
    modes_.run(step_.origin + time, values, wanted_, chosen);
    Mask differs = no_lanes();
    for (std::size_t k = 0; k < wanted_.size(); ++k) {
      if (const Switch& table = system_.switches[k]; table.x != nullptr)
        wanted_[k] =
            by_solution([&](std::size_t s) { return table.mode_at(numbers_of(&wanted_[k])[s]); });
      differs = differs || !(wanted_[k] == held_[k]);
    }
    return chosen && differs;
  }

  void adopt_mode(std::size_t k, Mask chosen) {
    held_[k] = where(chosen, wanted_[k], held_[k]);
    const Switch& kind = system_.switches[k];
    for (std::size_t part = 0; part < Switch::parameters; ++part) {
      set_everywhere(system_.mode(k) + part, by_solution([&](std::size_t s) {
                       return kind.parameter(numbers_of(&held_[k])[s], part);
                     }));
    }
  }

  // The distance to the first point of the last attempt at which a mode has changed, by bisection.
  Lanes time_of_switch(Mask chosen, Lanes resolution) {
    constexpr std::size_t cost_in_steps = 8;
    steps += cost_in_steps;
    own_steps_ = own_steps_ + where(chosen, Lanes(cost_in_steps), Lanes(0));
    Lanes before = step_.time;
    Lanes after = step_.time + step_.length;
    while (any(chosen = chosen && abs(after - before) > resolution)) {
      const Lanes middle = Lanes(0.5) * (before + after);
      step_.interpolate(middle, scratch_);
      const Mask changed = modes_change(middle, scratch_, chosen);
      after = where(changed, middle, after);
      before = where(changed, before, middle);
    }
    return abs(after);
  }

  // Where the slopes jump from f⁻ to f⁺ at a time τ that moves with an input, that input's
  // sensitivities jump by (f⁻ - f⁺)·∂τ/∂q. A switch that another sets off has that one's τ.
  void cross_switches(Mask chosen) {
    const std::size_t count = held_.size();
    const Lanes time = step_.origin + step_.time;
    const Lanes zero(0);
    modes_change(step_.time, step_.values, chosen);
    const Vectors first_wanted = wanted_;
    slopes_.run(time, step_.values, scratch_, chosen);
    Vectors rates(count * (groups_ + 2));
    const auto with_slopes = [&](std::size_t k) {
      return k < step_.count ? step_.values[k] : scratch_[k - step_.count];
    };
    crossings_.run(time, with_slopes, rates.data(), chosen);

    Vectors delays(groups_);
    for (std::size_t k = 0; k < count; ++k) {
      const Mask changes = chosen && !(wanted_[k] == held_[k]);
      if (!any(changes)) continue;
      const Mask is_cause = changes && !(first_wanted[k] == held_[k]);
      adopt_mode(k, changes);
      slopes_.run(time, step_.values, step_.next, chosen);
      const Lanes approach = rates[(groups_ + 1) * count + k];
      for (std::size_t g = 0; g < groups_; ++g) {
        const Lanes own = where(approach == zero, zero, -rates[(g + 1) * count + k] / approach);
        delays[g] = where(is_cause, own, delays[g]);
        for (std::size_t i = 0; i < size_; ++i) {
          Lanes& value = step_.values[(g + 1) * size_ + i];
          value = where(changes && !(delays[g] == zero),
                        fma(scratch_[i] - step_.next[i], delays[g], value), value);
        }
      }
      scratch_.swap(step_.next);
      modes_change(step_.time, step_.values, chosen);
    }
    restart(chosen);
  }

  /// Where one of the first solution's components lies among the lanes of a step's vectors.
  struct Source {
    std::size_t place;
  };

  [[nodiscard]] std::vector<Source> list_sources() const {
    std::vector<Source> sources(system_.components());
    for (std::size_t k = 0; k < sources.size(); ++k) {
      const std::size_t j = k / size_ + layout_.directions - 1;
      const std::size_t lane = k < size_ ? 0 : j % layout_.directions;
      sources[k] = {(j / layout_.directions * size_ + k % size_) * lane_count + lane};
    }
    return sources;
  }

  const System& system_;
  Layout layout_;
  std::size_t size_ = system_.size();
  std::size_t groups_ = layout_.groups(system_.problem.varying);
  Tangents slopes_{system_, system_.slopes, groups_};
  Tangents initial_{system_, system_.initial, groups_};
  Tangents modes_{system_, system_.modes, 0};
  /// With one more group, in which the time moves.
  Tangents crossings_{system_, system_.modes, groups_ + 1};
  Tangents jacobian_{system_, system_.slopes, layout_.groups(size_)};
  Step step_{layout_, size_, size_*(groups_ + 1)};
  ExplicitStepper explicit_{step_, slopes_};
  std::optional<ImplicitStepper> implicit_;
  Mask is_stiff_ = no_lanes();

  std::vector<Source> sources_ = list_sources();
  const Course* courses_ = nullptr;
  /// Of the leg in hand: its direction, each course's next time, and the distance to that.
  std::ptrdiff_t direction_ = 1;
  std::ptrdiff_t next_[lane_count] = {};
  Lanes due_{0};
  Lanes own_steps_{0};
  Lanes most_steps_{0};
  bool is_interrupted_ = false;

  /// The initial program's results.
  Vectors start_ = Vectors((size_ + 1) * (groups_ + 1));
  /// For each state: the least size that its error is judged by, and the most that it has reached.
  Vectors floors_ = Vectors(size_);
  Vectors peaks_ = floors_;
  /// For each group, a sensitivity's size for each unit of its state's.
  Vectors leverage_ = Vectors(groups_, Lanes(1));
  Vectors held_ = Vectors(system_.switches.size());
  Vectors wanted_ = held_;
  Vectors scratch_ = step_.values;
};

std::unique_ptr<Integrator> make(const System& system, bool solution_in_each_lane) {
  return std::make_unique<LaneIntegrator>(system, Layout{solution_in_each_lane ? 1 : lane_count});
}

}  // namespace

const Integrators& integrators() {
  static constexpr Integrators table = {make};
  return table;
}

}  // namespace talweg::ode::TALWEG_TARGET
