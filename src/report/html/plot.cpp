#include "src/report/html/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "src/report/html/markup.hpp"

namespace clusterstress {
namespace {

constexpr double width = 340;
constexpr double height = 170;
constexpr double left = 42;
constexpr double right = width - 20;
constexpr double top = 8;
constexpr double bottom = height - 20;
constexpr std::size_t series_styles = 6;

double share_of(const ChartAxis& axis, double value) {
  const double share = (value - axis.low) / (axis.high - axis.low);
  return std::isfinite(share) ? std::clamp(share, 0.0, 1.0) : 0;
}

}  // namespace

ChartAxis round_axis(double low, double high, std::string suffix) {
  constexpr double most_steps = 5;
  const double span = high > low ? high - low : std::max(std::abs(high) / 10, 1.0);
  const double decade = std::pow(10, std::floor(std::log10(span / most_steps)));
  double step = 10 * decade;
  for (const double factor : {5, 2, 1}) step = span / (factor * decade) <= most_steps ? factor * decade : step;

  ChartAxis axis{std::floor(low / step) * step, std::ceil(std::max(high, low + span) / step) * step};
  for (int tick = 0; tick <= most_steps + 1 && axis.low + (tick - 0.5) * step < axis.high; ++tick) {
    axis.ticks.push_back(axis.low + tick * step);
  }
  axis.label = [suffix = std::move(suffix)](double value) { return fmt::format("{:g}{}", value, suffix); };
  return axis;
}

Plot::Plot(ChartAxis x, ChartAxis y) : x_(std::move(x)), y_(std::move(y)) {
  for (const double tick : y_.ticks) {
    line({{x_.low, tick}, {x_.high, tick}}, "rule");
    body_ += element(fmt::format("text x='{}' y='{:.0f}' text-anchor='end'", left - 6, to_pixels({0, tick}).y + 3),
                     y_.label(tick));
  }
  for (const double tick : x_.ticks) {
    body_ += element(fmt::format("text x='{:.0f}' y='{}' text-anchor='middle'", to_pixels({tick, 0}).x, height - 5),
                     x_.label(tick));
  }
}

void Plot::line(const std::vector<Point>& points, std::string_view style) {
  body_ += fmt::format("<path class='{}' d='{}'/>", style, path_through(points));
}

void Plot::area(const std::vector<Point>& outline) { line(outline, "area"); }

void Plot::strokes(const std::vector<std::pair<Point, Point>>& ends, std::string_view style) {
  std::string path;
  for (const auto& [from, to] : ends) path += path_through({from, to});
  body_ += fmt::format("<path class='{}' d='{}'/>", style, path);
}

void Plot::label(Point point, std::string_view text) {
  const Point at = to_pixels(point);
  const bool leftwards = at.x > (left + right) / 2;
  body_ += element(fmt::format("text class='label' x='{:.0f}' y='{:.0f}' text-anchor='{}'", at.x + (leftwards ? -7 : 7),
                               at.y + 3, leftwards ? "end" : "start"),
                   text);
}

std::string Plot::svg(std::string_view description) const {
  return around(fmt::format("svg viewBox='0 0 {} {}' role='img' aria-label='{}'", width, height, escaped(description)),
                body_);
}

Point Plot::to_pixels(Point point) const {
  return {left + share_of(x_, point.x) * (right - left), bottom - share_of(y_, point.y) * (bottom - top)};
}

std::string Plot::path_through(const std::vector<Point>& points) const {
  std::string path;
  for (const Point& point : points) {
    const Point at = to_pixels(point);
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', at.x, at.y);
  }
  return path;
}

std::string series_style(std::size_t number) { return fmt::format("series s{}", number % series_styles); }

std::string legend_entry(std::string_view style, std::string_view text) {
  return fmt::format("<span class='key'><svg viewBox='0 0 26 8'><path class='{}' d='M0 4H26'/></svg>{}</span> ", style,
                     escaped(text));
}

}  // namespace clusterstress
