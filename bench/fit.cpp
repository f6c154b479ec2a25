// Single fits beside Ceres, cminpack and GSL.
//
//   bench_fit [small|spectrum|large]...    the standard workloads; all of them by default
//   bench_fit --seed N                     other models and sizes
#include <span>

#include "fit_peers.hpp"
#include "harness.hpp"
#include "talweg/fit.hpp"

namespace bench {
namespace {

using talweg::Random;

template <class Model>
void race(const std::string& name, Workload work) {
  const talweg::Model model(Model::formula());
  talweg::FitOptions options = {.start = work.start, .threads = 1};
  const talweg::FitResult plain = talweg::fit(model, work.x, work.y, options);
  for (int j = 0; j < work.bounded; ++j) options.bounds.push_back({plain.parameters[j].name, 0});
  if (!work.sigma.empty()) options.sigma = work.sigma;
  if (work.loss_scale > 0) {
    options.loss = talweg::Loss::cauchy;
    options.loss_scale = work.loss_scale;
  }
  talweg::FitOptions two_threads = options;
  two_threads.threads = 2;
  const talweg::FitResult result = talweg::fit(model, work.x, work.y, options);
  work.expected_objective = result.objective;

  std::vector<Contender> contenders = {
      {"Talweg", [&] { return talweg::fit(model, work.x, work.y, options).objective; }},
      {"Talweg, from the text",
       [&] { return talweg::fit(model.formula(), work.x, work.y, options).objective; }},
      {"Ceres", [&] { return ceres_solver<Model>(work); }}};
  if (work.x.size() >= 100'000) {
    contenders[1] = {"Talweg, two threads",
                     [&] { return talweg::fit(model, work.x, work.y, two_threads).objective; }};
  }
  if (work.bounded == 0 && work.loss_scale == 0) {
    contenders.push_back({"Ceres TinySolver", [&] { return tiny_solver<Model>(work); }});
    contenders.push_back({"cminpack", [&] { return minpack<Model>(work); }});
    contenders.push_back({"GSL", [&] { return gsl_solver<Model>(work); }});
  }
  compare(fmt::format("{}: {} parameters, {} rows (Talweg: {}, {} evaluations)", name, Model::size,
                      work.x.size(), to_string(result.status), result.evaluations),
          contenders);
}

void small() {
  using Model = Curve<Gaussian, 2, 0>;
  Random random(1);
  Workload work =
      draw<Model>(100, 2688, 3153, {0.476, 2905, 38.8, 0.565, 2985, 25.4}, 0.019, random);
  work.start = {0.545, 2900, 25, 0.675, 2980, 25};
  race<Model>("small", work);
}

void spectrum() {
  using Model = Curve<PseudoVoigt, 10, 2>;
  Random random(2);
  std::vector<double> truth;
  for (int k = 0; k < 10; ++k) {
    truth.insert(truth.end(), {random.uniform(0.4, 1), 80 + 93 * k + random.uniform(-15, 15),
                               random.uniform(15, 30), random.uniform(0.3, 0.7)});
  }
  truth.insert(truth.end(), {0.1, 1e-4});
  Workload work = draw<Model>(4000, 0, 1000, truth, 0.01, random);
  for (std::size_t j = 0; j < truth.size(); ++j) {
    const double side = random.below(2) == 0 ? 1 : -1;
    work.start.push_back(j % 4 == 1 && j < 40 ? truth[j] + side * 0.3 * truth[j + 1]
                                              : truth[j] * (1 + side * 0.1));
  }
  race<Model>("spectrum", work);
}

void large() {
  using Model = Curve<Gaussian, 3, 1>;
  Random random(3);
  Workload work =
      draw<Model>(1'000'000, 0, 100, {1, 30, 4, 0.7, 50, 6, 0.5, 70, 5, 0.1}, 0.02, random);
  work.start = {1.2, 31, 4.8, 0.56, 49, 4.8, 0.6, 71, 6, 0.12};
  race<Model>("large", std::move(work));
}

// The truth is drawn near `typical`, and the start near the truth.
template <class Model>
void drawn(const std::string& name, std::vector<double> typical, Random& random) {
  for (double& value : typical) value *= random.uniform(0.9, 1.1);
  const auto rows = static_cast<std::size_t>(std::pow(10, random.uniform(1, 7))) + Model::size;
  Workload work = draw<Model>(rows, 0, 10, typical, 0.01, random);
  for (const double value : typical) work.start.push_back(value * random.uniform(0.93, 1.07));
  const std::size_t variant = random.below(rows < 300'000 ? 4 : 3);
  for (std::size_t row = 0; variant == 1 && row < rows; ++row)
    work.sigma.push_back(random.uniform(0.008, 0.012));
  for (std::size_t row = 3; variant == 3 && row < rows; row += 20)
    work.y[row] += random.uniform(0.2, 1);
  work.bounded = variant == 2 ? 2 : 0;
  work.loss_scale = variant == 3 ? 0.025 : 0;
  race<Model>(name + std::array{"", ", weighted", ", bounded", ", Cauchy loss"}[variant],
              std::move(work));
}

void seeded(std::uint64_t seed) {
  Random random(seed);
  drawn<Curve<Decay, 2, 1>>("two decays", {2, 3, 1, 0.5, 0.2}, random);
  drawn<Curve<Saturation, 1, 1>>("rational", {3, 1.5, 0.3}, random);
  drawn<Curve<Ringing, 1, 1>>("oscillation", {1, 0.3, 3, 0.5, 0.1}, random);
  drawn<Curve<Lorentzian, 3, 2>>("three Lorentzians",
                                 {1, 2, 0.6, 0.7, 5, 0.8, 0.9, 8, 0.7, 0.1, 0.01}, random);
}

}  // namespace
}  // namespace bench

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() == 2 && arguments[0] == "--seed") {
    bench::seeded(std::stoull(arguments[1]));
    return 0;
  }
  const auto wanted = [&](const char* name) {
    return arguments.empty() || std::ranges::count(arguments, name) > 0;
  };
  if (wanted("small")) bench::small();
  if (wanted("spectrum")) bench::spectrum();
  if (wanted("large")) bench::large();
}
