// Batches in memory whose curves run along another axis than the last.
#include "batch/axis.hpp"

#include <deque>
#include <utility>

#include "batch/fitter.hpp"
#include "batch/plan.hpp"
#include "io/array.hpp"

namespace talweg::batch {

BatchResult fit_along_axis(const Model& model, BatchData data, const FitOptions& options,
                           BatchOptions batch) {
  const std::size_t fits = count_fits(data);
  const Shape shape = data.shape.empty() ? Shape{fits} : data.shape;
  const std::size_t axis = io::axis_among(*std::exchange(batch.axis, {}), shape.size() + 1);
  // The distance between the points of one curve.
  const std::size_t step = product({shape.begin() + axis, shape.end()});
  std::deque<std::vector<double>> copies;
  const auto turn = [&](Numbers& numbers) {
    if (numbers.size != product(shape) * data.points || step <= 1) return;
    std::vector<double>& copy = copies.emplace_back(numbers.size);
    for (std::size_t k = 0; k < copy.size(); ++k) {
      const std::size_t fit = k / data.points;
      copy[k] = numbers[(fit / step * data.points + k % data.points) * step + fit % step];
    }
    numbers = copy;
  };
  for (Numbers* numbers : {&data.response, &data.sigma, &data.weights, &data.mask}) turn(*numbers);
  for (NamedNumbers& column : data.columns) turn(column.values);
  FitOptions rest = options;
  rest.sigma.values = rest.weights.values = std::nullopt;
  return fit_batch(model, data, rest, batch);
}

}  // namespace talweg::batch
