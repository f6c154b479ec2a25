// Finding the features that others account for.
#include "train/newton/dependence.hpp"

#include "kernel/triangle.hpp"
#include "train/newton/factor.hpp"

namespace talweg::training {
namespace {

Factor design_factor(Objective& objective, const Pages& pages, Detail detail) {
  return {objective.evaluate_design(pages, detail), Vector(objective.size()), objective.free};
}

Dependence dependence_of(const Objective& objective, const Factor& factor, std::size_t k) {
  Dependence found{factor.variables()[k], {}, factor.independence(k) == 0};
  const double negligible = found.exact ? 1e-6 : 1e-3;
  const Vector direction = factor.cancelling(k);
  const Scaling& scaling = objective.survey.scaling;
  double offsets = 1;
  for (std::size_t j = 0; j < scaling.scale.size(); ++j) {
    if (std::abs(direction[j]) > negligible && j != found.feature) found.partners.push_back(j);
    offsets += std::abs(scaling.centre[j] / scaling.scale[j]) * negligible;
  }
  if (std::abs(scaling.to_user(direction).back()) > negligible * offsets)
    found.partners.push_back(scaling.scale.size());
  return found;
}

}  // namespace

bool affords_qr(const Objective& objective) {
  constexpr double most_operations = 2e10;
  const auto size = static_cast<double>(objective.size());
  if (objective.wide() || objective.has_l1 || objective.recollection.share > 0) return false;
  return !objective.store.sparse() ||
         static_cast<double>(objective.store.rows()) * size * size < most_operations;
}

bool represents_all(Objective& objective, const Pages& pages) {
  if (pages.size() == objective.all.size()) return true;
  const Evaluation design =
      objective.evaluate_design(pages, objective.wide() ? Detail::diagonal : Detail::gram);
  for (const std::size_t j : objective.free) {
    // Over all the rows, this is 1.
    const double mean_square = design.curvature[objective.wide() ? j : packed(j, j)];
    if (!(mean_square > 0.5 && mean_square < 2)) return false;
  }
  return objective.wide() || Factor(design, objective.l2, objective.free).weakest() > weak_pivot;
}

std::vector<Dependence> find_dependences(Objective& objective) {
  const bool penalised = objective.penalised();
  const std::size_t most_searched = std::min(most_cheap_features + 1, objective.store.rows());
  if (objective.wide() || (penalised && objective.free.size() > most_searched)) return {};
  const Pages sample = objective.sample(10, 4);
  Factor factor = design_factor(objective, sample, Detail::gram);
  if (factor.weakest() <= weak_pivot && sample.size() < objective.all.size())
    factor = design_factor(objective, objective.all, Detail::gram);
  if (factor.weakest() <= weak_pivot && affords_qr(objective))
    factor = design_factor(objective, objective.all, Detail::qr);
  std::vector<Dependence> found;
  for (std::size_t k = 0; k < factor.variables().size(); ++k) {
    if (factor.independence(k) > weak_pivot) continue;
    found.push_back(dependence_of(objective, factor, k));
    if (found.back().exact && !penalised) std::erase(objective.free, found.back().feature);
  }
  return found;
}

}  // namespace talweg::training
