// The grid of nodes by check, and the drawing of a node.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "src/report/html/markup.hpp"
#include "src/report/html/sections.hpp"
#include "src/report/wording.hpp"

namespace clusterstress {
namespace {

constexpr std::size_t most_drawn_layouts = 4;

std::string node_tiles(const std::vector<NodeResult>& nodes) {
  if (nodes.size() < 2) return "";
  std::string html;
  for (const NodeResult& node : nodes) {
    const std::string_view verdict = name_of(node.verdict);
    html += around(fmt::format("b class='{0}' title='{1}: {0}'", verdict, escaped(node.host)), sign_of(verdict));
  }
  return around("div class='tiles'", html);
}

// Nodes with the same outcomes share a row, and the worst come first.
std::string outcome_rows(const std::vector<NodeResult>& nodes) {
  std::map<std::tuple<bool, Verdict, std::vector<Outcome>>, std::vector<std::string>> alike;
  for (const NodeResult& node : nodes)
    alike[{node.verdict == Verdict::pass, node.verdict, node.outcomes}].push_back(node.host);
  std::string html;
  for (const auto& [result, hosts] : alike) {
    std::string row = element("td", brief_host_list(hosts, 200)) +
                      element("td class='number'", format_count(hosts.size())) +
                      around("td", badge(name_of(std::get<Verdict>(result))));
    for (const Outcome outcome : std::get<std::vector<Outcome>>(result)) {
      row += around(fmt::format("td class='cell {0}' title='{0}'", name_of(outcome)), sign_of(name_of(outcome)));
    }
    html += around("tr", row) + '\n';
  }
  return html;
}

std::string rank_box(const RankInfo& rank) {
  std::string html =
      element("b", fmt::format("rank {}", rank.local_rank)) + element("span class='cpus'", "CPUs " + rank.cpus);
  if (rank.gpu) html += element("span class='gpu'", gpu_component(rank.gpu->pci));
  for (const std::string& port : rank.ports) html += element("span class='port'", port);
  return around("div class='rank'", html);
}

std::string layout_drawing(const NodeLayout& layout) {
  std::map<std::vector<int>, std::string> sockets;
  for (const RankInfo* rank : layout.ranks) sockets[rank->sockets] += rank_box(*rank);
  std::string html;
  for (const auto& [numbers, ranks] : sockets) {
    std::vector<std::string> names;
    for (const int number : numbers) names.push_back(std::to_string(number));
    html += around("div class='socket'", element("h4", "socket " + join(names, " and ")) + ranks);
  }
  const RankInfo& first = *layout.ranks.front();
  return figure(fmt::format("{}: {}{}", brief_host_list(layout.hosts, 60), first.cpu_model,
                            first.gpu ? ", " + first.gpu->name : ""),
                around("div class='node'", html));
}

}  // namespace

std::string nodes_section(const Overview& overview) {
  const Report& report = overview.report;
  std::string header = "<th></th><th class='number'>nodes</th><th></th>";
  for (const CheckResult& check : report.checks) {
    header += around("th class='cell'", escaped(check.name) + element("small", format_duration(check.seconds)));
  }
  std::vector<std::string> keys;
  for (const char* status : {"pass", "fail", "incomplete", "skipped"})
    keys.push_back(fmt::format("{} {}", sign_of(status), status));
  return section("Nodes", "",
                 node_tiles(report.nodes) +
                     around("table class='grid'", around("thead", around("tr", header)) + outcome_rows(report.nodes)) +
                     around("p class='note'", join(keys, " &ensp; ")));
}

std::string placement_section(const Overview& overview) {
  std::string html;
  for (std::size_t i = 0; i < overview.layouts.size() && i < most_drawn_layouts; ++i) {
    html += layout_drawing(overview.layouts[i]);
  }
  const bool more = overview.layouts.size() > most_drawn_layouts;
  return section("Placement", more ? "The commonest layouts. report.json has every rank's." : "", html);
}

}  // namespace clusterstress
