// A quadratic model that is fitted to a function's values at scattered points.
#include "solve/methods/interpolation.hpp"

#include <numeric>

#include "core/order.hpp"
#include "solve/methods/trust_step.hpp"

namespace talweg::descent {

namespace {

// Enough for a whole quadratic and some to spare, while a fit still takes under a millisecond.
std::size_t capacity_for(std::size_t size) {
  constexpr std::size_t affordable = 120;
  return std::min(size * (size + 3) / 2 + size + 2, std::max(affordable, 3 * size));
}

double quadratic_term(const Matrix& hessian, In u) {
  double sum = 0;
  for (std::size_t k = 0; k < u.size(); ++k) sum += u[k] * dot(hessian[k], u);
  return sum / 2;
}

// Adds to the diagonal, by ever more, until rounding no longer keeps the matrix from being
// definite.
Matrix definite_factor(const Matrix& matrix) {
  constexpr double least_share = 1e-11;
  Matrix factor;
  for (double share = least_share; share < 1; share *= 100) {
    factor = matrix;
    for (std::size_t i = 0; i < factor.rows; ++i) factor(i, i) *= 1 + share;
    if (factor_cholesky(factor, 0)) return factor;
  }
  return Matrix::identity(matrix.rows);
}

// The minimum over the u that move each variable in `held` by its entry of `moves`.
Vector step_on_face(const Matrix& hessian, In gradient, const Matrix& axes, const Indices& held,
                    In moves) {
  Vector u(axes.rows);
  Matrix basis = Matrix::identity(axes.rows);
  if (!held.empty()) {
    Matrix normals(held.size(), axes.rows);
    Vector targets(held.size());
    for (std::size_t j = 0; j < held.size(); ++j) {
      for (std::size_t k = 0; k < axes.rows; ++k) normals(j, k) = axes(k, held[j]);
      const double length = magnitude(norm(normals[j]));
      multiply(normals[j], 1 / length);
      targets[j] = moves[held[j]] / length;
    }
    constexpr double rank_cutoff = 1e-12;
    RowSpace space = row_space_of(normals, rank_cutoff);
    space.inverse.add_rows(targets, u);
    basis = std::move(space.null);
  }
  const double room = 1 - dot(u, u);
  if (basis.rows == 0 || !(room > 0)) return u;
  Vector slope(u.size());
  hessian.times(u, slope);
  move_along(slope, 1, gradient, slope);
  Vector reduced(basis.rows);
  basis.times(slope, reduced);
  const Indices all = first_places(basis.rows);
  TrustStep subproblem;
  subproblem.pose(held.empty() ? hessian : restricted(hessian, basis), reduced,
                  Vector(basis.rows, 1), all);
  basis.add_rows(subproblem.solve(std::sqrt(room)), u);
  zero_if_not_finite(u);
  return u;
}

}  // namespace

InterpolatedModel::InterpolatedModel(Point centre, In lengths) : centre_(std::move(centre)) {
  const std::size_t size = lengths.size() - std::ranges::count(lengths, 0);
  capacity_ = capacity_for(size);
  axes_ = duals_ = Matrix(size, lengths.size());
  for (std::size_t i = 0, k = 0; i < lengths.size(); ++i) {
    if (lengths[i] == 0) continue;
    axes_(k, i) = lengths[i];
    duals_(k++, i) = 1 / lengths[i];
  }
  gradient_.resize(size);
  hessian_.reset(size, size);
}

Vector InterpolatedModel::coordinates_of(In x) const {
  Vector move(x.size());
  subtract(x, centre_.x, move);
  Vector u(duals_.rows);
  duals_.times(move, u);
  return u;
}

double InterpolatedModel::change(In u) const {
  return dot(gradient_, u) + quadratic_term(hessian_, u);
}

double InterpolatedModel::variation() const {
  return (norm(gradient_) + norm(hessian_.values) / 2) / std::sqrt(gradient_.size());
}

double InterpolatedModel::spread() const {
  double most = 0;
  for (const Point& point : points_) most = std::max(most, std::abs(point.value - centre_.value));
  return most;
}

Vector InterpolatedModel::least_known() const {
  const Spectrum spectrum = spectrum_of(information_);
  Vector direction(spectrum.vectors[0].begin(), spectrum.vectors[0].end());
  multiply(direction, 1 / std::max(spectrum.values[0], epsilon));
  return direction;
}

// Curvature that was learnt far up a wall can linger. Powell's remedy is to drop it once a model
// without it keeps doing far better.
void InterpolatedModel::drop_stale_curvature(const Point& point) {
  constexpr double far_better = 0.2;
  constexpr int enough = 2;
  if (places_.rows != points_.size() || points_.empty()) return;
  Matrix hessian(hessian_.rows, hessian_.rows);
  Vector gradient(gradient_.size());
  double offset = 0;
  solve(hessian, gradient, offset);
  const Vector u = coordinates_of(point.x);
  const double rise = point.value - centre_.value;
  const double afresh = std::abs(rise - offset - dot(gradient, u) - quadratic_term(hessian, u));
  stale_ = afresh < far_better * std::abs(rise - offset_ - change(u)) ? stale_ + 1 : 0;
  if (stale_ < enough) return;
  stale_ = 0;
  forget_curvature();
}

void InterpolatedModel::add(Point point, bool as_centre) {
  drop_stale_curvature(point);
  places_ = {};
  if (as_centre) std::swap(point, centre_);
  if (points_.size() == capacity_) {
    // Points that are about as near as the edge go by age, so that they stay spread out.
    const auto distance = [&](const Point& other) {
      return std::max(norm(coordinates_of(other.x)), 2.0);
    };
    Vector distances(points_.size());
    std::ranges::transform(points_, distances.begin(), distance);
    points_.erase(points_.begin() + (std::ranges::max_element(distances) - distances.begin()));
  }
  points_.push_back(std::move(point));
}

// The unit of variance is that of the unknown change in the Hessian, over the region.
void InterpolatedModel::factor(double noise) {
  // The variances of the higher terms. Results on test problems change little over a factor of 10.
  constexpr double cubic = 0.03;
  constexpr double quartic = 1e-4;
  constexpr double unknown_share = 0.1;  // Of the model's variation.
  constexpr double least_variance = 1e-12;
  const double ratio = noise > 0 ? noise / std::max(noise, unknown_share * variation()) : 0;
  noise_variance_ = std::max(ratio * ratio, least_variance);
  const std::size_t count = points_.size();
  const std::size_t size = axes_.rows;
  places_.reset(count, size);
  Matrix covariance(count, count);
  for (std::size_t i = 0; i < count; ++i) {
    copy(coordinates_of(points_[i].x), places_[i]);
    for (std::size_t j = 0; j <= i; ++j) {
      // The centre's noise is in every difference.
      const double t = dot(places_[i], places_[j]);
      covariance(i, j) = covariance(j, i) = t * t * (1 + cubic * t) + noise_variance_;
      if (i == j) covariance(i, i) += quartic * t * t * t * t + noise_variance_;
    }
  }
  factor_ = definite_factor(covariance);
  whitened_.reset(size, count);
  information_.reset(size, size);
  for (std::size_t k = 0; k < size; ++k) {
    for (std::size_t i = 0; i < count; ++i) whitened_(k, i) = places_(i, k);
    solve_lower(factor_, whitened_[k]);
    for (std::size_t j = 0; j <= k; ++j)
      information_(k, j) = information_(j, k) = dot(whitened_[k], whitened_[j]);
    information_(k, k) += least_variance;
  }
  information_factor_ = definite_factor(information_);
}

// Generalized least squares gives the gradient, and the weights of the residuals change the
// Hessian.
void InterpolatedModel::solve(Matrix& hessian, Vector& gradient, double& offset) const {
  Vector weights(points_.size());
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = points_[i].value - centre_.value - quadratic_term(hessian, places_[i]);
  solve_lower(factor_, weights);
  whitened_.times(weights, gradient);
  solve_lower(information_factor_, gradient);
  solve_upper(information_factor_, gradient);
  for (std::size_t k = 0; k < gradient.size(); ++k)
    move_along(weights, -gradient[k], whitened_[k], weights);
  solve_upper(factor_, weights);
  offset = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    hessian.add_outer(2 * weights[i], places_[i], places_[i]);
    offset += noise_variance_ * weights[i];
  }
}

void InterpolatedModel::fit(double noise) {
  factor(noise);
  solve(hessian_, gradient_, offset_);
  if (noise == 0) offset_ = 0;
  zero_if_not_finite(gradient_);
  zero_if_not_finite(hessian_.values);
}

void InterpolatedModel::stretch(double factor) {
  for (std::size_t k = 0; k < axes_.rows; ++k) stretch(k, factor);
}

void InterpolatedModel::stretch(std::size_t axis, double factor) {
  places_ = {};
  multiply(axes_[axis], factor);
  multiply(duals_[axis], 1 / factor);
  gradient_[axis] *= factor;
  multiply(hessian_[axis], factor);
  for (std::size_t k = 0; k < hessian_.rows; ++k) hessian_(k, axis) *= factor;
}

void InterpolatedModel::reshape() {
  constexpr double power = 0.25;  // 1/2 would make the curvatures equal at once.
  constexpr double most = 2;
  const Spectrum spectrum = spectrum_of(hessian_);
  // Curvature that is slight beside the slope does not shape the steps.
  const double slight = norm(gradient_) + epsilon * largest(spectrum.values);
  if (!(slight > tiny && slight < infinity)) return;
  axes_ = product(spectrum.vectors, axes_);
  duals_ = product(spectrum.vectors, duals_);
  spectrum.vectors.times(Vector(gradient_), gradient_);
  forget_curvature();
  Vector logs(gradient_.size());
  for (std::size_t k = 0; k < logs.size(); ++k) {
    hessian_(k, k) = spectrum.values[k];
    logs[k] = std::log(std::abs(spectrum.values[k]) + slight);
  }
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / logs.size();
  for (std::size_t k = 0; k < logs.size(); ++k)
    stretch(k, std::clamp(std::exp(power * (mean - logs[k])), 1 / most, most));
}

// Follows each step to the first bound that it meets, holds that variable, and solves for the rest.
Vector InterpolatedModel::least_of(const Matrix& hessian, In gradient, const Box& box) const {
  const In centre = centre_.x;
  Vector slopes(centre.size());
  duals_.add_rows(gradient, slopes);
  Indices face;
  for (std::size_t i = 0; i < centre.size(); ++i) {
    if (box.blocks(i, centre[i], -slopes[i]) && !box.fixes(i)) face.push_back(i);
  }
  Vector reached(centre.begin(), centre.end());
  Vector moves(centre.size());
  while (true) {
    subtract(reached, centre, moves);
    Vector target(centre.begin(), centre.end());
    axes_.add_rows(step_on_face(hessian, gradient, axes_, face, moves), target);
    for (const std::size_t i : face) target[i] = reached[i];
    if (box.contains(target)) return target;
    const Indices stopped = box.advance_to_bound(reached, target);
    if (stopped.empty()) return reached;
    face.insert(face.end(), stopped.begin(), stopped.end());
  }
}

Vector InterpolatedModel::farthest(In direction, const Box& box) const {
  Vector slope(direction.begin(), direction.end());
  multiply(slope, -1 / norm(slope));
  return least_of(Matrix(slope.size(), slope.size()), slope, box);
}

}  // namespace talweg::descent
