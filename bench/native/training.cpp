// The contenders for linear models. The peers are liblbfgs and Newton's method, both on Eigen.
#include <Eigen/Cholesky>

#include "job.hpp"
#include "minimizers.hpp"
#include "talweg/train.hpp"

namespace bench {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;
using talweg::TrainLoss;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The mean loss. The variables are the coefficients, and then the intercept.
struct Regression {
  Eigen::Map<const RowMatrix> x;
  Eigen::Map<const ArrayXd> y;
  TrainLoss loss;
  double scale;

  /// Returns the sum of the losses, with each row's slope and curvature.
  double charge(const ArrayXd& score, const ArrayXd& truth, ArrayXd& slope, ArrayXd& curve) const {
    if (loss == TrainLoss::logistic) {
      const ArrayXd odds = score.exp();
      slope = odds / (1 + odds) - truth;
      curve = (slope + truth) * (1 - slope - truth);
      return ((1 + odds).log() - truth * score).sum();
    }
    if (loss == TrainLoss::poisson) {
      curve = score.exp();
      slope = curve - truth;
      return (slope + truth * (truth.max(1).log() - score)).sum();
    }
    slope = (score - truth).max(-scale).min(scale);
    curve = (slope.abs() < scale).cast<double>();
    return (slope * (score - truth - slope / 2)).sum();
  }

  /// A block of rows at a time, so that each is read from memory once.
  double evaluate(const double* at, double* slopes, Eigen::MatrixXd* hessian) const {
    const Eigen::Index size = x.cols();
    const Eigen::Map<const VectorXd> w(at, size + 1);
    Eigen::Map<VectorXd> gradient(slopes, size + 1);
    gradient.setZero();
    if (hessian != nullptr) hessian->setZero(size + 1, size + 1);
    double total = 0;
    ArrayXd score, truth, slope, curve;
    RowMatrix scaled;
    for (Eigen::Index first = 0; first < x.rows(); first += 256) {
      const auto block = x.middleRows(first, std::min<Eigen::Index>(256, x.rows() - first));
      score = (block * w.head(size)).array() + w[size];
      truth = y.segment(first, block.rows());
      total += charge(score, truth, slope, curve);
      gradient.head(size).noalias() += block.transpose() * slope.matrix();
      gradient[size] += slope.sum();
      if (hessian == nullptr) continue;
      scaled.resize(block.rows(), size + 1);
      scaled.col(size) = curve.sqrt();
      scaled.leftCols(size) = scaled.col(size).asDiagonal() * block;
      hessian->selfadjointView<Eigen::Lower>().rankUpdate(scaled.transpose(),
                                                          1.0 / double(y.size()));
    }
    gradient /= double(y.size());
    return total / double(y.size());
  }
};

// Full steps. Least squares needs one, and its objective then follows with no further pass.
double by_newton(const Regression& problem, double tolerance) {
  VectorXd w = VectorXd::Zero(problem.x.cols() + 1);
  VectorXd gradient = w;
  Eigen::MatrixXd hessian;
  for (int iteration = 0; iteration < 30; ++iteration) {
    const double value = problem.evaluate(w.data(), gradient.data(), &hessian);
    const VectorXd step = hessian.selfadjointView<Eigen::Lower>().llt().solve(gradient);
    const double gain = step.dot(gradient) / 2;
    if (problem.loss == TrainLoss::squares || gain < tolerance * tolerance) return value - gain;
    w -= step;
  }
  return talweg::infinity;
}

}  // namespace

Contenders for_training(const Job& job) {
  const auto& x = job.numbers("X");
  const auto& y = job.numbers("y");
  const std::size_t columns = x.size() / y.size();
  talweg::TrainOptions options = {.loss = talweg::train_loss_named(job.text("loss")),
                                  .l1 = job.number("l1")};
  if (options.loss == TrainLoss::huber) options.loss_scale = job.number("loss_scale");
  const Regression problem = {{x.data(), std::ssize(y), Eigen::Index(columns)},
                              {y.data(), std::ssize(y)},
                              *options.loss,
                              options.loss_scale.value_or(talweg::infinity)};
  const Smooth loss = [=](const double* w, double* gradient) {
    return problem.evaluate(w, gradient, nullptr);
  };
  Contenders all = {
      {"Talweg", [=, &x, &y](double) { return verified(talweg::train({x, columns}, y, options)); }},
      {"liblbfgs",
       [=](double t) { return by_liblbfgs(loss, std::vector(columns + 1, 0.0), t, options.l1); }}};
  if (options.l1 == 0) all.push_back({"Eigen", [=](double t) { return by_newton(problem, t); }});
  return all;
}

}  // namespace bench
