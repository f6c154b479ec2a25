// What results show to Python: their fields as plain values, their reports and their pictures.
#pragma once

#include <functional>
#include <vector>

#include "arrays.hpp"
#include "talweg/pictures.hpp"

namespace talweg::python {

/// A field as Python takes it. Numbers are an ndarray.
template <class Value>
const Value& exposed(const Value& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): it is a field of a result.
}
inline nb::object exposed(const std::vector<double>& values) { return to_numpy(values); }
/// (points, objective, gradient norms), or None if no trace was kept.
[[nodiscard]] nb::object exposed(const Trace& trace);
/// The fields of `talweg.Estimate`, `Caveat`, `Profile` and `LocalMinimum`, for each item.
[[nodiscard]] nb::list exposed(const std::vector<Estimate>& estimates);
[[nodiscard]] nb::list exposed(const std::vector<Warning>& warnings);
[[nodiscard]] nb::list exposed(const std::vector<Profile>& profiles);
[[nodiscard]] nb::list exposed(const std::vector<LocalMinimum>& minima);
/// (axes, values), or None if it is empty.
[[nodiscard]] nb::object exposed(const Surface& surface);

/// The getter of a property.
template <class Owner, class Value>
auto getter(Value Owner::* field) {
  return [field](const Owner& owner) { return exposed(owner.*field); };
}

template <class Item, class Describe>
nb::list list_of(const std::vector<Item>& items, const Describe& describe) {
  nb::list described;
  for (const Item& item : items) described.append(std::invoke(describe, item));
  return described;
}

/// A tuple of these fields for each item.
template <class Item, class... Values>
nb::list tuples_of(const std::vector<Item>& items, Values Item::*... fields) {
  return list_of(items, [&](const Item& item) { return nb::make_tuple(exposed(item.*fields)...); });
}

/// Binds a class, with its `text` and `json`, and its `album` if that needs nothing else.
template <class Report, class... Bases>
nb::class_<Report, Bases...> bind_report(nb::module_& module, const char* name) {
  nb::class_<Report, Bases...> bound(module, name);
  bound.def_prop_ro("text", [](const Report& report) { return to_text(report); });
  bound.def_prop_ro("json", [](const Report& report) { return to_json(report); });
  if constexpr (requires(const Report& report) { album(report); })
    bound.def("album", [](const Report& report) { return album(report); }, nb::keep_alive<0, 1>());
  return bound;
}

/// Binds `Result`, which other results name as their base: `nb::class_<FitResult, Result>`.
void bind_result(nb::module_& module);

/// Each reads its keywords, and does the work without the GIL.
[[nodiscard]] nb::object drawn(const nb::dict& look,
                               const std::function<Figure(const FigureOptions&)>& draw);
[[nodiscard]] nb::object surveyed(
    const nb::dict& view, const std::function<std::vector<Landscape>(LandscapeOptions)>& survey);

}  // namespace talweg::python
