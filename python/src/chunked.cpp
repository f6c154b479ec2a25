// Bindings for one fit whose rows lie in the chunks of a Dask array.
#include "fit/chunked.hpp"

#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "fit.hpp"
#include "problem/curve/problem.hpp"

namespace talweg::python {
namespace {

// A ChunkFold that can be pickled.
using FoldTuple =
    std::tuple<std::size_t, std::size_t, double, double, double, double, std::vector<double>>;

FoldTuple fold_one_chunk(const FitCall& call, const std::vector<double>& point, bool by_qr,
                         std::size_t padding) {
  const auto [rows, skipped, cost, weight, mean, spread, triangle] = without_gil([&] {
    return batch::fold_chunk(call.model(), call.data(), call.options, point,
                             by_qr ? Fold::qr : Fold::gram, padding);
  });
  return {rows, skipped, cost, weight, mean, spread, triangle};
}

// It holds the GIL: all but a moment is spent in Python, waiting for the chunks.
FitResult fit_all_chunks(const FitCall& call, const FitResult& pilot, const nb::callable& fold) {
  const auto fold_all = [&](std::span<const double> point, Fold kind) {
    std::vector<batch::ChunkFold> chunks;
    for (const nb::handle each : fold(std::vector(point.begin(), point.end()), kind == Fold::qr)) {
      chunks.push_back(std::apply([](const auto&... parts) { return batch::ChunkFold{parts...}; },
                                  nb::cast<FoldTuple>(each)));
    }
    return chunks;
  };
  return batch::fit_chunks(call.model(), call.data(), call.options, pilot, fold_all);
}

std::vector<std::size_t> usable_rows(const FitCall& call, std::size_t most) {
  const FitProblem problem = set_up(call.model(), call.data(), call.options);
  std::vector<std::size_t> numbers(std::min(most, problem.rows.count));
  for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = problem.rows.number_of(row);
  return numbers;
}

const Bindings chunked_bindings([](nb::module_& module) {
  module.def("fold_chunk", fold_one_chunk);
  module.def("fit_chunks", fit_all_chunks);
  module.def("usable_rows", usable_rows);
});

}  // namespace
}  // namespace talweg::python
