// Nelder and Mead's simplex search, as Lagarias, Reeds, Wright and Wright (1998) state it. Above
// two variables the coefficients are Gao and Han's (2012). Trial points are projected onto the
// bounds.
#include "solve/methods/stepper.hpp"

namespace talweg::descent {
namespace {

class Simplex final : public Stepper {
 public:
  Simplex(const Task& task, std::optional<double> radius) : task_(task), radius_(radius) {}

  bool advance(const Point& from, Point& to) override {
    if (vertices_.empty()) build_around(from);
    if (vertices_.size() == 1) return false;
    replace_worst();
    sort_vertices();
    to.x = vertices_[0].x;
    to.value = vertices_[0].value;
    return measure();
  }

  void restart() override {
    vertices_.clear();
    radius_.reset();
    first_edge_ *= -0.7;  // So that the next simplex is not the same.
  }
  [[nodiscard]] const Point* reference() const override { return &extent_; }

 private:
  [[nodiscard]] Point vertex_at(Vector x) const {
    task_.box.clamp(x);
    const double value = task_.objective.value(x);
    return {std::move(x), std::isnan(value) ? infinity : value};
  }

  // By insertion, since as a rule only the last is out of place.
  void sort_vertices() {
    for (auto next = vertices_.begin() + 1; next != vertices_.end(); ++next) {
      if (!(next->value < next[-1].value)) continue;
      const auto place =
          std::ranges::upper_bound(vertices_.begin(), next, next->value, {}, &Point::value);
      std::rotate(place, next, next + 1);
    }
  }

  // An edge is lengthened until the objective notices it, since a tiny x may only have meant zero.
  void build_around(const Point& centre) {
    vertices_.push_back({centre.x, centre.value});
    for (std::size_t i = 0; i < centre.x.size(); ++i) {
      if (task_.box.fixes(i)) continue;
      const Interval side = task_.box[i];
      double edge = radius_.value_or(first_edge_ * (centre.x[i] == 0 ? 1 : centre.x[i]));
      Point vertex;
      do {
        Vector x = centre.x;
        const bool turn = std::abs(excess(x[i] + edge, side)) > std::abs(excess(x[i] - edge, side));
        x[i] += turn ? -edge : edge;
        vertex = vertex_at(std::move(x));
        edge *= 100;
      } while (std::abs(vertex.value - centre.value) < 1e-8 * std::abs(centre.value) &&
               std::abs(edge) < 1);
      vertices_.push_back(std::move(vertex));
    }
    sort_vertices();
  }

  void replace_worst() {
    const std::size_t count = vertices_.size() - 1;
    const double n = std::max(static_cast<double>(count), 2.0);
    Point& worst = vertices_.back();
    // Summing offsets from the best vertex keeps a variable exactly on its bound.
    const Vector& best = vertices_[0].x;
    centroid_.resize(best.size());
    away_.resize(best.size());
    for (std::size_t i = 0; i < best.size(); ++i) {
      double sum = 0;
      for (std::size_t k = 1; k < count; ++k) sum += vertices_[k].x[i] - best[i];
      centroid_[i] = best[i] + sum / static_cast<double>(count);
      away_[i] = centroid_[i] - worst.x[i];
    }
    const auto beyond_centroid = [&](double factor) {
      Vector x(centroid_.size());
      move_along(centroid_, factor, away_, x);
      return vertex_at(std::move(x));
    };

    Point reflected = beyond_centroid(1);
    if (reflected.value < vertices_[0].value) {
      Point expanded = beyond_centroid(1 + 2 / n);
      worst = std::move(expanded.value < reflected.value ? expanded : reflected);
    } else if (reflected.value < vertices_[count - 1].value) {
      worst = std::move(reflected);
    } else {
      const bool outside = reflected.value < worst.value;
      Point contracted = beyond_centroid((outside ? 1 : -1) * (0.75 - 0.5 / n));
      if (outside ? contracted.value <= reflected.value : contracted.value < worst.value) {
        worst = std::move(contracted);
      } else {
        shrink(1 - 1 / n);
      }
    }
  }

  void shrink(double factor) {
    for (std::size_t k = 1; k < vertices_.size(); ++k) {
      Vector x = std::move(vertices_[k].x);
      subtract(x, vertices_[0].x, x);
      move_along(vertices_[0].x, factor, x, x);
      vertices_[k] = vertex_at(std::move(x));
    }
  }

  // Sets the corner of the box around the simplex. Returns whether the simplex has any size left.
  bool measure() {
    const Point& best = vertices_[0];
    extent_.x = best.x;
    extent_.value = vertices_.back().value;
    bool open = false;
    for (std::size_t i = 0; i < best.x.size(); ++i) {
      double reach = 0;
      for (const Point& vertex : vertices_) {
        reach = std::max(reach, std::abs(vertex.x[i] - best.x[i]));
      }
      extent_.x[i] += reach;
      open = open || reach > 4 * epsilon * std::abs(best.x[i]);
    }
    return std::exchange(was_open_, open) || open;
  }

  const Task& task_;
  std::optional<double> radius_;  // The first edges, as the user gave them.
  std::vector<Point> vertices_;   // Best first.
  Point extent_;
  Vector centroid_;
  Vector away_;               // From the worst vertex to the centroid of the others.
  double first_edge_ = 0.05;  // As a share of each variable.
  bool was_open_ = true;
};

}  // namespace

std::unique_ptr<Stepper> make_simplex(const Task& task, const Settings& settings) {
  return std::make_unique<Simplex>(task, settings.radius);
}

}  // namespace talweg::descent
