// Products with the Hessian. The direction is scaled rather than the rows, which are read in place.
#include "train/newton/hessian.hpp"

#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

// As TrainKernels::add_products. `entry(k)` is a centred value.
template <class Entry>
void add_sparse_products(const Page& page, Entry entry, const double* curvatures, In direction,
                         Out product) {
  double total = 0;
  for (std::size_t row = 0; row < page.rows; ++row) {
    const std::int64_t end = page.starts[row + 1];
    double score = direction.back();
    for (std::int64_t k = page.starts[row]; k < end; ++k)
      score += entry(k) * direction[page.indices[k]];
    score *= curvatures[row];
    for (std::int64_t k = page.starts[row]; k < end; ++k)
      product[page.indices[k]] += entry(k) * score;
    total += score;
  }
  product.back() += total;
}

}  // namespace

Hessian::Hessian(Objective& objective, const Pages& pages, In point)
    : objective_(objective),
      pages_(pages),
      point_(point),
      parts_(part_count(objective.store, pages, 4 * point.size())) {}

void Hessian::add_page(const Page& page, In direction, std::size_t worker, Part& part) {
  const bool on_disk = objective_.store.on_disk();
  if (on_disk) part.curvatures.resize(part.rows_done = 0);
  if (on_disk || !measured_) {
    const double weight = objective_.add_curvatures(page, point_, worker, part.curvatures);
    part.weight += measured_ ? 0 : weight;
  }
  const double* curvatures = &part.curvatures[part.rows_done];
  part.rows_done += page.rows;
  const double* centre = objective_.scaling.centre.data();
  if (!page.sparse()) {
    train_kernels().add_products(page.values, page.rows, page.width, centre, curvatures,
                                 direction.data(), part.product.data());
  } else if (objective_.scaling.centred) {
    const auto centred = [&](std::int64_t k) { return page.values[k] - centre[page.indices[k]]; };
    add_sparse_products(page, centred, curvatures, direction, part.product);
  } else {
    const auto plain = [&](std::int64_t k) { return page.values[k]; };
    add_sparse_products(page, plain, curvatures, direction, part.product);
  }
}

Vector Hessian::times(In direction) {
  const double* inverse = objective_.scaling.inverse.data();
  Vector unscaled(direction.size());
  for (std::size_t j = 0; j < unscaled.size(); ++j) unscaled[j] = direction[j] * inverse[j];
  for (Part& part : parts_) {
    part.rows_done = 0;
    part.product.assign(direction.size(), 0);
  }
  if (pages_.size() == objective_.all.size()) ++objective_.passes;
  for_pages(objective_.store, pages_, parts_.size(), objective_.options.threads,
            [&](const Page& page, std::size_t part, std::size_t worker) {
              add_page(page, unscaled, worker, parts_[part]);
            });
  measured_ = true;

  Vector product(direction.size());
  double weight = 0;
  for (const Part& part : parts_) {
    linalg::move_along(product, 1, part.product, product);
    weight += part.weight;
  }
  const Recollection& past = objective_.recollection;
  for (std::size_t j = 0; j < product.size(); ++j) {
    const double diagonal =
        objective_.l2[j] + (past.share > 0 ? past.share * past.curvature[j] : 0);
    product[j] = product[j] * inverse[j] * ((1 - past.share) / weight) + diagonal * direction[j];
  }
  return product;
}

}  // namespace talweg::training
