// Choosing how a baseline bends: as a polynomial, or as a cubic spline with chosen knots. Every
// candidate is a spline on one fine grid. The rows and the lines are eliminated once, which leaves
// a small linear problem, and the knots are a subset of its columns.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "linalg/vectors.hpp"
#include "peaks/stepwise.hpp"

namespace talweg::peak_search {
namespace {

using linalg::Matrix;
using linalg::Vector;

constexpr std::size_t rows_in_fine_interval = 4;
constexpr std::size_t most_fine_intervals = 160;
constexpr std::size_t most_knots = 48;
// A sharp bend takes up to four knots, which may pay only together.
constexpr std::size_t knots_in_bend = 4;

// Weighted by the noise, so that the cost is a chi-square. Under the lines their own misfit counts
// as noise, or knots would be spent on it.
BaselineCost weighted_cost(const Decomposition& whole, std::size_t intervals) {
  Spectrum weighted = *whole.spectrum;
  const double level = std::midpoint(weighted.y_range.lower, weighted.y_range.upper);
  for (std::size_t row = 0; row < weighted.size(); ++row) {
    const double misfit = whole.visible_share / 4 * whole.signal[row] * weighted.precision[row];
    weighted.precision[row] /= std::sqrt(whole.noise.variance[row] + misfit * misfit);
    weighted.weighted_y[row] = weighted.precision[row] * (weighted.y[row] - level);
  }
  Family family = whole.family;
  family.shirley = false;
  const Basis fine = even_splines(whole.ends, intervals, weighted);
  return baseline_cost({weighted, family, fine, weighted.all(), weighted.weighted_y}, whole.lines);
}

// Row k is the column of a cube that starts at the centre of curve k and runs to the nearer end.
// Its coefficients on the B-splines are those of four running sums.
Matrix knot_columns(const Matrix& root) {
  const std::size_t size = root.rows;
  const std::size_t middle = size / 2;
  Matrix columns(size, size);
  for (std::size_t row = 0; row < size; ++row) {
    for (const bool rising : {true, false}) {
      std::array<double, 4> sums = {};
      for (std::size_t k = 2; k < (rising ? middle : size - middle); ++k) {
        sums[0] += root(row, rising ? k - 2 : size + 1 - k);
        std::partial_sum(sums.begin(), sums.end(), sums.begin());
        columns(rising ? k : size - 1 - k, row) = sums[3];
      }
    }
  }
  return columns;
}

void project_out(linalg::In unit, linalg::Out vector) {
  linalg::move_along(vector, -linalg::dot(unit, vector), unit, vector);
}

// Least squares on a changing subset of columns, by Greville's updates of the pseudo-inverse.
class Subset {
 public:
  /// What a column must take off the cost to be worth adding to the others.
  using Price = std::function<double(const Subset& others, std::size_t column)>;

  Subset(Matrix columns, Vector target, Price price)
      : price_(std::move(price)),
        columns_(std::move(columns)),
        rests_(columns_),
        inverse_(columns_.rows, columns_.columns),
        target_(std::move(target)),
        residual_(target_),
        least_rest_(columns_.rows) {
    constexpr double lost_to_rounding = 1e-16;
    for (std::size_t k = 0; k < columns_.rows; ++k)
      least_rest_[k] = lost_to_rounding * linalg::dot(columns_[k], columns_[k]);
  }

  /// In rising order.
  [[nodiscard]] const std::vector<std::size_t>& chosen() const { return chosen_; }
  [[nodiscard]] double cost() const { return linalg::dot(residual_, residual_); }

  void add(std::size_t column) {
    if (!(gain_from(column) > 0)) return;
    Vector unit(rests_[column].begin(), rests_[column].end());
    const double length = linalg::norm(unit);
    linalg::multiply(unit, 1 / length);
    linalg::copy(unit, inverse_[column]);
    linalg::multiply(inverse_[column], 1 / length);
    for (const std::size_t k : chosen_) {
      linalg::move_along(inverse_[k], -linalg::dot(inverse_[k], columns_[column]), inverse_[column],
                         inverse_[k]);
    }
    for (std::size_t k = 0; k < rests_.rows; ++k) project_out(unit, rests_[k]);
    project_out(unit, residual_);
    chosen_.insert(std::ranges::lower_bound(chosen_, column), column);
  }

  /// Returns the column that lowers the cost most beyond its price. It may be one that adds
  /// nothing.
  std::size_t add_best() {
    std::pair<double, std::size_t> best = {-infinity, 0};
    for (std::size_t k = 0; k < rests_.rows; ++k) {
      const double gain = gain_from(k);
      if (gain > std::max(best.first, 0.0)) best = std::max(best, {gain - price_(*this, k), k});
    }
    add(best.second);
    return best.second;
  }

  /// Returns the column whose loss raises the cost least.
  std::size_t remove_least() {
    const std::size_t least = std::ranges::min(chosen_, {}, [&](std::size_t k) {
      return std::abs(linalg::dot(inverse_[k], target_)) / linalg::norm(inverse_[k]);
    });
    remove(least);
    return least;
  }

  /// Exchanges a chosen column for the best one, which may be itself.
  void exchange(std::size_t column) {
    remove(column);
    add_best();
  }

  void exchange_neighbours(std::size_t column) {
    if (const auto next = std::ranges::upper_bound(chosen_, column); next != chosen_.end())
      exchange(*next);
    if (const auto own = std::ranges::lower_bound(chosen_, column); own != chosen_.begin())
      exchange(*std::prev(own));
  }

 private:
  [[nodiscard]] double gain_from(std::size_t column) const {
    const double rest = linalg::dot(rests_[column], rests_[column]);
    if (!(rest > least_rest_[column]) || std::ranges::binary_search(chosen_, column)) return 0;
    const double along = linalg::dot(rests_[column], residual_);
    return along * along / rest;
  }

  void remove(std::size_t column) {
    std::erase(chosen_, column);
    const linalg::Out unit = inverse_[column];
    linalg::multiply(unit, 1 / linalg::norm(unit));
    for (const std::size_t k : chosen_) project_out(unit, inverse_[k]);
    for (std::size_t k = 0; k < rests_.rows; ++k)
      linalg::move_along(rests_[k], linalg::dot(columns_[k], unit), unit, rests_[k]);
    linalg::move_along(residual_, linalg::dot(target_, unit), unit, residual_);
  }

  Price price_;
  /// These three hold a column in each row. A rest is the part outside the span of the chosen ones.
  Matrix columns_;
  Matrix rests_;
  Matrix inverse_;
  Vector target_;
  Vector residual_;
  Vector least_rest_;
  std::vector<std::size_t> chosen_;
};

class BaselineChoice {
 public:
  explicit BaselineChoice(const Decomposition& whole)
      : whole_(whole),
        intervals_(std::clamp<std::size_t>(whole.spectrum->size() / rows_in_fine_interval, 2,
                                           most_fine_intervals)),
        reduced_(weighted_cost(whole, intervals_)),
        columns_(knot_columns(reduced_.root)),
        freedom_(static_cast<double>(intervals_ + 3)) {
    const std::size_t taken = whole.parameter_count() - whole.basis->size();
    room_ = std::max(3 * whole.spectrum->size() / 4, taken + 1) - taken;
  }

  BaselineForm choose() {
    const Vector costs = polynomial_costs();
    for (std::size_t degree = 0; degree < costs.size(); ++degree) {
      if (degree == cubic || !whole_.splines_only) offer(costs[degree], degree, {});
      // Before higher powers, whose lead would end the search for knots early.
      if (degree == cubic && room_ > cubic + 1) offer_knots();
    }
    if (knots_.empty() && !whole_.splines_only) return {{Baseline::polynomial, degree_}};
    BaselineForm form = {{Baseline::spline}};
    const auto last = static_cast<std::ptrdiff_t>(intervals_) + 1;
    for (std::ptrdiff_t curve = -2; curve <= last + 3; ++curve) {
      if (curve <= 1 || curve >= last ||
          std::ranges::binary_search(knots_, static_cast<std::size_t>(curve)))
        form.knots.push_back(even_knot(whole_.ends, intervals_, curve));
    }
    return form;
  }

 private:
  // What a fine spline could still remove, beyond what white noise would leave it, is correlated
  // noise or misfit of unknown size. The likelihood is then the logarithm of the cost.
  void offer(double cost, std::size_t degree, const std::vector<std::size_t>& knots) {
    std::vector<double> places(knots.size());
    std::ranges::transform(knots, places.begin(), [&](std::size_t k) { return place_of(k); });
    const double criterion = (cost < freedom_ ? cost : freedom_ * (1 + std::log(cost / freedom_))) +
                             whole_.polynomial_penalty(degree) +
                             whole_.knots_penalty(places, usual_);
    if (!(criterion < best_)) return;
    best_ = criterion;
    degree_ = degree;
    knots_ = knots;
  }

  [[nodiscard]] double place_of(std::size_t knot) const {
    return origin_ + static_cast<double>(knot) * unit_;
  }

  [[nodiscard]] double price_of(const Subset& others, std::size_t knot) const {
    double gap = infinity;
    for (const std::size_t other : others.chosen())
      gap = std::min(gap, std::abs(place_of(other) - place_of(knot)));
    return whole_.knot_penalty(place_of(knot), gap, usual_) *
           std::max(others.cost() / freedom_, 1.0);
  }

  // Takes each power out of the target in turn, and those of a cubic out of the knots' columns.
  Vector polynomial_costs() {
    const std::size_t size = columns_.rows;
    Vector powers(size, 1);
    Vector rest = reduced_.target;
    Matrix units(std::min({highest_degree + 1, room_, std::max(size / 2, cubic + 1)}), size);
    Vector costs(units.rows);
    for (std::size_t degree = 0; degree < units.rows; ++degree) {
      reduced_.root.times(powers, units[degree]);
      for (std::size_t lower = 0; lower < degree; ++lower) project_out(units[lower], units[degree]);
      linalg::multiply(units[degree], 1 / linalg::norm(units[degree]));
      project_out(units[degree], rest);
      for (std::size_t k = 0; k < size; ++k) {
        if (degree <= cubic) project_out(units[degree], columns_[k]);
        powers[k] *= 2 * static_cast<double>(k) / static_cast<double>(size - 1) - 1;
      }
      if (degree == cubic) reduced_.target = rest;
      costs[degree] = linalg::dot(rest, rest);
    }
    return costs;
  }

  // From the present knots, adds more while that pays, and then takes them away while that does.
  void offer_knots() {
    Subset subset(std::move(columns_), reduced_.target,
                  std::bind_front(&BaselineChoice::price_of, this));
    for (const double knot : whole_.baseline.inner_knots())
      subset.add(static_cast<std::size_t>(std::lround((knot - origin_) / unit_)));
    const auto offer_chosen = [&] { offer(subset.cost(), cubic, subset.chosen()); };
    offer_chosen();
    const std::size_t most = std::min({most_knots, intervals_ / 2, room_ - 4});
    for (std::size_t count = subset.chosen().size();
         count < std::min(most, knots_.size() + knots_in_bend); ++count) {
      subset.exchange_neighbours(subset.add_best());
      offer_chosen();
    }
    while (!subset.chosen().empty() && subset.chosen().size() + 2 > knots_.size()) {
      subset.exchange_neighbours(subset.remove_least());
      offer_chosen();
    }
  }

  const Decomposition& whole_;
  std::size_t intervals_;
  double origin_ = even_knot(whole_.ends, intervals_, 0);
  double unit_ = even_knot(whole_.ends, intervals_, 1) - origin_;
  double usual_ = whole_.usual_fwhm();
  BaselineCost reduced_;
  Matrix columns_;
  double freedom_;
  /// The most curves for which there are rows.
  std::size_t room_;
  /// The best so far. Knots are numbered as the fine curves are.
  double best_ = infinity;
  std::size_t degree_ = 0;
  std::vector<std::size_t> knots_;
};

}  // namespace

BaselineForm propose_baseline(const Decomposition& whole) { return BaselineChoice(whole).choose(); }

}  // namespace talweg::peak_search
