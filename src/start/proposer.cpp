// Values for the parameters of a model that shows no roles, such as a callback.
#include "start/proposer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace talweg::start {
namespace {

class BlindProposer final : public Proposer {
 public:
  BlindProposer(const FitProblem& sample, Random& random)
      : sample_(sample),
        random_(random),
        x_(sample.prepared->predictors.empty()
               ? sample.response()
               : sample.rows.column(sample.prepared->predictors[0].column)) {
    const auto [least, most] = std::ranges::minmax(x_);
    range_ = most > least ? most - least : 1;
    finest_ = 2 * range_ / static_cast<double>(x_.size());
    for (const double x : x_) {
      if (x != 0) finest_ = std::min(finest_, std::abs(x) * 2);
    }
    finest_ = std::max(finest_, 1e-8 * range_);
    widest_ = std::max({range_, std::abs(least), std::abs(most)});
  }

  void propose(std::span<double> point, Features& features) override {
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (std::isnan(point[i]))
        point[i] =
            kept_inside(draw(features, random_), sample_.lower[i], sample_.upper[i], random_);
    }
  }

  [[nodiscard]] std::size_t dilution() const override { return 6; }

 private:
  // A mixture: a position, a frequency, a power of a length, a pure number, a height, or anything.
  double draw(Features& features, Random& random) const {
    constexpr double turn = 2 * std::numbers::pi;
    const double kind = random.uniform();
    if (kind < 0.2) return x_[features.draw_row(random)];
    if (kind < 0.32) {
      const auto times = [&] { return std::vector(x_.begin(), x_.end()); };
      const double frequency = features.draw_cycles(Graph::zero, times, random) / range_;
      return std::array{frequency, turn * frequency, 1 / frequency}[random.below(3)];
    }
    const double sign = random.uniform() < 0.8 ? 1 : -1;
    const double length =
        log_uniform(finest_, random.uniform() < 0.7 ? range_ : 3 * widest_, random);
    if (kind < 0.52) return sign * length;
    if (kind < 0.68) return sign / length;
    if (kind < 0.74) return sign * std::pow(length, std::array{2, -2, -2, -3}[random.below(4)]);
    if (kind < 0.9) return sign * log_uniform(0.2, 6, random);
    const double height = sample_.response()[features.draw_row(random)];
    if (kind < 0.96 && height != 0)
      return sign * height * std::pow(length, std::array{0, 0, 1, -1}[random.below(4)]);
    return sign * log_uniform(1e-6, 1e6, random);
  }

  const FitProblem& sample_;
  Random& random_;
  std::span<const double> x_;
  double range_;
  double finest_;
  double widest_;
};

}  // namespace

std::unique_ptr<Proposer> make_blind_proposer(const FitProblem& sample, Random& random) {
  return std::make_unique<BlindProposer>(sample, random);
}

double kept_inside(double value, double lower, double upper, Random& random) {
  if (!std::isfinite(value)) value = random.uniform(0.5, 2);
  if (value >= lower && value <= upper) return value;
  if (-value >= lower && -value <= upper) return -value;
  const double share = random.uniform();
  if (std::isfinite(upper - lower)) {
    const bool decades = lower * upper > 0 && random.uniform() < 0.5;
    return std::clamp(decades ? log_uniform(lower, upper, random) : std::lerp(lower, upper, share),
                      lower, upper);
  }
  // As far inside the one bound as it was outside, or nearer.
  const double bound = value < lower ? lower : upper;
  return std::clamp(bound + share * (bound - value), lower, upper);
}

}  // namespace talweg::start
