// Applying a trained model to new rows.
#include "train/predict.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"
#include "io/csv_writer.hpp"
#include "io/libsvm.hpp"
#include "io/row_source.hpp"
#include "io/units.hpp"
#include "kernel/link_loss.hpp"
#include "train/rows/dataset.hpp"

namespace talweg {
namespace training {
namespace {

constexpr std::size_t numbers_per_prediction = std::size_t{1} << 15;

using Take = std::function<void(std::span<const double>)>;

double mean_for(TrainLoss loss, double score) {
  if (loss == TrainLoss::logistic) return logistic_loss(score, false, false).slope;
  return loss == TrainLoss::poisson ? poisson_loss(score, 0.0, false).curvature : score;
}

// Where each feature is in a table: by name, or by position if the table has no names.
Indices find_features(const TrainedModel& model, const Data& data) {
  std::unordered_map<std::string_view, std::size_t> named;
  for (std::size_t index = 0; index < data.columns.size(); ++index)
    named.emplace(data.columns[index].name, index);
  const bool headless = named.size() == 1 && named.contains("");
  Indices places = first_places(model.coefficients.size());
  if (headless && !model.columns.empty() && data.columns.size() == model.file_columns) {
    for (std::size_t j = 0; j < places.size(); ++j) places[j] = model.columns[j] - 1;
  } else if (headless && data.columns.size() != places.size()) {
    fail("{}it has {} and no header, but the model has {}", place_of(data),
         count_of(data.columns.size(), "column"), count_of(places.size(), "feature"));
  }
  // These are filled in only if some name is not found as it is spelled.
  std::unordered_multimap<std::string, std::size_t> spellings;
  std::unordered_set<std::string_view> own;
  for (std::size_t j = 0; j < places.size() && !headless; ++j) {
    const std::string& name = model.features[j];
    const auto exact = named.find(name);
    if (exact == named.end() && spellings.empty()) {
      for (std::size_t index = 0; index < data.columns.size(); ++index)
        spellings.emplace(lower_case(data.columns[index].name), index);
      own.insert(model.features.begin(), model.features.end());
    }
    ColumnIndex place;
    if (exact != named.end()) {
      place = exact->second;
    } else if (const std::string lower = lower_case(name); spellings.count(lower) == 1) {
      place = spellings.find(lower)->second;
    } else {
      place = column_named(data, name, true);
    }
    if (!place || (exact == named.end() && own.contains(data.columns[*place].name)))
      fail("{}the model needs a column '{}': {}", place_of(data), name,
           describe_columns(data, name));
    places[j] = *place;
  }
  return places;
}

// For rows of which `cell(row, column)` gives the values.
template <class Cell>
std::vector<double> predict_rows(const TrainedModel& model, const Data& data, const Indices& places,
                                 std::size_t rows, Cell cell) {
  std::vector<double> values;
  for (std::size_t j = 0; j < places.size(); ++j) {
    if (!holds_flags(data.columns[places[j]])) require_numbers(data, places[j]);
    if (j >= model.units.size() || model.units[j] == data.columns[places[j]].unit) continue;
    values.resize(rows);
    for (std::size_t row = 0; row < rows; ++row) values[row] = cell(row, places[j]);
    require_unit(data, places[j], values, model.units[j]);
  }
  pick_features(data, places, rows, cell, values);
  return model.predict({values, places.size()});
}

void predict_source(const TrainedModel& model, io::RowSource& source, const Take& take) {
  const Indices places = find_features(model, source.description());
  std::vector<double> cells(std::max(numbers_per_prediction, source.width()));
  const auto cell = [&](std::size_t row, std::size_t column) {
    return cells[row * source.width() + column];
  };
  while (const std::size_t rows = source.next(cells))
    take(predict_rows(model, source.description(), places, rows, cell));
}

void require_names(const TrainedModel& model) {
  if (model.coefficients.empty() || model.features.size() != model.coefficients.size())
    fail("the model needs a name for each of at least one coefficient");
}

// An index that training never saw has the coefficient zero.
void predict_libsvm(const TrainedModel& model, io::Input input, const Take& take) {
  std::vector<double> by_index;
  for (std::size_t j = 0; j < model.features.size(); ++j) {
    const std::string_view name = model.features[j];
    const double index = name.starts_with('x') ? to_number(name.substr(1)).value_or(-1) : -1;
    if (!(index >= 0 && index <= io::highest_libsvm_index)) {
      fail("{} is a LIBSVM file, whose features have only numbers, but the model needs '{}'",
           input.name(), name);
    }
    by_index.resize(std::max(by_index.size(), static_cast<std::size_t>(index) + 1));
    by_index[static_cast<std::size_t>(index)] = model.coefficients[j];
  }
  io::LibsvmReader reader(std::move(input));
  for (io::SparseRows rows; reader.next(rows, numbers_per_prediction);) {
    const Page page{rows.labels.size(), 0, rows.values.data(), rows.starts.data(),
                    rows.indices.data()};
    for (std::size_t row = 0; row < page.rows; ++row) {
      double score = model.intercept;
      page.for_entries(row, [&](std::size_t index, double value) {
        score += index < by_index.size() ? by_index[index] * value : 0;
      });
      rows.labels[row] = mean_for(model.loss, score);
    }
    take(rows.labels);
  }
}

}  // namespace

void predict_blocks(const TrainedModel& model, const std::string& path, const ReadOptions& reading,
                    const Take& take) {
  require_names(model);
  const Take take_unless_stopped = [&](std::span<const double> predictions) {
    if (interrupted()) fail("interrupted before every row was predicted");
    take(predictions);
  };
  io::Input input(path);
  if (io::is_libsvm(input)) return predict_libsvm(model, std::move(input), take_unless_stopped);
  predict_source(model, *io::open_rows(std::move(input), reading, io::EmptyRows::keep),
                 take_unless_stopped);
}

const std::string& class_for(const TrainedModel& model, double probability) {
  return model.classes.at(probability > 0.5 ? 1 : 0);
}

}  // namespace training

std::vector<double> TrainedModel::scores(const Features& x) const {
  const training::Page page = training::page_of(x);
  if (page.width != coefficients.size())
    fail("the model has {}, but the rows have {}", count_of(coefficients.size(), "feature"),
         page.width);
  std::vector<double> scores(page.rows);
  for (std::size_t row = 0; row < page.rows; ++row) {
    double sum = 0;
    page.for_entries(row, [&](std::size_t j, double value) { sum += coefficients[j] * value; });
    scores[row] = sum + intercept;
  }
  return scores;
}

std::vector<double> TrainedModel::predict(const Features& x) const {
  std::vector<double> means = scores(x);
  for (double& value : means) value = training::mean_for(loss, value);
  return means;
}

std::vector<double> TrainedModel::predict_table(const Data& data) const {
  training::require_names(*this);
  const training::Indices places = training::find_features(*this, data);
  for (const std::size_t place : places) {
    if (data.columns[place].values.size() != data.rows()) fail("the columns differ in length");
  }
  const auto cell = [&](std::size_t row, std::size_t column) {
    return data.columns[column].values[row];
  };
  return training::predict_rows(*this, data, places, data.rows(), cell);
}

void predict_file(const TrainedModel& model, const std::string& path, const std::string& out,
                  const ReadOptions& reading) {
  const bool classifies = model.loss == TrainLoss::logistic;
  OutputFile file(out);
  io::CsvWriter writer(file);
  writer.header(classifies ? std::vector<std::string>{"probability", "class"}
                           : std::vector<std::string>{"prediction"});
  training::predict_blocks(model, path, reading, [&](std::span<const double> predictions) {
    for (const double value : predictions) {
      writer.number(value);
      if (classifies) {
        const std::string& label = training::class_for(model, value);
        const std::optional<double> number = std::isnan(value) ? value : to_number(label);
        // A label such as 01 keeps its spelling.
        const bool plain = number && (std::isnan(value) || !model.text_classes ||
                                      fmt::format("{}", *number) == label);
        plain ? writer.number(*number) : writer.text(label);
      }
      writer.end_row();
    }
  });
  writer.commit();
}

}  // namespace talweg
