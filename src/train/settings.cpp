// Checking the options of training, and the response against the loss.
#include "train/settings.hpp"

#include <array>

#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "solve/methods/update_rule.hpp"

namespace talweg {
namespace {

constexpr std::array<std::string_view, 4> train_loss_names = {"squares", "huber", "logistic",
                                                              "poisson"};
constexpr std::array<std::string_view, 6> schedule_names = {"auto",         "constant", "inverse",
                                                            "inverse-sqrt", "cosine",   "adaptive"};

void check_training_method(const TrainOptions& options) {
  if (options.method == Method::newton && training::asks_for_minibatches(options)) {
    fail(
        "newton takes no step, batch size, epochs, schedule or averaging; those are for sgd, "
        "momentum, nesterov and adam");
  }
  if (options.method != Method::automatic && options.method != Method::newton &&
      !has_update_rule(options.method)) {
    fail("train has no method '{}': it has newton, sgd, momentum, nesterov, adam and gd",
         to_string(options.method));
  }
}

}  // namespace

std::string_view to_string(TrainLoss loss) {
  return train_loss_names.at(static_cast<std::size_t>(loss));
}

TrainLoss train_loss_named(std::string_view name) {
  return static_cast<TrainLoss>(
      choice_named(name == "squared" ? "squares" : name, train_loss_names, "train has no loss"));
}

RateSchedule schedule_named(std::string_view name) {
  return static_cast<RateSchedule>(choice_named(name, schedule_names, "train has no schedule"));
}

bool training::asks_for_minibatches(const TrainOptions& options) {
  return options.step || options.batch_size || options.epochs || options.average ||
         options.schedule != RateSchedule::automatic;
}

void training::check_options(const TrainOptions& options) {
  check_ranges(options);
  if (options.loss_scale && options.loss != TrainLoss::huber)
    fail("only the huber loss has a scale");
  check_training_method(options);
}

training::LossShape training::loss_for(Dataset& data, const Survey& survey,
                                       const TrainOptions& options) {
  const bool text = !data.levels.empty();
  LossShape loss{.kind = options.loss.value_or(text ? TrainLoss::logistic : TrainLoss::squares),
                 .scale = options.loss_scale.value_or(1)};
  data.model.loss = loss.kind;
  if (text && loss.kind != TrainLoss::logistic) {
    fail("{}{} holds text such as \"{}\", which only the logistic loss can predict", data.place,
         data.response, data.levels[0]);
  }
  if (loss.kind == TrainLoss::poisson && survey.y_lowest < 0) {
    fail("{}the poisson loss needs counts, but {} goes down to {}", data.place, data.response,
         survey.y_lowest);
  }
  if (loss.kind == TrainLoss::poisson && survey.y_highest == 0)
    fail("{}every count in {} is 0", data.place, data.response);
  if (loss.kind != TrainLoss::logistic) return loss;
  data.model.text_classes = text;
  std::vector<std::string>& classes = data.model.classes;
  for (const double label : survey.labels)
    classes.push_back(text ? data.levels.at(static_cast<std::size_t>(label))
                           : fmt::format("{}", label));
  if (classes.size() == 1)
    fail(
        "{}the logistic loss needs two classes, but the training rows of {} have only one class, "
        "{}{}",
        data.place, data.response, classes[0], data.skipped > 0 ? "; " + why_skipped(data) : "");
  if (classes.size() > 2 && !options.loss) {
    fail("{}{} holds text such as {}; write it as numbers, or as two classes for the logistic loss",
         data.place, data.response, list_in_words(classes));
  }
  if (classes.size() > 2) {
    fail("{}the logistic loss needs two classes, but {} has {}{}", data.place, data.response,
         classes.size() > 3 ? "more, such as " : "three: ", list_in_words(classes));
  }
  const bool swapped = text && classes[1] < classes[0];
  if (swapped) std::swap(classes[0], classes[1]);
  loss.positive = survey.labels[swapped ? 0 : 1];
  return loss;
}

}  // namespace talweg
