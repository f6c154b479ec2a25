// Rows that pass through files: exact digits, blocks of any size, arrays, and CSV that is written.
#include <unistd.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdio>

#include "core/random.hpp"
#include "io/array.hpp"
#include "io/csv_writer.hpp"
#include "io/reading.hpp"
#include "io/row_source.hpp"

namespace talweg::io {
namespace {

class ScratchFile : public testing::Test {
 protected:
  ~ScratchFile() override { std::remove(path.c_str()); }

  std::string path = testing::TempDir() + "talweg_io_" + std::to_string(getpid());
};

TEST(Numbers, AreRoundedExactlyAsStrtodRoundsThem) {
  Random random(1);
  std::string text = "x,y\n";
  Values expected;
  for (int i = 0; i < 60000; ++i) {
    const double value = random.normal() * std::pow(10, i % 7 == 0 ? random.uniform(-120, 120)
                                                                   : random.uniform(-6, 12));
    const int digits = static_cast<int>(random.below(21));
    std::array<char, 192> cell{};
    std::snprintf(cell.data(), cell.size(),
                  i % 3 == 0   ? "%.*e"
                  : i % 3 == 1 ? "%.*f"
                               : "%.*g",
                  digits, value);
    text += cell.data() + std::string(i % 2 == 0 ? "," : "\n");
    expected.push_back(std::strtod(cell.data(), nullptr));
  }
  const Table table = parsed(text);
  ASSERT_EQ(2 * table.rows(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(std::bit_cast<std::uint64_t>(table.columns[i % 2].values[i / 2]),
              std::bit_cast<std::uint64_t>(expected[i]))
        << i;
  }
}

TEST(Numbers, OfAnyLengthAreReadAsStrtodReadsThem) {
  Random random(2);
  std::string text = "x,y\n0,0.5\n";
  Values expected = {0.5};
  for (int row = 0; row < 20000; ++row) {
    std::string cell;
    for (std::size_t digits = 1 + random.below(26); digits > 0; --digits)
      cell += static_cast<char>('0' + random.below(10));
    if (random.below(4) > 0) cell.insert(random.below(cell.size() + 1), ".");
    if (random.below(2) > 0) cell.insert(0, "-");
    text += (row < 10000 ? "1," : "\"1\",") + cell + "\n";
    expected.push_back(std::strtod(cell.c_str(), nullptr));
  }
  EXPECT_EQ(parsed(text).columns[1].values, expected);
  for (const char* cell : {"1.2.3", "1:5", "--1", "1-", "-.", "1.5x", "1234567.89.1", "1e+0x",
                           ".e+05", "+-1", "\2615"}) {
    std::string damaged = text;
    damaged.append("1,").append(cell).append("\n").append(text, 4, 200).append("\n");
    EXPECT_TRUE(refused(damaged, {"line 20003"})) << cell;
  }
}

TEST_F(ScratchFile, YieldsEveryRowOnceForAnyShapeAndBlock) {
  for (const auto& [rows, width] : {std::pair{40000UL, 3UL}, {20UL, 30000UL}}) {
    std::string text;
    for (std::size_t i = 0; i < rows * width; ++i) {
      text += std::to_string(7 * i) + ((i + 1) % width == 0 ? ".5\r\n" : ".5,");
    }
    write_file(path, text);
    const auto source = open_rows(Input(path));
    ASSERT_EQ(source->width(), width);
    Values block(7 * width + 1);
    std::size_t seen = 0;
    while (const std::size_t count = source->next(block)) {
      for (std::size_t i = 0; i < count * width; ++i) ASSERT_EQ(block[i], 7.0 * seen++ + 0.5);
    }
    EXPECT_EQ(seen, rows * width);
    EXPECT_TRUE(source->description().passed.empty());
  }
}

TEST(EmptyLines, DoNotGrowTheListOfPassedLinesWithoutBound) {
  std::string text;
  for (int row = 0; row < 3000; ++row) text += std::to_string(row) + ",1.5\n\n";
  const Table table = parsed(text);
  EXPECT_EQ(table.rows(), 3000U);
  EXPECT_LE(table.passed.size(), 1001U);
  EXPECT_EQ(table.passed.back().last, 6000U);
}

TEST_F(ScratchFile, WrittenAsCsvReadsBackExactly) {
  const Values numbers = {0.1, 1.0 / 3, -1e-300, 100000, 1.7976931348623157e308};
  OutputFile file(path);
  CsvWriter writer(file);
  writer.header(std::vector<std::string>{"a,\"b\"", "y"});
  for (const double number : numbers) writer.row(std::array<double, 2>{number, NAN});
  writer.row(std::array<double, 2>{1, 2});
  writer.commit();
  const Table table = read(path);
  EXPECT_EQ(table.columns[0].name, "a,\"b\"");
  EXPECT_TRUE(std::equal(numbers.begin(), numbers.end(), table.columns[0].values.begin()));
  EXPECT_TRUE(std::isnan(table.columns[1].values[0]));
}

TEST_F(ScratchFile, WrittenAsCsvHoldsNoFormula) {
  OutputFile file(path);
  CsvWriter writer(file);
  writer.header(std::vector<std::string>{"=1+1", " @a", "-2", "-2+x", "a;=b"});
  writer.commit();
  Input input(path);
  EXPECT_EQ(input.peek(100), "'=1+1,' @a,-2,'-2+x,\"a;'=b\"\n");
}

TEST_F(ScratchFile, WrittenAsCsvReadsBackToTheSameLabels) {
  const std::vector<std::string> labels = {"+dox", "-dox",   "'=kept",  "a;=b;'-c",
                                           "it's", "#3 old", "% fat",   "!",
                                           "// x", "@\"q\"", "\uFF1D1", "5'"};
  OutputFile file(path);
  CsvWriter writer(file);
  writer.header(std::vector<std::string>{"=label", "-y"});
  for (const std::string& label : labels) {
    writer.text(label);
    writer.number(-1.5);
    writer.end_row();
  }
  writer.commit();
  const Table table = read(path);
  EXPECT_EQ(table.columns[0].name + table.columns[1].name, "=label-y");
  EXPECT_EQ(table.columns[0].levels, labels);
  EXPECT_EQ(table.columns[1].values, Values(labels.size(), -1.5));
}

TEST_F(ScratchFile, InFortranOrderIsYieldedInCOrder) {
  // Longer than one slab, so that the file is crossed more than once.
  std::vector<std::uint16_t> items(1500000UL * 2 * 3);
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::size_t run = i / 1500000;
    items[i] = static_cast<std::uint16_t>(i % 1500000 * 6 + run % 2 * 3 + run / 2);
  }
  OutputFile file(path);
  const std::string header = "{'descr': '<u2', 'fortran_order': True, 'shape': (1500000, 2, 3)}\n";
  file.write(std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(header.size()) + '\0' +
             header);
  file.write({reinterpret_cast<const char*>(items.data()), 2 * items.size()});
  file.commit();

  ArrayReader reader{Input(path)};
  Values block(1000);
  std::size_t seen = 0;
  std::size_t wrong = 0;
  while (const std::size_t count = reader.read(block)) {
    for (const double value : std::span(block).first(count))
      wrong += value != seen++ % 65536 ? 1 : 0;
  }
  EXPECT_EQ(seen, items.size());
  EXPECT_EQ(wrong, 0U);
}

}  // namespace
}  // namespace talweg::io
