// Fitting a batch that lies in files.
#include "batch/files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "batch/fitter.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "io/npy.hpp"
#include "io/read_grouped.hpp"
#include "io/row_source.hpp"
#include "problem/curve/definition.hpp"

namespace talweg::batch {
namespace {

using Shape = std::vector<std::size_t>;

std::size_t product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

std::string shape_text(const Shape& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// An array's numbers in order, a part at a time.
class ArrayFile {
 public:
  ArrayFile(io::Input input, const ReadOptions& options) : name_(input.name()) {
    if (io::is_npy(input)) {
      shape_ = reader_.emplace(std::move(input), options.missing).header().shape;
      return;
    }
    Table table = io::open_rows(std::move(input), options)->collect();
    if (table.columns.size() != 1 || !table.columns[0].levels.empty())
      fail("{}: this must be an .npy array, or one column of numbers", name_);
    values_ = std::move(table.columns[0].values);
    shape_ = {values_.size()};
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// The numbers last until the next call.
  Numbers next(std::size_t count) {
    if (!reader_) return Numbers(values_).part(std::exchange(used_, used_ + count), count);
    // It grows with what has arrived, since a pipe may not hold what its header claims.
    for (std::size_t done = 0; done < count;) {
      const std::size_t end =
          std::min(count, std::max({values_.size(), 2 * done, std::size_t{1} << 22}));
      values_.resize(std::max(values_.size(), end));
      reader_->read(std::span(values_).subspan(done, end - done));
      done = end;
    }
    return Numbers(values_).part(0, count);
  }

 private:
  std::string name_;
  Shape shape_;
  std::optional<io::NpyReader> reader_;
  std::vector<double> values_;
  std::size_t used_ = 0;
};

// The batch's arrays, and where each goes in the data of a part.
class Parts {
 public:
  Parts(BatchData data, Shape fits, Shape curve, const Files& files)
      : data_(std::move(data)), fits_(std::move(fits)), curve_(std::move(curve)) {
    data_.points = product(curve_);
    // No later entry may move an earlier one.
    data_.columns.reserve(data_.columns.size() + files.columns.size() + 2);
    data_.starts.reserve(files.starts.size());
    data_.fix.reserve(files.fix.size());
    for (const auto& [name, path] : files.columns) add_points(path, column(name));
    for (const auto& [name, path] : files.starts)
      add_fits(open(path), data_.starts.emplace_back(NamedNumbers{name}).values);
    for (const auto& [name, path] : files.fix)
      add_fits(open(path), data_.fix.emplace_back(NamedNumbers{name}).values);
    if (!files.mask.empty()) add_mask(open(files.mask));
  }

  [[nodiscard]] BatchData& data() { return data_; }

  Numbers& column(const std::string& name) {
    const auto found = std::ranges::find(data_.columns, name, &NamedNumbers::name);
    return (found != data_.columns.end() ? *found : data_.columns.emplace_back(NamedNumbers{name}))
        .values;
  }

  void add_points(const std::string& path, Numbers& into) { add_points(open(path), into); }

  void add_points(ArrayFile& file, Numbers& into) {
    if (is_curve(file.shape())) {
      into = file.next(data_.points);
    } else if (file.shape() == joined(fits_, curve_)) {
      streams_.push_back({&file, &into, data_.points});
    } else {
      fail("{}: its shape is {}, but a curve's is {} and that of all the data is {}", file.name(),
           shape_text(file.shape()), shape_text(curve_), shape_text(joined(fits_, curve_)));
    }
  }

  /// Point k has `value(k)`.
  template <class Value>
  void add_computed(Numbers& into, Value value) {
    std::vector<double>& values = computed_.emplace_back(data_.points);
    for (std::size_t point = 0; point < values.size(); ++point) values[point] = value(point);
    into = values;
  }

  BatchResult fit(const Model& model, const FitOptions& options, const BatchOptions& batch,
                  std::size_t fits_in_part) {
    const std::size_t total = product(fits_);
    std::optional<Fitter> fitter;
    for (std::size_t first = 0; !fitter || (first < total && !interrupted());
         first += fits_in_part) {
      const std::size_t count = std::min(fits_in_part, total - first);
      for (const Stream& stream : streams_) *stream.into = stream.file->next(count * stream.each);
      if (!fitter) {
        static_cast<void>(count_fits(data_));
        fitter.emplace(model, data_, total, options, batch);
      }
      fitter->fit(data_);
    }
    BatchResult result = fitter->finish();
    if (!fits_.empty()) result.shape = fits_;
    return result;
  }

  [[nodiscard]] std::size_t streams() const { return streams_.size(); }

 private:
  struct Stream {
    ArrayFile* file;
    Numbers* into;
    /// The numbers for each fit.
    std::size_t each;
  };

  ArrayFile& open(const std::string& path) {
    return files_.emplace_back(io::Input(path), ReadOptions());
  }

  [[nodiscard]] bool is_curve(const Shape& shape) const {
    return shape == curve_ || shape == Shape{data_.points};
  }
  [[nodiscard]] bool is_map(const Shape& shape) const {
    return shape == fits_ || shape == joined(fits_, {1}) || shape == Shape{product(fits_)};
  }

  void add_fits(ArrayFile& file, Numbers& into) {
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
    if (is_map(file.shape())) return add_fits(file, data_.skip);
    if (!data_.mask.empty())
      fail("{}: curves of unequal lengths can be masked only whole", file.name());
    add_points(file, data_.mask);
  }

  BatchData data_;
  Shape fits_;
  Shape curve_;
  std::deque<ArrayFile> files_;
  std::deque<std::vector<double>> computed_;
  std::vector<Stream> streams_;
};

bool is_image_model(const Model& model, const Files& files, const FitOptions& options) {
  const ModelDefinition& definition = *model.definition();
  const auto uses = [&](std::string_view name) {
    return std::ranges::any_of(
        leaves_used(definition.graph, {&definition.sides.right, 1}, Op::symbol),
        [&](std::size_t index) { return definition.graph.symbols()[index].name == name; });
  };
  return uses("x") && uses("y") && std::ranges::count(files.columns, "y", &NamedFile::name) == 0 &&
         std::ranges::count(options.start.named, "y", &NamedValue::name) == 0;
}

// As in FIRST:LAST.
bool is_span(const std::string& choice) {
  const std::vector<std::string> ends = split(choice, ':');
  return ends.size() == 2 && to_number(ends[0]) && to_number(ends[1]);
}

bool has_file_of_x(const Files& files) {
  return std::ranges::count(files.columns, "x", &NamedFile::name) > 0;
}

// Returns what x is, in words.
std::string add_axes(const std::string& choice, const Shape& curve, Parts& parts) {
  const std::size_t width = curve.back();
  const std::vector<std::string> ends = split(choice, ':');
  const bool spaced = is_span(choice);
  Numbers& x = parts.column("x");
  if (curve.size() == 2) {
    parts.add_computed(parts.column("y"), [&](std::size_t point) { return point / width; });
  }
  if (!choice.empty() && !spaced) {
    parts.add_points(choice, x);
    return "x from " + choice;
  }
  const double first = spaced ? *to_number(ends[0]) : 0;
  const double step = spaced ? (*to_number(ends[1]) - first) /
                                   static_cast<double>(std::max<std::size_t>(width - 1, 1))
                             : 1;
  parts.add_computed(
      x, [&](std::size_t point) { return first + step * static_cast<double>(point % width); });
  return spaced ? fmt::format("x from {} to {}", ends[0], ends[1]) : "x counting from 0";
}

BatchResult fit_array(const Model& model, io::Input input, const Files& files, FitOptions options,
                      const BatchOptions& batch) {
  constexpr std::size_t numbers_in_part = 1 << 22;
  ArrayFile array(std::move(input), files.read);
  const bool image = is_image_model(model, files, options);
  const auto axes = std::ptrdiff_t{image ? 2 : 1};
  const Shape& shape = array.shape();
  if (std::ssize(shape) < axes || product(shape) == 0)
    fail("{}: an array of shape {} holds no {}", array.name(), shape_text(shape),
         image ? "images" : "curves");
  if (!options.y.empty() || !options.by.empty() || files.layout > Layout::rows)
    fail("{}: an array's last axis is the curve; --y, --by and --layout are for text",
         array.name());
  const Shape curve(shape.end() - axes, shape.end());
  Parts parts({}, {shape.begin(), shape.end() - axes}, curve, files);
  parts.add_points(array, parts.data().response);
  std::string description = image ? "an image in the last two axes, with y counting from 0 and "
                                  : "a curve in the last axis, with ";
  const std::string x = std::exchange(options.x, {});
  description += has_file_of_x(files) ? "x from its file" : add_axes(x, curve, parts);
  for (const auto& [choice, into] : {std::pair{&options.sigma, &parts.data().sigma},
                                     std::pair{&options.weights, &parts.data().weights}}) {
    if (choice->name.empty() || choice->name == "none") continue;
    if (const std::optional<double> number = to_number(choice->name)) {
      parts.add_computed(*into, [&](std::size_t) { return *number; });
    } else {
      parts.add_points(choice->name, *into);
    }
    *choice = {};
  }
  const std::size_t numbers = numbers_in_part * (batch.device == Device::cuda ? 4 : 2);
  const std::size_t each = parts.data().points * std::max<std::size_t>(parts.streams(), 1);
  BatchResult result = parts.fit(model, options, batch, std::max<std::size_t>(numbers / each, 2));
  result.source = fmt::format("{}: {}", array.name(), description);
  return result;
}

// The options that choose among the table's columns are used up.
Arranged read_curves(const Model& model, io::Input input, const Files& files, bool x_elsewhere,
                     FitOptions& options) {
  // A name with a map of its own is a parameter, whatever column it may match.
  FitOptions declaring = options;
  for (const auto* maps : {&files.starts, &files.fix}) {
    for (const NamedFile& map : *maps) declaring.bounds.push_back({map.name});
  }
  const std::size_t bounds = options.bounds.size();
  Arranged found;
  const auto arrange_table = [&](const Table& table) {
    options = declaring;
    found = arrange(table, model, files.layout, x_elsewhere, options);
    return found.doubtful_keys;
  };
  const Table table = read_grouped(std::move(input), files.read, arrange_table);
  const auto became_text = [&](std::size_t key) { return !table.columns[key].levels.empty(); };
  if (std::ranges::any_of(found.doubtful_keys, became_text)) arrange_table(table);
  options.bounds.resize(bounds);
  return found;
}

BatchResult fit_table(const Model& model, io::Input input, const Files& files, FitOptions options,
                      const BatchOptions& batch) {
  const auto take_file = [](std::string& choice) {
    return choice.ends_with(".npy") ? std::exchange(choice, {}) : std::string();
  };
  const std::string x = is_span(options.x) ? std::exchange(options.x, {}) : take_file(options.x);
  const std::string sigma = take_file(options.sigma.name);
  const std::string weights = take_file(options.weights.name);
  const std::string name = input.name();
  Arranged arranged =
      read_curves(model, std::move(input), files, !x.empty() || has_file_of_x(files), options);

  const std::size_t fits = arranged.response.size() / arranged.points;
  Parts parts(arranged.data(), {fits}, {arranged.points}, files);
  if (!x.empty()) arranged.axis = add_axes(x, {arranged.points}, parts);
  if (has_file_of_x(files)) arranged.axis = "x from its file";
  if (!sigma.empty()) parts.add_points(sigma, parts.data().sigma);
  if (!weights.empty()) parts.add_points(weights, parts.data().weights);
  BatchResult result = parts.fit(model, options, batch, fits);
  result.keys = std::move(arranged.keys);
  result.source = fmt::format("{}: {}; {}", name, arranged.layout, arranged.axis);
  if (arranged.unread_rows > 0) {
    result.warnings.push_back({"rows_skipped",
                               {},
                               fmt::format("Left out {} of the file that could not be read.",
                                           count_of(arranged.unread_rows, "row"))});
  }
  return result;
}

}  // namespace

BatchResult fit_files(const Model& model, const Files& files, FitOptions options,
                      const BatchOptions& batch) {
  if (has_file_of_x(files) && !options.x.empty()) fail("x is given twice, by --x and by --column");
  io::Input input(files.path);
  const auto fit = io::is_npy(input) ? fit_array : fit_table;
  return fit(model, std::move(input), files, std::move(options), batch);
}

}  // namespace talweg::batch
