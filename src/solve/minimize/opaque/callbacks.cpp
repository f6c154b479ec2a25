// Evaluators for opaque code.
#include "solve/minimize/opaque/callbacks.hpp"

#include "solve/minimize/opaque/differences.hpp"

namespace talweg::descent {
namespace {

class CodeEvaluator final : public Evaluator {
 public:
  CodeEvaluator(Callbacks code, double sign, const Box& box, In start)
      : code_(std::move(code)), sign_(sign), differences_(box, start) {}

  double value(In x) override {
    ++counts.values;
    if (code_.value) return sign_ * code_.value(x);
    unused_.resize(x.size());
    return sign_ * code_.value_and_gradient(x, unused_);
  }

  double gradient(In x, Out gradient) override {
    ++counts.gradients;
    if (code_.value_and_gradient) {
      ++counts.values;
      const double result = code_.value_and_gradient(x, gradient);
      if (sign_ != 1) multiply(gradient, sign_);
      return sign_ * result;
    }
    const double result = value(x);
    if (!std::isfinite(result)) return result;
    differences_.jacobian([&](In at, Out out) { out[0] = value(at); }, x, {&result, 1}, gradient,
                          epsilon, sharp);
    return result;
  }

  void hessian(In x, Matrix& hessian) override {
    ++counts.hessians;
    if (code_.hessian) {
      code_.hessian(x, hessian.values);
      multiply(hessian.values, sign_);
    } else if (code_.hessian_times) {
      const Matrix unit = Matrix::identity(x.size());
      for (std::size_t i = 0; i < x.size(); ++i) hessian_times(x, {}, unit[i], hessian[i]);
    } else {
      // An error that is the same in both gradients cancels in their difference.
      const bool was_sharp = std::exchange(sharp, false);
      Vector slope(x.size());
      gradient(x, slope);
      zero_if_not_finite(slope);
      differences_.jacobian(gradient_code(), x, slope, hessian.values, gradient_error());
      sharp = was_sharp;
    }
    hessian.symmetrize();
  }

  void hessian_times(In x, In gradient, In direction, Out product) override {
    if (code_.hessian_times) {
      code_.hessian_times(x, direction, product);
      multiply(product, sign_);
    } else {
      differences_.along(gradient_code(), x, gradient, direction, product, gradient_error());
    }
  }

 private:
  Differences::Code gradient_code() {
    return [this](In at, Out out) {
      if (!std::isfinite(gradient(at, out))) std::ranges::fill(out, unknown);
    };
  }
  [[nodiscard]] double gradient_error() const {
    return code_.value_and_gradient ? epsilon : Differences::error;
  }

  Callbacks code_;
  double sign_;
  Differences differences_;
  Vector unused_;
};

class VectorCodeEvaluator final : public VectorEvaluator {
 public:
  VectorCodeEvaluator(VectorCallbacks code, const Box& box, In start)
      : code_(std::move(code)), differences_(box, start) {}

  [[nodiscard]] std::size_t count() const override { return code_.count; }
  void values(In x, Out values) override { code_.values(x, values); }

  void jacobian(In x, Out values, Out jacobian) override {
    code_.values(x, values);
    if (code_.jacobian) {
      code_.jacobian(x, jacobian);
    } else {
      differences_.jacobian(code_.values, x, values, jacobian);
    }
  }

  void add_hessian(In x, In weights, Matrix& hessian) override {
    Vector values(count());
    Matrix slopes(count(), x.size());
    const auto weighted_gradient = [&](In at, Out out) {
      jacobian(at, values, slopes.values);
      std::ranges::fill(out, 0);
      slopes.add_rows(weights, out);
    };
    Vector gradient(x.size());
    weighted_gradient(x, gradient);
    Matrix own(x.size(), x.size());
    differences_.jacobian(weighted_gradient, x, gradient, own.values,
                          code_.jacobian ? epsilon : Differences::error);
    own.symmetrize();
    move_along(hessian.values, 1, own.values, hessian.values);
  }

 private:
  VectorCallbacks code_;
  Differences differences_;
};

class Stack final : public VectorEvaluator {
 public:
  explicit Stack(std::vector<std::unique_ptr<VectorEvaluator>> parts) : parts_(std::move(parts)) {
    for (const auto& part : parts_) count_ += part->count();
  }

  [[nodiscard]] std::size_t count() const override { return count_; }

  void values(In x, Out values) override {
    for (const auto& part : parts_) {
      part->values(x, values.first(part->count()));
      values = values.subspan(part->count());
    }
  }

  void jacobian(In x, Out values, Out jacobian) override {
    for (const auto& part : parts_) {
      part->jacobian(x, values.first(part->count()), jacobian.first(part->count() * x.size()));
      values = values.subspan(part->count());
      jacobian = jacobian.subspan(part->count() * x.size());
    }
  }

  void add_hessian(In x, In weights, Matrix& hessian) override {
    for (const auto& part : parts_) {
      const In own = weights.first(part->count());
      if (largest(own) > 0) part->add_hessian(x, own, hessian);
      weights = weights.subspan(part->count());
    }
  }

 private:
  std::vector<std::unique_ptr<VectorEvaluator>> parts_;
  std::size_t count_ = 0;
};

}  // namespace

std::unique_ptr<Evaluator> make_evaluator(Callbacks code, double sign, const Box& box, In start) {
  return std::make_unique<CodeEvaluator>(std::move(code), sign, box, start);
}

std::unique_ptr<VectorEvaluator> make_evaluator(VectorCallbacks code, const Box& box, In start) {
  return std::make_unique<VectorCodeEvaluator>(std::move(code), box, start);
}

VectorCallbacks as_vector(const Callbacks& code) {
  VectorCallbacks vector{.values = [code](In x, Out values) {
    Vector unused(code.value ? 0 : x.size());
    values[0] = code.value ? code.value(x) : code.value_and_gradient(x, unused);
  }};
  if (code.value_and_gradient) vector.jacobian = code.value_and_gradient;
  return vector;
}

std::unique_ptr<VectorEvaluator> stack(std::vector<std::unique_ptr<VectorEvaluator>> parts) {
  return parts.size() == 1 ? std::move(parts[0]) : std::make_unique<Stack>(std::move(parts));
}

}  // namespace talweg::descent
