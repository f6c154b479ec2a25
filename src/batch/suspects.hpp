// Choosing which of a batch's fits with a misfit to search again. A misfit may mean a wrong minimum
// or only an imperfect model, and a search costs as much as hundreds of fits. Fits of one kind
// leave much the same share of their data unexplained, so a few searches can try each kind.
#pragma once

#include <cstddef>
#include <vector>

namespace talweg::batch {

struct Suspect {
  std::size_t fit = 0;
  /// The logarithm of the share of the data's spread that the fit leaves unexplained.
  double severity = 0;
};

/// Whether chance would seldom give a misfit with this evidence to even one of so many fits. See
/// SerialTest::evidence.
[[nodiscard]] bool is_beyond_chance(double evidence, std::size_t fits);

/// The largest variance that the noise of a batch's better fits could give. `sample` has the
/// variances of some fits, each with about `freedom` degrees of freedom.
[[nodiscard]] double noise_ceiling(std::vector<double> sample, double freedom);

class Suspects {
 public:
  void add(const Suspect& suspect) { waiting_.push_back(suspect); }
  [[nodiscard]] bool empty() const { return waiting_.empty(); }

  /// Takes out a few of the worst, a few at even steps of severity, and the `like_cured` that are
  /// most like those cured. In rising order of fit.
  [[nodiscard]] std::vector<Suspect> draw(std::size_t like_cured);
  /// Takes out the `count` that are most like those cured, in rising order of fit.
  [[nodiscard]] std::vector<Suspect> draw_like_cured(std::size_t count);
  void note_cure(const Suspect& cured) { cured_.push_back(cured.severity); }

 private:
  std::vector<Suspect> waiting_;
  std::vector<double> cured_;
};

}  // namespace talweg::batch
