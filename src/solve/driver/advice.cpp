// What to say of each way that a run can end.
#include "solve/driver/driver.hpp"

namespace talweg::descent {

std::string advice(Status status) {
  switch (status) {
    case Status::converged:
      return "No feasible point nearby is better.";
    case Status::iteration_limit:
      return "The iteration limit came first. Raise it, or try the default method.";
    case Status::diverged:
      return "The fixed steps keep making the objective worse, or not finite. Try a smaller step, "
             "or give none so that it is chosen for you.";
    case Status::unbounded:
      return "The objective improves without end. Check its sign, or add bounds or constraints.";
    case Status::infeasible:
      return "No point was found that meets the constraints; this one comes nearest. Check that "
             "they agree with each other and with the bounds, or try another start.";
    case Status::flat:
      return "The objective does not respond to some variables here, so nothing shows this to be "
             "an optimum. Start where they have an effect, or give bounds and search globally.";
    case Status::not_finite:
      return "The objective, its gradient or a constraint is not finite at the start. Start where "
             "they are defined.";
    case Status::interrupted:
      return "Stopped on request, at the best point so far.";
    default:
      return "No step helps, yet this point is not shown to be an optimum. Try the default method "
             "or another start, and look for noise or jumps in the objective.";
  }
}

}  // namespace talweg::descent
