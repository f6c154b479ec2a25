// Evaluators for opaque code. Derivatives that the code does not supply come from differences.
#include "solve/differences/callbacks.hpp"

#include "solve/differences/differences.hpp"

namespace talweg::descent {
namespace {

using differences::central_error;
using differences::Differencer;
using differences::Scheme;

// The start hints at each variable's units.
Differencer differencer_from(const Box& box, In start) {
  Vector sizes(start.size());
  for (std::size_t i = 0; i < start.size(); ++i) {
    const double size = std::abs(start[i]) > 0 ? std::min(std::abs(start[i]), 1.0) : 1;
    sizes[i] = differences::typical_share * std::min(size, box[i].upper - box[i].lower);
  }
  return {box, {.typical_sizes = std::move(sizes)}};
}

// Central differences of a gradient, which may itself use the original of `differencer`.
void hessian_by_differences(Differencer differencer, const differences::Code& gradient, In x,
                            double precision, Matrix& hessian) {
  Vector slopes(x.size());
  gradient(x, slopes);
  zero_if_not_finite(slopes);
  differencer.jacobian(gradient, x, slopes, {.precision = precision}, hessian.values);
}

class CodeEvaluator final : public Evaluator {
 public:
  CodeEvaluator(Callbacks code, double sign, const Box& box, In start)
      : code_(std::move(code)), sign_(sign), differencer_(differencer_from(box, start)) {}

  void begin(Care wanted) override {
    precision = epsilon;
    noise = 0;
    singles_ = 0;
    counts.idle = 0;
    first_value_ = record_ = unknown;
    latest_ = lowest_ = {};
    stencil_ = {};
    care = has_gradient() ? Care::close : wanted;
    differencer_.forget();
  }

  double value(In x) override {
    const double found = call(x);
    if (has_gradient()) return found;
    latest_.keep(x, found);
    if (lowest_.x.empty() || found <= lowest_.value) lowest_.keep(x, found);
    return found;
  }

  double gradient(In x, Out gradient) override {
    ++counts.gradients;
    if (has_gradient()) return call(x, gradient);
    const double found = known_value(x);
    if (!std::isfinite(found)) return found;
    if (care == Care::brief) {
      gradient_from_stencil(x, found, gradient);
    } else {
      difference(x, found, {care == Care::quick ? Scheme::forward : Scheme::central}, gradient);
    }
    if (care == Care::sharp) extrapolate(x, found, gradient);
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
      if (care == Care::quick || !stencil_covers(x)) centre_stencil(x);
      hessian = stencil_hessian();
    } else {
      hessian_by_differences(differencer_, plain_gradient_, x,
                             has_gradient() ? precision : central_error(precision), hessian);
    }
    hessian.symmetrize();
  }

  void hessian_times(In x, In gradient, In direction, Out product) override {
    if (code_.hessian_times) {
      code_.hessian_times(x, direction, product);
      multiply(product, sign_);
    } else if (has_gradient()) {
      differencer_.along(plain_gradient_, x, gradient, direction, precision, product);
    } else {
      // Forward differences over the same steps at both points, whose errors cancel.
      centre_stencil(x);
      const auto chords = [this](In at, Out out) {
        difference(at, call(at), {.scheme = Scheme::forward, .steps = stencil_.offsets}, out);
      };
      differencer_.along(chords, x, stencil_.chords, direction, central_error(precision), product);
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

  // Central differences at one point, kept so that the Hessian and nearby gradients cost few calls.
  struct Stencil : Known {
    double share = 0;
    Vector offsets;
    Vector slopes;
    Vector curvatures;
    Vector chords;  // The slopes over the offsets.
    Matrix hessian;
  };

  [[nodiscard]] bool has_gradient() const { return static_cast<bool>(code_.value_and_gradient); }

  double call(In x) {
    if (code_.value) return counted(x, [&] { return note(code_.value(x)); });
    scratch_.resize(x.size());
    return call(x, scratch_);
  }

  double call(In x, Out gradient) {
    const double found = counted(x, [&] { return note(code_.value_and_gradient(x, gradient)); });
    if (sign_ != 1) multiply(gradient, sign_);
    return found;
  }

  // Code whose every value fits in a float is taken to compute in floats.
  double note(double value) {
    if (singles_ >= 0 && noise == 0 && std::abs(value) <= std::numeric_limits<float>::max()) {
      singles_ = value == static_cast<float>(value) ? std::min(singles_ + 1, 2) : -1;
      precision = singles_ == 2 ? std::numeric_limits<float>::epsilon() : epsilon;
    }
    if (!has_gradient()) note_gain(sign_ * value);
    return sign_ * value;
  }

  // A gain is measured against the value, or against the whole decrease if an offset swells that.
  void note_gain(double value) {
    constexpr double appreciable = 1e-6;
    if (!std::isfinite(first_value_)) first_value_ = record_ = value;
    ++counts.idle;
    if (!(record_ - value > appreciable * std::min(std::abs(value), first_value_ - value))) return;
    record_ = std::min(record_, value);
    if (record_ == value) counts.idle = 0;
  }

  // A gradient is as a rule wanted where a search by values has just been.
  double known_value(In x) {
    for (const Known* known : {&latest_, &lowest_}) {
      if (std::ranges::equal(x, known->x)) return known->value;
    }
    return value(x);
  }

  void difference(In x, double found, differences::Request request, Out gradient) {
    const auto code = [this](In at, Out out) { out[0] = call(at); };
    // The first differences may reveal that the code computes in floats, and are then too fine.
    do {
      request.precision = precision;
      differencer_.jacobian(code, x, {&found, 1}, request, gradient);
    } while (precision > request.precision);
  }

  // Richardson's extrapolation: twice the step has four times the truncation error.
  void extrapolate(In x, double found, Out gradient) {
    Vector steps(differencer_.offsets().begin(), differencer_.offsets().end());
    multiply(steps, 2);
    Vector coarse(x.size());
    difference(x, found, {.steps = steps}, coarse);
    subtract(gradient, coarse, coarse);
    zero_if_not_finite(coarse);
    move_along(gradient, 1.0 / 3, coarse, gradient);
  }

  void centre_stencil(In x) {
    if (!std::ranges::equal(x, stencil_.x)) take_stencil(x, known_value(x));
  }

  void take_stencil(In x, double found) {
    Stencil& made = stencil_;
    made.keep(x, found);
    made.hessian = {};
    for (Vector* each : {&made.slopes, &made.curvatures, &made.chords}) each->resize(x.size());
    difference(x, found, {.scheme = Scheme::curvature, .curvatures = made.curvatures}, made.slopes);
    made.share = step_share(Scheme::curvature, precision);
    made.offsets.assign(differencer_.offsets().begin(), differencer_.offsets().end());
    for (std::size_t i = 0; i < x.size(); ++i)
      made.chords[i] = made.slopes[i] + made.curvatures[i] * made.offsets[i] / 2;
  }

  // Whether x is so near the stencil's centre that the curvature there serves for it.
  [[nodiscard]] bool stencil_covers(In x) const {
    constexpr double reach = 3e-3;  // As a share of each variable's length.
    for (std::size_t i = 0; i < stencil_.x.size(); ++i) {
      const double length = std::abs(stencil_.offsets[i]) / stencil_.share;
      if (!(std::abs(x[i] - stencil_.x[i]) <= reach * length)) return false;
    }
    return !stencil_.x.empty();
  }

  // Off the centre: forward differences, less the error that the known curvature puts in them.
  void gradient_from_stencil(In x, double found, Out gradient) {
    if (!stencil_covers(x)) take_stencil(x, found);
    if (std::ranges::equal(x, stencil_.x)) return copy(stencil_.slopes, gradient);
    // A step balances rounding error against that of a curvature that is a little out of date.
    constexpr double curvature_error = 1e-5;
    scratch_.resize(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double longest = std::abs(stencil_.offsets[i]);
      const double shortest = std::sqrt(precision) * longest / stencil_.share;
      const double balanced =
          std::sqrt(precision * std::abs(found / stencil_.curvatures[i]) / curvature_error);
      scratch_[i] = std::fmin(std::max(balanced, shortest), longest);
    }
    difference(x, found, {.scheme = Scheme::forward, .steps = scratch_}, gradient);
    for (std::size_t i = 0; i < x.size(); ++i)
      gradient[i] -= stencil_.curvatures[i] * differencer_.offsets()[i] / 2;
  }

  // One call for each pair of variables, the first time.
  const Matrix& stencil_hessian() {
    if (stencil_.hessian.rows > 0) return stencil_.hessian;
    const In steps = stencil_.offsets;
    Vector x = stencil_.x;
    Matrix found(x.size(), x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      found(i, i) = stencil_.curvatures[i];
      x[i] += steps[i];
      for (std::size_t j = 0; j < i && steps[i] != 0; ++j) {
        if (steps[j] == 0) continue;
        x[j] += steps[j];
        const double apart = stencil_.chords[i] * steps[i] + stencil_.chords[j] * steps[j];
        found(i, j) = found(j, i) = (call(x) - stencil_.value - apart) / steps[i] / steps[j];
        x[j] = stencil_.x[j];
      }
      x[i] = stencil_.x[i];
    }
    return stencil_.hessian = std::move(found);
  }

  // For differences of gradients, in which an error that is the same in both cancels.
  const differences::Code plain_gradient_ = [this](In x, Out gradient) {
    ++counts.gradients;
    const double found = has_gradient() ? call(x, gradient) : call(x);
    if (!has_gradient()) difference(x, found, {}, gradient);
    if (!std::isfinite(found)) std::ranges::fill(gradient, unknown);
  };

  Callbacks code_;
  double sign_;
  Differencer differencer_;
  Stencil stencil_;
  Known latest_;
  Known lowest_;
  double first_value_ = unknown;
  double record_ = unknown;  // The value at the last appreciable gain.
  int singles_ = 0;  // How many values have fitted in a float, up to 2; -1 once one has not.
  Vector scratch_;
};

class VectorCodeEvaluator final : public VectorEvaluator {
 public:
  VectorCodeEvaluator(VectorCallbacks code, const Box& box, In start)
      : code_(std::move(code)), differencer_(differencer_from(box, start)) {}

  [[nodiscard]] std::size_t count() const override { return code_.count; }

  void values(In x, Out values) override {
    counted_values(x, values, [&] { code_.values(x, values); });
  }

  void jacobian(In x, Out values, Jacobian& jacobian) override {
    this->values(x, values);
    jacobian.reset(code_.jacobian ? Jacobian::Form::by_rows : Jacobian::Form::dense, count(),
                   x.size());
    if (code_.jacobian) return code_.jacobian(x, jacobian.values);
    const auto code = [this](In at, Out out) { this->values(at, out); };
    differencer_.jacobian(code, x, values, {}, jacobian.values);
  }

  void add_hessian(In x, In weights, Matrix& hessian) override {
    Vector values(count());
    Matrix slopes;
    const auto weighted_gradient = [&](In at, Out out) {
      dense_jacobian(at, values, slopes);
      std::ranges::fill(out, 0);
      slopes.add_rows(weights, out);
    };
    Matrix own(x.size(), x.size());
    hessian_by_differences(differencer_, weighted_gradient, x,
                           code_.jacobian ? epsilon : central_error(epsilon), own);
    own.symmetrize();
    move_along(hessian.values, 1, own.values, hessian.values);
  }

 private:
  VectorCallbacks code_;
  Differencer differencer_;
};

class Stack final : public VectorEvaluator {
 public:
  explicit Stack(std::vector<std::shared_ptr<VectorEvaluator>> parts) : parts_(std::move(parts)) {
    for (const auto& part : parts_) count_ += part->count();
  }

  [[nodiscard]] std::size_t count() const override { return count_; }

  void values(In x, Out values) override {
    for (const auto& part : parts_) {
      part->values(x, values.first(part->count()));
      values = values.subspan(part->count());
    }
  }

  void jacobian(In x, Out values, Jacobian& jacobian) override {
    jacobian.reset(Jacobian::Form::entries, count_, x.size());
    std::size_t first = 0;
    for (const auto& part : parts_) {
      part->jacobian(x, values.subspan(first, part->count()), part_jacobian_);
      part_jacobian_.for_each(
          [&](std::size_t i, std::size_t j, double slope) { jacobian.add(first + i, j, slope); });
      first += part->count();
    }
  }

  void add_hessian(In x, In weights, Matrix& hessian) override {
    for (const auto& part : parts_) {
      const In own = weights.first(part->count());
      if (largest(own) > 0) part->add_hessian(x, own, hessian);
      weights = weights.subspan(part->count());
    }
  }

  bool sparse_hessian(In x, In weights, Jacobian& lower) override {
    lower.reset(Jacobian::Form::entries, x.size(), x.size());
    for (const auto& part : parts_) {
      if (!part->sparse_hessian(x, weights.first(part->count()), part_jacobian_)) return false;
      part_jacobian_.for_each(
          [&](std::size_t i, std::size_t j, double entry) { lower.add(i, j, entry); });
      weights = weights.subspan(part->count());
    }
    return true;
  }

 private:
  std::vector<std::shared_ptr<VectorEvaluator>> parts_;
  std::size_t count_ = 0;
  Jacobian part_jacobian_;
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

std::shared_ptr<VectorEvaluator> stack(std::vector<std::shared_ptr<VectorEvaluator>> parts) {
  return parts.size() == 1 ? std::move(parts[0]) : std::make_shared<Stack>(std::move(parts));
}

}  // namespace talweg::descent
