// Fitting a batch that lies in files.
#include "batch/files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <utility>

#include "batch/fitter.hpp"
#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "io/array.hpp"
#include "io/row_source.hpp"
#include "io/tiff.hpp"
#include "problem/binding/axes.hpp"
#include "problem/binding/rows.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/prepared.hpp"

namespace talweg::batch {
namespace {

// A part is 64 MB of doubles, or twice that for a GPU.
constexpr std::size_t numbers_in_part = 1 << 23;

std::string shape_text(const Shape& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// An array's numbers in order, a part at a time.
class ArrayFile {
 public:
  ArrayFile(io::Input input, const ReadOptions& options) : name_(input.name()) {
    if (io::is_array(input)) {
      shape_ = reader_.emplace(std::move(input), options.missing).layout().shape;
      reader_->verify_size();
      return;
    }
    Table table = io::open_rows(std::move(input), options)->collect();
    if (table.columns.size() != 1 || !table.columns[0].levels.empty())
      fail("{}: this must be an .npy array, a TIFF image, or one column of numbers", name_);
    values_ = std::move(table.columns[0].values);
    shape_ = {values_.size()};
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  // These two are for an array, not a column.
  [[nodiscard]] std::optional<int> curve_axis() const { return reader_->layout().curve_axis; }
  void move_last(std::size_t axis) {
    reader_->move_last(axis);
    std::rotate(shape_.begin() + axis, shape_.begin() + axis + 1, shape_.end());
  }

  /// The numbers last until the next call.
  Numbers next(std::size_t count) {
    if (!reader_) return Numbers(values_).part(std::exchange(used_, used_ + count), count);
    values_.resize(std::max(values_.size(), count));
    reader_->read(std::span(values_).first(count));
    return Numbers(values_).part(0, count);
  }

 private:
  std::string name_;
  Shape shape_;
  std::optional<io::ArrayReader> reader_;
  std::vector<double> values_;
  std::size_t used_ = 0;
};

bool has_column(const Files& files, std::string_view name) {
  return std::ranges::count(files.columns, name, &NamedFile::name) > 0;
}

bool is_image_model(const Model& model, const Files& files, const FitOptions& options) {
  const ModelDefinition& definition = *model.definition();
  const auto uses = [&](std::string_view name) {
    return std::ranges::any_of(
        leaves_used(definition.graph, {&definition.sides.right, 1}, Op::symbol),
        [&](std::size_t index) { return definition.graph.symbols()[index].name == name; });
  };
  return uses("x") && uses("y") && !has_column(files, "y") &&
         std::ranges::count(options.start.named, "y", &NamedValue::name) == 0;
}

bool names_an_array(std::string_view choice) {
  return choice.ends_with(".npy") || io::has_tiff_ending(choice);
}

// As in FIRST:LAST.
bool is_span(const std::string& choice) {
  const std::vector<std::string> ends = split(choice, ':');
  return ends.size() == 2 && to_number(ends[0]) && to_number(ends[1]);
}

// Whether a choice of errors is to be computed, and is not read from a column or a file.
bool is_formula(const std::string& choice) {
  std::error_code unreachable;
  if (is_whole_number(choice) || std::filesystem::exists(choice, unreachable)) return false;
  try {
    Graph graph;
    const NodeId root = parse_expression(graph, choice);
    return graph[root].op != Op::symbol || choice == "fit";
  } catch (const InputError&) {
    return false;
  }
}

// The trials of a binomial fit are its weights.
std::string& weights_of(FitOptions& options) {
  return (options.loss == Loss::binomial ? options.trials : options.weights).name;
}

// What the reader of a table needs to know of the model and the options.
io::CurveRequest request_for(const Model& model, const Files& files, FitOptions options) {
  const ModelDefinition& definition = *model.definition();
  const bool computes_sigma = is_formula(options.sigma.name);
  const bool computes_weights = is_formula(weights_of(options));
  io::CurveRequest request = {
      .layout = files.layout,
      .by = std::exchange(options.by, {}),
      .chosen = {options.x, options.y,
                 computes_sigma || computes_weights ? "none" : options.sigma.name,
                 computes_weights ? "" : weights_of(options)},
      .counts = is_counting(options.loss),
      .names_response = definition.sides.left.has_value(),
      .where = options.where};
  for (const Symbol& symbol : definition.graph.symbols()) request.names.push_back(symbol.name);
  // A name with a map of its own is a parameter, whatever column it may match.
  for (const auto* maps : {&files.starts, &files.fix}) {
    for (const NamedFile& map : *maps) options.bounds.push_back({map.name});
  }
  request.columns_read = [=, &model](const Data& data, const io::ColumnChoices& chosen) mutable {
    options.x = chosen.x;
    options.y = chosen.y;
    if (!computes_sigma) options.sigma = chosen.sigma;
    if (!computes_weights) weights_of(options) = chosen.weights;
    const std::shared_ptr<const PreparedModel> bound = prepare(model, data, options);
    const auto unless_computed = [&](ColumnIndex column) {
      return column < data.columns.size() ? column : ColumnIndex();
    };
    io::ColumnsRead read = {bound->axes,
                            unless_computed(bound->noise.sigma),
                            unless_computed(bound->noise.weights),
                            {},
                            bound->needed_columns};
    for (const auto& [name, column] : bound->predictors) read.predictors.emplace_back(name, column);
    read.all.insert(read.all.end(), bound->other_columns.begin(), bound->other_columns.end());
    // Under this name it is found again, without a dy beside it.
    if (bound->noise.sigma_x && !options.sigma_x.given())
      read.predictors.emplace_back("sigma_x", *bound->noise.sigma_x);
    return read;
  };
  request.rows_wanted = [where = options.where](const Data& data, Axes axes) {
    const Rows rows = select_rows(data, {.axes = axes, .where = where});
    std::vector<std::size_t> numbers(rows.count);
    for (std::size_t row = 0; row < rows.count; ++row) numbers[row] = rows.number_of(row);
    return numbers;
  };
  return request;
}

// Opens the files of a batch, and keeps a BatchData that looks at the present part of each.
class FileBatch {
 public:
  FileBatch(const Model& model, const Files& files, FitOptions options, std::optional<int> axis)
      : model_(model), files_(files), options_(std::move(options)) {
    io::Input input(files.path);
    name_ = input.name();
    const bool is_array = io::is_array(input);
    if (axis && !is_array)
      fail("{} is a table, so it has no --axis; say where its curves lie with --layout", name_);
    const auto take_unless_column = [&](std::string& choice) {
      const bool is_column = choice == "none" || (!is_array && !names_an_array(choice));
      return is_column ? std::string() : std::exchange(choice, {});
    };
    const std::string x =
        is_span(options_.x) ? std::exchange(options_.x, {}) : take_unless_column(options_.x);
    const auto take_unless_formula = [&](std::string& choice) {
      if (!is_formula(choice)) return take_unless_column(choice);
      return to_number(choice) ? std::exchange(choice, {}) : std::string();
    };
    const std::string sigma = take_unless_formula(options_.sigma.name);
    const std::string weights = take_unless_formula(weights_of(options_));
    if (to_number(sigma + weights) && !options_.sigma.given()) options_.sigma = "none";
    if (is_array) {
      open_array(std::move(input), axis);
    } else {
      read_table(std::move(input), !x.empty() || has_column(files, "x"));
    }
    add_side_files();
    if (has_column(files, "x")) {
      axis_ = "x from its file";
    } else if (is_array || !x.empty()) {
      add_axes(x);
    }
    add_errors(sigma, data_.sigma);
    add_errors(weights, data_.weights);
  }

  BatchResult fit(const BatchOptions& batch) {
    std::size_t left = product(fits_);
    const std::size_t numbers = numbers_in_part * (batch.device == Device::cuda ? 2 : 1);
    const std::size_t most =
        table_.response.empty() ? std::max<std::size_t>(numbers / data_.points / streams_.size(), 2)
                                : left;
    const auto next_part = [&]() -> const BatchData& {
      const std::size_t count = std::min(most, left);
      for (const Stream& stream : streams_) *stream.into = stream.file->next(count * stream.each);
      left -= count;
      return data_;
    };
    BatchResult result = fit_parts(model_, fits_, next_part, options_, batch);
    result.source = fmt::format("{}: {} {}", name_, layout_, axis_);
    result.keys = std::move(table_.keys);
    if (table_.encoding) result.warnings.push_back(*table_.encoding);
    if (table_.unread_rows == 0) return result;
    const std::string rows = count_of(table_.unread_rows, "row");
    result.warnings.push_back(
        {"rows_skipped", {}, fmt::format("Left out {} of the file that could not be read.", rows)});
    return result;
  }

 private:
  struct Stream {
    ArrayFile* file;
    Numbers* into;
    // The numbers for each fit.
    std::size_t each;
  };

  void open_array(io::Input input, std::optional<int> axis) {
    ArrayFile& array = opened_.emplace_back(std::move(input), files_.read);
    const bool image = is_image_model(model_, files_, options_);
    const auto axes = std::ptrdiff_t{image ? 2 : 1};
    const Shape& shape = array.shape();
    if (std::ssize(shape) < axes || product(shape) == 0)
      fail("{}: an array of shape {} holds no {}", array.name(), shape_text(shape),
           image ? "images" : "curves");
    if (!options_.y.empty() || !options_.by.empty() || files_.layout > io::CurveLayout::rows)
      fail("{}: --y, --by and --layout are for tables; an array takes --axis", array.name());
    if (image && axis)
      fail("{}: a model in x and y takes the last two axes as an image, and no --axis", name_);
    layout_ = image ? "an image in the last two axes, with y counting from 0 and"
                    : "a curve in the last axis, with";
    if (!image) move_curves_last(array, axis ? axis : array.curve_axis());
    fits_.assign(shape.begin(), shape.end() - axes);
    curve_.assign(shape.end() - axes, shape.end());
    data_.points = product(curve_);
    streams_.push_back({&array, &data_.response, data_.points});
  }

  void move_curves_last(ArrayFile& array, std::optional<int> axis) {
    if (!axis) {
      fail("{} has the shape {}; say with --axis along which axis the curves run, from 0", name_,
           shape_text(array.shape()));
    }
    curve_axis_ = io::axis_among(*axis, array.shape().size());
    if (curve_axis_ + 1 == array.shape().size()) return;
    shape_in_file_ = array.shape();
    array.move_last(curve_axis_);
    layout_ =
        fmt::format("a curve along axis {} of {}, with", curve_axis_, shape_text(shape_in_file_));
  }

  void read_table(io::Input input, bool x_elsewhere) {
    io::CurveRequest request = request_for(model_, files_, options_);
    request.x_elsewhere = x_elsewhere;
    table_ = io::read_curves(std::move(input), files_.read, request);
    data_ = {.points = table_.points,
             .response = table_.response,
             .sigma = table_.sigma,
             .weights = table_.weights,
             .mask = table_.mask};
    for (const Column& column : table_.predictors)
      data_.columns.push_back({column.name, column.values});
    fits_ = {table_.response.size() / table_.points};
    curve_ = {table_.points};
    layout_ = table_.layout + ";";
    axis_ = table_.axis;
    // The options that chose among the table's columns are used up.
    options_.x = table_.predictors.empty() ? "" : table_.predictors[0].name;
    options_.y = options_.by = "";
    if (!table_.weights.empty() || !is_formula(weights_of(options_))) weights_of(options_) = "";
    if (!table_.sigma.empty() || !is_formula(options_.sigma.name)) options_.sigma = "none";
    options_.where = table_.where;
  }

  // The streams point into these lists, so no entry may move an earlier one.
  void add_side_files() {
    data_.columns.reserve(data_.columns.size() + files_.columns.size() + 2);
    data_.starts.reserve(files_.starts.size());
    data_.fix.reserve(files_.fix.size());
    for (const auto& [name, path] : files_.columns) add_points(open(path), column(name));
    for (const auto& [name, path] : files_.starts)
      add_map(open(path), data_.starts.emplace_back(NamedNumbers{name}).values);
    for (const auto& [name, path] : files_.fix)
      add_map(open(path), data_.fix.emplace_back(NamedNumbers{name}).values);
    if (!files_.mask.empty()) add_mask(open(files_.mask));
  }

  void add_axes(const std::string& choice) {
    const std::size_t width = curve_.back();
    Numbers& x = column("x");
    if (curve_.size() == 2)
      add_computed(column("y"), [&](std::size_t point) { return point / width; });
    if (!choice.empty() && !is_span(choice)) {
      axis_ = "x from " + choice;
      return add_points(open(choice), x);
    }
    const std::vector<std::string> ends = split(choice, ':');
    const auto steps = static_cast<double>(std::max<std::size_t>(width - 1, 1));
    const double first = choice.empty() ? 0 : *to_number(ends[0]);
    const double step = choice.empty() ? 1 : (*to_number(ends[1]) - first) / steps;
    add_computed(
        x, [&](std::size_t point) { return first + step * static_cast<double>(point % width); });
    axis_ = choice.empty() ? "x counting from 0" : fmt::format("x from {} to {}", ends[0], ends[1]);
  }

  void add_errors(const std::string& choice, Numbers& into) {
    if (const std::optional<double> number = to_number(choice)) {
      add_computed(into, [&](std::size_t) { return *number; });
    } else if (!choice.empty()) {
      add_points(open(choice), into);
    }
  }

  Numbers& column(const std::string& name) {
    const auto found = std::ranges::find(data_.columns, name, &NamedNumbers::name);
    return (found != data_.columns.end() ? *found : data_.columns.emplace_back(NamedNumbers{name}))
        .values;
  }

  void add_points(ArrayFile& file, Numbers& into) {
    if (!shape_in_file_.empty() && file.shape() == shape_in_file_) file.move_last(curve_axis_);
    if (is_curve(file.shape())) {
      into = file.next(data_.points);
    } else if (file.shape() == joined(fits_, curve_)) {
      streams_.push_back({&file, &into, data_.points});
    } else {
      const Shape whole = shape_in_file_.empty() ? joined(fits_, curve_) : shape_in_file_;
      const auto axis =
          file.shape().size() == 1 ? std::ranges::find(whole, file.shape()[0]) : whole.end();
      fail("{}: its shape is {}, but a curve's is {} and that of all the data is {}{}", file.name(),
           shape_text(file.shape()), shape_text(curve_), shape_text(whole),
           axis == whole.end() ? ""
                               : fmt::format("; if the curves run along axis {0}, give --axis {0}",
                                             axis - whole.begin()));
    }
  }

  // Point k has `value(k)`.
  template <class Value>
  void add_computed(Numbers& into, Value value) {
    std::vector<double>& values = computed_.emplace_back(data_.points);
    for (std::size_t point = 0; point < values.size(); ++point) values[point] = value(point);
    into = values;
  }

  ArrayFile& open(const std::string& path) {
    return opened_.emplace_back(io::Input(path), ReadOptions());
  }

  [[nodiscard]] bool is_curve(const Shape& shape) const {
    return shape == curve_ || shape == Shape{data_.points};
  }
  [[nodiscard]] bool is_map(const Shape& shape) const {
    return shape == fits_ || shape == joined(fits_, {1}) || shape == Shape{product(fits_)};
  }

  void add_map(ArrayFile& file, Numbers& into) {
    if (!is_map(file.shape())) {
      fail("{}: its shape is {}, but that of the fits is {}", file.name(), shape_text(file.shape()),
           shape_text(fits_));
    }
    streams_.push_back({&file, &into, 1});
  }

  void add_mask(ArrayFile& file) {
    if (is_map(file.shape()) && is_curve(file.shape())) {
      fail(
          "{}: this could mask points or fits; give it the shape {} for fits, or that of all the "
          "data",
          file.name(), shape_text(joined(fits_, {1})));
    }
    if (is_map(file.shape())) return add_map(file, data_.skip);
    if (!data_.mask.empty())
      fail("{}: curves of unequal lengths can be masked only whole", file.name());
    add_points(file, data_.mask);
  }

  const Model& model_;
  const Files& files_;
  FitOptions options_;
  std::string name_;
  // In words: how the curves lie, and where x is.
  std::string layout_;
  std::string axis_;
  // Empty for an array.
  io::Curves table_;
  BatchData data_;
  Shape fits_;
  Shape curve_;
  // Of an array whose curves do not run along its last axis; otherwise empty.
  Shape shape_in_file_;
  std::size_t curve_axis_ = 0;
  std::deque<ArrayFile> opened_;
  std::deque<std::vector<double>> computed_;
  std::vector<Stream> streams_;
};

}  // namespace

io::CurveLayout layout_named(std::string_view name) {
  if (name.empty()) return io::CurveLayout::automatic;
  constexpr std::array<std::string_view, 3> names = {"rows", "columns", "points"};
  return static_cast<io::CurveLayout>(1 + choice_named(name, names, "there is no layout"));
}

BatchResult fit_files(const Model& model, const Files& files, FitOptions options,
                      const BatchOptions& batch) {
  if (has_column(files, "x") && !options.x.empty())
    fail("x is given twice, by --x and by --column");
  return FileBatch(model, files, std::move(options), batch.axis).fit(batch);
}

}  // namespace talweg::batch

talweg::BatchResult talweg::fit_batch(const Model& model, const std::string& path,
                                      const FitOptions& options, const BatchOptions& batch,
                                      const ReadOptions& reading) {
  if (options.sigma.values || options.weights.values)
    fail("for a batch in a file, sigma and the weights are a column, a file or a number as text");
  return batch::fit_files(model, {.path = path, .read = reading}, options, batch);
}
