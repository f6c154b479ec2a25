// Where everything goes on the page.
#include "report/figure/layout.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/finish.hpp"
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
constexpr double entry_gap = 10;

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

Series sample_of(const Series& entry, double left, double y) {
  Series sample = {.mark = entry.mark, .style = entry.style};
  sample.x = {left, left + sample_length};
  sample.y = {y, y};
  if (entry.mark == Mark::band) {
    sample.y = {y - 4, y - 4};
    sample.y_end = {y + 4, y + 4};
  } else if (entry.mark == Mark::arrows) {
    sample.x = {left + 4};
    sample.x_end = {left + sample_length - 4};
    sample.y = sample.y_end = {y};
  } else if (entry.mark != Mark::line) {
    sample.x = {left + sample_length * 0.7};
    sample.y = {y};
    sample.style.size = std::max(sample.style.size, 3.5);
    if (entry.mark == Mark::error_bars) sample.y_end = {(sample.y[0] -= 4) + 8};
  }
  return sample;
}

double entry_width(const Series& entry) {
  return sample_length + text_gap + text_width(entry.label, small_size) + entry_gap;
}

struct LegendRow {
  std::vector<const Series*> entries;
  double width = 0;
};

// The first series with each label.
std::vector<const Series*> legend_entries(const Figure& figure) {
  std::vector<const Series*> entries;
  for (const Panel& panel : figure.panels) {
    for (const Series& series : panel.series) {
      if (!series.label.empty() && std::ranges::count(entries, series.label, &Series::label) == 0)
        entries.push_back(&series);
    }
  }
  return entries;
}

std::vector<LegendRow> legend_rows(const std::vector<const Series*>& entries, double room) {
  std::vector<LegendRow> rows;
  for (const Series* entry : entries) {
    if (rows.empty() || rows.back().width + entry_width(*entry) - entry_gap > room)
      rows.emplace_back();
    rows.back().entries.push_back(entry);
    rows.back().width += entry_width(*entry);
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
    Box margins = {50, 35, 10, 5};
    for (int round = 0; round < 3; ++round) {
      place_panels(margins);
      const Box needed = margins_needed();
      margins = round == 0 ? needed : larger(margins, needed);
    }
    place_panels(margins);
    double left_ticks = 0;
    for (const PlacedPanel& placed : page_.panels)
      left_ticks = std::max(left_ticks, widest_tick(placed.y));
    for (const PlacedPanel& placed : page_.panels) write_around(placed, left_ticks);
    return std::move(page_);
  }

 private:
  static Box larger(const Box& a, const Box& b) {
    return {std::max(a.left, b.left), std::max(a.bottom, b.bottom), std::max(a.right, b.right),
            std::max(a.top, b.top)};
  }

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
    const std::vector<const Series*> entries = legend_entries(figure_);
    // The narrowest rows that are no more in number, so that none is left with a lone entry.
    auto rows = legend_rows(entries, free_.width());
    for (int percent = 98; percent >= 50; percent -= 2) {
      auto narrower = legend_rows(entries, free_.width() * percent / 100);
      if (narrower.size() == rows.size()) rows = std::move(narrower);
    }
    for (std::size_t row = rows.size(); row-- > 0; free_.bottom += row_height) {
      double left = (page_.width - rows[row].width + entry_gap) / 2;
      const double y = free_.bottom + row_height / 2;
      for (const Series* entry : rows[row].entries) {
        Series sample = sample_of(*entry, left, y);
        if (sample.mark == Mark::line && sample.style.marker != Marker::none) {
          page_.samples.push_back(
              {Mark::points, "", sample.style, {left + sample_length / 2}, {y}});
          sample.style.marker = Marker::none;
        }
        page_.samples.push_back(std::move(sample));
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
      const double shortening = panel.z ? 0.55 : 1;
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

  [[nodiscard]] Box margins_needed() const {
    Box needed;
    double ticks = 0;
    double label = 0;
    for (const PlacedPanel& placed : page_.panels) {
      const Panel& panel = *placed.panel;
      const double right = panel.grid
                               ? bar_gap + bar_width + tick_room + widest_tick(placed.color) +
                                     label_room(placed.color.label) + text_gap
                               : std::max(widest_tick(placed.x) / 2, 8.0);
      const double bottom = depth_of_ticks(placed) + label_room(placed.x.label) + text_gap;
      needed = larger(needed, {0, panel.z ? 0 : bottom, right, label_room(panel.title) + text_gap});
      if (panel.z) continue;
      ticks = std::max(ticks, tick_room + widest_tick(placed.y));
      label = std::max(label, label_room(placed.y.label));
    }
    needed.left = ticks + label + 2;
    return needed;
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

  void write_around(const PlacedPanel& placed, double left_ticks) {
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
    write({box.left - tick_room - left_ticks - reach(placed.y.label), middle, placed.y.label,
           label_size, Setting::upright});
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
};

}  // namespace

Layout lay_out(const Figure& figure) { return PageLayout(figure).finish(); }

}  // namespace talweg::picture
