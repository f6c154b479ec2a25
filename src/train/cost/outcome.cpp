// Reporting on a training run as it goes.
#include "train/cost/outcome.hpp"

#include "train/rows/passes.hpp"

namespace talweg::training {

void Monitor::use_loss(const LossShape& loss) {
  if (held_out_ != nullptr) held_out_->loss = loss;
}

void Monitor::record(In point, double value, double rate) {
  const double held_out = held_out_ != nullptr
                              ? held_out_->evaluate(held_out_->all, point, Detail::value).means.loss
                              : unknown;
  history.push_back({history.size(), value, held_out, rate});
  if (options_.callback && !options_.callback({rows_, rows_, history.back()})) throw Interrupted();
}

}  // namespace talweg::training
