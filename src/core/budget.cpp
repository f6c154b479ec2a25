// A limit on the evaluations and the time of one run.
#include "core/budget.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace talweg {
namespace {

thread_local Budget* current_budget = nullptr;

}  // namespace

Budget::Scope::Scope(Budget* budget)
    : outer_(std::exchange(current_budget,
                           budget != nullptr && budget->limited() ? budget : nullptr)) {}
Budget::Scope::~Scope() { current_budget = outer_; }

Budget::Budget(Budget& whole) : counts_calls(whole.counts_calls), whole_(&whole) {
  if (whole.evaluations_)
    evaluations_ =
        (*whole.evaluations_ - std::min<std::size_t>(whole.spent_, *whole.evaluations_)) / 2;
  const std::chrono::duration<double> taken = begun_ - whole.begun_;
  if (whole.seconds_) seconds_ = (*whole.seconds_ - taken.count()) / 2;
}

Budget* Budget::current() { return current_budget; }

bool Budget::spend() {
  if (spent_ >= evaluations_.value_or(SIZE_MAX)) ran_out_ = true;
  if (spent_ > 0 && runs_out()) return false;
  ++spent_;
  return whole_ == nullptr || whole_->spend();
}

bool Budget::runs_out() {
  if (ran_out_ || !seconds_) return ran_out_;
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun_;
  if (taken.count() >= *seconds_) ran_out_ = true;
  return ran_out_;
}

void Budget::conclude(Result& result) const {
  if (!ran_out_) return;
  result.status = Status::iteration_limit;
  result.message = fmt::format("The limit on {} came first. These are the best values so far.",
                               spent_ >= evaluations_.value_or(SIZE_MAX) ? "evaluations" : "time");
}

}  // namespace talweg
