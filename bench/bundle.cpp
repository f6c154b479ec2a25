// Ceres's side of bundle.py. It reads the problem from standard input, and prints its processor
// time, its cost and its number of steps.
#include <ceres/ceres.h>
#include <ceres/rotation.h>

#include <array>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <vector>

namespace {

struct Sighting {
  std::size_t camera = 0;
  std::size_t point = 0;
  std::array<double, 2> seen = {};

  template <class T>
  bool operator()(const T* lens, const T* place, T* residuals) const {
    std::array<T, 3> moved;
    ceres::AngleAxisRotatePoint(lens, place, moved.data());
    const T x = -(moved[0] + lens[3]) / (moved[2] + lens[5]);
    const T y = -(moved[1] + lens[4]) / (moved[2] + lens[5]);
    const T radius = x * x + y * y;
    const T zoom = lens[6] * (1.0 + radius * (lens[7] + radius * lens[8]));
    residuals[0] = zoom * x - seen[0];
    residuals[1] = zoom * y - seen[1];
    return true;
  }
};

}  // namespace

int main() {
  std::size_t cameras = 0;
  std::size_t points = 0;
  std::cin >> cameras >> points;
  std::vector<double> values(9 * cameras + 3 * points);
  for (double& value : values) std::cin >> value;
  std::vector<Sighting> sightings;
  for (Sighting next; std::cin >> next.camera >> next.point >> next.seen[0] >> next.seen[1];)
    sightings.push_back(next);

  const std::clock_t begin = std::clock();
  ceres::Problem problem;
  for (const Sighting& each : sightings) {
    problem.AddResidualBlock(new ceres::AutoDiffCostFunction<Sighting, 2, 9, 3>(new Sighting(each)),
                             nullptr, &values[9 * each.camera],
                             &values[9 * cameras + 3 * each.point]);
  }
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_SCHUR;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  std::cout << std::setprecision(12) << static_cast<double>(std::clock() - begin) / CLOCKS_PER_SEC
            << ' ' << summary.final_cost << ' ' << summary.iterations.size() - 1 << '\n';
}
