// The contenders for the sums of like terms of speed/shapes.py: one fit, or a batch of them.
#include <ceres/tiny_solver.h>

#include <cmath>
#include <map>
#include <memory>
#include <stdexcept>

#include "job.hpp"
#include "talweg/fit.hpp"

namespace bench {
namespace {

struct ShapeAt {
  double value;
  double slope;
};

// X(name, statements that give a shape and its derivative at u, where q is 1 + u²)
// clang-format off
#define BENCH_SHAPES(X)                                                                          \
  X("Gaussians",    double e = std::exp(-0.5 * u * u); return {e, -u * e})                       \
  X("Lorentzians",  double s = 1 / q; return {s, -2 * u * s * s})                                \
  X("root peaks",   double s = 1 / std::sqrt(q); return {s, -u * s * s * s})                     \
  X("arctangents",  return {std::atan(u), 1 / q})                                                \
  X("powers",       double s = std::pow(q, -1.7); return {s, -3.4 * u * s / q})                  \
  X("wave packets", double s = 1 / q; double v = std::cos(3 * u) * s;                            \
                    return {v, -(3 * std::sin(3 * u) + 2 * u * v) * s})                          \
  X("dispersions",  double s = 1 / q; return {u * s, (2 - q) * s * s})                           \
  X("flat tops",    double s = 1 / (1 + u * u * u * u); return {s, -4 * u * u * u * s * s})      \
  X("root steps",   double s = 1 / std::sqrt(q); return {u * s, s * s * s})                      \
  X("tanh steps",   double t = std::tanh(u); return {t, 1 - t * t})                              \
  X("slow tails",   double b = 1 + u * u * u * u; double s = std::pow(b, -0.6);                  \
                    return {s, -2.4 * u * u * u * s / b})                                        \
  X("ripples",      double s = 1 / std::sqrt(q); double v = std::sin(2 * u) * s;                 \
                    return {v, (2 * std::cos(2 * u) - u * v * s) * s})
// clang-format on

// Adds one term to some residuals, in a loop that the compiler vectorizes where the shape allows.
template <class Shape, bool slopes>
void add_term(const double* __restrict x, std::size_t count, const double* p,
              double* __restrict residuals, double* __restrict by_height,
              double* __restrict by_centre, double* __restrict by_width) {
  const double height = p[0];
  const double centre = p[1];
  const double inverse = 1 / p[2];
  for (std::size_t row = 0; row < count; ++row) {
    const double u = (x[row] - centre) * inverse;
    const ShapeAt at = Shape()(u, 1 + u * u);
    residuals[row] += height * at.value;
    if constexpr (slopes) {
      by_height[row] = at.value;
      by_centre[row] = -height * inverse * at.slope;
      by_width[row] = -height * inverse * at.slope * u;
    }
  }
}

struct Curve {
  std::span<const double> x;
  const double* y;
};

// The residuals and, unless it is null, the Jacobian by columns, a cached block of rows at a time.
template <class Shape>
void fill_terms(const Curve& curve, std::size_t terms, const double* p, double* residuals,
                double* jacobian) {
  constexpr std::size_t block = 1024;
  const std::size_t rows = curve.x.size();
  for (std::size_t first = 0; first < rows; first += block) {
    const std::size_t count = std::min(block, rows - first);
    const double* x = &curve.x[first];
    double* part = residuals + first;
    for (std::size_t row = 0; row < count; ++row) part[row] = p[3 * terms] - curve.y[first + row];
    for (std::size_t j = 0; j < 3 * terms; j += 3) {
      if (jacobian == nullptr) {
        add_term<Shape, false>(x, count, p + j, part, nullptr, nullptr, nullptr);
        continue;
      }
      double* column = jacobian + j * rows + first;
      add_term<Shape, true>(x, count, p + j, part, column, column + rows, column + 2 * rows);
    }
    if (jacobian != nullptr) std::fill_n(jacobian + 3 * terms * rows + first, count, 1.0);
  }
}

using Fill = void (*)(const Curve&, std::size_t, const double*, double*, double*);

Fill fill_named(const std::string& wanted) {
#define BENCH_CASE(name, ...)                                                               \
  if (wanted == (name)) {                                                                   \
    const auto shape = [](double u, [[maybe_unused]] double q) -> ShapeAt { __VA_ARGS__; }; \
    return fill_terms<decltype(shape)>;                                                     \
  }
  BENCH_SHAPES(BENCH_CASE)
#undef BENCH_CASE
  throw std::invalid_argument("no shape is named " + wanted);
}

template <int terms>
struct TermsFunction {
  using Scalar [[maybe_unused]] = double;
  enum { NUM_RESIDUALS = Eigen::Dynamic, NUM_PARAMETERS = 3 * terms + 1 };
  Fill fill;
  Curve curve;

  [[nodiscard]] int NumResiduals() const { return static_cast<int>(curve.x.size()); }
  bool operator()(const double* p, double* residuals, double* jacobian) const {
    fill(curve, terms, p, residuals, jacobian);
    return true;
  }
};

// One solver, and so one Jacobian's memory, serves all the curves.
template <int terms>
double by_tiny_solver(Fill fill, std::span<const double> x, std::span<const double> curves,
                      const double* starts, double change) {
  constexpr int size = TermsFunction<terms>::NUM_PARAMETERS;
  const auto solver = std::make_unique<ceres::TinySolver<TermsFunction<terms>>>();
  solver->options.function_tolerance = change;
  solver->options.max_num_iterations = 1000;
  double total = 0;
  for (std::size_t fit = 0; fit < curves.size() / x.size(); ++fit) {
    Eigen::Matrix<double, size, 1> point(starts + fit * size);
    total += 2 * solver->Solve({fill, {x, &curves[fit * x.size()]}}, &point).final_cost;
  }
  return total;
}

}  // namespace

Contenders for_shapes(const Job& job) {
  const talweg::Model model(job.text("formula"));
  const auto& x = job.numbers("x");
  const auto& curves = job.numbers("curves");
  const auto& starts = job.numbers("starts");
  Contender ours = {"Talweg",
                    [=, &x, &curves, options = talweg::FitOptions{.start = starts}](double) {
                      return verified(talweg::fit(model, x, curves, options));
                    }};
  if (curves.size() > x.size()) ours = talweg_batch(job);
  const std::map<std::size_t, decltype(&by_tiny_solver<1>)> solvers = {{1, by_tiny_solver<1>},
                                                                       {2, by_tiny_solver<2>},
                                                                       {4, by_tiny_solver<4>},
                                                                       {12, by_tiny_solver<12>}};
  const auto peer = [&, solve = solvers.at(job.count("terms")),
                     fill = fill_named(job.text("family")),
                     unit = job.number("unit")](double tolerance) {
    return solve(fill, x, curves, starts.data(), tolerance * unit);
  };
  return {ours, {"TinySolver", peer}};
}

}  // namespace bench
