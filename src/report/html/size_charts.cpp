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

// Rates by line, then by message size.
using Sweeps = std::map<std::string_view, std::map<double, std::vector<double>>>;

// By the label that tells charts apart, then by the one that tells lines apart.
std::map<std::string_view, Sweeps> sweeps_of(const Evidence::Measurements& measurements, const char* chart,
                                             const char* line) {
  std::map<std::string_view, Sweeps> charts;
  for (const Measurement& each : measurements) {
    const double bytes = each.labels.number("bytes").value_or(0);
    if (!(bytes >= 1 && bytes < 1e18) || !std::isfinite(each.value)) continue;
    charts[each.labels.text(chart)][each.labels.text(line)][bytes].push_back(each.value);
  }
  for (auto& [name, sweeps] : charts) std::erase_if(sweeps, [](const auto& sweep) { return sweep.second.size() < 2; });
  return charts;
}

ChartAxis size_axis(double smallest_bytes, double largest_bytes) {
  ChartAxis axis{std::log2(smallest_bytes), std::log2(largest_bytes)};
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

std::string size_charts(const std::string& title, const std::map<std::string_view, Sweeps>& charts) {
  std::string figures;
  for (const auto& [name, sweeps] : charts) {
    if (!sweeps.empty()) figures += size_chart(title + ": " + std::string(name), sweeps);
  }
  return figures;
}

}  // namespace

std::string sizes_section(const Overview& overview) {
  const Evidence& evidence = overview.evidence;
  const std::string figures =
      size_charts("Links in GB/s, by memory",
                  sweeps_of(evidence.measurements("links", "link_bandwidth"), "memory", "direction")) +
      size_charts("Bus GB/s, by group",
                  sweeps_of(evidence.measurements("collectives", "bus_bandwidth"), "group", "operation"));
  return section("Bandwidth against message size", "The median at each size.",
                 figures.empty() ? "" : around("div class='charts'", figures));
}

}  // namespace clusterstress
