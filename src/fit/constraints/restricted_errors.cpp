// What the data, a penalty and the active constraints together determine.
#include "fit/constraints/restricted_errors.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/triangle.hpp"
#include "linalg/dense.hpp"
#include "solve/squares/dense_model.hpp"

namespace talweg {
namespace {

// Half of the cost's second derivative along a direction, from the change in its slope.
double bend_along(squares::Residuals& residuals, std::span<const double> point,
                  std::span<const double> direction, double reach) {
  const std::size_t size = point.size();
  std::vector<double> moved(size);
  std::vector<double> gram(triangle_size(size + 1));
  double change = 0;
  for (const double side : {reach, -reach}) {
    linalg::move_along(point, side, direction, moved);
    residuals.fold(moved, Fold::gram, gram);
    for (std::size_t i = 0; i < size; ++i) change += gram[packed(i, size)] * direction[i] / side;
  }
  return change / 2;
}

// A penalty on a·b bends along the valley in which a·b stays the same, but only as much as the data
// bend the other way. Such a direction is taken out of its curvature, since it settles nothing.
void drop_idle_curvature(squares::Residuals& residuals, std::span<const double> point,
                         linalg::Matrix& curvature) {
  const std::size_t size = point.size();
  const squares::Determination alone = squares::determine_at(residuals, point);
  std::vector<double> pull(size);
  for (std::size_t first = 0; first < alone.null_directions.size(); first += size) {
    const std::span direction = std::span(alone.null_directions).subspan(first, size);
    curvature.times(direction, pull);
    const double bend = linalg::dot(pull, direction);
    double extent = 0;
    for (std::size_t i = 0; i < size; ++i)
      extent += std::abs(point[i] * direction[i]) * std::pow(alone.column_norms[i], 2);
    if (!(std::abs(bend + 2 * bend_along(residuals, point, direction, 1e-5 * extent)) <
          1e-3 * std::abs(bend)))
      continue;
    for (std::size_t k = 0; k < size * size; ++k)
      curvature.values[k] -= pull[k / size] * pull[k % size] / bend;
  }
}

}  // namespace

std::vector<double> column_norms(std::span<const double> factor, std::size_t size) {
  std::vector<double> norms(size);
  for (std::size_t j = 0; j < size; ++j) {
    norms[j] = linalg::norm(factor.subspan(triangle_size(j), j + 1));
    if (!(norms[j] > 0)) norms[j] = 1;
  }
  return norms;
}

std::vector<double> curvature_rows(std::span<const double> curvature,
                                   std::span<const double> norms) {
  if (curvature.empty()) return {};
  std::vector<double> rows;
  const std::size_t size = norms.size();
  linalg::Matrix scaled(size, size);
  for (std::size_t k = 0; k < curvature.size(); ++k)
    scaled.values[k] = curvature[k] / (2 * norms[k / size] * norms[k % size]);
  linalg::zero_if_not_finite(scaled.values);
  const linalg::Spectrum spectrum = linalg::spectrum_of(scaled);
  for (std::size_t k = 0; k < size; ++k) {
    if (!(spectrum.values[k] > 1e-14 * std::abs(spectrum.values.back()))) continue;
    for (std::size_t i = 0; i < size; ++i)
      rows.push_back(std::sqrt(spectrum.values[k]) * spectrum.vectors(k, i) * norms[i]);
  }
  return rows;
}

void keep_along(std::span<const double> normals, squares::Determination& found) {
  if (normals.empty() || found.rank == 0) return;
  const std::size_t size = found.column_norms.size();
  linalg::Matrix whitening(found.rank, size);
  std::copy_n(found.whitening.begin(), whitening.values.size(), whitening.values.begin());
  linalg::Matrix changes(normals.size() / size, found.rank);
  for (std::size_t k = 0; k < changes.rows; ++k) {
    whitening.times(normals.subspan(k * size, size), changes[k]);
    const double length = linalg::norm(changes[k]);
    if (length > 0) linalg::multiply(changes[k], 1 / length);
  }
  linalg::Matrix kept = linalg::product(linalg::row_space_of(changes, 1e-10).null, whitening);
  for (std::size_t i = 0; i < size; ++i) {
    double before = 0;
    for (std::size_t k = 0; k < whitening.rows; ++k) before = std::hypot(before, whitening(k, i));
    for (std::size_t k = 0; k < kept.rows; ++k) {
      if (std::abs(kept(k, i)) < 1e-13 * before) kept(k, i) = 0;
    }
  }
  found.rank = kept.rows;
  found.whitening = std::move(kept.values);
}

squares::Determination determine_restricted(squares::Residuals& residuals,
                                            std::span<const double> point,
                                            std::span<const double> normals,
                                            std::span<const double> curvature) {
  const std::size_t size = point.size();
  std::vector<double> factor(triangle_size(size + 1));
  residuals.fold(point, Fold::qr, factor);
  std::vector<double> rows(size * size);
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i <= j; ++i) rows[i * size + j] = factor[packed(i, j)];
  }
  const std::vector<double> norms = column_norms(factor, size);
  if (!curvature.empty()) {
    linalg::Matrix hessian(size, size);
    std::ranges::copy(curvature, hessian.values.begin());
    drop_idle_curvature(residuals, point, hessian);
    std::ranges::copy(curvature_rows(hessian.values, norms), std::back_inserter(rows));
  }
  // A constraint can settle what the data leave open. How heavy its row is does not matter, since
  // the projection removes the one direction that it bears on.
  for (std::size_t first = 0; first < normals.size(); first += size) {
    double length = 0;
    for (std::size_t i = 0; i < size; ++i)
      length = std::hypot(length, normals[first + i] / norms[i]);
    for (std::size_t i = 0; i < size && length > 0; ++i)
      rows.push_back(normals[first + i] / length);
  }
  squares::Determination found = squares::determine_from_rows(rows, size, residuals.resolution());
  keep_along(normals, found);
  return found;
}

}  // namespace talweg
