// Gathering the training rows from arrays, a table or a file.
#include "train/rows/dataset.hpp"

#include <limits>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"
#include "io/libsvm.hpp"
#include "io/row_source.hpp"
#include "linalg/vectors.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

constexpr std::size_t numbers_per_block = std::size_t{1} << 17;
constexpr std::size_t no_memory_limit = std::numeric_limits<std::size_t>::max();

// Sends each row to the training rows, to the held-out rows, or nowhere.
class Sorter {
 public:
  Sorter(std::size_t width, bool sparse, bool weighted, std::size_t memory,
         const TrainOptions& options)
      : data{Store(width, sparse, weighted, options.holdout > 0 ? memory / 4 * 3 : memory)},
        share_(options.holdout),
        random_(options.seed, no_memory_limit) {
    if (share_ > 0) data.held_out.emplace(width, sparse, weighted, memory / 4);
  }

  void add(const Page& page) {
    for (std::size_t row = 0; row < page.rows; ++row) {
      ++seen;
      const double weight = page.weight(row);
      if (weight < 0)
        fail("{}the weight in row {} is {}, and weights must not be negative", data.place, seen,
             weight);
      if (weight == 0) continue;
      const std::span values(page.values + page.start(row), page.values + page.start(row + 1));
      if (std::isfinite(weight) && std::isfinite(page.y[row]) && linalg::all_finite(values)) {
        (holds_out() ? *data.held_out : data.rows).add(page, row);
      } else if (++data.skipped == 1 && !page.sparse()) {
        const auto is_finite = [](double value) { return std::isfinite(value); };
        const std::size_t lack = std::ranges::find_if_not(values, is_finite) - values.begin();
        if (lack < values.size() || !std::isfinite(page.y[row])) data.first_lack = lack;
      }
    }
  }

  Dataset finish(std::size_t width, std::int32_t first_column = 0) {
    data.rows.finish(width, first_column);
    if (data.held_out) data.held_out->finish(width, first_column);
    return std::move(data);
  }

  Dataset data;
  std::size_t seen = 0;

 private:
  // One row, at random, from each run of 1 / share: the count is right, and a sorted file is no
  // matter.
  bool holds_out() {
    if (share_ == 0) return false;
    const bool holding_fewer = share_ <= 0.5;
    position_ += holding_fewer ? share_ : 1 - share_;
    if (position_ < next_pick_) return !holding_fewer;
    next_pick_ = std::floor(next_pick_) + 1 + random_.uniform();
    return holding_fewer;
  }

  double share_;
  Random random_;
  double position_ = 0;
  double next_pick_ = random_.uniform();
};

// pandas and R write their row names first, under no name of their own.
bool names_the_rows(const Data& data, std::size_t index) {
  const std::string_view name = data.columns[index].name;
  return index == 0 && (name.empty() || name == "Unnamed: 0") && !data.columns.back().name.empty();
}

// Which columns of a table are the features, the response and the weights.
class ColumnPlan {
 public:
  ColumnPlan(const Data& data, const TrainOptions& options)
      : weights_(chosen_column(data, options.weights_column, "the weights")),
        file_columns_(data.columns.size()) {
    const ColumnIndex y = options.y.empty() ? column_named(data, "y", true)
                                            : chosen_column(data, options.y, "the response");
    if (!y)
      fail("{}name the column to predict with --y: {}", place_of(data), describe_columns(data, ""));
    y_ = *y;
    if (weights_) require_numbers(data, *weights_);
    if (weights_ == y)
      fail("{}{} cannot be both the response and the weights", place_of(data),
           column_label(data, y_));
    choose_features(data, options);
  }

  [[nodiscard]] Sorter sorter(const Data& data, std::size_t memory,
                              const TrainOptions& options) const {
    Sorter sorter(features_.size(), false, weights_.has_value(), memory, options);
    sorter.data.place = place_of(data);
    sorter.data.response = column_label(data, y_);
    for (const std::size_t index : features_) {
      const std::string_view name = data.columns[index].name;
      sorter.data.model.features.push_back(name.empty() ? feature_name(index + 1)
                                                        : std::string(name));
      if (name.empty()) sorter.data.model.columns.push_back(index + 1);
    }
    if (sorter.data.model.columns.size() < features_.size()) sorter.data.model.columns.clear();
    if (!sorter.data.model.columns.empty()) sorter.data.model.file_columns = file_columns_;
    return sorter;
  }

  /// Picks from rows of which `cell(row, column)` gives the values.
  template <class Cell>
  void pick(const Data& data, std::size_t rows, Cell cell, RowBuffer& picked) const {
    pick_features(data, features_, rows, cell, picked.values);
    picked.y.resize(rows);
    picked.weights.resize(weights_ ? rows : 0);
    for (std::size_t row = 0; row < rows; ++row) {
      picked.y[row] = cell(row, y_);
      if (weights_) picked.weights[row] = cell(row, *weights_);
    }
  }

  [[nodiscard]] std::size_t y() const { return y_; }

 private:
  void choose_features(const Data& data, const TrainOptions& options) {
    std::vector<char> taken(data.columns.size());
    taken[y_] = 1;
    for (const std::string& name : options.ignore)
      taken[chosen_column(data, name, "one to ignore").value_or(y_)] = 1;
    for (const std::string& name : options.x) {
      const std::size_t index = chosen_column(data, name, "a feature").value_or(y_);
      if (std::exchange(taken[index], 1)) {
        fail("{}{} cannot be a feature: it is the response, is ignored, or is named twice",
             place_of(data), column_label(data, index));
      }
      features_.push_back(index);
    }
    for (std::size_t index = 0; index < taken.size() && options.x.empty(); ++index) {
      if (!taken[index] && index != weights_ && !names_the_rows(data, index))
        features_.push_back(index);
    }
    for (const std::size_t index : features_) {
      if (data.columns[index].levels.empty() || holds_flags(data.columns[index])) continue;
      fail(
          "{}{} holds text such as \"{}\", and a feature must be a number; leave it out with "
          "--ignore",
          place_of(data), column_label(data, index), data.columns[index].levels[0]);
    }
    if (features_.empty()) fail("{}there is no column left to use as a feature", place_of(data));
  }

  std::vector<std::size_t> features_;
  std::size_t y_ = 0;
  ColumnIndex weights_;
  std::size_t file_columns_;
};

// Stores one block while the next is parsed on another thread. `read` says whether it found rows.
template <class Block, class Read, class Keep, class Expected>
void read_ahead(Block (&blocks)[2], Sorter& sorter, const TrainOptions& options, Read read,
                Keep keep, Expected expected) {
  for (std::size_t turn = 0, more = 1; more != 0; ++turn) {
    parallel_for(2, options.threads, [&](std::size_t task, std::size_t) {
      if (task == 0) more = read(blocks[(turn + 1) % 2]);
      if (task == 1) keep(blocks[turn % 2]);
    });
    if (interrupted() || (options.callback && !options.callback({sorter.seen, expected()}))) {
      sorter.data.cut_short = true;
      return;
    }
  }
}

Dataset gather_table(io::RowSource& source, const TrainOptions& options) {
  const std::size_t width = source.width();
  std::vector<double> cells(256 * std::min(width, std::size_t{512}) + width);
  // Which columns are text shows only once some rows have been read.
  const std::size_t first_rows = source.next(cells);
  ColumnPlan plan(source.description(), options);
  Sorter sorter = plan.sorter(source.description(), options.memory, options);
  const auto pick = [&](std::size_t rows, RowBuffer& block) {
    const auto cell = [&](std::size_t row, std::size_t column) {
      return cells[row * width + column];
    };
    plan.pick(source.description(), rows, cell, block);
    return rows > 0;
  };
  RowBuffer blocks[2];
  pick(first_rows, blocks[0]);
  cells.resize(std::max(numbers_per_block, width));
  read_ahead(
      blocks, sorter, options, [&](RowBuffer& block) { return pick(source.next(cells), block); },
      [&](const RowBuffer& block) { sorter.add(block.view(sorter.data.rows.width())); },
      [&] { return source.expected_rows(); });
  const Data all = source.description();
  plan = ColumnPlan(all, options);  // Refuses a column whose text began further down.
  sorter.data.skipped += all.unread_rows;
  sorter.data.levels = source.description().columns[plan.y()].levels;
  return sorter.finish(sorter.data.rows.width());
}

// Dense rows are quicker, unless they are mostly zeros.
bool better_dense(std::size_t rows, std::size_t width, std::size_t entries) {
  return rows * width <= 3 * entries;
}

Dataset gather_libsvm(io::Input input, const TrainOptions& options) {
  Sorter sorter(0, true, false, options.memory, options);
  sorter.data.place = input.name() + ": ";
  sorter.data.response = "label";
  if (!options.x.empty() || !options.ignore.empty() || !options.weights_column.empty() ||
      !(options.y.empty() || options.y == "1" || options.y == "y" || options.y == "label")) {
    fail("{}a LIBSVM file has no columns to choose: each line's first number is the response",
         sorter.data.place);
  }
  io::LibsvmReader reader(std::move(input));
  io::SparseRows blocks[2];
  read_ahead(
      blocks, sorter, options,
      [&](io::SparseRows& block) { return reader.next(block, numbers_per_block); },
      [&](const io::SparseRows& block) {
        sorter.add({block.labels.size(), 0, block.values.data(), block.starts.data(),
                    block.indices.data(), block.labels.data()});
      },
      [&] { return reader.expected_rows(); });
  if (reader.highest_index() < 0 && !sorter.data.cut_short)
    fail("{}there are no features", sorter.data.place);
  const std::int32_t first = reader.has_index_zero() ? 0 : 1;
  for (std::int32_t index = first; index <= reader.highest_index(); ++index)
    sorter.data.model.features.push_back(feature_name(index));
  return sorter.finish(sorter.data.model.features.size(), first);
}

}  // namespace

std::string feature_name(std::size_t number) { return fmt::format("x{}", number); }

std::string why_skipped(const Dataset& data) {
  std::string why =
      fmt::format("{} had a missing or infinite value", count_of(data.skipped, "row"));
  if (!data.first_lack) return why;
  const std::vector<std::string>& features = data.model.features;
  return why + ", the first in " +
         (*data.first_lack < features.size() ? features[*data.first_lack] : data.response);
}

bool holds_flags(const ColumnView& column) {
  return !column.levels.empty() && std::ranges::all_of(column.levels, [](const std::string& level) {
    return equal_ignoring_case(level, "true") || equal_ignoring_case(level, "false");
  });
}

Page page_of(const Features& x) {
  if (x.columns == 0) fail("the features have no columns");
  if (x.starts.empty()) {
    if (x.values.size() % x.columns != 0)
      fail("{} do not fill rows of {}", count_of(x.values.size(), "value"), x.columns);
    return {x.values.size() / x.columns, x.columns, x.values.data()};
  }
  if (x.columns > io::highest_libsvm_index)
    fail("the features have {} columns, and the limit is {}", x.columns, io::highest_libsvm_index);
  const auto entries = static_cast<std::int64_t>(std::min(x.values.size(), x.indices.size()));
  if (x.starts[0] < 0 || x.starts.back() > entries || !std::ranges::is_sorted(x.starts)) {
    fail("the sparse rows' starts must rise from 0 to at most the number of values, {}", entries);
  }
  const Page page{x.starts.size() - 1, x.columns, x.values.data(), x.starts.data(),
                  x.indices.data()};
  for (std::size_t row = 0; row < page.rows; ++row) {
    const auto indices = x.indices.subspan(page.start(row), page.start(row + 1) - page.start(row));
    if (indices.empty()) continue;
    if (indices[0] < 0 || std::cmp_greater_equal(indices.back(), x.columns) ||
        std::ranges::adjacent_find(indices, std::greater_equal()) != indices.end()) {
      fail("the indices of sparse row {} must rise, from 0 to below {}", row + 1, x.columns);
    }
  }
  return page;
}

Page page_of(const Features& x, std::span<const double> y, std::span<const double> weights) {
  Page page = page_of(x);
  if (y.size() != page.rows)
    fail("the features have {}, but y has {}", count_of(page.rows, "row"),
         count_of(y.size(), "value"));
  if (!weights.empty() && weights.size() != page.rows) {
    fail("the features have {}, but there are {}", count_of(page.rows, "row"),
         count_of(weights.size(), "weight"));
  }
  page.y = y.data();
  page.weights = weights.empty() ? nullptr : weights.data();
  return page;
}

Dataset gather(const Page& rows, const TrainOptions& options, bool copy) {
  if (!options.names.empty() && options.names.size() != rows.width) {
    fail("the features have {}, but there are {}", count_of(rows.width, "column"),
         count_of(options.names.size(), "name"));
  }
  const bool sparse = rows.sparse() && !better_dense(rows.rows, rows.width, rows.entries());
  Dataset data{Store(rows)};
  if (copy || options.holdout > 0 || sparse != rows.sparse()) {
    Sorter sorter(rows.width, sparse, rows.weights != nullptr, no_memory_limit, options);
    sorter.add(rows);
    data = sorter.finish(rows.width);
  }
  data.model.features = options.names;
  for (std::size_t j = options.names.size(); j < rows.width; ++j)
    data.model.features.push_back(feature_name(j + 1));
  return data;
}

Dataset gather(const Data& data, const TrainOptions& options) {
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    if (data.columns[index].values.size() == data.rows()) continue;
    fail("{}{} has {} values, but the first column has {}", place_of(data),
         column_label(data, index), data.columns[index].values.size(), data.rows());
  }
  const ColumnPlan plan(data, options);
  Sorter sorter = plan.sorter(data, no_memory_limit, options);
  const std::size_t step = numbers_per_block / data.columns.size() + 1;
  RowBuffer block;
  for (std::size_t first = 0; first < data.rows(); first += step) {
    const auto cell = [&](std::size_t row, std::size_t column) {
      return data.columns[column].values[first + row];
    };
    plan.pick(data, std::min(step, data.rows() - first), cell, block);
    sorter.add(block.view(sorter.data.rows.width()));
  }
  sorter.data.skipped += data.unread_rows;
  sorter.data.levels.assign(data.columns[plan.y()].levels.begin(),
                            data.columns[plan.y()].levels.end());
  return sorter.finish(sorter.data.rows.width());
}

Dataset gather(const std::string& path, const TrainOptions& options, const ReadOptions& reading) {
  io::Input input(path);
  if (io::is_libsvm(input)) return gather_libsvm(std::move(input), options);
  return gather_table(*io::open_rows(std::move(input), reading), options);
}

}  // namespace talweg::training
