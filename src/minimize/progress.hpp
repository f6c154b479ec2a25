// Watching a solver's iterates.
#pragma once

#include "core/fail.hpp"
#include "solve/task/task.hpp"

namespace talweg {

/// Shows each iterate, with its objective times `sign`, to the callback and adds it to the trace.
/// Either may be missing; both must outlive the result.
[[nodiscard]] inline descent::Progress make_progress(const descent::Progress::Callback& callback,
                                                     Trace* trace, double sign) {
  if (!callback && trace == nullptr) return descent::Progress();
  return descent::Progress([&callback, trace, sign](Iterate iterate) {
    iterate.objective *= sign;
    if (trace != nullptr) {
      constexpr std::size_t longest_trace = 200'000'000;
      if (trace->points.size() > longest_trace) {
        fail("the trace would hold over {} numbers; watch the run with a callback", longest_trace);
      }
      trace->variables = iterate.x.size();
      trace->points.insert(trace->points.end(), iterate.x.begin(), iterate.x.end());
      trace->objective.push_back(iterate.objective);
      trace->gradient_norm.push_back(iterate.gradient_norm);
    }
    return !callback || callback(iterate);
  });
}

}  // namespace talweg
