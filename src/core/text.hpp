// Small jobs on names and numbers in text, shared by parsers and messages.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace talweg {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] bool equal_ignoring_case(std::string_view a, std::string_view b);

/// The trimmed pieces between separators.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);

/// The number that the whole text spells, if it spells one.
[[nodiscard]] std::optional<double> to_number(std::string_view text);

/// "a", "a and b", "a, b and c". A long list ends with how many more there are.
[[nodiscard]] std::string list_in_words(std::span<const std::string> names);

/// "1 row", "2 rows".
[[nodiscard]] std::string count_of(std::size_t count, std::string_view noun);

/// The text as one word of a shell command, in quotes if it needs them.
[[nodiscard]] std::string shell_word(std::string_view word);

/// "; did you mean 'exp'?" for the candidate nearest in spelling, or nothing if none is near.
[[nodiscard]] std::string suggestion(std::string_view name,
                                     std::span<const std::string> candidates);

}  // namespace talweg
