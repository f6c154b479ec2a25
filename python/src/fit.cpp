// Bindings for `talweg.fit`, on arrays or on the chunks of a Dask array, and for its result.
#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <iterator>

#include "core/output_file.hpp"
#include "curve.hpp"
#include "fit/chunked.hpp"
#include "fit/predict/fitted.hpp"
#include "fit/predict/predictor.hpp"
#include "keywords.hpp"
#include "problem/curve/problem.hpp"
#include "report/saved.hpp"
#include "results.hpp"
#include "talweg/report.hpp"

namespace talweg::python {
namespace {

// The arguments of one fit, from `talweg._arguments.prepare`. A result keeps them, for pictures.
struct FitCall {
  // `y` is the response, or None where it is among the curve's columns. `others` is None, or a
  // table of further columns for options to name.
  FitCall(nb::object source, nb::handle y, const nb::dict& given, nb::handle others)
      : curve_owner(std::move(source)),
        curve(nb::cast<Curve&>(curve_owner)),
        keywords("fit", given) {
    keywords.finish_fit(options);
    if (options.range && options.x.empty()) options.x = curve.axis_name();
    if (!y.is_none()) curve.expect_shape(response.emplace(y, "y").shape);
    if (!others.is_none()) other_columns.emplace(others);
  }

  [[nodiscard]] const Model& model() const { return curve.model(); }
  [[nodiscard]] std::array<nb::handle, 1> references() const { return {curve_owner}; }

  [[nodiscard]] Data data() const {
    Data all = curve.data();
    if (response) all.columns.push_back({"y", response->values});
    if (other_columns) {
      std::ranges::copy(other_columns->data().columns, std::back_inserter(all.columns));
      if (all.spellings == nullptr) all.spellings = other_columns->data().spellings;
    }
    return all;
  }

  [[nodiscard]] FitResult solve() const {
    FitResult result = without_gil([&] { return fit(model(), data(), options); });
    // If the function raises everywhere, the search for a start has hidden that.
    if (result.status == Status::not_finite && result.prepared->callback)
      (void)curve_table(model(), data(), options, result);
    return result;
  }

  [[nodiscard]] bool confirm(const FitResult& result) const {
    const auto sound = std::ranges::find(result.groups, Status::converged, &FitResult::status);
    const bool grouped = !result.groups.empty();
    const std::vector<double> values = (!grouped                       ? result
                                        : sound != result.groups.end() ? *sound
                                                                       : result.groups[0])
                                           .values();
    if (!curve.confirm(values)) return false;
    if (!grouped) return result.points == curve.data().rows() || curve.confirm_apart(values, {});
    const Data all = data();
    const ColumnIndex by = chosen_column(all, options.by, "by");
    return !by || curve.confirm_apart(values, all.columns[*by].values);
  }

  // Fits, and fits again if the way in which a function was run proves false.
  [[nodiscard]] FitResult run() const {
    while (true) {
      try {
        FitResult result = solve();
        if (confirm(result)) return result;
      } catch (const nb::python_error&) {
        throw;
      } catch (const std::exception&) {
        if (!curve.retry_with_all_rows()) throw;
      }
    }
  }

  nb::object curve_owner;
  Curve& curve;
  std::optional<Array> response;
  std::optional<Columns> other_columns;
  Keywords keywords;
  FitOptions options;
};

// The columns that a formula in one predictor would take as x, y, sigma, weights and by.
nb::tuple columns_taken(const std::string& formula, nb::handle table, const nb::dict& given) {
  Keywords keywords("fit", given);
  FitOptions options;
  keywords.finish(options);
  const Columns columns(table);
  const FitProblem problem = set_up(Model(formula), columns.data(), options);
  const PreparedModel& bound = *problem.prepared;
  const ColumnIndex x = bound.predictors.empty() ? ColumnIndex() : bound.predictors[0].column;
  return nb::make_tuple(x, bound.axes.y, bound.noise.sigma, bound.noise.weights,
                        chosen_column(columns.data(), options.by, "by"), bound.noise.sigma_x);
}

// A ChunkFold that can be pickled.
using FoldTuple = std::tuple<std::size_t, std::size_t, double, double, double, double, double,
                             std::vector<double>>;

FoldTuple fold_one_chunk(const FitCall& call, const std::vector<double>& point, bool by_qr,
                         std::size_t padding) {
  const auto [rows, skipped, cost, weight, mean, spread, log_weight, triangle] = without_gil([&] {
    return batch::fold_chunk(call.model(), call.data(), call.options, point,
                             by_qr ? Fold::qr : Fold::gram, padding);
  });
  return {rows, skipped, cost, weight, mean, spread, log_weight, triangle};
}

batch::ChunkSerial test_one_chunk(const FitCall& call, const std::vector<double>& point,
                                  double unit, std::size_t padding) {
  return without_gil([&] {
    return batch::test_chunk(call.model(), call.data(), call.options, point, unit, padding);
  });
}

std::vector<std::size_t> key_rows(const FitCall& call) {
  return without_gil(
      [&] { return batch::key_rows_of_chunk(call.model(), call.data(), call.options); });
}

// It holds the GIL: all but a moment is spent in Python, waiting for the chunks.
FitResult fit_all_chunks(const FitCall& call, const FitResult& pilot, const nb::callable& fold,
                         const nb::callable& test) {
  const auto fold_all = [&](std::span<const double> point, Fold kind) {
    std::vector<batch::ChunkFold> chunks;
    for (const nb::handle each : fold(std::vector(point.begin(), point.end()), kind == Fold::qr)) {
      chunks.push_back(std::apply([](const auto&... parts) { return batch::ChunkFold{parts...}; },
                                  nb::cast<FoldTuple>(each)));
    }
    return chunks;
  };
  const auto test_all = [&](std::span<const double> point, double unit) {
    return nb::cast<std::vector<batch::ChunkSerial>>(
        test(std::vector(point.begin(), point.end()), unit));
  };
  return batch::fit_chunks(call.model(), call.data(), call.options, pilot, {fold_all, test_all});
}

std::vector<std::size_t> usable_rows(const FitCall& call, std::size_t most) {
  const FitProblem problem = set_up(call.model(), call.data(), call.options);
  std::vector<std::size_t> numbers(std::min(most, problem.rows.count));
  for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = problem.rows.number_of(row);
  return numbers;
}

// `rows` is a FitCall, a table, or a function from the parameters to the curve's values.
nb::list band_arrays(const FitResult& result, nb::handle rows, std::optional<double> level) {
  const auto at = [&](const Data& data) {
    return without_gil([&] { return result.bands(data, level); });
  };
  const auto call = [&](std::span<const double> point) {
    return Array(rows(to_numpy(point))).copy();
  };
  const Bands bands = nb::isinstance<FitCall>(rows) ? at(nb::cast<const FitCall&>(rows).data())
                      : PyFunction_Check(rows.ptr())
                          ? opaque_bands(result, call, nullptr, level.value_or(result.level))
                          : at(Columns(rows).data());
  nb::list arrays;
  for (const auto& [name, field] : band_columns) arrays.append(to_numpy(bands.*field));
  return arrays;
}

nb::tuple test_fields(const HypothesisTest& test) {
  return nb::make_tuple(test.hypothesis, test.statistic, test.degrees_of_freedom,
                        test.residual_degrees_of_freedom, test.p_value);
}

nb::list comparison_fields(const std::vector<ComparedModel>& models) {
  return list_of(models, [](const ComparedModel& each) {
    return nb::make_tuple(each.model, to_string(each.status), each.objective, each.parameters,
                          each.aicc, each.delta_aicc, each.weight);
  });
}

nb::tuple inverse_arrays(const FitResult& result, nb::handle table, const nb::dict& given) {
  Keywords keywords("inverse", given);
  InverseOptions options;
  Range range;
  keywords.read("level", options.level);
  keywords.read("range", range);
  keywords.read("y", options.y);
  keywords.finish();
  options.range = range;
  const Columns columns(table);
  const InversePredictions found =
      without_gil([&] { return result.inverse(columns.data(), options); });
  return nb::make_tuple(
      to_numpy(found.value), to_numpy(found.prediction_lower), to_numpy(found.prediction_upper),
      list_of(found.notes, [](auto note) { return to_string(note); }), exposed(found.warnings));
}

void bind_fit_result(nb::module_& module) {
  using Found = const FitResult&;
  bind_report<FitResult, Result>(module, "FitResult")
      .def_ro("model", &FitResult::model)
      .def_ro("points", &FitResult::points)
      .def_ro("degrees_of_freedom", &FitResult::degrees_of_freedom)
      .def_ro("reduced_chi_square", &FitResult::reduced_chi_square)
      .def_ro("r_squared", &FitResult::r_squared)
      .def_ro("aic", &FitResult::aic)
      .def_ro("bic", &FitResult::bic)
      .def_prop_ro("predictors",
                   [](Found fit) {
                     const std::span given = given_predictors(*fit.prepared);
                     return list_of(std::vector(given.begin(), given.end()), &BoundName::name);
                   })
      .def_prop_ro("responses",
                   [](Found fit) {
                     const std::span<const std::string> labels = response_labels(*fit.prepared);
                     return labels.empty() ? std::vector{fit.columns_used()[0].column}
                                           : std::vector(labels.begin(), labels.end());
                   })
      .def_ro("scatter", &FitResult::scatter)
      .def_ro("loss_scale", &FitResult::loss_scale)
      .def_ro("level", &FitResult::level)
      .def_ro("group", &FitResult::group)
      .def_ro("groups", &FitResult::groups)
      .def_prop_ro(
          "outliers",
          [](Found fit) { return tuples_of(fit.outliers, &Outlier::row, &Outlier::residual); })
      .def_prop_ro("constraints",
                   [](Found fit) {
                     return tuples_of(fit.constraints, &FitConstraint::text,
                                      &FitConstraint::active);
                   })
      .def_prop_ro("profiles", getter(&FitResult::profiles))
      .def_prop_ro("tests", [](Found fit) { return list_of(fit.tests, test_fields); })
      .def_prop_ro("comparison", [](Found fit) { return comparison_fields(fit.comparison); })
      .def_prop_ro("lack_of_fit",
                   [](Found fit) -> nb::object {
                     if (!fit.lack_of_fit) return nb::none();
                     return test_fields(*fit.lack_of_fit);
                   })
      .def("inverse", inverse_arrays)
      .def("table",
           [](Found fit) {
             return tuples_of(fit.table().columns, &Column::name, &Column::values, &Column::unit,
                              &Column::levels);
           })
      .def_prop_ro(
          "covariance",
          [](Found fit) { return to_numpy(fit.covariance, Shape(2, fit.parameters.size())); })
      .def("failure_behind",
           [](Found fit, nb::handle table) { return failure_behind(fit, Columns(table).data()); })
      .def("bands", band_arrays, nb::arg(), nb::arg().none())
      .def("predict_table", [](const FitResult& result, nb::handle table) {
        const Columns columns(table);
        return to_numpy(without_gil([&] { return result.predict(columns.data()); }));
      });
  module.def("compare_fits", [](const std::vector<FitResult>& fits) {
    return comparison_fields(compare_fits(fits));
  });
  module.def("fit_from_json", fit_from_json);
  module.def("saved_fit", report::saved_fit);
  module.def("saved_kind", report::saved_kind);
  module.def("read_saved", report::read_saved);
  module.def("write_file", write_file);
}

const Bindings fit_bindings([](nb::module_& module) {
  bind_fit_result(module);
  const auto album_of = [](const FitCall& call, const FitResult& result) {
    return album(call.model(), call.data(), call.options, result);
  };
  const auto guess = [](const FitCall& call, const nb::dict& given) {
    const Data data = call.data();
    return drawn(given, [&](const FigureOptions& look) {
      return guess_figure(call.model(), {&data, 1}, call.options, look);
    });
  };
  const auto landscapes = [](const FitCall& call, const nb::dict& given) {
    return surveyed(given, [&](const LandscapeOptions& view) {
      return fit_landscapes(call.model(), call.data(), call.options, view);
    });
  };
  nb::class_<FitCall>(module, "FitCall", collectable<FitCall>())
      .def(nb::init<nb::object, nb::handle, const nb::dict&, nb::handle>(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg("others") = nb::none())
      .def_ro("curve", &FitCall::curve_owner)
      .def("run", &FitCall::run)
      .def("fold", fold_one_chunk)
      .def("test", test_one_chunk)
      .def("key_rows", key_rows)
      .def("fit_chunks", fit_all_chunks)
      .def("usable_rows", usable_rows)
      .def("album", album_of, nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>())
      .def("guess_figure", guess)
      .def("landscapes", landscapes);
  module.def("columns_taken", columns_taken);
});

}  // namespace
}  // namespace talweg::python
