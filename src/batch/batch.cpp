// Fitting a batch that lies in memory.
#include "talweg/batch.hpp"

#include <functional>
#include <numeric>

#include "batch/fitter.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg {

BatchResult fit_batch(const Model& model, const BatchData& data, const FitOptions& options,
                      const BatchOptions& batch) {
  BatchData whole = data;
  if (options.sigma.values) whole.sigma = *options.sigma.values;
  if (options.weights.values) whole.weights = *options.weights.values;
  const std::size_t fits = batch::count_fits(whole);
  const std::size_t arranged =
      std::accumulate(data.shape.begin(), data.shape.end(), std::size_t{1}, std::multiplies());
  if (!data.shape.empty() && arranged != fits)
    fail("the shape has room for {}, but the data hold {}", count_of(arranged, "fit"), fits);
  batch::Fitter fitter(model, whole, fits, options, batch);
  fitter.fit(whole);
  BatchResult result = fitter.finish();
  if (!data.shape.empty()) result.shape = data.shape;
  return result;
}

BatchResult fit_batch(const Model& model, std::span<const double> x, Numbers curves,
                      const FitOptions& options, const BatchOptions& batch) {
  return fit_batch(model, {.points = x.size(), .columns = {{"x", x}}, .response = curves}, options,
                   batch);
}

Device device_named(std::string_view name) {
  if (equal_ignoring_case(name, "cpu")) return Device::cpu;
  if (equal_ignoring_case(name, "cuda")) return Device::cuda;
  fail("there is no device '{}'; the devices are cpu and cuda", name);
}

}  // namespace talweg
