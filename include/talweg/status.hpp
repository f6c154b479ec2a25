// How a run ended. No standard headers: the GPU kernels embed this file.
#pragma once

namespace talweg {

enum class Status : int {
  converged,        ///< A verified minimum or root.
  iteration_limit,  ///< Stopped by the limit before it converged.
  stalled,          ///< No step helps, yet the point is not shown to be a minimum.
  diverged,         ///< Fixed steps keep raising the objective.
  unbounded,        ///< The objective falls without end.
  infeasible,       ///< No point was found that meets the constraints.
  flat,             ///< The objective does not respond to the nonlinear parameters here.
  not_finite,       ///< The objective or its derivatives are NaN or infinite at the start.
  no_root,          ///< The equations were not solved.
  interrupted,      ///< Stopped by Ctrl-C or by a callback.
};

}  // namespace talweg
