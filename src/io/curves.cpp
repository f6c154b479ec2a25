// Reading many curves from a table: telling from its look where they lie, and taking them out.
#include "io/curves.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"
#include "io/row_source.hpp"
#include "io/spellings.hpp"
#include "io/trend.hpp"
#include "io/units.hpp"

namespace talweg::io {
namespace {

using Indices = std::vector<std::size_t>;

// The steps of an even axis differ by less than this share, which allows for rounded numbers.
constexpr double most_unevenness = 0.05;
constexpr std::size_t fewest_axis_points = 3;

bool is_monotonic(std::span<const double> values) {
  Trend trend;
  trend.add_column(values, 0, 1);
  return trend.steady(fewest_axis_points);
}

bool steps_evenly(std::span<const double> values) {
  const auto strays = [&](double a, double b) {
    return std::abs((b - a) / (values[1] - values[0]) - 1) > most_unevenness;
  };
  return is_monotonic(values) && std::ranges::adjacent_find(values, strays) == values.end();
}

bool only_counts(std::span<const double> values) {
  return is_monotonic(values) && (values[0] == 0 || values[0] == 1) &&
         values.back() == values[0] + static_cast<double>(values.size() - 1);
}

bool comes_in_runs(std::span<const double> values) {
  std::size_t runs = 1;
  for (std::size_t row = 1; row < values.size(); ++row)
    runs += values[row] != values[row - 1] ? 1 : 0;
  return fewest_axis_points * runs <= values.size();
}

// Padded to `points` for each group; or just one group's, if `sharing` and all are the same.
std::vector<double> regrouped(std::span<const double> values, std::span<const Indices> groups,
                              std::size_t points, bool sharing) {
  const auto value_of = [&](std::size_t row) { return values[row]; };
  const auto is_like_first = [&](const Indices& group) {
    return std::ranges::equal(group, groups[0], {}, value_of, value_of);
  };
  if (sharing && std::ranges::all_of(groups, is_like_first)) groups = groups.first(1);
  std::vector<double> padded(groups.size() * points, NAN);
  for (std::size_t k = 0; k < groups.size(); ++k)
    std::ranges::transform(groups[k], &padded[k * points], value_of);
  return padded;
}

// If so, no two labels such as 1.1 and 1.10 were read as one key, since a point would come twice.
bool share_one_axis(const Curves& found) {
  return !found.predictors.empty() && found.predictors[0].values.size() < found.response.size() &&
         is_monotonic(found.predictors[0].values);
}

class CurveFinder {
 public:
  CurveFinder(const Table& table, const CurveRequest& request) : data_(table), request_(request) {}

  Curves find() {
    if (request_.layout <= CurveLayout::rows) promote_axis();
    if (data_.rows() == 0) fail("{}there are no rows", place_of(data_));
    layout_ = request_.layout == CurveLayout::automatic ? guess_layout() : request_.layout;
    for (const std::string& name : split(request_.by, ',')) {
      if (const ColumnIndex key = chosen_column(data_, name, "a key")) keys_.push_back(*key);
    }
    if (keys_.empty() && layout_ == CurveLayout::points) keys_ = likely_keys();
    Curves found = layout_ == CurveLayout::points ? from_points()
                   : layout_ == CurveLayout::rows ? from_rows()
                                                  : from_columns();
    if (layout_ == CurveLayout::points && !share_one_axis(found) && restore_keys())
      found = from_points();
    if (found.response.empty()) fail("{}there is no curve of numbers to fit", place_of(data_));
    found.unread_rows = data_.unread_rows;
    found.encoding = encoding_warning(data_);
    return found;
  }

 private:
  [[nodiscard]] std::size_t width() const { return data_.columns.size(); }
  [[nodiscard]] std::span<const double> values(std::size_t k) const {
    return data_.columns[k].values;
  }
  [[nodiscard]] bool is_text(std::size_t k) const { return !data_.columns[k].levels.empty(); }
  [[nodiscard]] bool is_key(std::size_t k) const { return std::ranges::count(keys_, k) > 0; }
  [[nodiscard]] bool is_axis(std::size_t k) const { return !is_text(k) && is_monotonic(values(k)); }
  [[nodiscard]] bool is_in_model(std::size_t k) const {
    return std::ranges::count(request_.names, data_.columns[k].name) > 0;
  }

  // Returns whether any key turned from numbers into labels.
  bool restore_keys() {
    bool any = false;
    for (const std::size_t key : keys_) any |= restore_labels(data_, key);
    return any;
  }

  // The numbers that name the last columns, if there are enough of them to be an axis.
  [[nodiscard]] std::vector<double> header_axis() const {
    std::vector<double> axis;
    for (std::size_t k = width(); k > 0 && to_number(data_.columns[k - 1].name); --k)
      axis.push_back(*to_number(data_.columns[k - 1].name));
    std::ranges::reverse(axis);
    return axis.size() >= fewest_axis_points ? axis : std::vector<double>();
  }

  // The most that a step between the numbers of a row differs from the last, as a share of that.
  [[nodiscard]] double unevenness(std::size_t row, std::size_t first) const {
    const auto step = [&](std::size_t k) { return values(k + 1)[row] - values(k)[row]; };
    double worst = 0;
    for (std::size_t k = first; k + 2 < width(); ++k) {
      const double change = std::abs(step(k + 1) / step(k) - 1);
      worst = std::max(worst, std::isnan(change) ? HUGE_VAL : change);
    }
    return worst;
  }

  // Makes the first row the header, if it steps far more evenly than the second and the last.
  void promote_axis() {
    constexpr std::size_t fewest_points = 6;
    constexpr double least_contrast = 20;
    constexpr double rounding = 1e-9;
    std::size_t first = 0;
    while (first < width() && is_text(first)) ++first;
    if (!data_.columns.back().name.empty() || data_.rows() < 2 || first + fewest_points > width())
      return;
    const double own = unevenness(0, first);
    const double others = std::min(unevenness(1, first), unevenness(data_.rows() - 1, first));
    if (own >= most_unevenness || others <= least_contrast * own + rounding) return;
    header_.resize(width());
    for (std::size_t k = 0; k < width(); ++k) {
      ColumnView& column = data_.columns[k];
      if (const double head = column.values[0]; !std::isnan(head))
        header_[k] =
            k < first ? column.levels[static_cast<std::size_t>(head)] : fmt::format("{}", head);
      column.name = header_[k];
      column.values = column.values.subspan(1);
    }
  }

  // The columns of text, and the first columns that stay the same for runs of rows.
  [[nodiscard]] Indices likely_keys() const {
    Indices keys;
    bool leading = true;
    for (std::size_t k = row_index_in(data_) == RowIndex::certain ? 1 : 0; k < width(); ++k) {
      const bool used = is_in_model(k) || chosen_column(data_, chosen_.x, "x") == k;
      leading = leading && !used && k + 2 < width() && (is_text(k) || comes_in_runs(values(k)));
      if (leading || (is_text(k) && !used)) keys.push_back(k);
    }
    return keys;
  }

  // Whether no column is plainly the response, and several after x are neither keys nor errors.
  [[nodiscard]] bool has_several_responses(std::size_t keys) const {
    if (request_.names_response || column_named(data_, "y", true)) return false;
    const bool has_errors =
        !chosen_.sigma.empty() || !chosen_.weights.empty() || default_sigma(data_);
    std::size_t unused = 0;
    for (std::size_t k = row_index_in(data_) == RowIndex::certain ? 2 : 1; k < width(); ++k)
      unused += is_in_model(k) ? 0 : 1;
    return unused > keys + (has_errors ? 2 : 1);
  }

  [[nodiscard]] CurveLayout guess_layout() const {
    constexpr std::size_t most_point_columns = 5;
    if (const std::vector<double> axis = header_axis(); !axis.empty()) {
      if (axis.size() + 1 != width() || !is_axis(0) || !request_.by.empty())
        return CurveLayout::rows;
      if (only_counts(values(0)) != only_counts(axis))
        return only_counts(axis) ? CurveLayout::columns : CurveLayout::rows;
      fail(
          "{}both the first row and the first column could be x; say where the curves lie with "
          "--layout rows or --layout columns",
          place_of(data_));
    }
    const Indices keys = likely_keys();
    if (!request_.by.empty() || (!keys.empty() && !chosen_.y.empty())) return CurveLayout::points;
    if (!keys.empty() && width() <= keys.size() + most_point_columns) {
      // Under an x that never starts again, the text may be only remarks beside several curves.
      if (!is_axis(0) || !has_several_responses(keys.size())) return CurveLayout::points;
      const auto is_constant = [&](std::size_t k) { return data_.columns[k].levels.size() == 1; };
      if (std::ranges::all_of(keys, is_constant)) return CurveLayout::columns;
    } else if (is_axis(0) || !chosen_.x.empty()) {
      return CurveLayout::columns;
    }
    fail(
        "{}cannot tell where the curves lie. With one point to a row, name the columns that tell "
        "them apart with --by; otherwise give --layout rows or --layout columns",
        place_of(data_));
  }

  // The first column; but after the index that pandas and R write, the second if that is an axis.
  [[nodiscard]] std::size_t axis_column() const {
    if (row_index_in(data_) == RowIndex::none || !is_axis(1)) return 0;
    if (data_.columns[1].name == "x" || is_in_model(1) || steps_evenly(values(1))) return 1;
    fail("{}both the first column and {} could be x; choose one with --x 1 or --x 2",
         place_of(data_), data_.columns[1].name);
  }

  // Whether every second column is x again, as `t`, `t_2` or `t3`, each for the curve beside it.
  [[nodiscard]] bool comes_in_pairs(std::size_t x) const {
    const auto stem = [&](std::size_t k) {
      const std::string_view name = data_.columns[k].name;
      return name.substr(0, name.find_last_not_of("0123456789_. ") + 1);
    };
    bool pairs = !stem(x).empty() && width() >= x + 4 && (width() - x) % 2 == 0;
    for (std::size_t k = x; pairs && k < width(); ++k)
      pairs = (stem(k) == stem(x)) == ((k - x) % 2 == 0);
    return pairs;
  }

  [[nodiscard]] Column key_column(std::size_t k, std::vector<double> values) const {
    const ColumnView& column = data_.columns[k];
    return {column_label(data_, k),
            std::string(column.unit),
            std::move(values),
            {column.levels.begin(), column.levels.end()}};
  }

  [[nodiscard]] Curves from_rows() const {
    if (!(chosen_.x + chosen_.y + chosen_.sigma + chosen_.weights).empty())
      fail("{}each row is a curve, so no column can be x, y, sigma or the weights",
           place_of(data_));
    const std::size_t corner = width() - header_axis().size();
    const bool has_axis = corner < width();
    const std::size_t first =
        std::max<std::size_t>(has_axis ? corner : 0, row_index_in(data_) != RowIndex::none ? 1 : 0);
    Curves found = {.predictors = {{.name = "x"}},
                    .where = request_.where,
                    .layout = "a curve to a row",
                    .axis = has_axis ? "x in the header" : "x counting from 0"};
    Indices points;
    for (std::size_t k = 0; k < width(); ++k) {
      if (k >= corner && !is_key(k)) require_numbers(data_, k);
      if (k < first || is_key(k) || is_text(k)) {
        found.keys.push_back(key_column(k, {values(k).begin(), values(k).end()}));
      } else {
        found.predictors[0].values.push_back(has_axis ? *to_number(data_.columns[k].name)
                                                      : points.size());
        points.push_back(k);
      }
    }
    found.points = points.size();
    found.response.reserve(points.size() * data_.rows());
    for (std::size_t row = 0; row < data_.rows(); ++row) {
      for (const std::size_t k : points) found.response.push_back(values(k)[row]);
    }
    return found;
  }

  [[nodiscard]] Column key_of_columns(const Indices& curves) const {
    const bool numbered = header_axis().size() + 1 >= width() || data_.columns.back().name.empty();
    Column key = {.name = "column"};
    for (const std::size_t k : curves) {
      key.values.push_back(numbered ? to_number(data_.columns[k].name).value_or(k + 1)
                                    : static_cast<double>(key.levels.size()));
      if (!numbered) key.levels.push_back(column_label(data_, k));
    }
    return key;
  }

  [[nodiscard]] std::vector<double> joined(const Indices& columns) const {
    std::vector<double> all;
    all.reserve(columns.size() * data_.rows());
    for (const std::size_t k : columns) {
      require_numbers(data_, k);
      all.insert(all.end(), values(k).begin(), values(k).end());
    }
    return all;
  }

  void check_unit(ColumnIndex sigma, std::size_t response) const {
    if (sigma && chosen_.sigma.empty()) require_unit_of_response(data_, *sigma, response);
  }

  [[nodiscard]] Curves from_columns() const {
    if (!chosen_.y.empty() || !request_.by.empty())
      fail("{}each column is a curve, so none can be y or a key", place_of(data_));
    ColumnIndex x = chosen_.x.empty() ? axis_column() : chosen_column(data_, chosen_.x, "x");
    if (request_.x_elsewhere && !steps_evenly(values(*x))) x.reset();
    const ColumnIndex weights = chosen_column(data_, chosen_.weights, "weights");
    ColumnIndex sigma = chosen_column(data_, chosen_.sigma == "none" ? "" : chosen_.sigma, "sigma");
    if (chosen_.sigma.empty() && !weights && !request_.counts) sigma = default_sigma(data_);
    const bool paired = x && comes_in_pairs(*x);
    Indices axes;
    Indices curves;
    for (std::size_t k = row_index_in(data_) != RowIndex::none && x != 0U ? 1 : 0; k < width();
         ++k) {
      if (k == x || (paired && k > *x && (k - *x) % 2 == 0)) {
        axes.push_back(k);
      } else if (k != sigma && k != weights &&
                 (!is_text(k) || holds_unread_values(data_.columns[k]))) {
        curves.push_back(k);
      }
    }
    for (const std::size_t curve : curves) check_unit(sigma, curve);
    Curves found = {.points = data_.rows(),
                    .predictors = {{.name = "x", .values = joined(axes)}},
                    .response = joined(curves),
                    .where = request_.where,
                    .keys = {key_of_columns(curves)},
                    .layout = "a curve to a column"};
    if (sigma) found.sigma = joined({*sigma});
    if (weights) found.weights = joined({*weights});
    if (x) found.axis = paired ? "x in the column before each" : "x in " + column_label(data_, *x);
    if (const std::string_view name = x ? data_.columns[*x].name : ""; !name.empty() && name != "x")
      found.predictors.push_back({.name = std::string(name), .values = found.predictors[0].values});
    // The curves carry no labels or dates, so a condition on those is settled here.
    if (request_.where.find_first_of("\"'") != std::string::npos) {
      std::vector<double> holds(data_.rows());
      for (const std::size_t row : request_.rows_wanted(data_, {.x = x})) holds[row] = 1;
      found.predictors.push_back({.name = "the condition", .values = std::move(holds)});
      found.where = "`the condition` == 1";
    }
    return found;
  }

  // The rows of each curve, in order of first appearance. A missing key is a key like any other.
  [[nodiscard]] std::vector<Indices> group_by_keys(const Indices& rows) const {
    std::vector<Indices> groups;
    std::map<std::vector<double>, std::size_t> numbers;
    std::vector<double> key(keys_.size());
    auto current = numbers.end();
    for (const std::size_t row : rows) {
      std::ranges::transform(keys_, key.begin(), [&](std::size_t k) {
        return std::isnan(values(k)[row]) ? HUGE_VAL : values(k)[row];
      });
      if (current == numbers.end() || current->first != key)
        current = numbers.try_emplace(key, groups.size()).first;
      groups.resize(numbers.size());
      groups[current->second].push_back(row);
    }
    return groups;
  }

  // The curves' length, mask and keys.
  [[nodiscard]] Curves outline_of(std::span<const Indices> groups) const {
    constexpr std::size_t most_padding = 50'000'000;
    Curves found;
    for (const Indices& group : groups) found.points = std::max(found.points, group.size());
    if (groups.size() * found.points > 4 * data_.rows() + most_padding)
      fail("{}the curves differ too much in length for a batch; use fit --by", place_of(data_));
    for (std::size_t k = 0; k < groups.size(); ++k) {
      if (groups[k].size() == found.points) continue;
      found.mask.resize(groups.size() * found.points);
      std::fill_n(&found.mask[k * found.points + groups[k].size()], found.points - groups[k].size(),
                  1);
    }
    for (const std::size_t k : keys_) {
      Column& key = found.keys.emplace_back(key_column(k, {}));
      for (const Indices& group : groups) key.values.push_back(values(k)[group[0]]);
    }
    return found;
  }

  // What the model reads among the columns `kept`, by their places in that list.
  [[nodiscard]] ColumnsRead read_among(const Indices& kept) const {
    ColumnChoices among = chosen_;
    for (std::string* choice : {&among.x, &among.y, &among.sigma, &among.weights}) {
      if (choice->empty() || *choice == "none") continue;
      const std::size_t k = *chosen_column(data_, *choice, "part of the fit");
      if (is_key(k)) fail("{}{} is a key", place_of(data_), column_label(data_, k));
      const std::string_view name = data_.columns[k].name;
      *choice = name.empty() ? std::to_string(std::ranges::find(kept, k) - kept.begin() + 1) : name;
    }
    Data rest;
    rest.source = data_.source;
    for (const std::size_t k : kept) rest.columns.push_back(data_.columns[k]);
    return request_.columns_read(rest, among);
  }

  [[nodiscard]] Curves from_points() const {
    if (keys_.empty())
      fail("{}name the columns that tell the curves apart with --by", place_of(data_));
    Indices kept;
    for (std::size_t k = 0; k < width(); ++k) {
      if (!is_key(k)) kept.push_back(k);
    }
    auto [axes, sigma, weights, predictors, all] = read_among(kept);
    const ColumnIndex x = axes.x;
    const std::size_t y = *axes.y;
    const std::vector<Indices> groups =
        group_by_keys(request_.rows_wanted(data_, {x ? kept[*x] : ColumnIndex(), kept[y]}));
    Curves found = outline_of(groups);
    const auto label = [&](std::size_t k) { return column_label(data_, kept[k]); };
    const auto take = [&](std::size_t k) {
      require_numbers(data_, kept[k]);
      return regrouped(values(kept[k]), groups, found.points, k != y);
    };
    found.response = take(y);
    if (sigma) check_unit(kept[*sigma], kept[y]);
    if (sigma) found.sigma = take(*sigma);
    if (weights) found.weights = take(*weights);
    std::ranges::stable_partition(predictors, [&](const auto& named) { return named.second == x; });
    std::vector<std::string> used;
    used.reserve(predictors.size());
    for (const auto& [name, k] : predictors) used.push_back(label(k));
    found.axis = used.empty()       ? "no predictor"
                 : used.size() == 1 ? "x in " + used[0]
                                    : "predictors in " + list_in_words(used);
    if (x && (predictors.empty() || predictors[0].second != x))
      predictors.insert(predictors.begin(), {"the axis", *x});
    for (const auto& [name, k] : predictors) {
      found.predictors.push_back({.name = name, .values = take(k)});
      std::erase(all, k);
    }
    for (const std::size_t k : all) {
      if (k != y) found.predictors.push_back({.name = label(k), .values = take(k)});
    }
    std::vector<std::string> key_names(found.keys.size());
    std::ranges::transform(found.keys, key_names.begin(), &Column::name);
    found.layout =
        fmt::format("a point to a row, with curves told apart by {}, y in {}{}",
                    list_in_words(key_names), label(y), sigma ? ", sigma in " + label(*sigma) : "");
    return found;
  }

  Data data_;
  const CurveRequest& request_;
  const ColumnChoices& chosen_ = request_.chosen;
  // The names that `data_` looks at, if they came from its first row.
  std::vector<std::string> header_;
  CurveLayout layout_ = CurveLayout::automatic;
  Indices keys_;
};

}  // namespace

Curves read_curves(Input input, const ReadOptions& options, const CurveRequest& request) {
  const Table table = read_table(std::move(input), options);
  return CurveFinder(table, request).find();
}

}  // namespace talweg::io
