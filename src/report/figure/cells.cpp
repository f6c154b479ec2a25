// Finding the even lattice on which some values lie.
#include "report/figure/cells.hpp"

#include <algorithm>

#include "core/order.hpp"
#include "report/figure/scale.hpp"

namespace talweg::picture {

MapSide side_for(const Column& key) {
  const auto finite = [](double value) { return std::isfinite(value); };
  if (!key.levels.empty() || !std::ranges::all_of(key.values, finite)) return {};
  const std::vector<double> distinct = distinct_values(key.values);
  if (distinct.size() < 2) return {};
  std::vector<double> gaps(distinct.size() - 1);
  std::transform(distinct.begin() + 1, distinct.end(), distinct.begin(), gaps.begin(),
                 std::minus());
  const double span = distinct.back() - distinct[0];
  const double steps = std::round(span / quantile_of(gaps, 0.5));
  if (steps > 4 * static_cast<double>(distinct.size())) return {};
  const MapSide side = {column_axis(key.name, key.unit), distinct[0], span / steps,
                        static_cast<std::size_t>(steps) + 1};
  const auto on_lattice = [&](double value) {
    return std::abs(side.centre(static_cast<double>(side.cell_at(value))) - value) < side.step / 4;
  };
  return std::ranges::all_of(distinct, on_lattice) ? side : MapSide();
}

}  // namespace talweg::picture
