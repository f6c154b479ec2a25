// List scheduling of a loop's steps. They are recorded depth first, in chains of which each link
// waits for the last. A processor looks only so far ahead, so the chains are interleaved here.
#include <algorithm>
#include <limits>

#include "eval/native/listing.hpp"

namespace talweg::native {
namespace {

// In the time between two steps that do not depend on each other: about 0.4 cycles.
int latency_of(Step::Kind kind) {
  constexpr int of_arithmetic = 9;
  constexpr int of_division = 35;
  return kind == Step::divide || kind == Step::sqrt ? of_division : of_arithmetic;
}

// How many needed steps use each.
std::vector<int> count_uses(std::span<const Step> steps) {
  std::vector<int> uses(steps.size());
  for (std::size_t at = steps.size(); at-- > 0;) {
    if (steps[at].has_value() && uses[at] == 0) continue;
    for (const int operand : steps[at].operands()) ++uses[operand];
  }
  return uses;
}

}  // namespace

std::vector<int> order_steps(std::span<const Step> steps, int registers) {
  // Looking further ahead gains nothing.
  constexpr std::ptrdiff_t window = 96;
  constexpr int never = std::numeric_limits<int>::max();
  std::vector<int> uses = count_uses(steps);
  std::vector<int> ready(steps.size());
  std::vector<int> order;
  for (int at = 0; at < std::ssize(steps); ++at) {
    if (steps[at].is_in_memory() || (steps[at].has_value() && uses[at] == 0)) continue;
    order.push_back(at);
    ready[at] = never;
  }
  const auto ready_time = [&](int at) {
    int time = 0;
    for (const int operand : steps[at].operands()) time = std::max(time, ready[operand]);
    return time;
  };
  const auto frees_register = [&](int operand) {
    return uses[operand] == 1 && !steps[operand].is_in_memory();
  };

  int live = 0;
  int now = 0;
  for (auto next = order.begin(); next != order.end(); ++next) {
    auto best = next;
    int earliest = ready_time(*next);
    const auto last = next + std::min<std::ptrdiff_t>(window, order.end() - next);
    for (auto other = next + 1; other < last && earliest > now; ++other) {
      const Step& step = steps[*other];
      // A store keeps its turn, since the steps before it may read what its slot held.
      if (step.kind == Step::store || ready_time(*other) >= earliest) continue;
      if (live >= registers && step.has_value() &&
          std::ranges::none_of(step.operands(), frees_register))
        continue;
      best = other;
      earliest = ready_time(*other);
    }
    std::rotate(next, best, best + 1);
    const Step& step = steps[*next];
    now = std::max(now, earliest) + 1;
    ready[*next] = now + latency_of(step.kind);
    live += step.has_value() ? 1 : 0;
    for (const int operand : step.operands()) {
      live -= frees_register(operand) ? 1 : 0;
      --uses[operand];
    }
  }
  return order;
}

}  // namespace talweg::native
