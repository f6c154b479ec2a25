// The Hessian of the mean loss and the L2 penalty at one point, known only by its products.
#pragma once

#include "train/cost/objective.hpp"

namespace talweg::training {

class Hessian {
 public:
  /// All three must outlive it.
  Hessian(Objective& objective, const Pages& pages, In point);

  [[nodiscard]] Vector times(In direction);

 private:
  struct alignas(64) Part {
    /// Of its rows; or, if they are on disk, of one page's.
    Vector curvatures;
    std::size_t rows_done = 0;
    double weight = 0;
    /// In the features' own units.
    Vector product;
  };

  void add_page(const Page& page, In direction, std::size_t worker, Part& part);

  Objective& objective_;
  const Pages& pages_;
  In point_;
  std::vector<Part> parts_;
  bool measured_ = false;
};

}  // namespace talweg::training
