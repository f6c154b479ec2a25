// A report as one page. It has no script, and its policy lets the browser load nothing. Pictures
// are images rather than markup, so nothing in one can run either.
#include <fmt/format.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "report/figure/lettering.hpp"
#include "talweg/pictures.hpp"

namespace talweg {
namespace {

using picture::markup_text;

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 54rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin-bottom: .3rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
code, pre { font: .875rem/1.45 ui-monospace, monospace; white-space: pre-wrap }
pre { background: #f4f5f7; padding: .8rem 1rem }
.verdict, .warning { padding: .6rem 1rem; border-left: .35rem solid #0072b2; background: #eaf3f9 }
.failed { border-color: #d55e00; background: #fbeee5 }
.warning { border-color: #e69f00; background: #fdf6e5 }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #dfe2e6 }
td { white-space: nowrap }
th:first-child { text-align: left; padding-left: 0 }
thead th { border-bottom-color: #1c1c1c }
tbody th { font-weight: normal }
figure { margin: 1.5rem 0; text-align: center; break-inside: avoid }
img { max-width: 100%; height: auto }
figcaption, footer { color: #555; font-size: .875rem }
summary { cursor: pointer; margin-top: 1.5rem }
footer { margin-top: 2rem }
</style>
)";

std::string base64(std::string_view bytes) {
  using namespace boost::archive::iterators;
  using Digits = base64_from_binary<transform_width<std::string_view::iterator, 6, 8>>;
  return std::string(Digits(bytes.begin()), Digits(bytes.end())) +
         std::string((3 - bytes.size() % 3) % 3, '=');
}

std::string table_html(const Page::Section& table) {
  if (table.rows.size() < 2) return {};
  // A column with nothing under its heading is left out.
  std::vector<char> used(table.rows[0].size());
  for (const auto& row : std::span(table.rows).subspan(1)) {
    for (std::size_t k = 0; k < std::min(row.size(), used.size()); ++k)
      used[k] |= row[k].empty() ? 0 : 1;
  }
  std::string html =
      fmt::format("<h2>{}</h2>\n<div class=\"wide\"><table>\n<thead>", markup_text(table.title));
  for (const auto& row : table.rows) {
    const bool heading = &row == table.rows.data();
    html += "<tr>";
    for (std::size_t k = 0; k < used.size(); ++k) {
      if (used[k] == 0) continue;
      html += fmt::format("<{0}>{1}</{0}>", heading || k == 0 ? "th" : "td",
                          k < row.size() ? markup_text(row[k]) : "");
    }
    html += heading ? "</tr></thead>\n<tbody>\n" : "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string picture_html(const Page::Picture& shown) {
  return fmt::format(
      "<figure><img alt=\"{0}\" "
      "src=\"data:image/svg+xml;base64,{1}\">\n<figcaption>{0}</figcaption></figure>\n",
      markup_text(shown.caption), base64(shown.svg));
}

// A tab must survive, or the command would not be the same.
std::string verbatim(std::string_view text) {
  std::string html;
  for (std::size_t tab = 0; (tab = text.find('\t')) != text.npos; text.remove_prefix(tab + 1))
    html.append(markup_text(text.substr(0, tab))).append(1, '\t');
  return html + markup_text(text);
}

}  // namespace

std::string to_html(const Page& page) {
  std::string html(page_head);
  html +=
      fmt::format("<title>{0}</title>\n</head>\n<body>\n<h1>{0}</h1>\n", markup_text(page.title));
  if (!page.subject.empty())
    html += fmt::format("<p><code>{}</code></p>\n", markup_text(page.subject));
  html += fmt::format("<p class=\"verdict{}\">{}</p>\n", page.converged ? "" : " failed",
                      markup_text(page.verdict));
  for (const std::string& warning : page.warnings)
    html += fmt::format("<p class=\"warning\"><strong>Warning:</strong> {}</p>\n",
                        markup_text(warning));
  if (!page.pictures.empty()) html += picture_html(page.pictures[0]);
  for (const Page::Section& table : page.tables) html += table_html(table);
  for (std::size_t k = 1; k < page.pictures.size(); ++k) html += picture_html(page.pictures[k]);
  if (!page.command.empty())
    html += fmt::format("<h2>To reproduce</h2>\n<pre id=\"command\">{}</pre>\n",
                        verbatim(page.command));
  if (!page.text.empty())
    html += fmt::format("<details><summary>The report as text</summary>\n<pre>{}</pre></details>\n",
                        markup_text(page.text));
  return html + "<footer>Made by Talweg " TALWEG_VERSION ".</footer>\n</body>\n</html>\n";
}

}  // namespace talweg
