// JCAMP-DX: every encoding gives the same spectrum, and the file's own checks are enforced.
#include "io/reading.hpp"

namespace talweg::io {
namespace {

std::string spectrum(const std::string& lines, const std::string& points = "8") {
  return "##TITLE= test\n##JCAMP-DX= 4.24 $$ remark\n##XUNITS= 1/CM\n##XFACTOR= 0.5\n"
         "##Y_FACTOR = 0.25\n##FIRSTX= 100\n##LASTX= 170\n##FIRSTY= 12.5\n##NPOINTS= " +
         points + "\n##XYDATA= (X++(Y..Y))\n" + lines + "##END=\n";
}

TEST(Jcamp, DecodesEachFormToTheSameSpectrum) {
  for (const char* lines : {
           "200 50 52 54 5.6E+01\n280 56,56 -5 0\n",  // AFFN
           "200+50+52+54+56\n280+56+56-5+0\n",        // PAC
           "200E0E2E4E6\n280E6E6e@\n",                // SQZ
           "200E0KKK\n260E6%%o1N\n340@\n",            // DIF
           "200E0KU\n260E6%To1N\n340@\n",             // DIF and DUP
           "200E0E2E4E6U\n320e@\n",                   // SQZ and DUP
       }) {
    const Table table = parsed(spectrum(lines));
    EXPECT_EQ(table.columns[1].values, (Values{12.5, 13, 13.5, 14, 14, 14, -1.25, 0})) << lines;
    EXPECT_DOUBLE_EQ(table.columns[0].values[3], 130);
    EXPECT_EQ(table.columns[0].unit, "1/CM");
  }
}

TEST(Jcamp, EnforcesItsChecks) {
  EXPECT_TRUE(refused(spectrum("200E0KKK\n260E7%%o1N\n"), {"line 12", "Y check"}));
  EXPECT_TRUE(refused(spectrum("200 50 52 54 56\n340 56 56 -5 0\n"), {"line 12", "X check"}));
  EXPECT_TRUE(refused(spectrum("200 50 52 54 56\n"), {"NPOINTS is 8", "4 points"}));
  EXPECT_TRUE(refused(spectrum("200E0s999999999\n"), {"line 11", "NPOINTS"}));
  const std::string whole = spectrum("200 50 52 54 56 56 56 -5 10\n");
  EXPECT_TRUE(refused(whole.substr(0, whole.size() - 9), {"cut short"}));
}

TEST(Jcamp, RefusesDataOnlyIfSeveralSummariesContradictThem) {
  const auto with_record = [](std::string text, const char* record) {
    return text.insert(text.find("##XYDATA"), record);
  };
  const std::string scaled = spectrum("200 500 520 540 560 560 560 -50 0\n");
  EXPECT_NE(parsed(scaled).format.find("FIRSTY"), std::string::npos);
  EXPECT_EQ(parsed(with_record(scaled, "##MINY=140\n##MAXY=?\n")).format, "JCAMP-DX");
  EXPECT_TRUE(refused(with_record(scaled, "##MAXY=14\n"), {"FIRSTY and MAXY"}));
  const std::string lines = "200 50 52 54 56\n280 56 56 -5 0\n";
  for (const char* points : {"7", "9"})
    EXPECT_EQ(parsed(with_record(spectrum(lines, points), "##DELTAX=10\n")).rows(), 8U);
}

TEST(Jcamp, ReadsRecordsThatRunOverSeveralLines) {
  const Table page = parsed(
      "##TITLE=t\n##JCAMP-DX=6\n##SYMBOL=T1,\n T2,R\n##VAR_DIM=1,2,2\n##FIRST=0,\n$$ remark\n5,1\n"
      "##LAST=0,6,2\n##FACTOR=1,1, $$ remark\n 0.5\n##= a comment\nof two lines\n"
      "##DATA TABLE=\n(T2++(R..R)),XYDATA\n5 2 4\n##END=\n");
  EXPECT_EQ(page.columns[0].values, (Values{5, 6}));
  EXPECT_EQ(page.columns[1].values, (Values{1, 2}));
  const Table interferogram = parsed(
      "##TITLE=t\n##JCAMP-DX=4.24\n##FIRSTR=0\n##LASTR=1\n##NPOINTS=2\n##AFACTOR=\n3\n"
      "##RADATA=(R++(A..A))\n0 1 2\n##END=\n");
  EXPECT_EQ(interferogram.columns[1].values, (Values{3, 6}));
}

TEST(Jcamp, RefusesABillionPoints) {
  EXPECT_TRUE(refused(spectrum("200E0s99999999\n", "1000000000"), {"NPOINTS", "1000000000"}));
}

TEST(Jcamp, ReadsPointsAndPeakTables) {
  const std::string start = "##TITLE=t\n##JCAMP-DX=5\n##NPOINTS=3\n##YFACTOR=2\n";
  for (const char* record :
       {"##XYPOINTS=(XY..XY)\n1.5, 4; 2, 5\n3, 6\n", "##PEAK TABLE=(XY..XY)\n1.5,4 2,5 3,6\n",
        "##FIRSTX=1,5\n##XYPOINTS=(XY..XY)\n1,5, 4,0\n2,0, 5,0\n3,0, 6,0\n"}) {
    const Table table = parsed(start + record + "##END=\n");
    EXPECT_EQ(table.columns[0].values, (Values{1.5, 2, 3}));
    EXPECT_EQ(table.columns[1].values, (Values{8, 10, 12}));
  }
  EXPECT_TRUE(refused(start + "##PEAK TABLE=(XY..XY)\n1,4 2,5\n##END=\n", {"3 points"}));
  EXPECT_EQ(
      parsed(start + "##PEAK TABLE=(XYW..XYW)\n1,4,1 2,5,2 3,6,3\n##END=\n").columns[2].values,
      (Values{1, 2, 3}));
}

TEST(Jcamp, AsksWhichOfSeveralPagesToRead) {
  const std::string pages =
      "##TITLE=t\n##JCAMP-DX=5\n##SYMBOL=X,R,I\n##VAR_DIM=2,2,2\n##FIRST=0,1,30\n##LAST=1,2,40\n"
      "##FACTOR=1,1,10\n##DATA TABLE=(X++(R..R)),XYDATA\n0 1 2\n"
      "##DATA TABLE=(X++(I..I)),XYDATA\n0CD\n##END=\n";
  EXPECT_TRUE(refused(pages, {"2 tables", "--table"}));
  EXPECT_EQ(parsed(pages, {.table = 2}).columns[1].values, (Values{30, 40}));
}

}  // namespace
}  // namespace talweg::io
