// Learning what a graph would show about a model that is a callback, by calling it at blind draws.
#include "start/black_box.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "core/interrupt.hpp"
#include "problem/curve/misfit.hpp"

namespace talweg::start {
namespace {

// Of the size of the values: what a second difference may be, and still be taken for rounding.
constexpr double rounding_share = 1e-11;

}  // namespace

std::shared_ptr<PreparedModel> guarded_callback(const PreparedModel& model) {
  auto guarded = std::make_shared<PreparedModel>(model);
  for (Callback::Function* function : {&guarded->callback->values, &guarded->callback->jacobian}) {
    if (!*function) continue;
    *function = [inner = *function](auto x, auto parameters, std::span<double> out) {
      try {
        inner(x, parameters, out);
      } catch (const std::logic_error&) {
        std::ranges::fill(out, unknown);
      } catch (const std::runtime_error&) {
        std::ranges::fill(out, unknown);
      }
    };
  }
  return guarded;
}

BlackBox::BlackBox(const FitProblem& sample, std::size_t points)
    : sample_(sample),
      proposer_(make_blind_proposer(sample, random_)),
      features_(sample, sample.rows.count) {
  for (std::size_t tries = 0; tries < 12 * points && points_.size() < points && !interrupted();
       ++tries) {
    const Point point = redrawn(Point(sample.lower.size(), unknown), {});
    if (std::ranges::all_of(call(point), [](double value) { return std::abs(value) < 1e100; }))
      points_.push_back(point);
  }
}

BlackBox::Point BlackBox::redrawn(Point point, const Indices& which) {
  for (const std::size_t i : which) point[i] = unknown;
  proposer_->propose(point, features_);
  return point;
}

std::vector<double> BlackBox::call(const Point& point) const {
  std::vector<double> values(sample_.rows.count);
  call_model(sample_, sample_.slots_at(point), values);
  return values;
}

// The model's values at the first two points less those at the last two, relative to their size.
double BlackBox::second_difference(const std::array<Point, 4>& corners) const {
  std::array<std::vector<double>, 4> f;
  for (std::size_t k = 0; k < 4; ++k)
    f[k] = k == 3 && corners[3] == corners[2] ? f[2] : call(corners[k]);
  double excess = 0;
  double size = 0;
  for (std::size_t row = 0; row < f[0].size(); ++row) {
    excess += std::abs(f[0][row] + f[1][row] - f[2][row] - f[3][row]);
    size += std::abs(f[0][row]) + std::abs(f[1][row]) + std::abs(f[2][row]);
  }
  return size == 0 ? 0 : excess / size;
}

bool BlackBox::is_row_by_row(const Indices& rows) const {
  const FitProblem part = view_of(sample_, rows);
  // As long as the whole, in case the callback writes all of its rows whatever it is asked for.
  std::vector<double> alone(sample_.rows.count);
  bool varies = false;
  for (const Point& point : points_) {
    try {
      call_model(part, sample_.slots_at(point), std::span(alone).first(rows.size()));
    } catch (const std::exception&) {
      return false;  // It reads arrays of its own, which have all of the rows.
    }
    const std::vector<double> together = call(point);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      if (!(std::abs(alone[k] - together[rows[k]]) <= 1e-10 * std::abs(alone[k]))) return false;
      varies |= std::abs(alone[k] - alone[0]) > 1e-3 * std::abs(alone[k]);
    }
  }
  return varies;
}

std::vector<char> BlackBox::linear_parameters() {
  std::vector<char> marks(sample_.lower.size());
  Indices linear;
  const auto is_straight_from = [&](const Point& from) {
    const Point to = redrawn(from, linear);
    Point middle = from;
    for (const std::size_t i : linear) middle[i] = std::midpoint(from[i], to[i]);
    return second_difference({from, to, middle, middle}) <= rounding_share;
  };
  for (std::size_t i = 0; i < marks.size() && !points_.empty(); ++i) {
    linear.push_back(i);
    marks[i] = static_cast<char>(std::ranges::all_of(points_, is_straight_from));
    if (marks[i] == 0) linear.pop_back();
  }
  return marks;
}

bool BlackBox::interact(std::size_t linear, std::size_t other) {
  return !interrupted() && std::ranges::any_of(points_, [&](const Point& from) {
    const Point one = redrawn(from, {linear});
    const Point both = redrawn(one, {other});
    Point two = from;
    two[other] = both[other];
    return second_difference({from, both, one, two}) > rounding_share;
  });
}

bool BlackBox::has_no_slope(std::size_t i) const {
  return std::ranges::all_of(points_, [&](const Point& from) {
    Point to = from;
    to[i] = std::clamp(from[i] * (1 + 1e-7), sample_.lower[i], sample_.upper[i]);
    const std::vector<double> before = call(from);
    const std::vector<double> after = call(to);
    // A jump that lies exactly on a row moves that row.
    return std::inner_product(before.begin(), before.end(), after.begin(), 0, std::plus(),
                              std::not_equal_to()) <= 1;
  });
}

}  // namespace talweg::start
