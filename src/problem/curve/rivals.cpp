// Dividing one set of options among the models that are compared.
#include "problem/curve/rivals.hpp"

#include <algorithm>

#include "expr/lexer.hpp"
#include "problem/binding/group_names.hpp"
#include "problem/curve/definition.hpp"

namespace talweg {
namespace {

bool model_has(const Model& model, std::string_view name) {
  const ModelDefinition& definition = *model.definition();
  return std::ranges::count(definition.graph.symbols(), name, &Symbol::name) > 0 ||
         std::ranges::count(definition.parameters, name) > 0;
}

}  // namespace

FitOptions options_among(const Model& model, std::span<const Model> others, FitOptions options) {
  const auto is_foreign = [&](std::string_view spelt) {
    const std::string_view name = spelt.substr(0, spelt.find('['));
    return !model_has(model, name) &&
           std::ranges::any_of(others, [&](const Model& other) { return model_has(other, name); });
  };
  const auto names_foreign = [&](const auto& item) { return is_foreign(item.name); };
  const auto reads_foreign = [&](const std::string& formula) {
    const GroupFormula quoted(formula);
    Lexer lexer(quoted.text);
    for (Token token = lexer.next(); token.kind != Token::end; token = lexer.next()) {
      if (is_foreign(token.spelling)) return true;
    }
    return false;
  };
  std::erase_if(options.start.named, names_foreign);
  std::erase_if(options.bounds, names_foreign);
  std::erase_if(options.fix, names_foreign);
  std::erase_if(options.ties, [&](const Definition& tie) {
    return names_foreign(tie) || reads_foreign(tie.formula);
  });
  std::erase_if(options.share, is_foreign);
  std::erase_if(options.subject_to, reads_foreign);
  std::erase_if(options.penalty, reads_foreign);
  options.versus.clear();
  return options;
}

FitOptions without_rivals(const Model& model, const FitOptions& options) {
  return options_among(model, std::vector<Model>(options.versus.begin(), options.versus.end()),
                       options);
}

}  // namespace talweg
