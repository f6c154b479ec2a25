// Gathering the training rows from arrays, a table or a file.
#include "train/rows/dataset.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "io/columns.hpp"
#include "io/libsvm.hpp"
#include "io/row_source.hpp"
#include "io/units.hpp"

namespace talweg::training {
namespace {

constexpr std::size_t numbers_per_block = std::size_t{1} << 17;

std::string feature_name(std::size_t number) { return fmt::format("x{}", number); }

// Sends each row to the training rows, to the held-out rows, or nowhere.
class RowSplitter {
 public:
  RowSplitter(std::string place, std::size_t width, bool sparse, bool weighted, std::size_t memory,
              const TrainOptions& options)
      : data{.rows = Store(width, sparse, weighted, options.holdout > 0 ? memory / 4 * 3 : memory),
             .place = std::move(place)},
        share_(options.holdout),
        random_(options.seed, own_stream) {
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
  // One row, at random, from each run of 1 / share, so that the count is right and a sorted file
  // is sampled evenly.
  bool holds_out() {
    if (share_ == 0) return false;
    const bool holding_fewer = share_ <= 0.5;
    position_ += holding_fewer ? share_ : 1 - share_;
    if (position_ < next_pick_) return !holding_fewer;
    next_pick_ = std::floor(next_pick_) + 1 + random_.uniform();
    return holding_fewer;
  }

  /// No epoch's shuffle draws from this stream.
  static constexpr std::uint64_t own_stream = -1;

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

Indices chosen_features(const Data& data, std::size_t y, ColumnIndex weights,
                        const TrainOptions& options) {
  Indices features;
  std::vector<char> taken(data.columns.size());
  taken[y] = 1;
  for (const std::string& name : options.ignore)
    taken[chosen_column(data, name, "one to ignore").value_or(y)] = 1;
  for (const std::string& name : options.x) {
    const std::size_t index = chosen_column(data, name, "a feature").value_or(y);
    if (std::exchange(taken[index], 1)) {
      fail("{}{} cannot be a feature: it is the response, is ignored, or is named twice",
           place_of(data), column_label(data, index));
    }
    features.push_back(index);
  }
  for (std::size_t index = 0; index < taken.size() && options.x.empty(); ++index) {
    if (!taken[index] && index != weights && !names_the_rows(data, index))
      features.push_back(index);
  }
  for (const std::size_t index : features) {
    if (data.columns[index].levels.empty() || holds_flags(data.columns[index])) continue;
    fail(
        "{}{} holds text such as \"{}\", and a feature must be a number; leave it out with "
        "--ignore",
        place_of(data), column_label(data, index), data.columns[index].levels[0]);
  }
  if (features.empty()) fail("{}there is no column left to use as a feature", place_of(data));
  return features;
}

// Which columns of a table are the features, the response and the weights.
struct ColumnRoles {
  ColumnRoles(const Data& data, const TrainOptions& options)
      : weights(chosen_column(data, options.weights_column, "the weights")) {
    const ColumnIndex response = options.y.empty() ? column_named(data, "y", true)
                                                   : chosen_column(data, options.y, "the response");
    if (!response)
      fail("{}name the column to predict with --y: {}", place_of(data), describe_columns(data, ""));
    y = *response;
    if (weights) require_numbers(data, *weights);
    if (weights == y)
      fail("{}{} cannot be both the response and the weights", place_of(data),
           column_label(data, y));
    features = chosen_features(data, y, weights, options);
  }

  /// Picks from rows of which `cell(row, column)` gives the values.
  template <class Cell>
  void pick(const Data& data, std::size_t rows, Cell cell, RowBuffer& picked) {
    pick_features(data, features, rows, cell, picked.values);
    if (first_row.empty() && rows > 0)
      first_row.assign(picked.values.data(), picked.values.data() + features.size());
    picked.y.resize(rows);
    picked.weights.resize(weights ? rows : 0);
    for (std::size_t row = 0; row < rows; ++row) {
      picked.y[row] = cell(row, y);
      if (weights) picked.weights[row] = cell(row, *weights);
    }
  }

  /// Gives the gathered rows their names.
  [[nodiscard]] Dataset named(Dataset gathered, const Data& data) const {
    gathered.response = column_label(data, y);
    gathered.levels.assign(data.columns[y].levels.begin(), data.columns[y].levels.end());
    gathered.skipped += data.unread_rows;
    gathered.encoding = encoding_warning(data);
    TrainedModel& model = gathered.model;
    for (const std::size_t index : features) {
      const std::string_view name = data.columns[index].name;
      model.features.push_back(name.empty() ? feature_name(index + 1) : std::string(name));
      if (name.empty()) model.columns.push_back(index + 1);
    }
    for (std::size_t j = 0; j < first_row.size(); ++j)
      model.units.push_back(unit_to_keep(data.columns[features[j]], first_row[j]));
    if (model.columns.size() < features.size()) model.columns.clear();
    if (!model.columns.empty()) model.file_columns = data.columns.size();
    return gathered;
  }

  ColumnIndex weights;
  std::size_t y = 0;
  Indices features;
  Vector first_row;
};

// Stores one block while the next is parsed on another thread. `read` says whether it found rows.
template <class Block, class Read, class View, class Source>
void read_ahead(Block (&blocks)[2], const Source& source, RowSplitter& splitter,
                const TrainOptions& options, Read read, View view) {
  for (std::size_t turn = 0;; ++turn) {
    bool more = false;
    parallel_for(2, options.threads, [&](std::size_t task, std::size_t) {
      if (task == 0) more = read(blocks[(turn + 1) % 2]);
      if (task == 1) splitter.add(view(blocks[turn % 2]));
    });
    stop_if_interrupted();
    if (options.callback && !options.callback({splitter.seen, source.expected_rows()}))
      throw Interrupted();
    if (!more) return;
  }
}

Dataset gather_table(io::RowSource& source, const TrainOptions& options) {
  // Which columns are text shows only once some rows have been read.
  constexpr std::size_t first_rows = 256;
  const std::size_t width = source.width();
  Vector cells(std::min(first_rows * width, numbers_per_block) + width);
  const std::size_t rows_read = source.next(cells);
  ColumnRoles roles(source.description(), options);
  const std::size_t features = roles.features.size();
  RowSplitter splitter(place_of(source.description()), features, false, roles.weights.has_value(),
                       options.memory, options);
  const auto cell = [&](std::size_t row, std::size_t column) {
    return cells[row * width + column];
  };
  const auto pick = [&](std::size_t rows, RowBuffer& block) {
    roles.pick(source.description(), rows, cell, block);
    return rows > 0;
  };
  RowBuffer blocks[2];
  pick(rows_read, blocks[0]);
  cells.resize(std::max(numbers_per_block, width));
  read_ahead(
      blocks, source, splitter, options,
      [&](RowBuffer& block) { return pick(source.next(cells), block); },
      [&](const RowBuffer& block) { return block.view(features); });
  // Choosing again refuses a column whose text began further down.
  ColumnRoles final_roles(source.description(), options);
  final_roles.first_row = std::move(roles.first_row);
  return final_roles.named(splitter.finish(features), source.description());
}

// Where vast indices are nearly all unused, as hashed ones are, only those in use become features.
// Returns the columns that are kept.
Indices keep_columns(Dataset& data) {
  constexpr std::size_t most_always_kept = std::size_t{1} << 20;
  constexpr std::size_t most_for_each_entry = 16;
  const std::size_t width = data.rows.width();
  if (width <= std::max(most_always_kept, most_for_each_entry * data.rows.entries()) ||
      data.rows.entries() == 0)
    return first_places(width);
  Indices used;
  data.rows.for_pages(data.rows.pages(), 1, 1, [&](const Page& page, std::size_t, std::size_t) {
    used.insert(used.end(), page.indices + page.start(0), page.indices + page.start(page.rows));
  });
  used = distinct_values(std::move(used));
  data.rows = data.rows.with_columns(used);
  if (data.held_out) data.held_out = data.held_out->with_columns(used);
  return used;
}

Dataset gather_libsvm(io::Input input, const TrainOptions& options) {
  RowSplitter splitter(input.name() + ": ", 0, true, false, options.memory, options);
  splitter.data.response = "label";
  if (!options.x.empty() || !options.ignore.empty() || !options.weights_column.empty() ||
      !(options.y.empty() || options.y == "1" || options.y == "y" || options.y == "label")) {
    fail("{}a LIBSVM file has no columns to choose: each line's first number is the response",
         splitter.data.place);
  }
  io::LibsvmReader reader(std::move(input));
  io::SparseRows blocks[2];
  read_ahead(
      blocks, reader, splitter, options,
      [&](io::SparseRows& block) { return reader.next(block, numbers_per_block); },
      [](const io::SparseRows& block) {
        return Page{block.labels.size(),  0,
                    block.values.data(),  block.starts.data(),
                    block.indices.data(), block.labels.data()};
      });
  if (reader.highest_index() < 0) fail("{}there are no features", splitter.data.place);
  const std::int32_t first = reader.has_index_zero() ? 0 : 1;
  Dataset data = splitter.finish(reader.highest_index() + 1 - first, first);
  for (const std::size_t column : keep_columns(data))
    data.model.features.push_back(feature_name(first + column));
  return data;
}

}  // namespace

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

Page page_of(const Features& x, In y, In weights) {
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
  // Dense rows are quicker, unless two thirds of them are zeros.
  const bool sparse = rows.sparse() && rows.rows * rows.width > 3 * rows.entries();
  Dataset data{Store(rows)};
  if (copy || options.holdout > 0 || sparse != rows.sparse()) {
    RowSplitter splitter("", rows.width, sparse, rows.weights != nullptr, no_memory_limit, options);
    splitter.add(rows);
    data = splitter.finish(rows.width);
  }
  data.model.features = options.names;
  for (std::size_t j = options.names.size(); j < rows.width; ++j)
    data.model.features.push_back(feature_name(j + 1));
  return data;
}

Dataset gather(const Data& data, const TrainOptions& options) {
  require_equal_lengths(data);
  ColumnRoles roles(data, options);
  const std::size_t features = roles.features.size();
  RowSplitter splitter(place_of(data), features, false, roles.weights.has_value(), no_memory_limit,
                       options);
  const std::size_t step = numbers_per_block / data.columns.size() + 1;
  RowBuffer block;
  for (std::size_t first = 0; first < data.rows(); first += step) {
    const auto cell = [&](std::size_t row, std::size_t column) {
      return data.columns[column].values[first + row];
    };
    roles.pick(data, std::min(step, data.rows() - first), cell, block);
    splitter.add(block.view(features));
  }
  return roles.named(splitter.finish(features), data);
}

Dataset gather(const std::string& path, const TrainOptions& options, const ReadOptions& reading) {
  io::Input input(path);
  if (io::is_libsvm(input)) return gather_libsvm(std::move(input), options);
  return gather_table(*io::open_rows(std::move(input), reading), options);
}

}  // namespace talweg::training
