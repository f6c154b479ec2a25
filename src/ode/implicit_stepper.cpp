// Radau IIA with three stages (Hairer and Wanner, Solving Ordinary Differential Equations II,
// IV.8). The sensitivities are corrected with the states, by the same factors.
#include <algorithm>
#include <array>
#include <cmath>

#include "linalg/lu.hpp"
#include "ode/stepper.hpp"
#include "talweg/result.hpp"

namespace talweg::ode {
namespace {

using Triple = std::array<double, 3>;

// The nodes, (4 ∓ √6)/10 and 1. The inverse of the method's matrix has the eigenvalues γ and α ±
// iβ, and T brings it to the blocks [γ] and [α -β; β α].
constexpr Triple radau_nodes = {0.15505102572168222, 0.6449489742783178, 1};
constexpr double radau_gamma = 3.637834252744496;
constexpr double radau_alpha = 2.6810828736277523;
constexpr double radau_beta = -3.050430199247411;
constexpr std::array<Triple, 3> radau_t = {
    {{0.09443876248897524, -0.1412552950209542, 0.03002919410514742},
     {0.2502131229653333, 0.20412935229379994, -0.3829421127572619},
     {1, 1, 0}}};
constexpr std::array<Triple, 3> radau_t_inverse = {
    {{4.178718591551904, 0.32768282076106237, 0.5233764454994495},
     {-4.178718591551904, -0.32768282076106237, 0.47662355450055044},
     {0.5028726349457868, -2.571926949855605, 0.5960392048282249}}};
// The collocation polynomial's coefficients of θ, θ² and θ³, from the stages' increments.
constexpr std::array<Triple, 3> radau_powers = {
    {{10.048809399827414, -1.382142733160748, 1.0 / 3},
     {-25.62959144707664, 10.296258113743303, -8.0 / 3},
     {15.580782047249224, -8.914115380582556, 10.0 / 3}}};

Triple times(const std::array<Triple, 3>& matrix, const Triple& v) {
  Triple product;
  for (std::size_t k = 0; k < 3; ++k)
    product[k] = matrix[k][0] * v[0] + matrix[k][1] * v[1] + matrix[k][2] * v[2];
  return product;
}

double cubic_at(const Triple& powers, double share) {
  return share * (powers[0] + share * (powers[1] + share * powers[2]));
}

class ImplicitStepper final : public Stepper {
 public:
  ImplicitStepper(const System& system, Tangents& slopes, Tangents& jacobian)
      : slopes_(slopes),
        jacobian_(jacobian),
        size_(system.size()),
        directions_(size_ * (size_ + 1)),
        columns_(directions_.size()),
        increments_(system.components()),
        powers_(increments_.size()),
        last_powers_(increments_.size()),
        point_(increments_.size()),
        errors_(increments_.size()),
        pair_(2 * size_) {
    for (std::size_t i = 0; i < size_; ++i) directions_[(i + 1) * size_ + i] = 1;
    for (std::vector<double>& slope : stage_slopes_) slope.resize(increments_.size());
  }

  void restart(const Step& /*step*/) override { last_length_ = 0; }

  double attempt(Step& step) override {
    // A correction this far within the allowance leaves the error estimate as it is.
    constexpr double settled = 0.03;
    constexpr int most_corrections = 8;
    predict(step);
    if (!factor(step)) return unknown;
    double before = unknown;
    for (int round = 0; round < most_corrections; ++round) {
      const double correction = correct(step);
      const double rate = correction / before;
      if (correction < settled || (rate < 0.5 && correction * rate < settled / 2))
        return estimate_error(step);
      // The sensitivities follow the states one round behind.
      if (std::isnan(correction) || (round > 1 && rate > 1)) break;
      before = correction;
    }
    return unknown;
  }

  void interpolate(const Step& step, double time, std::vector<double>& out) const override {
    const double share = (time - step.time) / step.length;
    for (std::size_t k = 0; k < out.size(); ++k)
      out[k] = step.values[k] + cubic_at(powers_[k], share);
  }

  void accept(const Step& step) override {
    std::swap(powers_, last_powers_);
    last_length_ = step.length;
  }

  [[nodiscard]] double error_order() const override { return 4; }

 private:
  // The estimated error is that of interpolating, which does not add up from step to step. That at
  // the steps' ends is of a higher order, and far smaller unless the tolerance is loose.
  [[nodiscard]] double measure(const Step& step) const {
    constexpr double most_slack = 20;
    constexpr double loosest = 3e-5;
    return step.measure(errors_) / std::clamp(loosest / step.tolerance, 1.0, most_slack);
  }

  // By carrying on the last step's polynomial.
  void predict(const Step& step) {
    for (std::size_t stage = 0; stage < 3; ++stage) {
      const double share =
          last_length_ == 0 ? 1 : 1 + radau_nodes[stage] * step.length / last_length_;
      for (std::size_t k = 0; k < increments_.size(); ++k) {
        increments_[k][stage] =
            last_length_ == 0 ? 0 : cubic_at(last_powers_[k], share) - cubic_at(last_powers_[k], 1);
      }
    }
  }

  // With the Jacobian at the middle stage, as predicted.
  bool factor(const Step& step) {
    for (std::size_t i = 0; i < size_; ++i) directions_[i] = step.values[i] + increments_[i][1];
    jacobian_.run(step.origin + step.time + radau_nodes[1] * step.length, directions_.data(),
                  columns_.data());
    const double rate = 1 / step.length;
    single_.reset(size_, size_);
    double_.reset(2 * size_, 2 * size_);
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = 0; j < size_; ++j) {
        const double entry = -columns_[(j + 1) * size_ + i];
        single_(i, j) = entry + (i == j ? radau_gamma * rate : 0);
        double_(2 * i, 2 * j) = double_(2 * i + 1, 2 * j + 1) =
            entry + (i == j ? radau_alpha * rate : 0);
      }
      double_(2 * i, 2 * i + 1) = -radau_beta * rate;
      double_(2 * i + 1, 2 * i) = radau_beta * rate;
    }
    return real_.factor(single_, 0) && complex_.factor(double_, 0);
  }

  // One round of the simplified Newton method. Returns the measure of its correction.
  double correct(Step& step) {
    for (std::size_t stage = 0; stage < 3; ++stage) {
      for (std::size_t k = 0; k < point_.size(); ++k)
        point_[k] = step.values[k] + increments_[k][stage];
      slopes_.run(step.origin + step.time + radau_nodes[stage] * step.length, point_.data(),
                  stage_slopes_[stage].data());
    }
    const double rate = 1 / step.length;
    for (std::size_t first = 0; first < point_.size(); first += size_) {
      const std::span<double> single = std::span(point_).subspan(first, size_);
      for (std::size_t i = 0, k = first; i < size_; ++i, ++k) {
        const Triple f =
            times(radau_t_inverse, {stage_slopes_[0][k], stage_slopes_[1][k], stage_slopes_[2][k]});
        const Triple w = times(radau_t_inverse, increments_[k]);
        single[i] = f[0] - rate * radau_gamma * w[0];
        pair_[2 * i] = f[1] - rate * (radau_alpha * w[1] - radau_beta * w[2]);
        pair_[2 * i + 1] = f[2] - rate * (radau_beta * w[1] + radau_alpha * w[2]);
      }
      real_.solve(single);
      complex_.solve(pair_);
      for (std::size_t i = 0, k = first; i < size_; ++i, ++k) {
        const Triple change = times(radau_t, {single[i], pair_[2 * i], pair_[2 * i + 1]});
        for (std::size_t stage = 0; stage < 3; ++stage) increments_[k][stage] += change[stage];
        errors_[k] = (std::abs(change[0]) + std::abs(change[1]) + std::abs(change[2])) / 2;
        step.next[k] = step.values[k] + increments_[k][2];
      }
    }
    return measure(step);
  }

  // The usual estimate takes the polynomial's defect at the start of the step, and does not see
  // that stiff states are interpolated badly. This takes it where the interpolation is worst.
  double estimate_error(const Step& step) {
    constexpr double worst = 0.86;
    for (std::size_t k = 0; k < powers_.size(); ++k)
      powers_[k] = times(radau_powers, increments_[k]);
    for (std::size_t k = 0; k < powers_.size(); ++k)
      point_[k] = step.values[k] + cubic_at(powers_[k], worst);
    slopes_.run(step.origin + step.time + worst * step.length, point_.data(), errors_.data());
    for (std::size_t k = 0; k < powers_.size(); ++k) {
      const auto& [linear, quadratic, cubic] = powers_[k];
      errors_[k] -= (linear + worst * (2 * quadratic + 3 * worst * cubic)) / step.length;
    }
    for (std::size_t first = 0; first < errors_.size(); first += size_)
      real_.solve(std::span(errors_).subspan(first, size_));
    return measure(step);
  }

  Tangents& slopes_;
  Tangents& jacobian_;
  std::size_t size_;
  /// The states and the identity; and the slopes and the Jacobian's columns.
  std::vector<double> directions_;
  std::vector<double> columns_;
  /// γ/h - J, and the real form of (α + iβ)/h - J.
  linalg::Matrix single_;
  linalg::Matrix double_;
  linalg::Lu real_;
  linalg::Lu complex_;
  /// For each component.
  std::vector<Triple> increments_;
  std::vector<Triple> powers_;
  std::vector<Triple> last_powers_;
  /// 0 after a restart.
  double last_length_ = 0;
  std::array<std::vector<double>, 3> stage_slopes_;
  std::vector<double> point_;
  std::vector<double> errors_;
  std::vector<double> pair_;
};

}  // namespace

std::unique_ptr<Stepper> make_implicit_stepper(const System& system, Tangents& slopes,
                                               Tangents& jacobian) {
  return std::make_unique<ImplicitStepper>(system, slopes, jacobian);
}

}  // namespace talweg::ode
