// The contenders for the equations of speed/roots.py. The objective is the residuals' norm. Both
// sides get the same callbacks, which cost less than tracing would.
#include <cminpack.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_multiroots.h>
#include <gsl/gsl_roots.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "job.hpp"
#include "talweg/root.hpp"

namespace bench {
namespace {

struct Kepler {
  double eccentricity, anomaly;

  static double value(double x, void* data) {
    const auto& orbit = *static_cast<Kepler*>(data);
    return x - orbit.eccentricity * std::sin(x) - orbit.anomaly;
  }
  static double slope(double x, void* data) {
    return 1 - static_cast<Kepler*>(data)->eccentricity * std::cos(x);
  }
};

double by_gsl_brent(Kepler orbit, double tolerance) {
  gsl_function function = {Kepler::value, &orbit};
  gsl_root_fsolver* solver = gsl_root_fsolver_alloc(gsl_root_fsolver_brent);
  gsl_root_fsolver_set(solver, &function, 0, 4);
  for (int k = 0; k < 100 && solver->x_upper - solver->x_lower > tolerance; ++k)
    gsl_root_fsolver_iterate(solver);
  const double root = solver->root;
  gsl_root_fsolver_free(solver);
  return std::abs(Kepler::value(root, &orbit));
}

double by_gsl_newton(Kepler orbit, double tolerance) {
  const auto both = [](double x, void* data, double* value, double* slope) {
    *value = Kepler::value(x, data);
    *slope = Kepler::slope(x, data);
  };
  gsl_function_fdf function = {Kepler::value, Kepler::slope, both, &orbit};
  gsl_root_fdfsolver* solver = gsl_root_fdfsolver_alloc(gsl_root_fdfsolver_newton);
  gsl_root_fdfsolver_set(solver, &function, 2);
  double root = 0;
  for (int k = 0; k < 100 && std::abs(solver->root - root) > tolerance; ++k) {
    root = solver->root;
    gsl_root_fdfsolver_iterate(solver);
  }
  gsl_root_fdfsolver_free(solver);
  return std::abs(Kepler::value(root, &orbit));
}

Contenders for_kepler(const Job& job) {
  const Kepler orbit = {job.number("eccentricity"), job.number("anomaly")};
  const bool bracketed = job.count("bracketed") > 0;
  const auto options =
      bracketed ? talweg::RootOptions{.box = {{0, 4}}} : talweg::RootOptions{.start = {2.0}};
  const talweg::Equations equation(
      [=](double x) { return x - orbit.eccentricity * std::sin(x) - orbit.anomaly; });
  const auto peer = bracketed ? by_gsl_brent : by_gsl_newton;
  return {{"Talweg", [=](double) { return verified(talweg::root(equation, options)); }},
          {"GSL", [=](double t) { return peer(orbit, t); }}};
}

// Broyden's tridiagonal system.
struct Broyden {
  std::size_t size;
  double a;

  void values(const double* x, double* out) const {
    for (std::size_t i = 0; i < size; ++i)
      out[i] =
          (3 - a * x[i]) * x[i] + 1 - (i > 0 ? x[i - 1] : 0) - (i + 1 < size ? 2 * x[i + 1] : 0);
  }
  void jacobian(const double* x, double* out, bool by_rows) const {
    std::fill_n(out, size * size, 0);
    for (std::size_t i = 0; i < size; ++i) {
      out[i * size + i] = 3 - 2 * a * x[i];
      if (i == 0) continue;
      out[i * size + i - 1] = by_rows ? -1 : -2;
      out[(i - 1) * size + i] = by_rows ? -2 : -1;
    }
  }
};

double norm_of(const double* values, std::size_t size) {
  return std::sqrt(std::inner_product(values, values + size, values, 0.0));
}

double by_hybrj(Broyden system, std::vector<double> x, double tolerance) {
  const auto function = [](void* data, int, const double* at, double* values, double* jacobian, int,
                           int flag) {
    const auto& given = *static_cast<Broyden*>(data);
    flag == 1 ? given.values(at, values) : given.jacobian(at, jacobian, false);
    return 0;
  };
  const int size = static_cast<int>(x.size());
  std::vector<double> values(size);
  std::vector<double> jacobian(x.size() * size);
  std::vector<double> scratch(size * (x.size() + 13) / 2);
  hybrj1(function, &system, size, x.data(), values.data(), jacobian.data(), size, tolerance,
         scratch.data(), static_cast<int>(scratch.size()));
  return norm_of(values.data(), size);
}

double by_gsl_multiroot(Broyden system, std::vector<double> x, double tolerance) {
  gsl_multiroot_function_fdf function = {.n = x.size(), .params = &system};
  function.fdf = [](const gsl_vector* at, void* data, gsl_vector* values, gsl_matrix* jacobian) {
    static_cast<Broyden*>(data)->values(at->data, values->data);
    static_cast<Broyden*>(data)->jacobian(at->data, jacobian->data, true);
    return 0;
  };
  auto* solver = gsl_multiroot_fdfsolver_alloc(gsl_multiroot_fdfsolver_newton, x.size());
  const gsl_vector_view start = gsl_vector_view_array(x.data(), x.size());
  gsl_multiroot_fdfsolver_set(solver, &function, &start.vector);
  for (int k = 0; k < 100 && norm_of(solver->f->data, x.size()) > tolerance; ++k)
    gsl_multiroot_fdfsolver_iterate(solver);
  const double norm = norm_of(solver->f->data, x.size());
  gsl_multiroot_fdfsolver_free(solver);
  return norm;
}

}  // namespace

Contenders for_root(const Job& job) {
  const auto& start = job.numbers("start");
  if (start.empty()) return for_kepler(job);
  const Broyden system = {start.size(), job.number("a")};
  const talweg::Equations equations = talweg::VectorCallbacks{
      system.size, [=](auto x, auto out) { system.values(x.data(), out.data()); },
      [=](auto x, auto out) { system.jacobian(x.data(), out.data(), true); }};
  const talweg::RootOptions options = {.start = start};
  return {{"Talweg", [=](double) { return verified(talweg::root(equations, options)); }},
          {"cminpack", [=](double t) { return by_hybrj(system, start, t); }},
          {"GSL", [=](double t) { return by_gsl_multiroot(system, start, t); }}};
}

}  // namespace bench
