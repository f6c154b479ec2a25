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
  struct Vertex {
    Vector x;
    double value = unknown;
  };

  double evaluate(Vertex& vertex) const {
    task_.box.clamp(vertex.x);
    const double value = task_.objective.value(vertex.x);
    return vertex.value = std::isnan(value) ? infinity : value;
  }

  // By insertion, since as a rule only the last is out of place.
  void sort_vertices() {
    for (std::size_t next = 1; next < vertices_.size(); ++next) {
      for (std::size_t k = next; k > 0 && vertices_[k].value < vertices_[k - 1].value; --k) {
        vertices_[k].x.swap(vertices_[k - 1].x);
        std::swap(vertices_[k].value, vertices_[k - 1].value);
      }
    }
  }

  // An edge is lengthened until the objective notices it, since a tiny x may only have meant zero.
  void build_around(const Point& centre) {
    constexpr double growth = 100;
    constexpr double faint = 1e-8;  // Of the value.
    vertices_.push_back({centre.x, centre.value});
    for (std::size_t i = 0; i < centre.x.size(); ++i) {
      if (task_.box.fixes(i)) continue;
      const Interval side = task_.box[i];
      double edge = radius_.value_or(first_edge_ * (centre.x[i] == 0 ? 1 : centre.x[i]));
      Vertex& vertex = vertices_.emplace_back(Vertex{centre.x});
      do {
        const double x = centre.x[i];
        const bool turn = std::abs(excess(x + edge, side)) > std::abs(excess(x - edge, side));
        vertex.x[i] = turn ? x - edge : x + edge;
        edge *= growth;
      } while (std::abs(evaluate(vertex) - centre.value) < faint * std::abs(centre.value) &&
               std::abs(edge) < 1);
    }
    centroid_ = reflected_.x = other_.x = centre.x;
    sort_vertices();
  }

  void replace_worst() {
    const std::size_t count = vertices_.size() - 1;
    const double n = std::max(static_cast<double>(count), 2.0);
    const Vertex& best = vertices_[0];
    Vertex& worst = vertices_.back();
    // Summing offsets from the best vertex keeps a variable exactly on its bound.
    for (std::size_t i = 0; i < best.x.size(); ++i) {
      double sum = 0;
      for (std::size_t k = 1; k < count; ++k) sum += vertices_[k].x[i] - best.x[i];
      centroid_[i] = best.x[i] + sum / static_cast<double>(count);
    }
    const auto beyond_centroid = [&](double factor, Vertex& trial) {
      for (std::size_t i = 0; i < centroid_.size(); ++i)
        trial.x[i] = centroid_[i] + factor * (centroid_[i] - worst.x[i]);
      return evaluate(trial);
    };

    const double reflected = beyond_centroid(1, reflected_);
    if (reflected < vertices_[count - 1].value) {
      const bool expands = reflected < best.value && beyond_centroid(1 + 2 / n, other_) < reflected;
      return std::swap(worst, expands ? other_ : reflected_);
    }
    const bool outside = reflected < worst.value;
    const double contracted = beyond_centroid((outside ? 1 : -1) * (0.75 - 0.5 / n), other_);
    if (outside ? contracted <= reflected : contracted < worst.value)
      return std::swap(worst, other_);
    for (Vertex& vertex : std::span(vertices_).subspan(1)) {
      subtract(vertex.x, best.x, vertex.x);
      move_along(best.x, 1 - 1 / n, vertex.x, vertex.x);
      evaluate(vertex);
    }
  }

  // Sets the corner of the box around the simplex. Returns whether the simplex has any size left.
  bool measure() {
    const Vertex& best = vertices_[0];
    extent_.x = best.x;
    extent_.value = vertices_.back().value;
    bool open = false;
    for (std::size_t i = 0; i < best.x.size(); ++i) {
      double reach = 0;
      for (const Vertex& vertex : vertices_)
        reach = std::max(reach, std::abs(vertex.x[i] - best.x[i]));
      extent_.x[i] += reach;
      open = open || reach > 4 * epsilon * std::abs(best.x[i]);
    }
    return std::exchange(was_open_, open) || open;
  }

  const Task& task_;
  std::optional<double> radius_;  // The first edges, as the user gave them.
  std::vector<Vertex> vertices_;  // Best first.
  Point extent_;
  Vector centroid_;
  Vertex reflected_;
  Vertex other_;              // Expanded or contracted.
  double first_edge_ = 0.05;  // As a share of each variable.
  bool was_open_ = true;
};

}  // namespace

std::unique_ptr<Stepper> make_simplex(const Task& task, const Settings& settings) {
  return std::make_unique<Simplex>(task, settings.radius);
}

}  // namespace talweg::descent
