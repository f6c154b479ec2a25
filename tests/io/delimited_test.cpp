// Delimited text: each way of saving a table gives the same numbers, or a message with the cause.
#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "io/reading.hpp"
#include "io/row_source.hpp"

namespace talweg::io {
namespace {

struct Saved {
  const char* name;
  std::string text;
  /// The names of the two columns, with a space between.
  std::string names = "x y";
};

void PrintTo(const Saved& saved, std::ostream* stream) { *stream << saved.name; }

const std::string comma_rows = "0.5,1234.5\n1.5,-0.25\n2.5,12\n3.5,0.001\n";
const std::string space_rows = "0.5 1234.5\n1.5 -0.25\n2.5 12\n3.5 0.001\n";
const std::string headed = "x,y\n" + comma_rows;

std::string with(std::string text, char from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, 1, to);
  }
  return text;
}

const std::vector<Saved> ways_of_saving = {
    {"plain", headed},
    {"no_header", comma_rows, " "},
    {"windows_line_ends", with(headed, '\n', "\r\n")},
    {"old_mac_line_ends", with(headed, '\n', "\r")},
    {"doubled_line_ends", with(headed, '\n', "\r\r\n") + "\x1A"},
    {"no_last_line_end", headed.substr(0, headed.size() - 1)},
    {"byte_order_mark", "\xEF\xBB\xBF" + headed},
    {"semicolons", with(headed, ',', ";")},
    {"excel_hint", "sep=;\n" + with(headed, ',', ";")},
    {"tabs", with(headed, ',', "\t")},
    {"aligned_with_tabs", "x\ty\n" + with(comma_rows, ',', "\t\t")},
    {"spaces", with(headed, ',', "   ")},
    {"comma_and_space", with(headed, ',', ", ")},
    {"markdown",
     "```\n|x|y|\n|---|---|\n|" + with(with(comma_rows, ',', " | "), '\n', "|\n|") + "\n```\n"},
    {"decimal_commas", with(with(headed, ',', ";"), '.', ",")},
    {"decimal_commas_and_spaces", with(with(headed, ',', " "), '.', ",")},
    {"quoted_decimal_commas",
     "x,y\n\"0,5\",\"1234,5\"\n\"1,5\",\"-0,25\"\n\"2,5\",12\n\"3,5\",\"0,001\"\n"},
    {"thousands_commas", "x,y\n0.5,\"1,234.5\"\n1.5,-0.25\n2.5,12\n3.5,0.001\n"},
    {"thousands_points", "x;y\n0,5;1.234,5\n1,5;-0,25\n2,5;12\n3,5;0,001\n"},
    {"thousands_spaces", "x;y\n0,5;1\u00A0234,5\n1,5;\u22120,25\n2,5;12\n3,5;0,001\n"},
    {"fortran", "x y\n5.0D-1 1.2345d+3\n+1.5 -.25\n2.5 12.\n3.5 1.0E-003\n"},
    {"fixed_width", "x      y\n0.5 1234.5\n1.5-0.2500\n2.5   12.0\n3.5 0.0010\n"},
    {"unbreakable_padding", "x,y\n0.5\u00A0,1234.5\n1.5,\u00A0-0.25\n2.5,12\n3.5,0.001\n"},
    {"whole_lines_in_quotes",
     "\"x,y\"\n\"0.5,1234.5\"\n\"1.5,-0.25\"\n\"2.5,12\"\n\"3.5,0.001\"\n"},
    {"trailing_separators", with(headed, '\n', ",,\n") + ",,,\n,,,\n"},
    {"margin", ",,\n," + with(headed, '\n', "\n,")},
    {"empty_rows", with(headed, '\n', "\n \n")},
    {"title", "Run 7 of 12, on Monday\n\n" + headed},
    {"settings_above", "Gain,10\nPoints,4\n" + headed},
    {"settings_touching_the_rows", "Sample,ruby\nGain,10\nPoints,4\n" + comma_rows, " "},
    {"lone_numbers_above", "1\n20\n100\n100\n0\n7\n8\n9\n#DATA\n" + space_rows, " "},
    {"settings_below", headed + "\nGain,10\nPoints,4\nEnd of file\n"},
    {"comment_header", "# made today\n# x y\n\n" + space_rows},
    {"comment_below_header", "x,y\n# warmed up\n" + comma_rows},
    {"marker_below_header", "x,y\n[Data]\n" + comma_rows},
    {"remarks", "x y\n0.5 1234.5 # first\n# paused\n1.5 -0.25\n2.5 12\n3.5 0.001\n"},
    {"notes_beside_rows", "x,y\n0.5,1234.5\n1.5,-0.25,odd\n2.5,12\n3.5,0.001\n"},
    {"units_row", "x,y\ns,mV\n" + comma_rows},
    {"units_in_names", "x (s)  y [mV]\n" + space_rows},
    {"group_names_above", "Sample,\n" + headed},
    {"labelled_header", "Data:  x  y\n" + space_rows},
};

class WayOfSaving : public testing::TestWithParam<Saved> {};

TEST_P(WayOfSaving, GivesTheSameTable) {
  const Table table = parsed(GetParam().text);
  ASSERT_EQ(table.columns.size(), 2U);
  EXPECT_EQ(table.columns[0].values, (Values{0.5, 1.5, 2.5, 3.5}));
  EXPECT_EQ(table.columns[1].values, (Values{1234.5, -0.25, 12, 0.001}));
  EXPECT_EQ(table.columns[0].name + " " + table.columns[1].name, GetParam().names);
  EXPECT_EQ(Data(table).unread_rows, 0U);
}

INSTANTIATE_TEST_SUITE_P(Delimited, WayOfSaving, testing::ValuesIn(ways_of_saving),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(Header, GivesUnitsApartFromNames) {
  const Table table = parsed("wavenumber [cm^-1],Time(s),U / mV,log(x)\n1,2,3,4\n");
  std::string found;
  for (const Column& column : table.columns) found += column.name + "|" + column.unit + " ";
  EXPECT_EQ(found, "wavenumber|cm^-1 Time|s U|mV log(x)| ");
  EXPECT_EQ(parsed("t,U\ns,mV\n1,2\n").columns[1].unit, "mV");
}

TEST(Header, KeepsNamesDistinct) {
  const Table table = parsed("T (K),T (F),y,y\n1,2,3,4\n");
  EXPECT_EQ(table.columns[0].name, "T (K)");
  EXPECT_EQ(table.columns[3].name, "y_2");
}

TEST(Header, NamesAColumnWithNoValues) {
  const Table table = parsed("time,signal\n0.5,\n1.5,\n2.5,\n");
  EXPECT_EQ(table.columns.back().name, "signal");
}

TEST(Text, ThatIsNotUtf8HasEscapesUnlessItsEncodingIsGiven) {
  const std::string text = "t (\xB5s),y (\x89)\n1,2\n";
  EXPECT_EQ(parsed(text).columns[0].unit, "\\xB5s");
  EXPECT_EQ(parsed(text, {.encoding = "latin-1"}).columns[0].unit, "µs");
  EXPECT_EQ(parsed(text, {.encoding = "windows-1252"}).columns[1].unit, "‰");
  EXPECT_TRUE(refused(text, {"byte 4", "ascii"}, {.encoding = "ascii"}));
}

TEST(Header, IsFoundBesideWhatSurroundsIt) {
  const std::string rows = "1,2.5,7\n2,3.5,8\n3,4.5,9\n4,5.5,9\n";
  for (const auto& [above, expected] : std::vector<std::pair<std::string, std::string>>{
           {"t,Probe A Resistance (Ohm),n,Aux 1,Aux 2\n", "t Probe A Resistance|Ohm n Aux 1 Aux 2"},
           {"t,U,n,Note\ns,V\n", "t|s U|V n Note"},
           {"Step,0.1,0.1\nX0,0,0\nEnd of header\nt,U,n,Note\n", "t U n Note"},
           {"t,U,n,Start,Step\nCount,Volts peak,,0.0,2e-6\n", "t|Count U|Volts peak n"},
           {"t,U,n,Gain,10\n", "t U n"},
           {"n,rooms,price\n-,-,krona\n", "n rooms price|krona"},
           {"t,U,U\ns,V,V\n", "t|s U|V U_2|V"},
           {"Time,Sample,Sample\n,Weight,Heat\n", "Time Sample Weight Sample Heat"},
           {"Run,Cell,Oven\nTime,Heat,Heat\n", "Time Heat Heat_2"},
           {"t,U,n\ns,V,-\n1) Hold\n", "t|s U|V n"},
           {"t,T=300,T=310\n", "t T=300 T=310"},
           {"Operator,Bob,Gain,10\n", "  "},
           {"Date,Monday,noon,lab\n\n", "  "},
           {"# laser power=5 mW\n", "  "},
           {"# a=1, b=2, c=3\n", "  "},
           {"# Exposure time: long\n", "  "},
           {"Taken on the third of March, by day\n", "  "}}) {
    std::string found;
    for (const Column& column : parsed(above + rows).columns)
      found += column.name + (column.unit.empty() ? "" : "|" + column.unit) + " ";
    EXPECT_EQ(found, expected + " ") << above;
  }
}

TEST(Header, OfRLeavesOutTheRowLabels) {
  const Table table = parsed("\"x\" \"y\"\n\"1\" 1.5 2\n\"2\" 2.5 3\n");
  EXPECT_EQ(table.columns[1].name, "x");
  EXPECT_EQ(table.columns[1].values, (Values{1.5, 2.5}));
}

TEST(Header, MayBeAnAxisOfNumbers) {
  const Table series = parsed("\t400,5\t401\t402\t403\n0\t5\t3\t6\t2\n1\t4\t7\t1\t9\n");
  EXPECT_EQ(series.rows(), 2U);
  EXPECT_EQ(series.columns[1].name, "400.5");
  EXPECT_EQ(parsed("0,1\n1.0,2.5\n2.0,3.5\n").rows(), 2U);
  EXPECT_EQ(parsed("0,1\n1,2.5\n2,3.5\n").rows(), 3U);
  EXPECT_EQ(parsed("0,1\n1,2.5\n2,3.5\n", {.header = true}).rows(), 2U);
}

TEST(Cells, ThatAreMissingBecomeNaN) {
  const Table table = parsed("x,y\n1,2\n2,\n3,NA\n4,n/a\n5,#DIV/0!\n6,NaN\n7,-999.0\n8,over\n9,3\n",
                             {.missing = {"-999", "over"}});
  ASSERT_EQ(table.rows(), 9U);
  for (std::size_t row = 1; row < 8; ++row) EXPECT_TRUE(std::isnan(table.columns[1].values[row]));
}

TEST(Cells, BetweenTabsMayBeEmptyBelowATitle) {
  EXPECT_EQ(parsed("My title\n1\t2\n2\t3\n3\t4\n4\t5\n5\t\n6\t7\n").rows(), 6U);
}

TEST(Cells, OfTextBecomeLevels) {
  const Table table = parsed("g,y\nnone,1\n\"a, \"\"b\"\"\",2\n\"two\nlines\",3\nnone,4\n#5,5\n");
  EXPECT_EQ(table.columns[0].levels,
            (std::vector<std::string>{"none", "a, \"b\"", "two lines", "#5"}));
  EXPECT_EQ(table.columns[0].values, (Values{0, 1, 2, 0, 3}));
}

TEST(Cells, ThatLookMissingMayBeLabels) {
  EXPECT_EQ(parsed("region,y\nEU,1\nNA,2\nAS,3\n").columns[0].levels.size(), 3U);
  EXPECT_EQ(parsed("region,y\nEurope,1\nNA,2\nAsia,3\n").columns[0].levels.size(), 2U);
  std::string text = "x,drug\n";
  for (int row = 0; row < 5000; ++row) text += "1.5,None\n";
  EXPECT_EQ(parsed(text + "2.5,aspirin\n").columns[1].values.front(), 0);
}

TEST(Cells, ThatAreShownAlikeAreOneLevel) {
  EXPECT_EQ(parsed("g,y\na\x01z,1\na z,2\n'+a,3\n+a,4\n''+a,5\n'+a,6\n").columns[0].values,
            (Values{0, 0, 1, 1, 2, 1}));
}

TEST(Cells, OfMoneyAreNumbersInOneCurrency) {
  const Table table = parsed("n,price\n1,$208\n2,\"$1,206.50\"\n3,-$5\n4,7\n");
  EXPECT_EQ(table.columns[1].values, (Values{208, 1206.5, -5, 7}));
  EXPECT_EQ(table.columns[1].unit, "$");
  EXPECT_EQ(parsed("n;p\n1;2,5 €\n2;1.300,25 €\n").columns[1].values, (Values{2.5, 1300.25}));
  EXPECT_TRUE(refused("n;p\n1;1,234 €\n2;2,345 €\n", {"ambiguous"}));
  EXPECT_TRUE(refused("n,p\n1,$2\n2,$3\n3,£4\n4,$5\n", {"line 4", "currency"}));
}

TEST(Cells, ThatAreNumberedAreLabelsUnlessOtherRowsHaveNumbers) {
  EXPECT_EQ(parsed("id,x,y\n#1,1,2\n#2,2,3\n#3,3,5\n").columns[0].levels.size(), 3U);
  EXPECT_EQ(parsed("x,y\n#1,2\n#2,3\n#3,5\n4,6\n5,7\n").columns[0].values, (Values{4, 5}));
}

TEST(Cells, OfTextMayHoldTheMarkOfARemark) {
  EXPECT_EQ(parsed("x,run,y\n1,run 2 # b,5\n2,run 2 # b,6\n").columns[2].values, (Values{5, 6}));
}

TEST(Cells, WithAStrayQuoteSwallowNoRows) {
  EXPECT_EQ(parsed("x,y,n\n1,2,5\" pipe\n2,3,\"open\n3,4,b\n4,5,c\n").rows(), 4U);
  EXPECT_EQ(parsed("x,y,n\n1,2,a\n2,3,\"\n3,4,\"\n4,5,c\n").rows(), 4U);
}

TEST(Cells, WithDatesBecomeSecondsSince1970) {
  const Table table = parsed(
      "t,y\n1970-01-02,1\n2024-02-29T10:00:00+01:00,2\n2024-02-29 09:00:00.25Z,3\n29.02.2024,4\n");
  EXPECT_EQ(table.columns[0].values, (Values{86400, 1709197200, 1709197200.25, 1709164800}));
  EXPECT_EQ(parsed("1970-01-01 00:01:05 7\n1970-01-01 00:01:06 8\n").columns[0].values,
            (Values{65, 66}));
  EXPECT_TRUE(
      refused("t,y\n2023-02-27,1\n2023-02-28,2\n2023-02-29,3\n2023-03-01,4\n", {"line 4", "date"}));
}

TEST(Cells, WithTimesOfDayRunOnPastMidnightOnlyInALog) {
  const auto hours_read = [](const Values& hours) {
    std::string text = "t,y\n";
    for (const double hour : hours) text += std::to_string(static_cast<int>(hour)) + ":00:00,1.5\n";
    Values read = parsed(text).columns[0].values;
    for (double& time : read) time /= 3600;
    return read;
  };
  EXPECT_EQ(hours_read({22, 23, 0, 1, 22, 23, 0, 1}), (Values{22, 23, 24, 25, 22, 23, 24, 25}));
  EXPECT_EQ(hours_read({22, 23, 0, 12, 23, 1}), (Values{22, 23, 24, 36, 47, 49}));
  for (const Values& hours :
       {Values{0, 12, 23, 0, 12, 23}, {9, 3, 23, 0}, {8, 20, 7}, {22, 23, 25, 1}})
    EXPECT_EQ(hours_read(hours), hours);
}

TEST(Header, WithUnitsOfItsOwnIsNotTheUnitsOfATitle) {
  const Table table = parsed("Sample,Lysozyme\nWavelength (nm),Abs\n400,3.1\n410,1.9\n420,1.1\n");
  EXPECT_EQ(table.columns[0].name, "Wavelength");
  EXPECT_EQ(table.columns[0].unit, "nm");
  EXPECT_EQ(table.columns[1].name, "Abs");
}

TEST(DecimalMark, ThatCouldGroupThousandsIsRefused) {
  const std::string text = "x;y\n1;1,234\n2;2,345\n";
  EXPECT_TRUE(refused(text, {"line 2", "'1,234'", "ambiguous", "--decimal"}));
  EXPECT_EQ(parsed(text, {.decimal = ','}).columns[1].values, (Values{1.234, 2.345}));
  EXPECT_EQ(parsed(text, {.decimal = '.'}).columns[1].values, (Values{1234, 2345}));
  const std::string counts = "x;y\n1;1.234\n2;987\n3;12.345\n";
  EXPECT_TRUE(refused(counts, {"line 2", "ambiguous"}));
  EXPECT_EQ(parsed(counts, {.decimal = ','}).columns[1].values, (Values{1234, 987, 12345}));
  EXPECT_TRUE(refused("x;y\n10;96\n100;75\n1.000;23\n10.000;3\n", {"'1.000'", "ambiguous"}));
  EXPECT_EQ(parsed("x;y\n0;96\n1.250;75\n2.500;23\n").columns[0].values[1], 1.25);
  EXPECT_EQ(parsed("0\t100\n1\t90.484\n2\t81.873\n").columns[1].values[1], 90.484);
  EXPECT_EQ(parsed(counts + "4;0.5\n").columns[1].values[0], 1.234);
  EXPECT_TRUE(refused("x;y\n1;1.234\n2;2,5\n3;3.456\n", {"line 2", "ambiguous"}));
}

TEST(DecimalMark, MayShowOnlyFarDownTheFile) {
  std::string whole = "x;y\n";
  std::string thousands = whole;
  for (int row = 0; row < 5000; ++row) {
    whole += std::to_string(row) + ";0\n";
    thousands += std::to_string(row) + ";1,500\n";
  }
  EXPECT_EQ(parsed(whole + "5000;0,5\n").columns[1].values.back(), 0.5);
  EXPECT_TRUE(refused(whole + "5000;1,500\n", {"line 5002", "ambiguous"}));
  EXPECT_EQ(parsed(thousands + "5000;0,5\n").columns[1].values.front(), 1.5);
}

TEST(DecimalMark, ThatIsAlsoTheSeparatorIsRefused) {
  EXPECT_TRUE(refused("x,y\n1,5,2,5\n2,5,3,25\n", {"line 2", "--separator"}));
  EXPECT_TRUE(refused("x,y\n1,1,234.5\n2,2,345.5\n3,999.5\n", {"line 2", "--separator"}));
  EXPECT_TRUE(refused("v\n8,7\n9,5\n7,3\n", {"line 2", "--decimal comma"}));
  EXPECT_EQ(parsed("v\n8,7\n9,5\n7,3\n", {.decimal = ','}).columns[0].values,
            (Values{8.7, 9.5, 7.3}));
  EXPECT_EQ(parsed("1,7\n2,5\n3,3\n").columns.size(), 2U);
}

TEST(StrayWord, IsRefusedWhereverItIs) {
  EXPECT_TRUE(refused("x,y\n0,oops\n" + comma_rows, {"line 2", "'oops'", "--missing"}));
  EXPECT_TRUE(refused("x,y\noops,0\n" + comma_rows, {"line 2", "--skip-bad-rows"}));
  EXPECT_TRUE(refused("about 0,1\n" + comma_rows, {"line 1"}));
  EXPECT_TRUE(refused("over,1200.5\n" + comma_rows, {"line 1", "--header yes"}));
  EXPECT_EQ(parsed("over,1200.5\n" + comma_rows, {.header = true}).columns[1].name, "1200.5");
  EXPECT_TRUE(refused("x,y\n0,1\noops\n" + comma_rows, {"line 3"}));
  EXPECT_TRUE(refused(headed + "\noops\n4,5\n", {"line 7"}));
  EXPECT_TRUE(refused(headed + "4,oops\n", {"line 6"}));
  EXPECT_TRUE(refused("x y z\n1 1 2\n2 3\n3 4 5\n4 5 6\n", {"line 3", "2 cells"}));
}

TEST(DamagedRows, AreNotTakenForTheTablesSurroundings) {
  const std::string rows = "1,1,5\n1,2,6\n2,1,7\n2,2,8\n3,1,9\n3,2,9\n";
  EXPECT_TRUE(refused("id,x,y\n" + rows + "b,1,4\nb,2,3\n", {"line 8", "--text 1"}));
  EXPECT_TRUE(refused("id,x,y\nb,1,4\nb,2,3\nb,3,2\nb,4,1\n" + rows + rows + rows, {"line"}));
  EXPECT_TRUE(refused("x y z\n1 1 2\n2 3 3\n3 4 5\n4 5 6\n5 7\n6 8\n", {"line 6", "2 cells"}));
  EXPECT_TRUE(refused("x,y,note\n1,999,ok\n2,1,234,ok\n3,998,ok\n4,997,ok\n", {"line 3"}));
}

TEST(StrayWord, IsSettledByTheOptionsThatTheMessageNames) {
  const std::string text = "id,y\n1,2\n2a,3\n3,4\n";
  const Table skipped = parsed(text, {.skip_bad_rows = true});
  EXPECT_EQ(skipped.columns[1].values, (Values{2, 4}));
  EXPECT_EQ(Data(skipped).unread_rows, 1U);
  EXPECT_EQ(parsed(text, {.text = {"id"}}).columns[0].levels.size(), 3U);
  EXPECT_EQ(parsed(text, {.missing = {"2a"}}).rows(), 3U);
}

TEST(RowsLeftOut, AreCounted) {
  for (const std::string& text :
       {headed + "4.5", headed + "Total,12\n", "1024 7\n#DATA\n" + space_rows,
        std::string("g,y\na,1\nb,2\nc,3\nd,4\nTotal,10\n")}) {
    const Table table = parsed(text);
    EXPECT_EQ(table.rows(), 4U) << text;
    EXPECT_EQ(Data(table).unread_rows, 1U) << text;
  }
}

TEST(RowsLeftOut, IncludeEveryClosingSummaryButNoGroup) {
  const std::string rows = "g,y\na,1\nb,2\nc,3\nd,4\n";
  for (const auto& [below, left_out] : {std::pair{"Min,1\nMean,2.5\nStd Dev,1.3\nN,4\n", 4U},
                                        {"Mean,2.5\nSD,1.3\n", 2U},
                                        {"SD,5\n", 0U},
                                        {"Summe,10\nMittelwert,2.5\n", 2U},
                                        {"total,7\ntotal,8\ntotal,9\n", 0U},
                                        {"N,7\nSe,8\n", 0U},
                                        {"#e,5\n% fat,6\nf,7\n", 2U}}) {
    EXPECT_EQ(Data(parsed(rows + below)).unread_rows, left_out) << below;
  }
  EXPECT_EQ(Data(parsed(headed + "Slope,1\nOffset,2\n")).unread_rows, 2U);
  EXPECT_EQ(parsed("g,x,y\n#z,0,1\na,1,2\nb,2,3\n").columns[2].name, "y");
}

// A byte-order mark before a row sends it the slow way, through RowParser::examine.
TEST(Rows, MeanTheSameWhicheverWayTheyAreRead) {
  const std::vector<std::string> numbers = {"1.5",
                                            "-2",
                                            "\"3.25\"",
                                            "NA",
                                            "",
                                            " 4e3 ",
                                            "nan",
                                            "-",
                                            "\"1,234.5\"",
                                            "\"-12,345\"",
                                            "\"1,234,567.\"",
                                            "\"1 234.5\"",
                                            "1.0D-3",
                                            "inf",
                                            "+7",
                                            "n/a"};
  const std::vector<std::string> labels = {
      "a", "\"b, c\"", "a label of some length", "NA", "none", "\xE9", "it's", ""};
  Random random(3);
  std::string quick = "g,u,v,w\na,\"1,234.5\",\"1,234.5\",1\n";
  std::string slow = quick;
  for (int row = 0; row < 2000; ++row) {
    const std::string line = labels[random.below(labels.size())] + "," +
                             numbers[random.below(numbers.size())] + "," +
                             numbers[random.below(numbers.size())] + ",1";
    quick += line + "\n";
    slow += "\xEF\xBB\xBF" + line + "\n";
  }
  const Table expected = parsed(slow);
  const Table table = parsed(quick);
  ASSERT_EQ(table.rows(), 2001U);
  EXPECT_EQ(table.columns[0].levels, expected.columns[0].levels);
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (std::size_t column = 0; column < 3; ++column)
    EXPECT_TRUE(
        std::ranges::equal(table.columns[column].values, expected.columns[column].values, same));
}

TEST(EmptyRows, AboveARowAreKeptOnRequest) {
  const auto rows = [](std::string_view text, EmptyRows empty_rows) {
    return open_rows(Input(text, "sample"), {}, empty_rows)->collect().rows();
  };
  EXPECT_EQ(rows("a,b\n,\n1,2\n,\n\n3,4\n,\n", EmptyRows::keep), 4U);
  EXPECT_EQ(rows("a,b\n,\n1,2\n,\n\n3,4\n,\n", EmptyRows::pass), 2U);
  EXPECT_EQ(rows("a\n1\n\"\"\n3\n", EmptyRows::keep), 3U);
}

TEST(PassedLines, AreListedWithTheirReasons) {
  std::string listed;
  for (const PassedLines& lines : parsed("Title\n\nx,y\n1,2\n# note\n2,3\nEnd\n").passed) {
    listed +=
        std::to_string(lines.first) + "-" + std::to_string(lines.last) + " " + lines.reason + "; ";
  }
  EXPECT_EQ(listed, "1-2 above the table; 3-3 header; 5-5 comment; 7-7 below the table; ");
}

TEST(SeveralTables, NeedAChoice) {
  const std::string second = "a,b,c\n1,2,3\n4,5,6\n7,8,9\n";
  EXPECT_TRUE(refused(headed + "\n" + second, {"line 2", "line 8", "--table"}));
  EXPECT_TRUE(refused(comma_rows + "\n" + comma_rows, {"several tables"}));
  EXPECT_EQ(parsed(headed + "\n" + second, {.table = 1}).rows(), 4U);
  EXPECT_EQ(parsed(headed + "\n" + second, {.table = 2}).columns[2].values, (Values{3, 6, 9}));
  EXPECT_EQ(parsed(headed + "\n" + second, {.skip = 6}).rows(), 3U);
  EXPECT_TRUE(refused(headed + "\n" + second, {"only 2 tables"}, {.table = 3}));
  EXPECT_EQ(parsed(headed + headed + "\n" + headed, {.table = ReadOptions::all_tables}).rows(),
            12U);
}

TEST(SeveralTables, AreToldApartByHowTheyAreIntroduced) {
  const std::string later = "7.5 1\n8.5 2\n9.5 3\n";
  for (const auto& [first, second] : {std::pair{"# x y\n", "\n# x y\n"},
                                      {"# x y\n", "# x y\n"},
                                      {"# Scan: A\n", "\n# Scan: B\n"},
                                      {"x y\nHold\n", "Ramp\n"}}) {
    const std::string text = (first + space_rows).append(second).append(later);
    EXPECT_TRUE(refused(text, {"several tables"})) << text;
    EXPECT_EQ(parsed(text, {.table = 2}).columns[1].values, (Values{1, 2, 3})) << text;
    EXPECT_EQ(parsed(text, {.table = 2}).columns[1].name,
              parsed(text, {.table = 1}).columns[1].name);
    EXPECT_EQ(parsed(text, {.table = "all"}).rows(), 7U) << text;
  }
  EXPECT_EQ(parsed("# x y\n" + space_rows + "\n# lamp changed\n" + later).rows(), 7U);
}

TEST(SeveralTables, AreJoinedOnlyIfTheyHaveTheSameColumns) {
  for (const std::string header : {"y,x\n", "t,U\n", "x (ms),y\n"}) {
    const std::string text = ("x (s),y\n" + comma_rows + "\n").append(header).append(comma_rows);
    EXPECT_TRUE(refused(text, {"line 8", "other columns"}, {.table = "all"})) << header;
    EXPECT_EQ(parsed(text, {.header = false, .table = "all"}).rows(), 8U);
  }
}

TEST(OtherFiles, AreNamedForWhatTheyAre) {
  using namespace std::string_literals;
  EXPECT_TRUE(refused("", {"empty"}));
  EXPECT_TRUE(refused("x,y\n", {"no rows"}));
  EXPECT_TRUE(refused("PK\x03\x04....[Content_Types].xml", {"workbook", "CSV"}));
  EXPECT_TRUE(refused("\xFF\xFEx\0,\0y\0"s, {"UTF-16", "--encoding"}));
  EXPECT_TRUE(refused("x\0,\0y\0\n\0"s, {"UTF-16"}));
  EXPECT_TRUE(refused("\x01\x02\0\0\x7F\x03 1,2\n"s, {"binary"}));
  EXPECT_TRUE(refused("\x1F\x8B\x08", {"gzip"}));
  EXPECT_TRUE(refused("{\n\"x\": [\n1,\n2,\n3\n]}\n", {"JSON"}));
}

}  // namespace
}  // namespace talweg::io
