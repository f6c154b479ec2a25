// New data about a fitted curve, under any kind of noise, for the bootstrap.
#include "problem/curve/replicas.hpp"

#include "problem/curve/curve_values.hpp"
#include "problem/curve/orthogonal.hpp"
#include "problem/noise/covariance.hpp"

namespace talweg {
namespace {

void draw_events(const EventSource& source, Random& random, FitProblem& block) {
  const Interval range = block.noise_data.events->range();
  Rows& rows = block.rows = Rows();
  std::vector<double>& events = rows.storage.emplace_back();
  // A sample with no event has no fit, and would never have been fitted.
  constexpr int most_draws = 100;
  for (int draw = 0; draw < most_draws && events.empty(); ++draw) events = source.draw(random);
  if (events.empty()) events = {random.uniform(range.lower, range.upper)};
  rows.count = events.size();
  rows.columns.resize(block.prepared->first_table());
  rows.columns[*block.prepared->axes.x] = events.data();
  bin_events(range, block);
}

}  // namespace

Replicas::Replicas(const JointProblem& joint, std::span<const double> point,
                   const Dispersion& scatter)
    : joint_(joint), deviation_(scatter.deviation), truths_(joint.blocks.size()) {
  std::vector<FittedResponse> responses;
  for (std::size_t k = 0; k < truths_.size(); ++k) {
    const FitProblem& block = joint.blocks[k];
    const std::vector<double> own = joint.layout.part_of(point, k);
    Truth& truth = truths_[k];
    responses.push_back(
        {.noise = block.noise(), .residuals = CurveValues(block).residuals_at(own)});
    if (block.is_unbinned()) {
      truth.events.emplace(block, own);
    } else if (block.noise().sigma_x) {
      NearestPoints nearest(block);
      const std::span<const double> x = nearest.at(own).rows.column(*block.prepared->axes.x);
      truth = {{x.begin(), x.end()}, CurveValues(nearest.rows()).at(own)};
    } else {
      truth.curve = CurveValues(block).at(own);
    }
  }
  resampler_.emplace(responses, scatter);
}

std::vector<FitProblem> Replicas::draw(Random& random) const {
  return joint_.map([&](std::size_t k) {
    FitProblem block = view_of(joint_.blocks[k]);
    block.threads = 1;
    const Truth& truth = truths_[k];
    truth.events ? draw_events(*truth.events, random, block) : draw_rows(truth, random, block);
    return block;
  });
}

void Replicas::draw_rows(const Truth& truth, Random& random, FitProblem& block) const {
  const NoiseModel& noise = block.noise();
  Rows& rows = block.rows;
  std::vector<double> response = truth.curve;
  if (block.is_correlated()) {
    linalg::move_along(response, 1, draw_correlated(*block.noise_data.covariance_factor, random),
                       response);
  } else {
    resampler_->draw(noise, rows.columns, random, response);
  }
  rows.columns[block.prepared->response_column] =
      rows.storage.emplace_back(std::move(response)).data();
  if (!noise.sigma_x) return;
  std::vector<double>& x = rows.storage.emplace_back(truth.x);
  const double factor = deviation_ * block.noise_data.sigma_x_factor;
  for (std::size_t row = 0; row < x.size(); ++row)
    x[row] += factor * rows.columns[*noise.sigma_x][row] * random.normal();
  rows.columns[*block.prepared->axes.x] = x.data();
}

}  // namespace talweg
