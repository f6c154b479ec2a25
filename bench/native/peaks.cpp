// The contenders for finding peaks. The peer is told their shape and rough width, the baseline's
// form, and a level that only peaks reach; it starts one in each run of rows above that level.
#include "talweg/peaks.hpp"

#include "curves.hpp"
#include "job.hpp"
#include "squares.hpp"

namespace bench {
namespace {

// The baseline's two coefficients, and then three parameters for each peak.
std::vector<double> start_from_runs(const Job& job) {
  const auto& x = job.numbers("x");
  const auto& y = job.numbers("y");
  const double level = job.number("level");
  const double width = job.number("width");
  std::vector<double> p = {y[0], (y.back() - y[0]) / x.back()};
  bool inside = false;
  for (std::size_t row = 0; row < x.size(); ++row) {
    const double height = y[row] - p[0] - p[1] * x[row];
    if (!inside && height > level) p.insert(p.end(), {0, 0, width});
    inside = height > (inside ? level / 2 : level);
    if (inside && height > p.end()[-3]) std::ranges::copy(std::array{height, x[row]}, p.end() - 3);
  }
  return p;
}

template <class Term>
double find_and_fit(const Job& job, double change) {
  const auto& x = job.numbers("x");
  const auto& y = job.numbers("y");
  const std::vector<double> start = start_from_runs(job);
  const std::size_t rows = x.size();
  const auto fill = [&](const double* p, double* residuals, double* jacobian) {
    for (std::size_t row = 0; row < rows; ++row) {
      residuals[row] = p[0] + p[1] * x[row] - y[row];
      if (jacobian == nullptr) continue;
      jacobian[row] = 1;
      jacobian[rows + row] = x[row];
    }
    double slopes[3];
    for (std::size_t j = 2; j < start.size(); j += 3) {
      for (std::size_t row = 0; row < rows; ++row) {
        residuals[row] += Term::template at<true>(x[row], p + j, slopes);
        for (int k = 0; jacobian != nullptr && k < 3; ++k)
          jacobian[(j + k) * rows + row] = slopes[k];
      }
    }
  };
  return by_tiny_solver(rows, fill, start, change);
}

}  // namespace

Contenders for_peaks(const Job& job) {
  talweg::PeaksOptions options;
  if (job.count("told") > 0) {
    options.shape = talweg::shape_named(job.text("shape"));
    options.baseline = talweg::baseline_named("linear");
  }
  const auto ours = [&job, options](double) {
    return verified(talweg::peaks(job.numbers("x"), job.numbers("y"), options));
  };
  const auto peer =
      job.text("shape") == "gaussian" ? find_and_fit<Gaussian> : find_and_fit<Lorentzian>;
  return {{"Talweg", ours}, {"threshold, TinySolver", [&job, peer](double t) {
                               return peer(job, t * job.number("expected"));
                             }}};
}

}  // namespace bench
