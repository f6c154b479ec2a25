// Choosing the references, and rewriting a model about them.
#include "problem/curve/centring.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/recent.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/lexer.hpp"
#include "expr/operations.hpp"
#include "expr/parser.hpp"
#include "expr/print.hpp"
#include "expr/scaling.hpp"
#include "problem/curve/whole_series.hpp"

namespace talweg {
namespace {

// Data are far if the origin is this many of their spans away. Nearer, an exponential that changes
// by even e^60 over the data can still be squared at the origin.
constexpr double far_spans = 4;

enum FormFlag : char { can_absorb = 1, is_shared = 2, is_own = 4, is_far = 8 };

double abscissa_at(const Graph& graph, NodeId id, const Rows& rows, std::size_t row) {
  const Node& node = graph[id];
  if (node.op == Op::constant) return node.value;
  if (node.op == Op::column) return rows.columns[node.index][row];
  const auto operand = [&](std::size_t k) { return abscissa_at(graph, node.in[k], rows, row); };
  return value_of(node.op, operand(0), operand(1), operand(2));
}

// Near data are mostly told by their first and last rows.
bool lies_far(const FitProblem& block, const Abscissa& abscissa) {
  const Graph& graph = block.prepared->graph;
  double least = abscissa_at(graph, abscissa.node, block.rows, block.rows.count - 1);
  double most = least;
  for (std::size_t row = 0; row < block.rows.count; ++row) {
    const double value = abscissa_at(graph, abscissa.node, block.rows, row);
    least = std::min(value, least);
    most = std::max(value, most);
    if (!(std::max(least, -most) > far_spans * (most - least))) return false;
  }
  return most > least;
}

// The least value, so that the centred data start at 0, as most data do.
double reference_for(const FitProblem& block, const Abscissa& abscissa) {
  double least = infinity;
  for (std::size_t row = 0; row < block.rows.count; ++row)
    least = std::min(abscissa_at(block.prepared->graph, abscissa.node, block.rows, row), least);
  return least;
}

bool is_named_in(std::string_view formula, std::string_view name) {
  Lexer lexer(formula);
  for (Token token = lexer.next(); token.kind != Token::end; token = lexer.next()) {
    if (token.spelling == name) return true;
  }
  return false;
}

// Whether a constraint or a penalty reads it, perhaps through ties and derived quantities.
bool is_restricted(const FitOptions& options, const std::string& name) {
  std::vector<std::string_view> names = {name};
  for (std::size_t k = 0; k < names.size(); ++k) {
    const auto reads = [&](std::string_view formula) { return is_named_in(formula, names[k]); };
    if (std::ranges::any_of(options.subject_to, reads) ||
        std::ranges::any_of(options.penalty, reads))
      return true;
    for (const auto* definitions : {&options.ties, &options.derive}) {
      for (const auto& [defined, formula] : *definitions) {
        if (reads(formula) && std::ranges::count(names, defined) == 0) names.emplace_back(defined);
      }
    }
  }
  return false;
}

// A shared amplitude is the same in all groups at the reference only if its rate is shared too.
std::vector<std::size_t> scalable_slots(const PreparedModel& prepared, std::string_view form,
                                        NodeId logarithm) {
  const std::vector<std::size_t> read = leaves_used(prepared.graph, {&logarithm, 1}, Op::parameter);
  bool own_rate = false;
  for (std::size_t k = 0; k < prepared.parameters.size(); ++k)
    own_rate |=
        (form[k] & is_own) != 0 && std::ranges::count(read, prepared.parameters[k].slot) > 0;
  std::vector<std::size_t> slots;
  for (std::size_t k = 0; k < prepared.parameters.size(); ++k) {
    if ((form[k] & can_absorb) != 0 && ((form[k] & is_shared) == 0 || !own_rate))
      slots.push_back(prepared.parameters[k].slot);
  }
  return slots;
}

NodeId with_replacements(Graph& graph, NodeId root, const std::map<NodeId, NodeId>& replacements) {
  return rewrite(graph, {&root, 1}, [&](NodeId id, const Node& node, std::array<NodeId, 3> in) {
    if (replacements.contains(id)) return replacements.at(id);
    return is_leaf(node.op) ? id : graph.remake(node, in);
  })[0];
}

// Null if no parameter can take up the value of any exponential.
std::shared_ptr<const PreparedModel> centred_model(const PreparedModel& plain,
                                                   std::string_view form) {
  const auto prepared = std::make_shared<PreparedModel>(plain);
  Graph& graph = prepared->graph;
  std::map<NodeId, NodeId> replacements;
  std::vector<NodeId> exponents(plain.slot_count, Graph::zero);
  for (const Exponential& exponential : exponentials_of(graph, plain.unbroken_curve)) {
    std::vector<NodeId> references;
    for (const Exponential::Term& term : exponential.terms) {
      const auto k = static_cast<std::size_t>(std::ranges::find(plain.abscissas, term.abscissa) -
                                              plain.abscissas.begin());
      const bool far = form[plain.parameters.size() + k] == is_far;
      references.push_back(far ? graph.parameter(plain.slot_count + k) : Graph::zero);
    }
    if (std::ranges::max(references) == Graph::zero) continue;
    const auto [node, logarithm] = recentre(graph, exponential, references);
    const auto powers = compensating_powers(graph, plain.unbroken_curve, exponential.node,
                                            scalable_slots(*prepared, form, logarithm));
    if (!powers) continue;
    replacements[exponential.node] = node;
    for (const auto& [slot, power] : *powers)
      exponents[slot] =
          (Expr(graph, exponents[slot]) + power * Expr(graph, logarithm)).node_in(graph);
  }
  if (std::ranges::count(exponents, Graph::zero) == std::ssize(exponents)) return nullptr;

  std::vector<NodeId> stated;
  for (std::size_t slot = 0; slot < plain.slot_count; ++slot) {
    // In halves, since the whole factor may be out of range where the product is not.
    const Expr half = exp(Expr(graph, exponents[slot]) * 0.5);
    stated.push_back((Expr(graph, graph.parameter(slot)) * half * half).node_in(graph));
  }
  for (Parameter& parameter : prepared->parameters) {
    parameter.node = with_parameters(graph, {&parameter.node, 1}, stated)[0];
    if (parameter.role != Role::tied) parameter.exponent = exponents[parameter.slot];
  }
  prepared->reference_count = plain.abscissas.size();
  prepared->slot_count += prepared->reference_count;
  prepared->unbroken_curve = with_replacements(graph, plain.unbroken_curve, replacements);
  prepared->curve =
      plain.curve == plain.unbroken_curve ? prepared->unbroken_curve : curve_at_places(*prepared);
  prepared->plain.reset();
  compile_programs(*prepared);
  return prepared;
}

std::shared_ptr<const PreparedModel> remembered_centred_model(
    const std::shared_ptr<const PreparedModel>& plain, const std::string& form) {
  struct Entry {
    std::shared_ptr<const PreparedModel> plain;
    std::string form;
    std::shared_ptr<const PreparedModel> centred;
  };
  thread_local Recent<Entry> recent;
  const auto matches = [&](const Entry& each) { return each.plain == plain && each.form == form; };
  if (const Entry* known = recent.find(matches)) return known->centred;
  std::shared_ptr<const PreparedModel> centred = centred_model(*plain, form);
  if (plain->tables.empty()) recent.keep({plain, form, centred});
  return centred;
}

// An amplitude's start is dropped if its rate has none, or if the two put the curve out of sight.
void carry_start(FitProblem& problem) {
  constexpr double most_logarithm = 100;
  for (const Parameter& parameter : problem.prepared->parameters) {
    double& start = problem.slots[parameter.slot];
    if (parameter.exponent == Graph::zero || std::isnan(start) || start == 0 ||
        parameter.role != Role::free)
      continue;
    Graph graph = problem.prepared->graph;
    const double logarithm =
        std::log(std::abs(start)) - evaluate_values(graph, {&parameter.exponent, 1}, problem.slots,
                                                    problem.rows.columns, problem.rows.count)[0];
    start =
        std::abs(logarithm) < most_logarithm ? std::copysign(std::exp(logarithm), start) : unknown;
  }
}

}  // namespace

Centring::Centring(std::span<const FitProblem> blocks, const FitOptions& options) {
  const std::size_t count = blocks[0].prepared->abscissas.size();
  const auto differs = [&](const FitProblem& block) {
    return block.remote || block.prepared->abscissas.size() != count;
  };
  if (std::ranges::any_of(blocks, differs)) return;
  for (std::size_t k = 0; k < count; ++k) {
    const auto far = [&](const FitProblem& block) {
      return lies_far(block, block.prepared->abscissas[k]);
    };
    if (std::ranges::none_of(blocks, far)) continue;
    std::vector<double> own;
    for (const FitProblem& block : blocks)
      own.push_back(reference_for(block, block.prepared->abscissas[k]));
    if (blocks[0].prepared->abscissas[k].must_be_positive && std::ranges::min(own) <= 0) continue;
    references_.resize(blocks.size(), std::vector(count, unknown));
    for (std::size_t block = 0; block < blocks.size(); ++block) references_[block][k] = own[block];
  }
  if (references_.empty()) return;
  choose_form(blocks, options);
  const std::shared_ptr<const PreparedModel> centred =
      remembered_centred_model(blocks[0].prepared, form_);
  // A shared amplitude needs one reference for all.
  const auto absorbs = [&](const std::string& name) {
    const Parameter* parameter = centred->find(name);
    return parameter != nullptr && parameter->exponent != Graph::zero;
  };
  if (!centred) {
    references_.clear();
  } else if (std::ranges::any_of(options.share, absorbs)) {
    std::fill(references_.begin() + 1, references_.end(), references_[0]);
  }
}

Centring::Centring(const FitProblem& block, const FitOptions& options,
                   std::span<const double> references) {
  if (references.empty()) return;
  references_.emplace_back(references.begin(), references.end());
  choose_form({&block, 1}, options);
}

void Centring::choose_form(std::span<const FitProblem> blocks, const FitOptions& options) {
  const auto keeps_meaning = [](double bound) { return bound == 0 || std::isinf(bound); };
  for (const Parameter& parameter : blocks[0].prepared->parameters) {
    const auto is_scalable = [&](const FitProblem& block) {
      return keeps_meaning(block.lower[parameter.slot]) &&
             keeps_meaning(block.upper[parameter.slot]);
    };
    int flags = 0;
    if (parameter.role == Role::free) {
      flags = std::ranges::count(options.share, parameter.name) > 0 ? is_shared : is_own;
      if (std::ranges::all_of(blocks, is_scalable) && !is_restricted(options, parameter.name))
        flags |= can_absorb;
    }
    form_ += static_cast<char>(flags);
  }
  for (const double reference : references_[0])
    form_ += static_cast<char>(std::isnan(reference) ? 0 : is_far);
}

void Centring::apply(std::size_t block, FitProblem& problem) const {
  if (references_.empty()) return;
  std::shared_ptr<const PreparedModel> centred = remembered_centred_model(problem.prepared, form_);
  if (!centred) return;
  problem.slots.insert(
      problem.slots.begin() + static_cast<std::ptrdiff_t>(problem.prepared->slot_count),
      references_[block].begin(), references_[block].end());
  problem.prepared = std::move(centred);
  attach_tables(*problem.prepared, problem.rows.columns);
  carry_start(problem);
}

std::string centred_formula(const PreparedModel& prepared, std::span<const double> references) {
  Graph graph = prepared.graph;
  const std::size_t first = prepared.slot_count - references.size();
  std::vector<NodeId> slots;
  slots.reserve(prepared.slot_count);
  for (std::size_t slot = 0; slot < prepared.slot_count; ++slot)
    slots.push_back(slot < first ? graph.parameter(slot)
                                 : graph.constant(references[slot - first]));
  std::vector<std::string> names(first);
  for (const Parameter& parameter : prepared.parameters) {
    if (parameter.role != Role::tied) names[parameter.slot] = parameter.name;
  }
  return to_formula(graph, with_parameters(graph, {&prepared.unbroken_curve, 1}, slots)[0],
                    {names, prepared.column_names(), longest_formula});
}

}  // namespace talweg
