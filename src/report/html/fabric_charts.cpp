// The heat map of each rail, and bandwidth against message size.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "src/report/html/markup.hpp"
#include "src/report/html/plot.hpp"
#include "src/report/html/sections.hpp"
#include "src/report/wording.hpp"

namespace clusterstress {
namespace {

constexpr std::size_t most_cells_across = 64;
constexpr std::size_t most_rails = 16;
constexpr std::size_t most_lines_in_a_chart = 6;

// The shades of a heat map, by the lowest percentage of the median that each stands for.
constexpr std::array shade_floors{95, 85, 60, 0};

using Places = std::map<std::string_view, std::size_t>;

struct Pair {
  std::size_t sender;
  std::size_t receiver;
  double percent;
  const Measurement* measurement;
};

std::string heat_cells(const std::vector<Pair>& pairs, std::size_t nodes_per_cell, std::size_t across) {
  std::map<std::pair<std::size_t, std::size_t>, double> lowest;
  for (const Pair& pair : pairs) {
    double& cell =
        lowest.try_emplace({pair.receiver / nodes_per_cell, pair.sender / nodes_per_cell}, 100).first->second;
    cell = std::min(cell, pair.percent);
  }
  std::array<std::string, shade_floors.size()> paths;
  for (const auto& [cell, percent] : lowest) {
    std::size_t shade = 0;
    while (shade + 1 < shade_floors.size() && percent < shade_floors[shade]) ++shade;
    paths[shade] += fmt::format("M{} {}h.92v.92h-.92z", cell.first, cell.second);
  }
  std::string html;
  for (std::size_t shade = 0; shade < paths.size(); ++shade) {
    html += fmt::format("<path class='shade{}' d='{}'/>", shade, paths[shade]);
  }
  return around(fmt::format("svg class='heat' viewBox='0 0 {0} {0}' role='img' aria-label='Bandwidth by pair'", across),
                html);
}

std::string heat_map(std::string_view port, const std::vector<Pair>& pairs, const std::vector<NodeResult>& nodes) {
  const std::size_t nodes_per_cell = divide_rounding_up(nodes.size(), most_cells_across);
  const Pair& slowest = *std::min_element(
      pairs.begin(), pairs.end(), [](const Pair& left, const Pair& right) { return left.percent < right.percent; });
  const std::string note =
      fmt::format("Slowest: {} to {}, {} GB/s ({:.0f}%)", nodes[slowest.sender].host, nodes[slowest.receiver].host,
                  format_amount(slowest.measurement->value), slowest.percent);
  return figure(port, heat_cells(pairs, nodes_per_cell, divide_rounding_up(nodes.size(), nodes_per_cell)) +
                          element("p class='note'", note));
}

std::string heat_legend() {
  std::string html;
  for (std::size_t shade = 0; shade < shade_floors.size(); ++shade) {
    const std::string range = shade == 0 ? fmt::format("{}% or more of the median", shade_floors[0])
                                         : fmt::format("under {}%", shade_floors[shade - 1]);
    html += fmt::format("<span class='key'><i class='shade{}'></i>{}</span> ", shade, range);
  }
  return around("p class='note'", html + "<span class='key'><i></i>not measured</span>");
}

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

std::string pairs_section(const Overview& overview) {
  const std::vector<NodeResult>& nodes = overview.report.nodes;
  Places places;
  for (const NodeResult& node : nodes) places.emplace(node.host, places.size());

  std::map<std::string_view, std::vector<Pair>> rails;
  for (const LikeRates& group : overview.rates) {
    if (group.check != "links" || group.metric != "link_bandwidth") continue;
    const double typical = group.median_rate();
    for (const Measurement* member : group.members) {
      const auto sender = places.find(member->host);
      const auto receiver = places.find(member->labels.text("peer"));
      if (sender == places.end() || receiver == places.end() || sender == receiver) continue;
      const double percent = 100 * member->value / typical;
      rails[member->labels.text("port")].push_back(
          {sender->second, receiver->second, std::isfinite(percent) ? percent : 0, member});
    }
  }
  if (rails.empty()) return "";

  std::string figures;
  std::size_t drawn = 0;
  for (const auto& [port, pairs] : rails) {
    if (drawn++ < most_rails) figures += heat_map(port, pairs, nodes);
  }
  const std::size_t nodes_per_cell = divide_rounding_up(nodes.size(), most_cells_across);
  return section(
      "Bandwidth between pairs",
      fmt::format("Senders run down and receivers across, from {} to {}.{}", nodes.front().host, nodes.back().host,
                  nodes_per_cell > 1
                      ? fmt::format(" A cell spans {} nodes each way, and shows its slowest pair.", nodes_per_cell)
                      : ""),
      around("div class='charts rails'", figures) + heat_legend());
}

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
