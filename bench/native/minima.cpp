// The contenders for minimizing the functions of speed/minima.py.
#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>

#include "job.hpp"
#include "minimizers.hpp"
#include "squares.hpp"
#include "talweg/minimize.hpp"

namespace bench {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// One function, for Talweg to trace and with a hand-written gradient.
struct Objective {
  talweg::Function traced;
  Smooth by_hand;
};

// Rosenbrock's function of each variable and the next, for every `stride` variables.
template <std::size_t stride>
Objective rosenbrock(std::size_t size, double a) {
  const auto traced = [a](auto p) {
    const auto x = p.slice(0, (p.size() - 2) / stride + 1, stride);
    const auto y = p.slice(1, (p.size() - 2) / stride + 1, stride);
    return sum(a * square(y - x * x) + square(1 - x));
  };
  const auto by_hand = [size, a](const double* x, double* gradient) {
    double total = 0;
    double carried = 0;
    for (std::size_t i = 0; i + 1 < size; i += stride) {
      const double across = x[i + 1] - x[i] * x[i];
      const double along = 1 - x[i];
      total += a * across * across + along * along;
      if (gradient == nullptr) continue;
      gradient[i] = (stride == 1 ? carried : 0) - 4 * a * across * x[i] - 2 * along;
      gradient[i + 1] = carried = 2 * a * across;
    }
    return total;
  };
  return {traced, by_hand};
}

Objective springs(std::size_t size, double a) {
  const auto traced = [a](auto p) {
    const auto stretch = p.slice(1, p.size() - 1) - p.slice(0, p.size() - 1) - 0.5;
    return sum(exp(p) - 3 * p) + a * sum(square(stretch));
  };
  const auto by_hand = [size, a](const double* x, double* gradient) {
    double total = 0;
    double before = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double e = std::exp(x[i]);
      const double stretch = i + 1 < size ? x[i + 1] - x[i] - 0.5 : 0;
      total += e - 3 * x[i] + a * stretch * stretch;
      if (gradient != nullptr) gradient[i] = e - 3 + 2 * a * (before - stretch);
      before = stretch;
    }
    return total;
  };
  return {traced, by_hand};
}

Objective rastrigin(std::size_t size, double a) {
  const auto traced = [a](auto p) { return sum(10 + square(p - a) - 10 * cos(turn * (p - a))); };
  const auto by_hand = [size, a](const double* x, double* gradient) {
    double total = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double u = x[i] - a;
      total += 10 + u * u - 10 * std::cos(turn * u);
      if (gradient != nullptr) gradient[i] = 2 * u + 10 * turn * std::sin(turn * u);
    }
    return total;
  };
  return {traced, by_hand};
}

Contender talweg_minimum(const Job& job, const Objective& objective) {
  talweg::MinimizeOptions options = {.start = job.numbers("start"),
                                     .method = talweg::method_named(job.text("method")),
                                     .global = job.count("global") > 0};
  if (!job.numbers("lower").empty()) options.box = {{job.number("lower"), job.number("upper")}};
  if (job.count("grid") > 0) options.grid = {job.count("grid")};
  if (job.number("ball") > 0) {
    options.subject_to.emplace_back([](auto p) { return sum(square(p)); },
                                    talweg::Interval{.upper = job.number("ball")});
  }
  const auto callback = [by_hand = objective.by_hand](std::span<const double> x,
                                                      std::span<double> gradient) {
    return by_hand(x.data(), gradient.data());
  };
  if (job.text("form") != "opaque" && job.text("form") != "traced") {
    const auto prepared = std::make_shared<talweg::Problem>(objective.traced, options);
    return {"Talweg", [=](double) { return verified(prepared->solve()); }};
  }
  const talweg::Function function = job.text("form") == "opaque" ? callback : objective.traced;
  return {"Talweg", [=](double) { return verified(talweg::minimize(function, options)); }};
}

double chain_by_tiny_solver(const std::vector<double>& start, double a, double change) {
  const std::size_t rows = 2 * (start.size() - 1);
  const auto fill = [&, root = std::sqrt(a)](const double* x, double* r, double* jacobian) {
    if (jacobian != nullptr) std::fill_n(jacobian, rows * start.size(), 0);
    for (std::size_t i = 0; 2 * i < rows; ++i) {
      r[2 * i] = root * (x[i + 1] - x[i] * x[i]);
      r[2 * i + 1] = 1 - x[i];
      if (jacobian == nullptr) continue;
      jacobian[i * rows + 2 * i] = -2 * root * x[i];
      jacobian[i * rows + 2 * i + 1] = -1;
      jacobian[(i + 1) * rows + 2 * i] = root;
    }
  };
  return by_tiny_solver(rows, fill, start, change);
}

std::vector<double> best_on_grid(const Smooth& function, const Limits& box, std::size_t side) {
  const double step = (box.upper[0] - box.lower[0]) / double(side - 1);
  std::vector<double> best;
  double least = talweg::infinity;
  for (std::size_t i = 0; i < side; ++i) {
    for (std::size_t j = 0; j < side; ++j) {
      const std::array x = {box.lower[0] + step * double(i), box.lower[1] + step * double(j)};
      const double value = function(x.data(), nullptr);
      if (value < least) best.assign(x.begin(), x.end());
      least = std::min(least, value);
    }
  }
  return best;
}

// Each search is followed by a local method. A tighter tolerance buys it more effort, from NLopt's
// default population and SciPy's default budget.
Contenders searches(const Job& job, const Smooth& function) {
  const Limits box = {job.numbers("lower"), job.numbers("upper")};
  const auto refined = [=](std::vector<double> x, double t) {
    return by_nlopt(function, x, NLOPT_LD_LBFGS, t * t, box);
  };
  const auto searched = [=, &start = job.numbers("start"),
                         loosest = job.number("tolerance")](nlopt_algorithm algorithm) {
    return [=](double t) {
      std::vector<double> x = start;
      const double effort = std::min(std::sqrt(loosest / t), 100.0);
      const bool evolves = algorithm == NLOPT_GN_CRS2_LM;
      Limits limits = box;
      limits.population = int(effort * 10 * double(x.size() + 1));
      limits.budget = evolves ? 0 : int(effort * 1000 * double(x.size()));
      by_nlopt(function, x, algorithm, evolves ? t : 0, limits);
      return refined(x, t);
    };
  };
  if (const std::size_t side = job.count("grid"))
    return {{"a loop", [=](double t) { return refined(best_on_grid(function, box, side), t); }}};
  Contenders peers = {{"NLopt CRS2", searched(NLOPT_GN_CRS2_LM)}};
  if (job.count("global") > 0) peers.push_back({"NLopt DIRECT", searched(NLOPT_GN_DIRECT_L)});
  return peers;
}

// The tolerance is on the gradient, so a change in the objective goes as its square.
Contenders local_peers(const Job& job, const Smooth& function) {
  const auto& start = job.numbers("start");
  Limits limits = {job.numbers("lower"), job.numbers("upper")};
  const auto nlopt = [&](const char* name, nlopt_algorithm algorithm) -> Contender {
    return {name, [=](double t) {
              std::vector<double> x = start;
              return by_nlopt(function, x, algorithm, t * t, limits);
            }};
  };
  const auto ceres = [&](Direction way) -> Contender {
    return {"Ceres", [=](double t) { return by_ceres(function, start, way, t); }};
  };
  const auto gsl = [&](Direction way) -> Contender {
    return {"GSL", [=](double t) { return by_gsl(function, start, way, t); }};
  };
  if (const double ball = job.number("ball"); ball > 0) {
    limits.constraint = [ball, size = start.size()](const double* x, double* gradient) {
      for (std::size_t i = 0; gradient != nullptr && i < size; ++i) gradient[i] = 2 * x[i];
      return std::inner_product(x, x + size, x, -ball);
    };
    return {nlopt("NLopt SLSQP", NLOPT_LD_SLSQP)};
  }
  if (!limits.lower.empty()) return {nlopt("NLopt L-BFGS", NLOPT_LD_LBFGS)};
  const std::string method = job.text("method");
  if (method.empty() || method == "lbfgs") {
    return {{"liblbfgs", [=](double t) { return by_liblbfgs(function, start, t); }},
            ceres(Direction::lbfgs),
            nlopt("NLopt L-BFGS", NLOPT_LD_LBFGS)};
  }
  if (method == "bfgs") return {ceres(Direction::bfgs), gsl(Direction::bfgs)};
  if (method == "cg") return {ceres(Direction::conjugate), gsl(Direction::conjugate)};
  if (method == "newton") return {nlopt("NLopt Newton", NLOPT_LD_TNEWTON_PRECOND_RESTART)};
  if (method == "lm") {
    return {{"TinySolver",
             [=, a = job.number("a")](double t) { return chain_by_tiny_solver(start, a, t * t); }}};
  }
  if (method == "nelder-mead") {
    return {{"GSL", [=](double t) { return by_gsl_simplex(function, start, t); }},
            nlopt("NLopt", NLOPT_LN_NELDERMEAD)};
  }
  return {ceres(Direction::steepest), gsl(Direction::steepest)};
}

}  // namespace

Contenders for_minimum(const Job& job) {
  const std::map<std::string, Objective (*)(std::size_t, double)> functions = {
      {"chain", rosenbrock<1>},
      {"banana", rosenbrock<2>},
      {"springs", springs},
      {"Rastrigin", rastrigin}};
  const Objective objective =
      functions.at(job.text("function"))(job.numbers("start").size(), job.number("a"));
  Contenders all =
      (job.text("function") == "Rastrigin" ? searches : local_peers)(job, objective.by_hand);
  all.insert(all.begin(), talweg_minimum(job, objective));
  return all;
}

}  // namespace bench
