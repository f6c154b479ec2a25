// Bindings for `talweg.optimize.least_squares`.
#include <algorithm>

#include "code.hpp"
#include "core/recent.hpp"
#include "keywords.hpp"
#include "problem/objective/compiled.hpp"
#include "solve/sparse/differences.hpp"

namespace talweg::python {
namespace {

using linalg::Jacobian;
using sparse::In;
using sparse::Out;

std::vector<NodeId> roots_of(Graph& graph, std::span<const Run> runs) {
  std::vector<NodeId> roots;
  roots.reserve(runs.size());
  for (const Run run : runs) roots.push_back(run.count == 1 ? run.node : with_rows(graph, run));
  return roots;
}

// A trace with its programs, which add nodes to their own copy of the graph.
struct TracedSystem {
  explicit TracedSystem(const Code& code)
      : graph(code.recording().graph),
        runs(code.parts()),
        tape{graph, code.start().size()},
        functions(tape, roots_of(tape.graph, runs), {}, 0) {
    functions.dense_form = Jacobian::Form::dense;
  }

  Graph graph;
  std::vector<Run> runs;
  Tape tape;
  CompiledFunctions functions;
};

std::vector<std::int32_t> indices_of(nb::handle numbers) {
  const Array array(numbers);
  return {array.values.begin(), array.values.end()};
}

// `given` is an array with a row for each variable, or (rows, columns, values), or a function
// (vector, transposed) that multiplies by it.
void read_jacobian(nb::object given, Jacobian& jacobian) {
  if (nb::isinstance<nb::tuple>(given)) {
    jacobian.form = Jacobian::Form::entries;
    jacobian.row = indices_of(given[0]);
    jacobian.column = indices_of(given[1]);
    jacobian.values = Array(given[2], "the Jacobian").copy();
  } else if (is_ndarray(given)) {
    jacobian.form = Jacobian::Form::dense;
    jacobian.values = Array(given, "the Jacobian").copy();
  } else {
    const std::shared_ptr<PyObject> held(given.release().ptr(), [](PyObject* object) {
      const HeldGil gil;
      Py_DECREF(object);
    });
    jacobian.form = Jacobian::Form::products;
    jacobian.multiply = [held](In v, bool transposed, Out product) {
      const HeldGil gil;
      fill_from(nb::handle(held.get())(to_numpy(v), transposed), product, "the Jacobian's product");
    };
  }
}

// The inverse of `read_jacobian`, with a dense one flat. An operator is left for Python to make
// again.
nb::object written_jacobian(Jacobian jacobian) {
  if (jacobian.form == Jacobian::Form::products || jacobian.rows == 0) return nb::none();
  if (jacobian.form == Jacobian::Form::dense) return adopt(std::move(jacobian.values));
  const auto numbers = [](const auto& indices) {
    return to_numpy(std::vector<double>(indices.begin(), indices.end()));
  };
  return nb::make_tuple(numbers(jacobian.row), numbers(jacobian.column), to_numpy(jacobian.values));
}

sparse::Options read_system_options(Keywords& keywords, std::size_t size) {
  sparse::Options options = {std::vector(size, -infinity), std::vector(size, infinity)};
  if (keywords.has("lower")) {
    options.lower = Array(keywords.take("lower")).copy();
    options.upper = Array(keywords.take("upper")).copy();
  }
  options.first_residuals = Array(keywords.take("residuals")).copy();
  keywords.read("loss", options.loss);
  keywords.read("loss_scale", options.loss_scale);
  keywords.read("tolerance", options.tolerance);
  keywords.read("least_progress", options.least_progress);
  keywords.read("max_nfev", options.max_evaluations);
  if (const nb::handle loss = keywords.take("own_loss"); loss.is_valid()) {
    options.own_loss = [loss](In z, Out values, Out slopes) {
      std::vector<double> all(3 * z.size());
      Code::call(loss, z, all);
      std::copy_n(all.begin(), z.size(), values.begin());
      std::copy_n(&all[z.size()], z.size(), slopes.begin());
    };
  }
  if (const nb::handle callback = keywords.take("callback"); callback.is_valid()) {
    options.callback = [callback](const sparse::Progress& at) {
      const HeldGil gil;
      return nb::cast<bool>(
          callback(to_numpy(at.x), to_numpy(at.residuals), at.cost, at.iterations, at.evaluations));
    };
  }
  return options;
}

sparse::System called_system(const Code& code, const sparse::Options& options, Keywords& keywords) {
  sparse::System system = {options.first_residuals.size(),
                           [&code](In x, Out out) { code.call(x, out); }};
  keywords.read("coarseness", system.coarseness);
  if (const nb::handle jacobian = keywords.take("jacobian"); jacobian.is_valid()) {
    system.jacobian = [jacobian](In x, In /*residuals*/, sparse::Care /*care*/, Jacobian& out) {
      const HeldGil gil;
      read_jacobian(jacobian(to_numpy(x)), out);
    };
    return system;
  }
  sparse::DifferenceOptions differences;
  if (const nb::handle places = keywords.take("sparsity"); places.is_valid()) {
    differences.row = indices_of(places[0]);
    differences.column = indices_of(places[1]);
  } else {
    code.warn_if_slow();
  }
  if (const nb::handle steps = keywords.take("steps"); steps.is_valid())
    differences.relative_steps = Array(steps).copy();
  if (const nb::handle sizes = keywords.take("sizes"); sizes.is_valid())
    differences.typical_sizes = Array(sizes).copy();
  keywords.read("central", differences.central);
  if (const nb::handle many = keywords.take("evaluate_many"); many.is_valid())
    differences.evaluate_many = [many](In points, Out residuals) {
      Code::call(many, points, residuals);
    };
  sparse::add_differences(system, options, std::move(differences));
  return system;
}

std::optional<sparse::Outcome> solve_traced(Code& code, const sparse::Options& options) {
  constexpr std::size_t most_remembered_variables = 2000;
  static Recent<std::unique_ptr<TracedSystem>> recent;  // Guarded by the GIL.
  auto known = recent.take([&](const auto& entry) {
    return entry->runs == code.parts() && entry->tape.variables == code.start().size() &&
           entry->graph == code.recording().graph;
  });
  auto traced = known ? std::move(*known) : std::make_unique<TracedSystem>(code);
  traced->tape.columns = code.recording().column_starts();
  CompiledFunctions& functions = traced->functions;
  const sparse::System system = {
      functions.count(), [&](In x, Out out) { functions.values(x, out); },
      [&](In x, In, sparse::Care, Jacobian& out) { functions.jacobian(x, {}, out); }};
  std::vector<double> first(system.rows);
  system.residuals(code.start(), first);
  if (!code.compare(code.start(), first, options.first_residuals)) return {};
  sparse::Outcome outcome =
      without_gil([&] { return sparse::solve(system, code.start(), options); });
  if (code.start().size() <= most_remembered_variables) recent.keep(std::move(traced));
  if (!code.confirm(outcome.x, outcome.residuals)) return {};
  return outcome;
}

nb::tuple solve_system(Code& code, const nb::dict& given) {
  Keywords keywords("least_squares", given);
  const std::size_t size = code.start().size();
  sparse::Options options = read_system_options(keywords, size);
  std::optional<sparse::Outcome> outcome =
      code.traced() ? solve_traced(code, options) : std::nullopt;
  if (!outcome) {
    keywords.read("callback_tolerance", options.tolerance);
    const sparse::System system = called_system(code, options, keywords);
    outcome = without_gil([&] { return sparse::solve(system, code.start(), options); });
  }
  return nb::make_tuple(
      to_string(outcome->status), to_numpy(outcome->x), adopt(std::move(outcome->residuals)),
      outcome->cost, written_jacobian(std::move(outcome->jacobian)), outcome->evaluations,
      outcome->jacobians,
      outcome->inverse.empty() ? nb::none() : to_numpy(outcome->inverse, {size, size}),
      outcome->undetermined);
}

const Bindings system_bindings([](nb::module_& module) {
  module.def("solve_system", solve_system);
});

}  // namespace
}  // namespace talweg::python
