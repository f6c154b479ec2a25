// How a residual is charged. No standard headers: the GPU kernels embed this file.
#pragma once

namespace talweg {

/// With u = r / scale, each robust loss is scale² times the formula beside it.
enum class Loss : int {
  squares,   ///< r²
  huber,     ///< u² up to 1, then 2|u| - 1
  soft_l1,   ///< 2 (sqrt(1 + u²) - 1)
  cauchy,    ///< log(1 + u²)
  arctan,    ///< atan(u²)
  tukey,     ///< (1 - (1 - u²)³) / 3 up to 1, then 1/3
  welsch,    ///< 1 - exp(-u²)
  poisson,   ///< The deviance of counts y about the model f: 2 (f - y + y log(y / f))
  binomial,  ///< The deviance of successes out of trials, whose probability is the model
  events,    ///< Each row is an event, and the model their density: 2 (∫f - Σ log f)
};

}  // namespace talweg
