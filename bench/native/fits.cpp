// The contenders for one curve: a fit with any of its options, its intervals, and its picture.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>

#include "core/random.hpp"
#include "job.hpp"
#include "minimizers.hpp"
#include "squares.hpp"
#include "talweg/pictures.hpp"

namespace bench {
namespace {

talweg::FitOptions options_of(const Job& job) {
  talweg::FitOptions options = {.loss = talweg::loss_named(job.text("loss"))};
  const auto names = job.words("names");
  const auto& start = job.numbers("start");
  if (job.text("tie").empty()) {
    if (job.count("no_start") == 0) options.start = start;
  } else {
    options.ties = {{names.back(), job.text("tie")}};
    for (std::size_t j = 0; j < start.size(); ++j)
      options.start.named.push_back({names[j], start[j]});
  }
  for (std::size_t j = 0; j < job.numbers("lower").size(); ++j)
    options.bounds.push_back({names[j], job.numbers("lower")[j], job.numbers("upper")[j]});
  if (!job.text("subject_to").empty()) options.subject_to = {job.text("subject_to")};
  if (!job.numbers("sigma").empty()) options.sigma = job.numbers("sigma");
  if (job.number("loss_scale") > 0) options.loss_scale = job.number("loss_scale");
  if (!job.text("intervals").empty()) {
    options.intervals = talweg::intervals_named(job.text("intervals"));
    options.resamples = job.count("resamples");
  }
  return options;
}

Squares squares_of(const Job& job) {
  return {family_named(job.text("family")),
          job.numbers("x"),
          job.numbers("y"),
          job.numbers("sigma"),
          talweg::loss_named(job.text("loss")),
          job.number("loss_scale")};
}

// It has the loops that the peers have.
talweg::Model opaque_model(const Job& job) {
  const Family family = family_named(job.text("family"));
  const auto zeros = std::make_shared<std::vector<double>>(job.numbers("x").size());
  const auto values = [=](auto x, auto p, std::span<double> out) {
    family.residuals({family, x, *zeros}, p.data(), out.data(), nullptr, 0, 0);
  };
  const auto jacobian = [=](auto x, auto p, std::span<double> out) {
    family.residuals({family, x, *zeros}, p.data(), nullptr, out.data(), p.size(), 1);
  };
  return talweg::Model(talweg::Callback{job.words("names"), values, jacobian});
}

// Talweg remembers recent formulas, so each call has the next of many spacings.
Contender talweg_fit_afresh(const Job& job) {
  std::vector<std::string> formulas(256, job.text("formula"));
  for (std::size_t k = 0; k < formulas.size(); ++k) {
    formulas[k].insert(formulas[k].find('*'), k % 16, ' ');
    formulas[k].insert(formulas[k].find('+'), k / 16, ' ');
  }
  return {"Talweg", [formulas, &x = job.numbers("x"), &y = job.numbers("y"),
                     options = options_of(job), calls = std::size_t{0}](double) mutable {
            return verified(talweg::fit(formulas[calls++ % formulas.size()], x, y, options));
          }};
}

Contender talweg_fit(const Job& job) {
  const std::string formula = job.text("formula");
  if (job.text("form") == "new text") return talweg_fit_afresh(job);
  const talweg::Model model = job.text("form") == "opaque" ? opaque_model(job) : formula;
  return {"Talweg", [=, &x = job.numbers("x"), &y = job.numbers("y"), options = options_of(job),
                     from_text = job.text("form") == "text"](double) {
            return verified(from_text ? talweg::fit(formula, x, y, options)
                                      : talweg::fit(model, x, y, options));
          }};
}

// NLopt's steps are not free of units, so the objective is scaled to a curvature near 1.
double by_slsqp(const Squares& squares, std::vector<double> p, const Limits& limits,
                double expected, double tolerance) {
  const std::size_t rows = squares.x.size();
  const double unit = 1e4 * expected;
  std::vector<double> slopes(p.size());
  const Smooth objective = [&](const double* at, double* gradient) {
    double total = 0;
    if (gradient != nullptr) std::fill_n(gradient, slopes.size(), 0);
    for (std::size_t row = 0; row < rows; ++row) {
      const double r = squares.family.at(squares.x[row], at, gradient ? slopes.data() : nullptr) -
                       squares.y[row];
      total += r * r;
      const double pull = 2 * r / unit;
      for (std::size_t j = 0; gradient && j < slopes.size(); ++j) gradient[j] += pull * slopes[j];
    }
    return total / unit;
  };
  return unit * by_nlopt(objective, p, NLOPT_LD_SLSQP, tolerance * expected / unit, limits);
}

Limits limits_of(const Job& job) {
  if (job.text("subject_to").empty()) return {job.numbers("lower"), job.numbers("upper")};
  return {.constraint = [last = job.numbers("start").size() - 1, limit = job.number("limit")](
                            const double* p, double* gradient) {
    for (std::size_t j = 0; gradient && j <= last; ++j) gradient[j] = j == 0 || j == last;
    return p[0] + p[last] - limit;
  }};
}

// Finds both ends of each 95% interval, by secant steps on the root of the objective's rise.
double profile(Squares squares, std::vector<double> best, double change) {
  const double least = squares.family.tiny_solver(squares, best.data(), change);
  const double wanted = 1.96 * std::sqrt(least / double(squares.x.size() - best.size()));
  for (int j = 0; j < squares.family.size; ++j) {
    squares.held = j;
    for (double offset : {-1e-3 * best[j], 1e-3 * best[j]}) {
      std::vector<double> p = best;
      for (int step = 0; step < 20; ++step) {
        p[j] = best[j] + offset;
        const double rise =
            std::sqrt(squares.family.tiny_solver(squares, p.data(), change) - least);
        if (!(std::abs(rise - wanted) > 1e-4 * wanted)) break;
        offset *= wanted / rise;
      }
    }
  }
  return least;
}

double bootstrap(Squares squares, std::vector<double> best, std::size_t resamples, double change) {
  const double least = squares.family.tiny_solver(squares, best.data(), change);
  const std::span<const double> y = squares.y;
  std::vector<double> residuals(y.size());
  squares.family.residuals(squares, best.data(), residuals.data(), nullptr, 0, 0);
  std::vector<double> drawn(y.size());
  squares.y = drawn;
  talweg::Random random(0);
  for (std::size_t resample = 0; resample < resamples; ++resample) {
    for (std::size_t row = 0; row < y.size(); ++row)
      drawn[row] = y[row] + residuals[row] - residuals[random.below(y.size())];
    std::vector<double> p = best;
    squares.family.tiny_solver(squares, p.data(), 100 * change);
  }
  return least;
}

// A rough plain fit, and the median size of its residuals, from which a robust scale would follow.
std::vector<double> estimate_scale(Squares squares, std::vector<double> p) {
  constexpr double rough_change = 1e-3;
  squares.loss = talweg::Loss::squares;
  const double unit = squares.scale * squares.scale * double(squares.x.size());
  squares.family.tiny_solver(squares, p.data(), rough_change * unit);
  std::vector<double> sizes(squares.x.size());
  squares.family.residuals(squares, p.data(), sizes.data(), nullptr, 0, 0);
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2, {},
                           [](double r) { return std::abs(r); });
  return p;
}

}  // namespace

Contenders for_fit(const Job& job) {
  Contenders all = {talweg_fit(job)};
  if (job.count("alone") > 0) return all;
  Squares squares = squares_of(job);
  const auto& start = job.numbers("start");
  // Objectives compare only at one scale, so peers that have estimated theirs take Talweg's.
  const bool lacks_scale = squares.scale == 0 && squares.loss != talweg::Loss::squares &&
                           squares.loss != talweg::Loss::poisson;
  if (lacks_scale)
    squares.scale =
        talweg::fit(job.text("formula"), squares.x, squares.y, options_of(job)).loss_scale;
  const auto begin = [=] { return lacks_scale ? estimate_scale(squares, start) : start; };
  const double expected = all[0].run(0);
  const Limits limits = limits_of(job);
  const auto add = [&](const char* name, const auto& run) { all.push_back({name, run}); };

  if (job.text("intervals") == "profile") {
    add("TinySolver loop", [=](double t) { return profile(squares, start, t * expected); });
    return all;
  }
  if (job.text("intervals") == "bootstrap") {
    add("TinySolver loop", [=, resamples = job.count("resamples")](double t) {
      return bootstrap(squares, start, resamples, t * expected);
    });
    return all;
  }
  if (!limits.constraint)
    add("Ceres",
        [=](double t) { return by_ceres(squares, begin(), limits.lower, limits.upper, t); });
  if (limits.constraint || !limits.lower.empty()) {
    add("NLopt SLSQP", [=](double t) { return by_slsqp(squares, start, limits, expected, t); });
    return all;
  }
  add("TinySolver",
      [=](double t) { return squares.family.tiny_solver(squares, begin().data(), t * expected); });
  add("cminpack", [=](double t) { return by_minpack(squares, begin(), t); });
  add("GSL", [=](double t) { return by_gsl(squares, begin(), t); });
  if (squares.scale > 0 && squares.loss != talweg::Loss::welsch)
    add("Ceres's loss", [=](double t) { return by_ceres_loss(squares, begin(), t); });
  return all;
}

Contenders for_picture(const Job& job) {
  const auto ours = [model = talweg::Model(job.text("formula")), options = options_of(job),
                     data = talweg::Data{{"x", job.numbers("x")}, {"y", job.numbers("y")}},
                     path = job.text("picture")](double) {
    const talweg::FitResult result = talweg::fit(model, data, options);
    talweg::save(talweg::album(model, data, options, result).figure(), path);
    return verified(result);
  };
  const auto piped = [&job, squares = squares_of(job), expected = ours(0)](double tolerance) {
    std::vector<double> p = job.numbers("start");
    const double objective = squares.family.tiny_solver(squares, p.data(), tolerance * expected);
    FILE* gnuplot = popen("gnuplot", "w");
    fmt::print(gnuplot, "$data << END\n");
    for (std::size_t row = 0; row < squares.x.size(); ++row)
      fmt::print(gnuplot, "{:.6g} {:.6g}\n", squares.x[row], squares.y[row]);
    fmt::print(gnuplot, "END\n");
    const auto names = job.words("names");
    for (std::size_t j = 0; j < p.size(); ++j) fmt::print(gnuplot, "{} = {:e}\n", names[j], p[j]);
    fmt::print(gnuplot, "{}\n", job.text("plot"));
    return pclose(gnuplot) == 0 ? objective : talweg::infinity;
  };
  return {{"Talweg", ours}, {"TinySolver, gnuplot", piped}};
}

}  // namespace bench
