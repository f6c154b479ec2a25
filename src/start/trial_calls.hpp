// What a search for starts and a callback tell each other.
#pragma once

namespace talweg::start {

struct TrialCalls {
  /// Whether the call in hand is at a trial's values, so that it may be given up.
  bool is_trial = false;
  /// What the slow ones have taken.
  double slow_seconds = 0;
};

inline thread_local TrialCalls trial_calls;

}  // namespace talweg::start
