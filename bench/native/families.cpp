// Compiles each curve into a loop over the rows and into TinySolver.
#include <ceres/tiny_solver.h>

#include <map>

#include "curves.hpp"
#include "squares.hpp"

namespace bench {
namespace {

using talweg::Loss;

struct Charge {
  double loss;
  /// Half the loss's derivative.
  double slope;
};

Charge charge(Loss loss, double scale, double r, double y) {
  const double unit = scale * scale;
  const double z = r * r / unit;
  switch (loss) {
    case Loss::huber:
      if (z <= 1) break;
      return {2 * scale * std::abs(r) - unit, std::copysign(scale, r)};
    case Loss::soft_l1: {
      const double root = std::sqrt(1 + z);
      return {2 * r * r / (root + 1), r / root};
    }
    case Loss::cauchy:
      return {unit * std::log1p(z), r / (1 + z)};
    case Loss::arctan:
      return {unit * std::atan(z), r / (1 + z * z)};
    case Loss::tukey:
      if (z > 1) return {unit / 3, 0};
      return {r * r * (1 - z + z * z / 3), r * (1 - z) * (1 - z)};
    case Loss::welsch: {
      const double fall = std::expm1(-z);
      return {-unit * fall, r * (1 + fall)};
    }
    case Loss::poisson:
      return {2 * (r - (y > 0 ? y * std::log1p(r / y) : 0)), r / (r + y)};
    default:
      break;
  }
  return {r * r, r};
}

template <class Model>
double value_of(double x, const double* p, double* slopes) {
  double unused[Model::size];
  return slopes != nullptr ? Model::template at<true>(x, p, slopes)
                           : Model::template at<false>(x, p, unused);
}

template <class Model, bool slopes, bool plain>
void fill(const Squares& squares, const double* p, double* residuals, double* jacobian,
          std::size_t row_step, std::size_t column_step) {
  double slope[Model::size];
  for (std::size_t row = 0; row < squares.x.size(); ++row) {
    double factor = squares.sigma.empty() ? 1 : 1 / squares.sigma[row];
    double r = (Model::template at<slopes>(squares.x[row], p, slope) - squares.y[row]) * factor;
    if constexpr (!plain) {
      const Charge charged = charge(squares.loss, squares.scale, r, squares.y[row]);
      r = std::copysign(std::sqrt(std::abs(charged.loss)), r);
      factor *= r == 0 ? 1 : charged.slope / r;
    }
    if (residuals != nullptr) residuals[row] = r;
    for (int j = 0; slopes && j < Model::size; ++j)
      jacobian[row * row_step + j * column_step] = slope[j] * factor;
  }
  for (std::size_t row = 0; slopes && squares.held >= 0 && row < squares.x.size(); ++row)
    jacobian[row * row_step + squares.held * column_step] = 0;
}

template <class Model>
void residuals_of(const Squares& squares, const double* p, double* residuals, double* jacobian,
                  std::size_t row_step, std::size_t column_step) {
  constexpr std::array loops = {fill<Model, false, false>, fill<Model, false, true>,
                                fill<Model, true, false>, fill<Model, true, true>};
  loops[2 * int(jacobian != nullptr) + int(squares.loss == Loss::squares)](
      squares, p, residuals, jacobian, row_step, column_step);
}

template <int size, class Fill>
double solve_tiny(std::size_t rows, const Fill& fill, std::span<double> p, double change) {
  struct Function {
    using Scalar [[maybe_unused]] = double;
    enum { NUM_RESIDUALS = Eigen::Dynamic, NUM_PARAMETERS = size };
    const Fill& fill;
    int rows, columns;
    [[nodiscard]] int NumResiduals() const { return rows; }
    [[nodiscard]] int NumParameters() const { return columns; }
    bool operator()(const double* at, double* residuals, double* jacobian) const {
      fill(at, residuals, jacobian);
      return true;
    }
  };
  Eigen::Map<Eigen::Matrix<double, size, 1>> given(p.data(), p.size());
  Eigen::Matrix<double, size, 1> point = given;
  ceres::TinySolver<Function> solver;
  solver.options.function_tolerance = change;
  solver.options.max_num_iterations = 1000;
  solver.Solve(Function{fill, int(rows), int(p.size())}, &point);
  given = point;
  return 2 * solver.summary.final_cost;
}

template <class Model>
Family compiled() {
  const auto tiny_solver = [](const Squares& squares, double* p, double change) {
    // One type for all curves, so that those of one size share a solver.
    const Residuals fill = [&](const double* at, double* residuals, double* jacobian) {
      residuals_of<Model>(squares, at, residuals, jacobian, 1, squares.x.size());
    };
    return solve_tiny<Model::size>(squares.x.size(), fill, {p, Model::size}, change);
  };
  return {Model::size, value_of<Model>, residuals_of<Model>, tiny_solver};
}

}  // namespace

Family family_named(const std::string& name) {
  using Decays = Curve<Decay, 2, 1>;
  using Rational = Curve<Saturation, 1, 1>;
  using Oscillation = Curve<Ringing, 1, 1>;
  static const std::map<std::string, Family> families = {
      {"decay", compiled<Curve<Decay, 1, 1>>()},
      {"decays", compiled<Decays>()},
      {"rational", compiled<Rational>()},
      {"oscillation", compiled<Oscillation>()},
      {"Lorentzians", compiled<Curve<Lorentzian, 3, 2>>()},
      {"tied decays", compiled<Tied<Decays>>()},
      {"tied oscillation", compiled<Tied<Oscillation>>()},
      {"two Gaussians", compiled<Curve<Gaussian, 2, 0>>()},
      {"two Gaussians and an offset", compiled<Curve<Gaussian, 2, 1>>()},
      {"three Gaussians", compiled<Curve<Gaussian, 3, 1>>()},
      {"pseudo-Voigts", compiled<Curve<PseudoVoigt, 10, 2>>()}};
  return families.at(name);
}

double by_tiny_solver(std::size_t rows, const Residuals& residuals, std::vector<double> p,
                      double change) {
  return solve_tiny<Eigen::Dynamic>(rows, residuals, p, change);
}

}  // namespace bench
