// Bandwidth against message size.
#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "src/report/html/markup.hpp"
#include "src/report/html/plot.hpp"
#include "src/report/html/sections.hpp"

namespace clusterstress {
namespace {

constexpr std::size_t most_lines_in_a_chart = 6;

// Rates by line, then by message size.
using Sweeps = std::map<std::string, std::map<double, std::vector<double>>>;

Sweeps sweeps_of(const Evidence::Measurements& measurements, const char* label, const char* variant) {
  Sweeps sweeps;
  for (const Measurement& each : measurements) {
    const double bytes = each.labels.number("bytes").value_or(0);
    if (!(bytes >= 1 && bytes < 1e18) || !std::isfinite(each.value)) continue;
    sweeps[each.labels.string(label) + ' ' + each.labels.string(variant)][bytes].push_back(each.value);
  }
  std::erase_if(sweeps, [](const auto& sweep) { return sweep.second.size() < 2; });
  return sweeps;
}

Axis size_axis(double smallest_bytes, double largest_bytes) {
  Axis axis{std::log2(smallest_bytes), std::log2(largest_bytes)};
  const int step = static_cast<int>(std::ceil((axis.high - axis.low) / 4));
  for (int power = static_cast<int>(axis.high); power >= axis.low; power -= std::max(step, 1))
    axis.ticks.push_back(power);
  axis.label = [](double power) { return format_bytes(std::exp2(power)); };
  return axis;
}

std::string size_chart(const std::string& title, const Sweeps& sweeps) {
  std::vector<std::vector<Point>> lines;
  Point highest;
  double smallest_bytes = sweeps.begin()->second.begin()->first;
  for (const auto& [name, sizes] : sweeps) {
    lines.emplace_back();
    for (const auto& [bytes, rates] : sizes) {
      lines.back().push_back({std::log2(bytes), median(rates)});
      highest = {std::max(highest.x, bytes), std::max(highest.y, lines.back().back().y)};
      smallest_bytes = std::min(smallest_bytes, bytes);
    }
  }
  Plot plot(size_axis(smallest_bytes, highest.x), round_axis(0, highest.y, ""));
  std::string legend;
  std::size_t number = 0;
  for (const auto& [name, sizes] : sweeps) {
    plot.line(lines[number], series_style(number));
    legend += legend_entry(series_style(number++), name);
  }
  return figure(title, plot.svg(title) + around("p class='note'", legend));
}

std::string size_charts(const std::string& title, Sweeps sweeps) {
  std::string figures;
  while (!sweeps.empty()) {
    Sweeps some;
    while (!sweeps.empty() && some.size() < most_lines_in_a_chart) some.insert(sweeps.extract(sweeps.begin()));
    figures += size_chart(title, some);
  }
  return figures;
}

}  // namespace

std::string sizes_section(const Overview& overview) {
  const Evidence& evidence = overview.evidence;
  const std::string figures =
      size_charts("Links, GB/s", sweeps_of(evidence.measurements("links", "link_bandwidth"), "direction", "memory")) +
      size_charts("Collectives, bus GB/s",
                  sweeps_of(evidence.measurements("collectives", "bus_bandwidth"), "operation", "group"));
  return section("Bandwidth against message size", "The median at each size.",
                 figures.empty() ? "" : around("div class='charts'", figures));
}

}  // namespace clusterstress
