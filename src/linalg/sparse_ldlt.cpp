// The multifrontal method of Duff and Reid (1983). Each supernode's entries and its children's
// Schur complements are added into a dense front. A pivot that is too small there is delayed to the
// parent, which keeps the factor stable and its inertia true.
#include "linalg/sparse_ldlt.hpp"

#include <cassert>

#include "core/interrupt.hpp"

namespace talweg::linalg {
namespace {

// A front may grow by its own size and this many rows, through delayed pivots.
constexpr std::size_t most_delayed = 64;

// Calls `visit(row, columns, values)` for each run of entries in one row. What it gathers for that
// row can stay in a register, where each store would wait for the last.
template <class Visit>
void for_each_run(const Jacobian& matrix, const Visit& visit) {
  for (std::size_t first = 0, end = 0; first < matrix.row.size(); first = end) {
    while (end < matrix.row.size() && matrix.row[end] == matrix.row[first]) ++end;
    visit(matrix.row[first], &matrix.column[first], In(&matrix.values[first], end - first));
  }
}

template <class Value>
void make_room(std::vector<Value>& values, std::size_t size) {
  if (values.size() < size) values.resize(size);
}

}  // namespace

void symmetric_times(const Jacobian& symmetric, In v, Out out) {
  std::ranges::fill(out, 0);
  for_each_run(symmetric, [&](std::size_t i, auto columns, In values) {
    double sum = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      sum += values[k] * v[columns[k]];
      if (std::cmp_not_equal(columns[k], i)) out[columns[k]] += values[k] * v[i];
    }
    out[i] += sum;
  });
}

// Two of Ruiz's passes (2001) bring the largest entry of each row near to 1.
void SparseLdlt::equilibrate(const Jacobian& symmetric) {
  scales_.assign(symmetric.rows, 1);
  Vector& sizes = residual_;
  for (int pass = 0; pass < 2; ++pass) {
    sizes.assign(symmetric.rows, 0);
    for_each_run(symmetric, [&](std::size_t i, auto columns, In values) {
      double most = 0;
      for (std::size_t k = 0; k < values.size(); ++k) {
        const double size = std::abs(values[k]) * scales_[columns[k]] * scales_[i];
        most = std::max(most, size);
        sizes[columns[k]] = std::max(sizes[columns[k]], size);
      }
      sizes[i] = std::max(sizes[i], most);
    });
    for (std::size_t i = 0; i < sizes.size(); ++i)
      scales_[i] /= sizes[i] > 0 ? std::sqrt(sizes[i]) : 1;
  }
}

std::optional<Inertia> SparseLdlt::factor(const Jacobian& symmetric, In scales) {
  assert(symmetric.values.size() == plan_.entries.size());
  if (!all_finite(symmetric.values)) return std::nullopt;
  residual_.resize(symmetric.rows);
  scales_.assign(scales.begin(), scales.end());
  if (scales.empty()) equilibrate(symmetric);
  make_room(inverse_, 2 * symmetric.rows);
  values_.reserve(2 * plan_.factor_entries);
  // Lower thresholds delay fewer pivots. With none, only those that are exactly zero are delayed.
  for (const double threshold : {threshold_, 1e-4 * threshold_, 0.0}) {
    const std::optional<Inertia> inertia = factor_fronts(symmetric, threshold);
    if (inertia || interrupted()) return inertia;
  }
  return std::nullopt;
}

bool SparseLdlt::raise_threshold() {
  constexpr double highest = 0.005;
  if (threshold_ > highest) return false;
  threshold_ *= 100;
  return true;
}

std::optional<Inertia> SparseLdlt::factor_fronts(const Jacobian& symmetric, double threshold) {
  const FrontKernels& kernels = front_kernels();
  fronts_.clear();
  variables_.clear();
  waiting_.clear();
  stack_end_ = 0;
  Inertia inertia;
  for (std::size_t entry = 0, number = 0; number < plan_.supernodes.size(); ++number) {
    const Elimination::Supernode& node = plan_.supernodes[number];
    const std::span<const std::int32_t> own = variables_of(number);
    std::size_t others = waiting_.size();
    std::size_t delayed = 0;
    while (others > 0 && std::cmp_equal(waiting_[others - 1].parent, number))
      delayed += waiting_[--others].delayed;
    if (delayed > most_delayed + own.size()) return std::nullopt;

    const auto children = std::span(waiting_).subspan(others);
    const Front front = begin_front(own, node.pivots + delayed, children);
    double* corner = front.values + delayed * (front.stride + 1);
    for (; entry < node.entries_end; ++entry) {
      const auto [source, row, column] = plan_.entries[entry];
      corner[column * front.stride + row] +=
          symmetric.values[source] * scales_[own[row]] * scales_[own[column]];
    }
    add_complements(children, delayed, front);
    if (!children.empty()) stack_end_ = children.front().values;
    waiting_.resize(others);

    const std::size_t taken = kernels.eliminate(front, threshold, room_.data(), inertia);
    fronts_.back().pivots = taken;
    if (front.pivots < front.size) {
      const auto targets =
          std::span(plan_.targets).first(node.variables_end).last(front.size - front.pivots);
      keep_complement(front, {node.parent, stack_end_, targets, front.pivots - taken,
                              fronts_.back().variables + taken});
    } else if (taken < front.size) {
      return std::nullopt;
    }
  }
  return inertia;
}

std::span<const std::int32_t> SparseLdlt::variables_of(std::size_t supernode) const {
  return std::span(plan_.variables)
      .first(plan_.supernodes[supernode].variables_end)
      .subspan(supernode == 0 ? 0 : plan_.supernodes[supernode - 1].variables_end);
}

// A front of zeros, which begins where the last one's columns of L end.
Front SparseLdlt::begin_front(std::span<const std::int32_t> own, std::size_t pivots,
                              std::span<const Complement> children) {
  const Stored last = fronts_.empty() ? Stored() : fronts_.back();
  Stored next{last.values + last.pivots * last.stride, variables_.size(),
              last.inverse + 2 * last.pivots};
  for (const Complement& child : children) {
    for (std::size_t k = 0; k < child.delayed; ++k)
      variables_.push_back(variables_[child.variables + k]);
  }
  variables_.insert(variables_.end(), own.begin(), own.end());
  const std::size_t lanes = front_kernels().lanes;
  next.size = variables_.size() - next.variables;
  next.stride = (next.size + lanes - 1) & ~(lanes - 1);
  next.pivots = pivots;
  make_room(values_, next.values + next.size * next.stride);
  make_room(room_, 2 * FrontKernels::panel * next.stride);
  make_room(targets_, next.size);
  const Front front = view(fronts_.emplace_back(next));
  std::fill_n(front.values, front.size * front.stride, 0.0);
  return front;
}

// A child's rows come in the same order in the parent, so the triangle stays the lower one.
void SparseLdlt::add_complements(std::span<const Complement> children, std::size_t delayed,
                                 const Front& front) {
  std::size_t* targets = targets_.data();
  for (std::size_t next_delayed = 0; const Complement& child : children) {
    const bool is_sum = child.targets.empty();
    std::size_t size = 0;
    while (size < child.delayed) targets[size++] = next_delayed++;
    for (const std::int32_t target : child.targets) targets[size++] = delayed + target;
    for (std::size_t row = delayed; is_sum && row < front.size; ++row) targets[size++] = row;
    const double* value = &stack_[child.values];
    for (std::size_t j = 0; j < size; ++j) {
      double* column = front.values + targets[j] * front.stride;
      for (std::size_t i = j; i < size; ++i) column[targets[i]] += *value++;
    }
  }
}

void SparseLdlt::keep_complement(const Front& front, Complement complement) {
  const auto push = [&](const Complement& next, std::size_t size) {
    waiting_.push_back(next);
    make_room(stack_, stack_end_ += size * (size + 1) / 2);
    return &stack_[next.values];
  };
  const std::span<const std::int32_t> targets = complement.targets;
  const std::size_t size = complement.delayed + targets.size();
  const double* from = front.values + (front.size - size) * (front.stride + 1);
  if (complement.delayed > 0 || !plan_.supernodes[complement.parent].sums_children) {
    double* to = push(complement, size);
    for (std::size_t j = 0; j < size; ++j)
      to = std::copy_n(from + j * (front.stride + 1), size - j, to);
    return;
  }
  const std::size_t whole = variables_of(complement.parent).size();
  // Siblings with delayed pivots may lie above the sum.
  auto sum = waiting_.rbegin();
  const auto is_sibling = [&] {
    return sum != waiting_.rend() && sum->parent == complement.parent;
  };
  for (std::size_t passed = 0; is_sibling() && !sum->targets.empty(); ++sum) {
    if (++passed > most_delayed + whole) return;  // The parent will give up.
  }
  if (!is_sibling()) {
    std::fill_n(push({complement.parent, stack_end_}, whole), whole * (whole + 1) / 2, 0.0);
    sum = waiting_.rbegin();
  }
  for (std::size_t j = 0; j < size; ++j, from += front.stride) {
    double* column = &stack_[sum->values + targets[j] * (2 * whole - targets[j] - 1) / 2];
    for (std::size_t i = j; i < size; ++i) column[targets[i]] += from[i];
  }
}

Front SparseLdlt::view(const Stored& front) {
  return {&values_[front.values],
          front.size,
          front.stride,
          front.pivots,
          &variables_[front.variables],
          inverse_.data() + front.inverse};
}

void SparseLdlt::solve(Out x) {
  const FrontKernels& kernels = front_kernels();
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= scales_[i];
  for (const Stored& front : fronts_) kernels.forward(view(front), x.data(), room_.data());
  for (auto front = fronts_.rbegin(); front != fronts_.rend(); ++front)
    kernels.backward(view(*front), x.data(), room_.data());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= scales_[i];
}

double SparseLdlt::solve_refined(const Jacobian& symmetric, Out x, double enough) {
  const double accurate = std::max(enough, 1e-14);
  constexpr int most_rounds = 6;
  right_side_.assign(x.begin(), x.end());
  solve(x);
  double error = std::numeric_limits<double>::infinity();
  for (int round = 0; all_finite(x); ++round) {
    symmetric_times(symmetric, x, residual_);
    subtract(right_side_, residual_, residual_);
    double left = 0;
    double size = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      left = std::max(left, std::abs(residual_[i]) * scales_[i]);
      size = std::max(size, std::abs(x[i]) / scales_[i] + std::abs(right_side_[i]) * scales_[i]);
    }
    const double before = std::exchange(error, size > 0 ? left / size : 0);
    if (error <= accurate || error > before / 2 || round == most_rounds) return error;
    solve(residual_);
    move_along(x, 1, residual_, x);
  }
  return std::numeric_limits<double>::infinity();
}

}  // namespace talweg::linalg
