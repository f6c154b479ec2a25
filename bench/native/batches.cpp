// The contenders for many curves: batches, groups, and groups that share a parameter.
#include <ceres/tiny_solver.h>

#include <numeric>

#include "job.hpp"
#include "squares.hpp"
#include "talweg/batch.hpp"

namespace bench {
namespace {

// A round Gaussian and an offset on 7 by 7 pixels, with every size fixed when compiling.
struct Spot {
  using Scalar [[maybe_unused]] = double;
  enum { NUM_RESIDUALS = 49, NUM_PARAMETERS = 5 };
  const double *x, *y, *pixels;

  bool operator()(const double* p, double* residuals, double* jacobian) const {
    const double inverse = 1 / p[3];
    for (int k = 0; k < NUM_RESIDUALS; ++k) {
      const double u = (x[k] - p[1]) * inverse;
      const double v = (y[k] - p[2]) * inverse;
      const double e = std::exp(-0.5 * (u * u + v * v));
      residuals[k] = p[0] * e + p[4] - pixels[k];
      if (jacobian == nullptr) continue;
      const double common = p[0] * e * inverse;
      const std::array slopes = {e, common * u, common * v, common * (u * u + v * v), 1.0};
      for (int j = 0; j < NUM_PARAMETERS; ++j) jacobian[j * NUM_RESIDUALS + k] = slopes[j];
    }
    return true;
  }
};

double spot_loop(const talweg::BatchData& data, double change) {
  const auto doubles = [](talweg::Numbers numbers) {
    return static_cast<const double*>(numbers.data);
  };
  ceres::TinySolver<Spot> solver;
  solver.options.function_tolerance = change;
  double total = 0;
  for (std::size_t fit = 0; fit < data.response.size / data.points; ++fit) {
    Eigen::Matrix<double, Spot::NUM_PARAMETERS, 1> point;
    for (int j = 0; j < point.size(); ++j) point[j] = doubles(data.starts[j].values)[fit];
    const Spot spot = {doubles(data.columns[0].values), doubles(data.columns[1].values),
                       doubles(data.response) + fit * data.points};
    total += 2 * solver.Solve(spot, &point).final_cost;
  }
  return total;
}

/// `start(fit, j)` is a parameter's start.
double curve_loop(const Squares& all, std::size_t points, const auto& start, double change) {
  std::vector<double> p(all.family.size);
  double total = 0;
  for (std::size_t fit = 0; fit < all.y.size() / points; ++fit) {
    for (std::size_t j = 0; j < p.size(); ++j) p[j] = start(fit, j);
    const Squares one = {all.family, all.x.first(points), all.y.subspan(fit * points, points)};
    total += all.family.tiny_solver(one, p.data(), change);
  }
  return total;
}

talweg::BatchData batch_of(const Job& job, bool with_starts) {
  const auto& x = job.numbers("x");
  talweg::BatchData data = {
      .points = x.size(), .columns = {{"x", x}}, .response = job.numbers("curves")};
  if (!job.numbers("y").empty()) data.columns.push_back({"y", job.numbers("y")});
  for (const auto& name : with_starts ? job.words("names") : std::vector<std::string>())
    data.starts.push_back({name, job.numbers("start_" + name)});
  return data;
}

Contender talweg_batch(const char* name, const talweg::Model& model, const talweg::BatchData& data,
                       const talweg::BatchOptions& options = {}, talweg::Loss loss = {}) {
  return {name, [=](double) {
            const auto result = talweg::fit_batch(model, data, {.loss = loss}, options);
            return result.converged()
                       ? std::reduce(result.objective.begin(), result.objective.end())
                       : talweg::infinity;
          }};
}

Contenders on_gpu(const talweg::Model& model, talweg::BatchData data,
                  const std::vector<double>& curves) {
  static const std::vector<float> narrow(curves.begin(), curves.end());
  data.response = narrow;
  return {talweg_batch("GPU, float64", model, data, {.device = talweg::Device::cuda}),
          talweg_batch("GPU, float32", model, data, {talweg::Device::cuda, true}),
          talweg_batch("CPU, every core", model, data)};
}

// All the groups as one dense problem. Parameter 0 is shared, and then each group has two.
double dense_shared(const Squares& all, std::size_t groups, std::span<const double> start,
                    double change) {
  const std::size_t rows = all.x.size();
  std::vector<double> joined = {start[1]};
  for (std::size_t k = 0; k < groups; ++k) joined.insert(joined.end(), {start[0], start[2]});
  const auto fill = [&](const double* at, double* residuals, double* jacobian) {
    if (jacobian != nullptr) std::fill_n(jacobian, rows * (1 + 2 * groups), 0);
    double slopes[3];
    for (std::size_t own = 1, row = 0; row < rows; own += 2) {
      const std::array p = {at[own], at[0], at[own + 1]};
      for (const std::size_t end = row + rows / groups; row < end; ++row) {
        residuals[row] = all.family.at(all.x[row], p.data(), slopes) - all.y[row];
        if (jacobian == nullptr) continue;
        jacobian[row] = slopes[1];
        jacobian[own * rows + row] = slopes[0];
        jacobian[(own + 1) * rows + row] = slopes[2];
      }
    }
  };
  return by_tiny_solver(rows, fill, joined, change);
}

}  // namespace

Contender talweg_batch(const Job& job) {
  return talweg_batch("Talweg", talweg::Model(job.text("formula")),
                      batch_of(job, job.count("no_start") == 0), {},
                      talweg::loss_named(job.text("loss")));
}

Contenders for_batch(const Job& job) {
  const auto& x = job.numbers("x");
  const auto& curves = job.numbers("curves");
  const bool spots = !job.numbers("y").empty();
  const talweg::BatchData data = batch_of(job, true);
  if (job.count("gpu") > 0) return on_gpu(talweg::Model(job.text("formula")), data, curves);

  const double variance = std::pow(job.number("noise"), 2);
  const Contender ours = talweg_batch(job);
  if (spots) return {ours, {"TinySolver", [=](double t) { return spot_loop(data, t * variance); }}};
  const Squares all = {family_named(job.text("family")), x, curves};
  const auto start = [data](std::size_t fit, std::size_t j) { return data.starts[j].values[fit]; };
  return {ours, {"TinySolver", [=](double t) {
                   return curve_loop(all, all.x.size(), start, t * variance);
                 }}};
}

Contenders for_groups(const Job& job) {
  const Squares all = {family_named(job.text("family")), job.numbers("x"), job.numbers("y")};
  const auto& start = job.numbers("start");
  const std::size_t groups = job.count("groups");
  const talweg::Data data = {{"x", all.x}, {"y", all.y}, {"set", job.numbers("set")}};
  const talweg::FitOptions options = {.start = start, .by = "set", .share = job.words("share")};
  const auto ours = [=, model = talweg::Model(job.text("formula"))](double) {
    return verified(talweg::fit(model, data, options));
  };
  const double expected = ours(0);
  if (options.share.empty()) {
    const auto loop = [=](double t) {
      const auto same = [&](std::size_t, std::size_t j) { return start[j]; };
      return curve_loop(all, all.x.size() / groups, same, t * expected / double(groups));
    };
    return {{"Talweg", ours}, {"TinySolver", loop}};
  }
  Contenders contenders = {{"Talweg", ours}, {"Ceres Schur", [=](double t) {
                                                return by_ceres_schur(all, groups, start, t);
                                              }}};
  if (groups <= 20) {
    contenders.push_back(
        {"TinySolver", [=](double t) { return dense_shared(all, groups, start, t * expected); }});
  }
  return contenders;
}

}  // namespace bench
