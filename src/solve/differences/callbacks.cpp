// Evaluators for opaque code.
#include "solve/differences/callbacks.hpp"

#include <optional>

#include "solve/differences/differences.hpp"
#include "solve/differences/stencil.hpp"

namespace talweg::descent {
namespace {

class CodeEvaluator final : public Evaluator {
 public:
  CodeEvaluator(Callbacks code, double sign, const Box& box, In start)
      : code_(std::move(code)), sign_(sign), differences_(box, start) {
    begin(Care::close);
  }

  void begin(Care wanted) override {
    precision = epsilon;
    singles_ = 0;
    latest_.x.clear();
    lowest_.x.clear();
    care = code_.value_and_gradient ? Care::close : wanted;
    if (code_.value_and_gradient) return;
    if (!stencil_)
      first_typical_.assign(differences_.typical().begin(), differences_.typical().end());
    copy(first_typical_, differences_.typical());
    stencil_.emplace([this](In x) { return call(x); }, differences_.box(), differences_.typical(),
                     precision);
  }

  double value(In x) override {
    const double found = call(x);
    if (!stencil_) return found;
    latest_.keep(x, found);
    if (lowest_.x.empty() || found <= lowest_.value) lowest_.keep(x, found);
    return found;
  }

  double gradient(In x, Out gradient) override {
    ++counts.gradients;
    if (!stencil_) return call(x, gradient);
    const double found = known_value(x);
    if (!std::isfinite(found)) return found;
    if (care == Care::quick) {
      stencil_->forward(x, found, gradient);
    } else if (care == Care::brief) {
      if (!stencil_->covers(x)) stencil_->surround(x, found);
      stencil_->gradient(x, found, gradient);
    } else {
      differentiate(x, found, gradient, care == Care::sharp);
    }
    return found;
  }

  void hessian(In x, Matrix& hessian) override {
    ++counts.hessians;
    if (code_.hessian) {
      code_.hessian(x, hessian.values);
      multiply(hessian.values, sign_);
    } else if (code_.hessian_times) {
      const Matrix unit = Matrix::identity(x.size());
      for (std::size_t i = 0; i < x.size(); ++i) hessian_times(x, {}, unit[i], hessian[i]);
    } else if (care == Care::quick || care == Care::brief) {
      if (care == Care::quick || !stencil_->covers(x)) centre_on(x);
      hessian = stencil_->hessian();
    } else {
      Vector slope(x.size());
      plain_gradient(x, slope);
      zero_if_not_finite(slope);
      const double error = stencil_ ? Differences::error(precision) : precision;
      differences_.jacobian([this](In at, Out out) { plain_gradient(at, out); }, x, slope,
                            hessian.values, error);
    }
    hessian.symmetrize();
  }

  void hessian_times(In x, In gradient, In direction, Out product) override {
    if (code_.hessian_times) {
      code_.hessian_times(x, direction, product);
      multiply(product, sign_);
    } else if (stencil_) {
      centre_on(x);
      Vector chords(x.size());
      stencil_->chords(x, chords);
      differences_.along([this](In at, Out out) { stencil_->chords(at, out); }, x, chords,
                         direction, product, Differences::error(precision));
    } else {
      differences_.along([this](In at, Out out) { plain_gradient(at, out); }, x, gradient,
                         direction, product, precision);
    }
  }

 private:
  struct Known {
    Vector x;
    double value = unknown;

    void keep(In at, double found) {
      x.assign(at.begin(), at.end());
      value = found;
    }
  };

  double call(In x) {
    if (code_.value) return note(code_.value(x));
    unused_.resize(x.size());
    return note(code_.value_and_gradient(x, unused_));
  }

  double call(In x, Out gradient) {
    const double found = note(code_.value_and_gradient(x, gradient));
    if (sign_ != 1) multiply(gradient, sign_);
    return found;
  }

  // Code whose every value fits in a float is taken to compute in floats.
  double note(double value) {
    ++counts.values;
    if (singles_ >= 0 && std::abs(value) <= std::numeric_limits<float>::max()) {
      singles_ = value == static_cast<float>(value) ? std::min(singles_ + 1, 2) : -1;
      precision = singles_ == 2 ? std::numeric_limits<float>::epsilon() : epsilon;
    }
    return sign_ * value;
  }

  // A gradient is as a rule wanted where a search by values has just been.
  double known_value(In x) {
    for (const Known* known : {&latest_, &lowest_}) {
      if (std::ranges::equal(x, known->x)) return known->value;
    }
    return value(x);
  }

  void centre_on(In x) {
    if (!stencil_->centred_on(x)) stencil_->surround(x, known_value(x));
  }

  void differentiate(In x, double found, Out gradient, bool sharp) {
    differences_.jacobian([this](In at, Out out) { out[0] = call(at); }, x, {&found, 1}, gradient,
                          precision, sharp);
  }

  // For differences of gradients, in which an error that is the same in both cancels.
  void plain_gradient(In x, Out gradient) {
    ++counts.gradients;
    const double found = stencil_ ? call(x) : call(x, gradient);
    if (!std::isfinite(found)) {
      std::ranges::fill(gradient, unknown);
    } else if (stencil_) {
      differentiate(x, found, gradient, false);
    }
  }

  Callbacks code_;
  double sign_;
  Differences differences_;
  std::optional<Stencil> stencil_;  // For code that gives no gradient.
  Vector first_typical_;
  Known latest_;
  Known lowest_;
  int singles_ = 0;  // How many values have fitted in a float, up to 2; -1 once one has not.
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
                          code_.jacobian ? epsilon : Differences::error(epsilon));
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
