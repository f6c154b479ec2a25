// Where everything goes on the page.
#include "report/figure/layout.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/palette.hpp"

namespace talweg::picture {
namespace {

constexpr double page_margin = 7;
constexpr double text_gap = 4;
// From the edge of a box to the text of its ticks.
constexpr double tick_room = 6;
constexpr double bar_gap = 9;
constexpr double bar_width = 10;
constexpr double stack_gap = 9;
constexpr double sample_length = 22;
constexpr double sample_height = 8;
constexpr double least_sample_marker = 3.5;
constexpr double entry_gap = 10;
// The length of a surface's slanted axes, over the width of its box.
constexpr double foreshortening = 0.55;

double widest_tick(const Marking& marks) {
  double widest = 0;
  for (const Tick& tick : marks.ticks) widest = std::max(widest, text_width(tick.text, small_size));
  return widest;
}

double label_room(const std::string& text) {
  return text.empty() ? 0 : text_height(text, label_size) + text_gap;
}

double depth_of_ticks(const PlacedPanel& placed) {
  return tick_room + (placed.panel->x.turned ? widest_tick(placed.x) : small_size * line_spacing);
}

// A piece of a series for the legend. A line has its markers at both ends.
Series sample_of(const Series& entry, double left, double y) {
  const double right = left + sample_length - text_gap / 2;
  Series sample = {.mark = entry.mark, .style = entry.style, .x = {right - text_gap}, .y = {y}};
  sample.style.size = std::max(sample.style.size, least_sample_marker);
  if (entry.mark == Mark::points) return sample;
  if (entry.mark == Mark::arrows) return {entry.mark, "", entry.style, {left}, {y}, {right}, {y}};
  const double reach = entry.mark == Mark::line ? 0 : sample_height / 2;
  sample.x = {left, right};
  sample.y = {y - reach, y - reach};
  sample.y_end = {y + reach, y + reach};
  return sample;
}

double entry_width(const Series& entry) {
  return sample_length + text_gap + text_width(entry.label, small_size) + entry_gap;
}

struct LegendRow {
  std::vector<const Series*> entries;
  double width = 0;
};

// The first series with each label, in rows of at most `room` points.
std::vector<LegendRow> legend_rows(const Figure& figure, double room) {
  std::vector<LegendRow> rows;
  std::set<std::string_view> seen = {""};
  for (const Panel& panel : figure.panels) {
    for (const Series& entry : panel.series) {
      if (!seen.insert(entry.label).second) continue;
      if (rows.empty() || rows.back().width + entry_width(entry) - entry_gap > room)
        rows.emplace_back();
      rows.back().entries.push_back(&entry);
      rows.back().width += entry_width(entry);
    }
  }
  return rows;
}

class PageLayout {
 public:
  explicit PageLayout(const Figure& figure)
      : figure_(figure),
        page_{.width = figure.width * points_per_inch, .height = figure.height * points_per_inch},
        free_{page_margin, page_margin, page_.width - page_margin, page_.height - page_margin} {}

  Layout finish() && {
    const double title = text_height(figure_.title, title_size);
    write({page_.width / 2, free_.top - title / 2, figure_.title, title_size});
    free_.top -= title + (title > 0 ? text_gap : 0);
    const double note = text_height(figure_.note, small_size);
    write({page_.width / 2, free_.bottom + note / 2, figure_.note, small_size, Setting::centred,
           ink});
    free_.bottom += note + (note > 0 ? text_gap : 0);
    place_legend();
    // The ticks depend on the boxes, and the margins on the ticks' texts.
    Box margins;
    for (int round = 0; round < 3; ++round) {
      place_panels(margins);
      widen(margins);
    }
    place_panels(margins);
    for (const PlacedPanel& placed : page_.panels) write_around(placed);
    return std::move(page_);
  }

 private:
  // Several lines are centred together on the text's place.
  void write(const PlacedText& text) {
    if (text.text.empty()) return;
    const std::vector<std::string> lines = split(text.text, '\n');
    double offset = static_cast<double>(lines.size() - 1) / 2 * text.size * line_spacing;
    for (const std::string& line : lines) {
      PlacedText& placed = page_.texts.emplace_back(text);
      placed.text = line;
      if (text.setting == Setting::upright) {
        placed.x -= offset;
      } else {
        placed.y += offset;
      }
      offset -= text.size * line_spacing;
    }
  }

  // In centred rows beneath the panels, where it can hide nothing.
  void place_legend() {
    constexpr double row_height = 14;
    // The narrowest rows that are no more in number, so that none is left with a lone entry.
    auto rows = legend_rows(figure_, free_.width());
    for (int percent = 98; percent >= 50; percent -= 2) {
      auto narrower = legend_rows(figure_, free_.width() * percent / 100);
      if (narrower.size() == rows.size()) rows = std::move(narrower);
    }
    for (std::size_t row = rows.size(); row-- > 0; free_.bottom += row_height) {
      double left = (page_.width - rows[row].width + entry_gap) / 2;
      const double y = free_.bottom + row_height / 2;
      for (const Series* entry : rows[row].entries) {
        page_.samples.push_back(sample_of(*entry, left, y));
        write({left + sample_length + text_gap, y, entry->label, small_size, Setting::from_left});
        left += entry_width(*entry);
      }
    }
  }

  void place_panels(const Box& margins) {
    page_.panels.clear();
    const auto places = places_of(figure_);
    const std::size_t rows = (places.size() + figure_.columns - 1) / figure_.columns;
    const double width = free_.width() / static_cast<double>(figure_.columns);
    const double height = free_.height() / static_cast<double>(rows);
    for (std::size_t index = 0; index < places.size(); ++index) {
      const std::size_t row = index / figure_.columns;
      const double left = free_.left + static_cast<double>(index % figure_.columns) * width;
      const double top = free_.top - static_cast<double>(row) * height;
      place_stack(places[index], {left + margins.left, top - height + margins.bottom,
                                  left + width - margins.right, top - margins.top});
    }
  }

  void place_stack(std::span<const Panel> stack, Box room) {
    const double gaps = stack_gap * static_cast<double>(stack.size() - 1);
    if (room.width() < 10 || room.height() - gaps < 10)
      fail("{} by {} inches is too small for this picture", figure_.width, figure_.height);
    if (const double aspect = stack[0].aspect; aspect > 0) {
      const double across = std::max(room.width() - room.height() / aspect, 0.0) / 2;
      const double up = std::max(room.height() - room.width() * aspect, 0.0) / 2;
      room = {room.left + across, room.bottom + up, room.right - across, room.top - up};
    }
    double weights = 0;
    for (const Panel& panel : stack) weights += panel.weight;
    double top = room.top;
    for (const Panel& panel : stack) {
      const double height = (room.height() - gaps) * panel.weight / weights;
      PlacedPanel placed = {.panel = &panel, .box = {room.left, top - height, room.right, top}};
      const double shortening = panel.z ? foreshortening : 1;
      placed.x = marking(panel.x, room.width() * shortening, true);
      placed.y =
          marking(panel.y, (panel.z ? room.width() : height) * shortening, panel.z.has_value());
      if (panel.grid) {
        const double inset = panel.z ? 0.12 * height : 0;
        placed.color = marking(panel.grid->scale, height - 2 * inset, false);
        placed.color_bar = {room.right + bar_gap, top - height + inset,
                            room.right + bar_gap + bar_width, top - inset};
      }
      page_.panels.push_back(std::move(placed));
      top -= height + stack_gap;
    }
  }

  // Every place has the same margins, so that the boxes line up.
  void widen(Box& margins) {
    for (const PlacedPanel& placed : page_.panels) {
      const Panel& panel = *placed.panel;
      const double right = panel.grid
                               ? bar_gap + bar_width + tick_room + widest_tick(placed.color) +
                                     label_room(placed.color.label) + text_gap
                               : std::max(widest_tick(placed.x) / 2, bar_gap);
      margins.right = std::max(margins.right, right);
      margins.top = std::max(margins.top, label_room(panel.title) + text_gap);
      if (panel.z) continue;
      left_ticks_ = std::max(left_ticks_, tick_room + widest_tick(placed.y));
      margins.left =
          std::max(margins.left, left_ticks_ + label_room(placed.y.label) + text_gap / 2);
      margins.bottom =
          std::max(margins.bottom, depth_of_ticks(placed) + label_room(placed.x.label) + text_gap);
    }
  }

  void write_ticks(const Marking& marks, const Axis& axis, Interval span, PlacedText style) {
    const bool along_x = style.setting == Setting::centred || style.setting == Setting::hanging;
    for (const Tick& tick : marks.ticks) {
      (along_x ? style.x : style.y) = std::lerp(span.lower, span.upper, Scale(axis).place(tick.at));
      style.text = tick.text;
      style.size = small_size;
      write(style);
    }
  }

  void write_around(const PlacedPanel& placed) {
    const Panel& panel = *placed.panel;
    const Box& box = placed.box;
    const double centre = (box.left + box.right) / 2;
    const double middle = (box.bottom + box.top) / 2;
    const auto reach = [](const std::string& text) { return (label_room(text) + text_gap) / 2; };
    write({centre, box.top + reach(panel.title), panel.title, label_size});
    if (panel.grid) {
      const double x = placed.color_bar.right + text_gap;
      write_ticks(placed.color, panel.grid->scale, {placed.color_bar.bottom, placed.color_bar.top},
                  {.x = x, .setting = Setting::from_left});
      write({x + widest_tick(placed.color) + reach(placed.color.label), middle, placed.color.label,
             label_size, Setting::upright});
    }
    if (panel.z) return;
    write_ticks(placed.y, panel.y, {box.bottom, box.top},
                {.x = box.left - tick_room, .setting = Setting::from_right});
    write({box.left - left_ticks_ - reach(placed.y.label), middle, placed.y.label, label_size,
           Setting::upright});
    for (const Label& label : panel.labels) {
      write({std::lerp(box.left, box.right, Scale(panel.x).place(label.x)),
             std::lerp(box.bottom, box.top, Scale(panel.y).place(label.y)), label.text, label.size,
             Setting::centred, label.color});
    }
    if (&panel != &figure_.panels.back() && (&panel + 1)->attached) return;
    write_ticks(placed.x, panel.x, {box.left, box.right},
                panel.x.turned
                    ? PlacedText{.y = box.bottom - tick_room, .setting = Setting::hanging}
                    : PlacedText{.y = box.bottom - tick_room - small_size / 2});
    write({centre, box.bottom - depth_of_ticks(placed) - label_room(placed.x.label) / 2,
           placed.x.label, label_size});
  }

  const Figure& figure_;
  Layout page_;
  Box free_;
  /// The room that the widest ticks of a y axis take.
  double left_ticks_ = 0;
};

}  // namespace

std::vector<std::span<const Panel>> places_of(const Figure& figure) {
  std::vector<std::span<const Panel>> places;
  for (const Panel& panel : figure.panels) {
    if (panel.attached && !places.empty()) {
      places.back() = {places.back().data(), places.back().size() + 1};
    } else {
      places.emplace_back(&panel, 1);
    }
  }
  return places;
}

void arrange(Figure& figure, double place_width, double place_height) {
  const auto places = static_cast<double>(places_of(figure).size());
  if (places <= 1) return;
  const double columns = places <= 3 ? places : std::ceil(std::sqrt(places));
  figure.columns = static_cast<std::size_t>(columns);
  figure.width = columns * place_width;
  figure.height = std::ceil(places / columns) * place_height + 0.6;
}

void add_note(Figure& figure, const std::string& sentence) {
  if (figure.note.find(sentence) != std::string::npos) return;
  figure.note += (figure.note.empty() ? "" : " ") + sentence;
}

void note_left_out(Figure& figure, std::size_t count, std::string_view things) {
  if (count > most_places)
    add_note(figure, fmt::format("The first {} of {} {}.", most_places, count, things));
}

Layout lay_out(const Figure& figure) { return PageLayout(figure).finish(); }

}  // namespace talweg::picture
