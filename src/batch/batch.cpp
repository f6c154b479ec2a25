// Fitting a batch that lies in memory.
#include <array>
#include <deque>
#include <utility>

#include "batch/fitter.hpp"
#include "batch/plan.hpp"
#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "io/array.hpp"

namespace talweg {
namespace {

// Makes the curves run along the last axis, in copies that it returns.
std::deque<std::vector<double>> move_axis_last(BatchData& data, const batch::Shape& shape,
                                               int axis) {
  // The distance between the points of one curve.
  const std::size_t step =
      batch::product({shape.begin() + io::axis_among(axis, shape.size() + 1), shape.end()});
  std::deque<std::vector<double>> copies;
  const auto turn = [&](Numbers& numbers) {
    if (numbers.size != batch::product(shape) * data.points || step <= 1) return;
    std::vector<double>& copy = copies.emplace_back(numbers.size);
    for (std::size_t k = 0; k < copy.size(); ++k) {
      const std::size_t fit = k / data.points;
      copy[k] = numbers[(fit / step * data.points + k % data.points) * step + fit % step];
    }
    numbers = copy;
  };
  for (Numbers* numbers : {&data.response, &data.sigma, &data.weights, &data.mask}) turn(*numbers);
  for (NamedNumbers& column : data.columns) turn(column.values);
  return copies;
}

}  // namespace

BatchResult batch::fit_arrays(const Model& model, const BatchData& data, const FitOptions& options,
                              const BatchOptions& batch, MapsOnCard* kept) {
  BatchData whole = data;
  FitOptions named = options;
  if (options.sigma.values) whole.sigma = *options.sigma.values;
  if (options.weights.values) whole.weights = *options.weights.values;
  if (options.trials.values) whole.weights = *options.trials.values;
  if (options.sigma_x.values) {
    named.sigma_x =
        whole.columns.emplace_back(NamedNumbers{"the given sigma_x", *options.sigma_x.values}).name;
  }
  const std::size_t fits = batch::count_fits(whole);
  const batch::Shape shape = data.shape.empty() ? batch::Shape{fits} : data.shape;
  if (const std::size_t room = batch::product(shape); room != fits)
    fail("the shape has room for {}, but the data hold {}", count_of(room, "fit"), fits);
  const auto copies = move_axis_last(whole, shape, batch.axis.value_or(-1));
  return batch::fit_parts(
      model, shape, [&]() -> const BatchData& { return whole; }, named, batch, kept);
}

BatchResult fit_batch(const Model& model, const BatchData& data, const FitOptions& options,
                      const BatchOptions& batch) {
  return batch::fit_arrays(model, data, options, batch, nullptr);
}

BatchResult fit_batch(const Model& model, std::span<const double> x, Numbers curves,
                      const FitOptions& options, const BatchOptions& batch) {
  return fit_batch(model, {.points = x.size(), .columns = {{"x", x}}, .response = curves}, options,
                   batch);
}

Device device_named(std::string_view name) {
  constexpr std::array<std::string_view, 2> names = {"cpu", "cuda"};
  return static_cast<Device>(choice_named(name, names, "there is no device"));
}

}  // namespace talweg
