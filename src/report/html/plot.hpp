#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace clusterstress {

struct Point {
  double x = 0;
  double y = 0;
};

struct ChartAxis {
  double low = 0;
  double high = 1;
  std::vector<double> ticks;
  std::function<std::string(double)> label;
};

// Round ticks that cover the range, labelled with the number and `suffix`.
ChartAxis round_axis(double low, double high, std::string suffix);

// An SVG chart. Points are in the axes' units, and `style` is a class of report.css.
class Plot {
 public:
  Plot(ChartAxis x, ChartAxis y);

  void line(const std::vector<Point>& points, std::string_view style);
  void area(const std::vector<Point>& outline);
  // A stroke from each first point to its second; a dot where they are the same.
  void strokes(const std::vector<std::pair<Point, Point>>& ends, std::string_view style);
  // Beside the point, on the side that has room.
  void label(Point point, std::string_view text);

  std::string svg(std::string_view description) const;

 private:
  Point to_pixels(Point point) const;
  std::string path_through(const std::vector<Point>& points) const;

  ChartAxis x_;
  ChartAxis y_;
  std::string body_;
};

// Lines are told apart by their dashes as well as their colours.
std::string series_style(std::size_t number);
std::string legend_entry(std::string_view style, std::string_view text);

}  // namespace clusterstress
