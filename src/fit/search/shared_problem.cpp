// Several fits of one model, set up as one problem.
#include "fit/search/shared_problem.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "fit/search/robust.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"

namespace talweg {
namespace {

std::vector<std::string> parameter_names(const PreparedModel& prepared) {
  std::vector<std::string> names;
  names.reserve(prepared.parameters.size());
  for (const PreparedParameter& parameter : prepared.parameters) names.push_back(parameter.name);
  return names;
}

std::vector<char> shared_slots(const PreparedModel& prepared, const FitOptions& options) {
  std::vector<char> shared(prepared.free_count);
  for (const std::string& name : options.share) {
    const PreparedParameter* parameter = prepared.find(name);
    if (parameter == nullptr) {
      const std::vector<std::string> names = parameter_names(prepared);
      fail("'{}' cannot be shared: the model's parameters are {}{}", name, list_in_words(names),
           suggestion(name, names));
    }
    if (parameter->role == Role::tied) fail("'{}' is tied, so share what it is tied to", name);
    if (parameter->role == Role::fixed) fail("'{}' is fixed, so every group has it already", name);
    if (std::exchange(shared[parameter->slot], 1) != 0) fail("'{}' is shared twice", name);
  }
  return shared;
}

// Holds no evaluator between calls, so that the memory of one serves all parts and stays in cache.
class PassingResiduals final : public squares::Residuals {
 public:
  explicit PassingResiduals(const FitProblem& part) : part_(part) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    return make_residuals(part_)->fold(point, kind, triangle);
  }
  [[nodiscard]] double resolution() const override { return make_residuals(part_)->resolution(); }

 private:
  const FitProblem& part_;
};

}  // namespace

std::vector<double> SharedProblem::given_start() const {
  const blocks::Layout layout(parts.size(), shared);
  std::vector<double> start(layout.size());
  for (std::size_t k = 0; k < parts.size(); ++k) layout.set_part(parts[k].start(), k, start);
  return start;
}

FitProblem SharedProblem::given_shared(std::size_t part) const {
  const auto own = held_forms.find(part);
  FitProblem given = view_of(own != held_forms.end() ? own->second : held_forms.at(0));
  const FitProblem& free = parts[part];
  if (own == held_forms.end()) given.rows.columns = free.rows.columns;
  given.rows.columns[given.prepared->response_column] = free.response().data();
  given.rows.count = free.rows.count;
  given.set_loss_scale(free.loss_scale());
  given.data_squared = free.data_squared;
  given.data_spread = free.data_spread;
  given.threads = free.threads;
  return given;
}

void SharedProblem::set_scale(double scale) {
  for (FitProblem& part : parts) part.set_loss_scale(scale);
}

SharedProblem set_up_shared(const Model& model, std::span<const Group> groups,
                            const FitOptions& options, bool bring_in_far_rows) {
  SharedProblem problem;
  problem.parts.reserve(groups.size());
  for (const Group& group : groups) {
    FitProblem& part = problem.parts.emplace_back(set_up(model, group.data, group.own(options)));
    problem.far_rows.push_back(bring_in_far_rows ? FarRows(part) : FarRows());
    if (is_robust(options.loss)) discount_outliers(part);
    if (part.prepared == problem.parts[0].prepared) continue;
    const std::vector<std::string> names = parameter_names(*part.prepared);
    if (names != parameter_names(*problem.parts[0].prepared)) {
      fail(
          "the model's parameters are {} for {}, but {} for {}; do their columns have the same "
          "names?",
          list_in_words(parameter_names(*problem.parts[0].prepared)), groups[0].name,
          list_in_words(names), group.name);
    }
    if (part.noise().is_absolute() != problem.parts[0].noise().is_absolute())
      fail("only one of {} and {} has a column of errors; set sigma to none", groups[0].name,
           group.name);
  }
  const FitProblem& first = problem.parts[0];
  problem.shared = shared_slots(*first.prepared, options);

  FitOptions fixed = options;
  for (const std::string& name : options.share) {
    const std::size_t slot = first.prepared->find(name)->slot;
    fixed.fix.push_back({name, std::clamp(0.0, first.lower[slot], first.upper[slot])});
  }
  for (std::size_t k = 0; k < groups.size(); ++k) {
    if (k == 0 || problem.parts[k].prepared != first.prepared)
      problem.held_forms.emplace(k, set_up(model, groups[k].data, groups[k].own(fixed)));
  }

  std::size_t rows = 0;
  for (const FitProblem& part : problem.parts) rows += part.rows.count;
  if (groups.size() >= worker_count(options.threads) && rows > 2000 && !first.prepared->callback) {
    problem.threads = options.threads;
    for (FitProblem& part : problem.parts) part.threads = 1;
  }
  return problem;
}

PosedJointly::PosedJointly(std::span<const FitProblem> parts, std::span<const char> shared,
                           int threads)
    : layout(parts.size(), shared), threads_(threads) {
  constexpr std::size_t most_kept = 100;
  posed_.reserve(parts.size());
  for (const FitProblem& part : parts) {
    const bool keeps = parts.size() <= most_kept || part.prepared->callback;
    posed_.push_back(part.with(*residuals_.emplace_back(
        keeps ? make_residuals(part) : std::make_unique<PassingResiduals>(part))));
  }
}

}  // namespace talweg
