// Bindings for `talweg.optimize.nnls` and `lsq_linear`.
#include <cassert>

#include "arrays.hpp"
#include "linalg/bounded_squares.hpp"

namespace talweg::python {
namespace {

// Returns (x, the norm of the residuals, iterations, whether it converged).
nb::tuple bounded_squares(nb::handle transposed, nb::handle target, nb::handle lower,
                          nb::handle upper, std::size_t max_iterations) {
  const std::array arrays = {Array(transposed), Array(target), Array(lower), Array(upper)};
  linalg::Matrix columns(arrays[2].size(), arrays[1].size());
  assert(columns.values.size() == arrays[0].size());
  linalg::copy(arrays[0].values, columns.values);
  const linalg::BoundedSolution found = without_gil([&] {
    return solve_bounded_squares(std::move(columns), arrays[1].values, arrays[2].values,
                                 arrays[3].values, max_iterations);
  });
  return nb::make_tuple(to_numpy(found.x), found.residual, found.iterations, found.converged);
}

const Bindings linear_bindings([](nb::module_& module) {
  module.def("bounded_squares", bounded_squares);
});

}  // namespace
}  // namespace talweg::python
