// What the tests of reading share.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/error.hpp"
#include "talweg/read.hpp"

namespace talweg::io {

using Values = std::vector<double>;

inline Table parsed(std::string_view bytes, const ReadOptions& options = {}) {
  return read_bytes(bytes, "sample", options);
}

/// Succeeds if reading stops with a message that names the file and holds all these words.
inline testing::AssertionResult refused(std::string_view bytes,
                                        std::initializer_list<std::string_view> words,
                                        const ReadOptions& options = {}) {
  try {
    return testing::AssertionFailure() << "read " << parsed(bytes, options).rows() << " rows";
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    bool complete = message.starts_with("sample");
    for (const std::string_view word : words) complete &= message.find(word) != message.npos;
    return complete ? testing::AssertionSuccess() : testing::AssertionFailure() << message;
  }
}

}  // namespace talweg::io
