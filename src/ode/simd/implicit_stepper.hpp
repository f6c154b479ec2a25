// Radau IIA with three stages (Hairer and Wanner, Solving Ordinary Differential Equations II,
// IV.8), for stiff systems. The sensitivities are corrected with the states, by the same factors.
#pragma once

#include "ode/simd/lane_lu.hpp"
#include "ode/simd/step.hpp"

namespace talweg::ode::TALWEG_TARGET {

class ImplicitStepper {
 public:
  static constexpr double error_order = 4;

  /// `jacobian` has a direction for each state, and no seeds.
  ImplicitStepper(Step& step, Tangents& slopes, Tangents& jacobian)
      : step_(step), slopes_(slopes), jacobian_(jacobian) {
    for (std::size_t j = 0; j < size_; ++j)
      directions_[(j / step.layout.directions + 1) * size_ + j] = step.layout.unit(j);
  }

  void restart(Mask chosen) { last_length_ = where(chosen, Lanes(0), last_length_); }

  /// Writes the step's end and interpolants in the chosen lanes, and returns the measure of its
  /// error.
  Lanes attempt(Mask chosen) {
    // A correction this far within the allowance leaves the error estimate as it is.
    constexpr double settled = 0.03;
    constexpr int most_corrections = 8;
    predict();
    factor(chosen);
    Mask open = chosen;
    Mask solved = no_lanes();
    Lanes before(NAN);
    for (int round = 0; round < most_corrections && any(open); ++round) {
      const Lanes correction = correct(open);
      const Lanes rate = correction / before;
      solved = solved || (open && (correction < Lanes(settled) ||
                                   (rate < Lanes(0.5) && correction * rate < Lanes(settled / 2))));
      open = open && !solved && is_finite(correction);
      // The sensitivities follow the states one round behind.
      if (round > 1) open = open && !(rate > Lanes(1));
      before = correction;
    }
    return any(solved) ? where(solved, estimate_error(solved), Lanes(NAN)) : Lanes(NAN);
  }

  void accept(Mask chosen) {
    for (std::size_t k = 0; k < count_; ++k) last_[k].set(chosen, step_.interpolants[k]);
    last_length_ = where(chosen, step_.length, last_length_);
  }

 private:
  /// A number for each stage.
  struct Triple {
    Lanes at[3];
  };

  // The nodes, (4 ∓ √6)/10 and 1. The inverse of the method's matrix has the eigenvalues γ and α ±
  // iβ, and T brings it to the blocks [γ] and [α -β; β α].
  static constexpr double nodes[3] = {0.15505102572168222, 0.6449489742783178, 1};
  static constexpr double gamma = 3.637834252744496;
  static constexpr double alpha = 2.6810828736277523;
  static constexpr double beta = -3.050430199247411;
  static constexpr double transform[3][3] = {
      {0.09443876248897524, -0.1412552950209542, 0.03002919410514742},
      {0.2502131229653333, 0.20412935229379994, -0.3829421127572619},
      {1, 1, 0}};
  static constexpr double inverse_transform[3][3] = {
      {4.178718591551904, 0.32768282076106237, 0.5233764454994495},
      {-4.178718591551904, -0.32768282076106237, 0.47662355450055044},
      {0.5028726349457868, -2.571926949855605, 0.5960392048282249}};
  // The collocation polynomial's coefficients of θ, θ² and θ³, from the stages' increments.
  static constexpr double to_powers[3][3] = {{10.048809399827414, -1.382142733160748, 1.0 / 3},
                                             {-25.62959144707664, 10.296258113743303, -8.0 / 3},
                                             {15.580782047249224, -8.914115380582556, 10.0 / 3}};

  HWY_INLINE static Triple times(const double (&matrix)[3][3], const Triple& v) {
    const auto row = [&](const double(&m)[3]) {
      return fma(Lanes(m[2]), v.at[2], fma(Lanes(m[1]), v.at[1], Lanes(m[0]) * v.at[0]));
    };
    return {row(matrix[0]), row(matrix[1]), row(matrix[2])};
  }

  // The estimated error is that of interpolating, which does not add up from step to step. That at
  // the steps' ends is of a higher order, and far smaller unless the tolerance is loose.
  [[nodiscard]] Lanes measure_errors() const {
    constexpr double most_slack = 20;
    constexpr double loosest = 3e-5;
    const Lanes share = larger(step_.tolerance * Lanes(1 / loosest), Lanes(1 / most_slack));
    return step_.measure([&](std::size_t k) { return errors_[k]; }) * smaller(share, Lanes(1));
  }

  // By carrying on the last step's polynomial.
  void predict() {
    const Mask is_first = last_length_ == Lanes(0);
    const Lanes ratio = step_.length / last_length_;
    for (std::size_t stage = 0; stage < 3; ++stage) {
      const Lanes share = fma(Lanes(nodes[stage]), ratio, Lanes(1));
      for (std::size_t k = 0; k < count_; ++k)
        increments_[k].at[stage] =
            where(is_first, Lanes(0), last_[k].at(share) - last_[k].terms[0]);
    }
  }

  // γ/h - J and (α + iβ)/h - J, with the Jacobian at the middle stage, as predicted.
  void factor(Mask chosen) {
    for (std::size_t i = 0; i < size_; ++i) directions_[i] = step_.values[i] + increments_[i].at[1];
    jacobian_.run(step_.time_at(nodes[1]), directions_, columns_, chosen);
    const Lanes rate = reciprocal(step_.length);
    real_shift_ = Lanes(gamma) * rate;
    complex_shift_ = {Lanes(alpha) * rate, Lanes(beta) * rate};
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = 0; j < size_; ++j) {
        const Lanes entry = step_.layout.entry(&columns_[size_ + i], size_, j);
        real_(i, j) = i == j ? real_shift_ - entry : -entry;
        complex_(i, j) = (i == j ? complex_shift_ : Complex()) - Complex{entry, Lanes(0)};
      }
    }
    real_.factor();
    complex_.factor();
  }

  // One round of the simplified Newton method. Returns the measure of its correction.
  Lanes correct(Mask open) {
    for (std::size_t stage = 0; stage < 3; ++stage) {
      const auto point = [&](std::size_t k) { return step_.values[k] + increments_[k].at[stage]; };
      slopes_.run(step_.time_at(nodes[stage]), point, &stages_[stage * count_], open);
    }
    for (std::size_t k = 0; k < count_; ++k) {
      const Triple f =
          times(inverse_transform, {stages_[k], stages_[count_ + k], stages_[2 * count_ + k]});
      const Triple w = times(inverse_transform, increments_[k]);
      errors_[k] = f.at[0] - real_shift_ * w.at[0];
      pairs_[k] = Complex{f.at[1], f.at[2]} - complex_shift_ * Complex{w.at[1], w.at[2]};
    }
    for (std::size_t first = 0; first < count_; first += size_) {
      real_.solve(&errors_[first]);
      complex_.solve(&pairs_[first]);
    }
    for (std::size_t k = 0; k < count_; ++k) {
      const Triple change = times(transform, {errors_[k], pairs_[k].real, pairs_[k].imaginary});
      Lanes(&increment)[3] = increments_[k].at;
      for (std::size_t stage = 0; stage < 3; ++stage)
        increment[stage] = where(open, increment[stage] + change.at[stage], increment[stage]);
      errors_[k] = Lanes(0.5) * (abs(change.at[0]) + abs(change.at[1]) + abs(change.at[2]));
      step_.next[k] = where(open, step_.values[k] + increment[2], step_.next[k]);
    }
    return measure_errors();
  }

  // The usual estimate takes the polynomial's defect at the start of the step, and does not see
  // that stiff states are interpolated badly. This takes it where the interpolation is worst.
  Lanes estimate_error(Mask solved) {
    constexpr double worst = 0.86;
    const Lanes rate = reciprocal(step_.length);
    const auto point = [&](std::size_t k) {
      const auto [linear, quadratic, cubic] = times(to_powers, increments_[k]).at;
      const Lanes whole = increments_[k].at[2];
      const Interpolant made = {whole, linear - whole, -cubic};
      step_.interpolants[k].set(solved, made);
      errors_[k] =
          rate * (linear + Lanes(2 * worst) * quadratic + Lanes(3 * worst * worst) * cubic);
      return step_.values[k] + made.at(Lanes(worst));
    };
    slopes_.run(step_.time_at(worst), point, stages_.data(), solved);
    for (std::size_t k = 0; k < count_; ++k) errors_[k] = errors_[k] - stages_[k];
    for (std::size_t first = 0; first < count_; first += size_) real_.solve(&errors_[first]);
    return measure_errors();
  }

  Step& step_;
  Tangents& slopes_;
  Tangents& jacobian_;
  std::size_t size_ = step_.size;
  std::size_t count_ = step_.count;
  /// The states and the identity; and the slopes and the Jacobian's columns.
  Vectors directions_ = Vectors(size_ * (step_.layout.groups(size_) + 1));
  Vectors columns_ = directions_;
  LaneLu<Lanes> real_{size_};
  LaneLu<Complex> complex_{size_};
  std::vector<Triple> increments_ = std::vector<Triple>(count_);
  Vectors stages_ = Vectors(3 * count_);
  Vectors errors_ = Vectors(count_);
  std::vector<Complex> pairs_ = std::vector<Complex>(count_);
  /// Of the last step that was taken. Its length is 0 after a restart.
  std::vector<Interpolant> last_ = step_.interpolants;
  Lanes last_length_{0};
  Lanes real_shift_{0};
  Complex complex_shift_{};
};

}  // namespace talweg::ode::TALWEG_TARGET
