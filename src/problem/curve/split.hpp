// Dividing data into the groups that are fitted.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "talweg/fit.hpp"

namespace talweg {

/// Some rows of a data set, which it looks at and must not outlive.
struct Group {
  Group() = default;
  Group(Group&&) = default;
  Group& operator=(Group&&) = default;

  std::string name;
  Data data;
  /// Each row's number in the data set; empty if the group is the whole of it.
  std::vector<std::size_t> numbers;
  /// How many of its rows the options choose.
  std::size_t usable_rows = 0;
  /// A copy of each column.
  std::vector<std::vector<double>> storage;
  /// Its part of any sigma or the like that was given as numbers, and last of any covariance.
  std::vector<std::vector<double>> given_noise;

  /// The options, with any such numbers and each `name[GROUP]` cut down to this group's.
  [[nodiscard]] FitOptions own(FitOptions options) const;
};

struct Groups {
  /// In order of first appearance. Those with no usable row are left out.
  std::vector<Group> members;
  /// The label of the column that formed them, if one did.
  std::string by;
  /// Rows that were wanted, but have a missing value.
  std::size_t skipped_rows = 0;
  std::size_t free_count = 0;
};

/// Refuses whatever a fit to a whole data set would refuse.
[[nodiscard]] Groups split_into_groups(const Model& model, std::span<const Data> sets,
                                       const FitOptions& options);

/// The name of the group for one value of a column.
[[nodiscard]] std::string group_name(const ColumnView& column, double value);

/// The rows that have each value of a column, in order of first appearance. NaN is in none.
[[nodiscard]] std::vector<std::vector<std::size_t>> rows_by_value(std::span<const double> values);

/// A copy of some rows.
[[nodiscard]] Group take_rows(const Data& data, std::vector<std::size_t> rows);

}  // namespace talweg
