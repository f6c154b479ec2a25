// A trust region on interpolated quadratic models, in the manner of Powell's BOBYQA (2009). It
// takes values alone, about one for each step, and keeps its points far enough apart to see through
// noise.
#include "core/interrupt.hpp"
#include "core/random.hpp"
#include "solve/methods/interpolation.hpp"
#include "solve/methods/stepper.hpp"
#include "solve/optimality/noisy.hpp"

namespace talweg::descent {
namespace {

// In noise, the region is kept so wide that the model varies over it by this many deviations.
constexpr double clear_variation = 10;
// The first region, as a share of each variable's size.
constexpr double first_share = 0.2;
// The points are badly placed where the variance of some slope is above this.
constexpr double most_slope_variance = 10;
// A value this many times further up than any other is on a wall, and would swamp the model.
constexpr double outlying = 100;

class QuadraticModels final : public Stepper {
 public:
  QuadraticModels(const Task& task, std::optional<double> radius)
      : task_(task), radius_(radius), noise_(task.objective.noise) {}

  bool advance(const Point& from, Point& to) override {
    if (!model_) begin(from);
    while (model_->centre().x == from.x) {
      if (finished() || interrupted()) return false;
      iterate();
    }
    to.x = model_->centre().x;
    to.value = model_->centre().value;
    corner_ = {extents(), to.value + model_->variation()};
    move_along(corner_.x, 1, to.x, corner_.x);
    return true;
  }

  void restart() override { model_.reset(); }
  [[nodiscard]] bool descends() const override { return false; }
  [[nodiscard]] const Point* reference() const override { return &corner_; }
  [[nodiscard]] const Matrix* axes() const override { return model_ ? &model_->axes() : nullptr; }

 private:
  void begin(const Point& from) {
    first_lengths_ = magnitudes(from.x);
    if (noise_ == 0 && task_.objective.precision >= coarsest_precision)
      noise_ = measure_noise(task_, from.x, first_lengths_).deviation;
    for (std::size_t i = 0; i < from.x.size(); ++i) {
      const double width = task_.box[i].upper - task_.box[i].lower;
      first_lengths_[i] = std::min(radius_.value_or(first_share * first_lengths_[i]), width / 4);
    }
    model_ = std::make_unique<InterpolatedModel>(Point{from.x, from.value}, first_lengths_);
    sample_axes();
  }

  [[nodiscard]] Point point_at(Vector x) const {
    task_.box.clamp(x);
    const double value = task_.objective.value(x);
    return {std::move(x), value};
  }

  [[nodiscard]] Vector along_axis(std::size_t k, double distance) const {
    Vector x = model_->centre().x;
    move_along(x, distance, model_->axes()[k], x);
    return x;
  }

  // Powell's first points: two along each axis. An axis is shortened until the objective is defined
  // there, and lengthened until it notices, since a tiny x may only have meant zero.
  void sample_axes() {
    constexpr int most_trials = 24;
    constexpr double growth = 4;
    constexpr double faint = 1e-9;  // Of the value.
    const Point centre = model_->centre();
    const double clear = std::max(clear_variation * noise_, faint * std::abs(centre.value));
    const double longest = std::max(largest(centre.x), 1.0);
    std::vector<Point> points;
    for (std::size_t k = 0; k < model_->axes().rows; ++k) {
      std::vector<Point> pair;
      for (int trial = 0, shortened = 0; trial < most_trials; ++trial) {
        const bool up = task_.box.contains(along_axis(k, 1));
        const bool down = task_.box.contains(along_axis(k, -1));
        pair = {point_at(along_axis(k, up || !down ? 1 : -1)),
                point_at(along_axis(k, up == down ? -1 : (up ? 0.5 : -0.5)))};
        std::erase_if(pair, [](const Point& point) { return !(point.value < infinity); });
        const auto shows = [&](const Point& at) {
          return std::abs(at.value - centre.value) > clear;
        };
        const bool may_grow =
            shortened == 0 && (up || down) && largest(model_->axes()[k]) < longest;
        if (!pair.empty() && (!may_grow || std::ranges::any_of(pair, shows))) break;
        shortened += pair.empty() ? 1 : 0;
        model_->stretch(k, pair.empty() ? 1 / growth : growth);
      }
      std::ranges::move(pair, std::back_inserter(points));
    }
    model_->forget_curvature();
    for (Point& point : points) {
      const bool lower = point.value < model_->centre().value;
      model_->add(std::move(point), lower);
    }
    model_->fit(noise_);
    noisy_value_ = centre.value;
    record_ = model_->centre().value;
    idle_ = 0;
    shrinkage_ = 1;
    error_ = earlier_error_ = 0;
  }

  // How far the region reaches along each variable.
  [[nodiscard]] Vector extents() const {
    const Matrix& axes = model_->axes();
    Vector found(axes.columns);
    for (std::size_t i = 0; i < axes.columns; ++i) {
      for (std::size_t k = 0; k < axes.rows; ++k) found[i] = std::hypot(found[i], axes(k, i));
    }
    return found;
  }

  [[nodiscard]] bool finished() const {
    // From this near, the verdict's Newton steps give the last digits.
    const double share = task_.objective.care == Care::quick ? 1e-6 : 1e-11;
    if (model_->axes().rows == 0 || model_->centre().value == -infinity) return true;
    if (idle_ > model_->capacity()) return true;
    Vector lengths = model_->centre().x;
    for (std::size_t i = 0; i < lengths.size(); ++i)
      lengths[i] = std::abs(lengths[i]) + 0.1 * first_lengths_[i];
    return !(relative_size(extents(), lengths) > share);
  }

  // Noise often shrinks with the value. If it has not, it is soon measured again.
  [[nodiscard]] double noise() const {
    const double value = std::abs(model_->centre().value);
    return value == 0 ? noise_ : noise_ * std::min(1.0, value / magnitude(noisy_value_));
  }

  // Evaluates x, and gives it to the model. Returns the decrease, or NaN if the value is of no use.
  double try_point(Vector x) {
    const Vector u = model_->coordinates_of(x);
    Point point = point_at(std::move(x));
    const double decrease = model_->base() - point.value;
    if (!(-decrease < outlying * model_->spread() + noise_) && model_->spread() > 0) return unknown;
    if (!(point.value < infinity)) return unknown;
    error_ += (std::abs(decrease + model_->change(u)) - error_) / 3;
    if (point.value < record_ - 2 * noise()) {
      record_ = point.value;
      idle_ = 0;
    }
    model_->add(std::move(point), decrease > 0);
    return decrease;
  }

  void resize(double factor) {
    model_->stretch(factor);
    shrinkage_ = std::min(shrinkage_ * factor, 1.0);
    model_->fit(noise());
  }

  // Samples the edge of the region in a direction, on whichever side has room or else is lower.
  void explore(Vector direction) {
    Vector x = model_->farthest(direction, task_.box);
    multiply(direction, -1);
    Vector other = model_->farthest(direction, task_.box);
    const Vector u = model_->coordinates_of(x);
    const Vector other_u = model_->coordinates_of(other);
    const double room = -dot(direction, u);
    const double other_room = dot(direction, other_u);
    const bool alike = room < 2 * other_room && other_room < 2 * room;
    const bool turn = alike ? model_->change(other_u) < model_->change(u) : other_room > room;
    resize(std::isnan(try_point(std::move(turn ? other : x))) ? 0.5 : 1);
  }

  void iterate() {
    constexpr double shortest = 0.01;
    constexpr double poor = 0.1;  // Ratios of the actual to the predicted decrease.
    constexpr double good = 0.7;
    const std::size_t size = model_->axes().rows;
    if (++steps_ % std::max<std::size_t>(size / 2, 2) == 0) {
      model_->reshape();
      model_->fit(noise());
    }
    Vector x = model_->minimum(task_.box);
    const Vector u = model_->coordinates_of(x);
    const double length = norm(u);
    const double predicted = -model_->change(u);
    const bool worthwhile = length > shortest && predicted > rounding_in(model_->base());
    const double ratio = worthwhile ? try_point(std::move(x)) / predicted : 0;
    if (std::isnan(ratio)) return resize(std::min(length, 1.0) / 3);
    if (ratio > poor && predicted > noise()) {
      repairs_ = 0;
      const double factor = ratio > good ? std::max(0.5, 2 * length) : std::max(0.5, length);
      return resize(std::max(factor, least_factor()));
    }
    model_->fit(noise());
    recover(worthwhile ? length : 0);
  }

  // The most that the region can shrink, and still show more than noise.
  [[nodiscard]] double least_factor() const {
    return std::min(std::sqrt(clear_variation * noise() / (model_->variation() + tiny)), 2.0);
  }

  // After a step of that length failed, either the points are badly placed or the region too wide.
  void recover(double length) {
    const std::size_t size = model_->axes().rows;
    const bool at_floor = least_factor() > 0.8;
    Vector direction = model_->least_known();
    if (at_floor) {
      idle_ += 2;
      if (norm(direction) < most_slope_variance)
        std::ranges::generate(direction, [&] { return random_.normal(); });
      if (least_factor() > 1 && largest(extents()) < 1e3 * largest(first_lengths_))
        resize(least_factor());
      return explore(std::move(direction));
    }
    if (norm(direction) > most_slope_variance && repairs_++ < size) {
      return explore(std::move(direction));
    }
    repairs_ = 0;
    resize(std::max(std::clamp(length, 0.1, 0.5), least_factor()));
    if (finds_noise()) sample_axes();
  }

  // The model's errors shrink with the cube of the region, unless they are noise. Then a tiny step
  // changes the value by as much.
  bool finds_noise() {
    constexpr double tiny_step = 1e-4;
    if (shrinkage_ > 1.0 / 5) return false;
    const double expected = std::exchange(earlier_error_, error_) * std::exchange(shrinkage_, 1);
    const Point& centre = model_->centre();
    if (error_ < expected / 2 || error_ < 3 * noise() / clear_variation ||
        task_.structure.exact_gradient || error_ < 1e3 * rounding_in(centre.value))
      return false;
    const double step = task_.box.contains(along_axis(0, tiny_step)) ? tiny_step : -tiny_step;
    const double change = std::abs(point_at(along_axis(0, step)).value - centre.value);
    if (change > 0 && change < 0.03 * error_ + 3 * tiny_step * model_->variation()) return false;
    const double found = measure_noise(task_, centre.x, magnitudes(centre.x)).deviation;
    if (!(found > 2 * noise() && found > 1e3 * rounding_in(centre.value))) return false;
    noise_ = found;
    return true;
  }

  const Task& task_;
  std::optional<double> radius_;
  double& noise_;
  double noisy_value_ = 0;  // Where the noise was measured.
  std::unique_ptr<InterpolatedModel> model_;
  Vector first_lengths_;
  Point corner_;
  Random random_{5};
  std::size_t steps_ = 0;
  std::size_t repairs_ = 0;  // Points placed for the geometry's sake, at this size of region.
  double record_ = 0;        // The last value that was lower by more than noise.
  std::size_t idle_ = 0;     // Points since then, in a region as narrow as the noise allows.
  double error_ = 0;         // A running mean of the errors of the model's predictions.
  double earlier_error_ = 0;
  double shrinkage_ = 1;  // Of the region, since `earlier_error_`.
};

}  // namespace

std::unique_ptr<Stepper> make_quadratic_models(const Task& task, const Settings& settings) {
  return std::make_unique<QuadraticModels>(task, settings.radius);
}

}  // namespace talweg::descent
