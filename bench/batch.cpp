// Batches of fits beside a loop over Ceres's TinySolver, which has hand-written derivatives and
// sizes fixed when compiling, and is not asked for standard errors.
//
//   bench_batch [--seed N]    on the CPU
//   bench_batch --cuda        2,000,000 spots on the GPU, from host memory, beside the CPU
#include "talweg/batch.hpp"

#include <ceres/tiny_solver.h>

#include <numeric>

#include "curves.hpp"
#include "harness.hpp"

namespace bench {
namespace {

using talweg::Random;

struct Spot {
  static constexpr int size = 5;
  static constexpr int points = 49;
  static constexpr double noise = 10;
  static constexpr const char* formula = "a*exp(-((x - x0)^2 + (y - y0)^2)/(2*s^2)) + c";
  static constexpr std::array names = {"a", "x0", "y0", "s", "c"};

  static std::array<double, size> truth(Random& random) {
    return {500, random.uniform(2.5, 3.5), random.uniform(2.5, 3.5), 1.2, 10};
  }
  static double start(int /*j*/, double truth, Random& random) {
    return truth * random.uniform(0.9, 1.1);
  }
  static double x(int point) { return point % 7; }
  static double y(int point) { return (point - x(point)) / 7; }

  template <bool slopes>
  static double at(double x, double y, const double* p, double* slope) {
    const double inverse = 1 / p[3];
    const double u = (x - p[1]) * inverse;
    const double v = (y - p[2]) * inverse;
    const double e = std::exp(-0.5 * (u * u + v * v));
    if constexpr (slopes) {
      const double common = p[0] * e * inverse;
      std::ranges::copy(std::array{e, common * u, common * v, common * (u * u + v * v), 1.0},
                        slope);
    }
    return p[0] * e + p[4];
  }
};

struct TwoPeaks {
  static constexpr int size = 7;
  static constexpr int points = 256;
  static constexpr double noise = 0.02;
  static constexpr const char* formula =
      "h0*exp(-(x - c0)^2/(2*s0^2)) + h1*exp(-(x - c1)^2/(2*s1^2)) + b";
  static constexpr std::array names = {"h0", "c0", "s0", "h1", "c1", "s1", "b"};

  static std::array<double, size> truth(Random& random) {
    return {1, random.uniform(95, 105), 12, 0.7, random.uniform(145, 155), 16, 0.1};
  }
  static double start(int j, double truth, Random& random) {
    return j % 3 == 1 ? truth + random.uniform(-4, 4) : truth * random.uniform(0.9, 1.1);
  }
  static double x(int point) { return point; }
  static double y(int /*point*/) { return 0; }

  template <bool slopes>
  static double at(double x, double /*y*/, const double* p, double* slope) {
    slope[6] = 1;
    return Gaussian::at<slopes>(x, p, slope) + Gaussian::at<slopes>(x, p + 3, slope + 3) + p[6];
  }
};

template <class Shape>
struct Stack {
  Stack(std::size_t count, std::uint64_t seed) : fits(count) {
    for (int point = 0; point < Shape::points; ++point) {
      x.push_back(Shape::x(point));
      y.push_back(Shape::y(point));
    }
    Random random(seed);
    double unused[Shape::size];
    for (std::size_t fit = 0; fit < fits; ++fit) {
      const auto truth = Shape::truth(random);
      for (int j = 0; j < Shape::size; ++j) starts[j].push_back(Shape::start(j, truth[j], random));
      for (int point = 0; point < Shape::points; ++point) {
        curves.push_back(Shape::template at<false>(x[point], y[point], truth.data(), unused) +
                         Shape::noise * random.normal());
      }
    }
  }

  [[nodiscard]] talweg::BatchData data() const {
    talweg::BatchData all = {
        .points = Shape::points, .columns = {{"x", x}, {"y", y}}, .response = curves};
    for (int j = 0; j < Shape::size; ++j) all.starts.push_back({Shape::names[j], starts[j]});
    return all;
  }

  std::size_t fits;
  std::vector<double> x, y, curves;
  std::array<std::vector<double>, Shape::size> starts;
};

template <class Shape>
double tiny_solver_loop(const Stack<Shape>& stack) {
  struct Function {
    using Scalar [[maybe_unused]] = double;
    enum { NUM_RESIDUALS = Shape::points, NUM_PARAMETERS = Shape::size };
    const double *x, *y, *curve;
    bool operator()(const double* p, double* residuals, double* jacobian) const {
      double slope[Shape::size];
      for (int k = 0; k < Shape::points; ++k) {
        residuals[k] = (jacobian != nullptr ? Shape::template at<true>(x[k], y[k], p, slope)
                                            : Shape::template at<false>(x[k], y[k], p, slope)) -
                       curve[k];
        for (int j = 0; jacobian != nullptr && j < Shape::size; ++j)
          jacobian[j * Shape::points + k] = slope[j];
      }
      return true;
    }
  };
  ceres::TinySolver<Function> solver;
  // A step of a thousandth of the standard errors changes the objective by this much.
  solver.options.function_tolerance = 1e-6 * Shape::noise * Shape::noise;
  double total = 0;
  for (std::size_t fit = 0; fit < stack.fits; ++fit) {
    Eigen::Matrix<double, Shape::size, 1> point;
    for (int j = 0; j < Shape::size; ++j) point[j] = stack.starts[j][fit];
    const Function function = {stack.x.data(), stack.y.data(), &stack.curves[fit * Shape::points]};
    total += 2 * solver.Solve(function, &point).final_cost;
  }
  return total;
}

Contender talweg_batch(const std::string& name, const talweg::Model& model,
                       const talweg::BatchData& data, int threads,
                       const talweg::BatchOptions& batch = {}) {
  return {name, [=] {
            const auto result = talweg::fit_batch(model, data, {.threads = threads}, batch);
            return std::reduce(result.objective.begin(), result.objective.end());
          }};
}

template <class Shape>
void race(const std::string& name, std::size_t fits, std::uint64_t seed) {
  const Stack<Shape> stack(fits, seed);
  const talweg::Model model(Shape::formula);
  compare(
      fmt::format("{}: {} fits of {} parameters to {} points ({} made singly)", name, fits,
                  Shape::size, Shape::points, talweg::fit_batch(model, stack.data()).fitted_singly),
      {talweg_batch("Talweg", model, stack.data(), 1),
       talweg_batch("Talweg, two threads", model, stack.data(), 2),
       {"Ceres TinySolver", [&] { return tiny_solver_loop(stack); }}});
}

void race_on_gpu() {
  const Stack<Spot> stack(2'000'000, 1);
  const std::vector<float> narrow(stack.curves.begin(), stack.curves.end());
  talweg::BatchData data = stack.data();
  data.response = narrow;
  const talweg::Model model(Spot::formula);
  const talweg::Device cuda = talweg::Device::cuda;
  compare("batch on a GPU: 2,000,000 fits of 5 parameters to 49 points of float32",
          {talweg_batch("GPU, float64", model, data, 0, {.device = cuda}),
           talweg_batch("GPU, float32", model, data, 0, {.device = cuda, .float32 = true}),
           talweg_batch("CPU, every core", model, data, 0)});
}

}  // namespace
}  // namespace bench

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  if (count == 2 && std::string_view(words[1]) == "--cuda") {
    bench::race_on_gpu();
    return 0;
  }
  const std::uint64_t seed = count == 3 ? std::stoull(words[2]) : 1;
  bench::race<bench::Spot>("batch", 20'000, seed);
  bench::race<bench::TwoPeaks>("batch of spectra", 4'000, seed);
}
