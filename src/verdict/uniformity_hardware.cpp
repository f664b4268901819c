// Nodes with less hardware than those built like them.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "src/verdict/health_rules.hpp"

namespace clusterstress {
namespace {

constexpr FindingKind missing{
    "health.hardware_missing", Severity::fail,
    "A node has fewer GPUs, RDMA ports or cores, or less memory, than most like nodes.",
    "Drain the node, compare it with the order and its BIOS settings, and open a vendor ticket."};
constexpr FindingKind differs{"health.hardware_differs", Severity::warn,
                              "Some nodes have more hardware than most, or so much less that they look like another "
                              "build.",
                              "Check against the order that these nodes are meant to differ."};

constexpr Limit memory_margin{
    "health.memory_differs_percent", 2,
    "How far a node's memory may lie from that of like nodes. Firmware keeps a varying share."};

struct Quantity {
  std::string_view fact;
  std::string_view field;
  std::string_view noun;  // Empty for bytes.
};

constexpr std::array<Quantity, 4> quantities{{{"node", "gpus", "GPU"},
                                              {"rdma_hardware", "ports", "RDMA port"},
                                              {"node", "cores", "core"},
                                              {"node", "memory_bytes", ""}}};

using Amounts = std::map<std::string_view, double>;  // By host.

// Hosts are alike if they have the same models of CPU and GPU.
std::map<std::string, std::vector<std::string_view>> like_hosts(const Evidence& evidence) {
  std::map<std::string_view, std::string_view> gpu_models;
  for (const Fact& gpu : evidence.facts("gpu")) gpu_models.try_emplace(gpu.host, gpu.fields.text("name"));
  std::set<std::string_view> surveyed;
  for (const Fact& software : evidence.facts("software")) surveyed.insert(software.host);

  std::map<std::string, std::vector<std::string_view>> classes;
  for (const Fact& node : evidence.facts("node")) {
    if (surveyed.erase(node.host) == 0) continue;
    classes[fmt::format("{}/{}", node.fields.text("cpu_model"), gpu_models[node.host])].push_back(node.host);
  }
  return classes;
}

// The amount that most hosts have, within `margin`. A tie goes to the larger, since parts go missing but do not appear.
double usual_amount(std::vector<double> amounts, double margin) {
  std::sort(amounts.begin(), amounts.end());
  double usual = 0;
  std::ptrdiff_t most = 0;
  for (auto top = amounts.begin(); top != amounts.end(); ++top) {
    const std::ptrdiff_t alike = top + 1 - std::lower_bound(amounts.begin(), top, *top * (1 - margin));
    if (alike >= most) std::tie(usual, most) = std::tuple(*top, alike);
  }
  return usual;
}

void compare(const Quantity& quantity, const Amounts& amounts, double margin, Findings& findings) {
  std::vector<double> values;
  for (const auto& [host, amount] : amounts) values.push_back(amount);
  const double usual = usual_amount(values, margin);
  const auto describe = [&](double amount) {
    return quantity.noun.empty() ? format_bytes(amount) + " of memory" : counted(std::llround(amount), quantity.noun);
  };
  // Several nodes with half as much, or less, were more likely bought that way than broken alike.
  const auto is_far_below = [&](double amount) { return amount <= usual / 2 * (1 + margin); };
  const bool has_smaller_build = std::count_if(values.begin(), values.end(), is_far_below) > 1;
  // And a node with twice the memory is a fat node, even where there is only one other.
  const bool usual_is_fat = quantity.noun.empty() && values.size() == 2;

  for (const auto& [host, amount] : amounts) {
    if (amount >= usual * (1 - margin) && amount <= usual * (1 + margin)) continue;
    const bool by_design = amount > usual || (is_far_below(amount) && (has_smaller_build || usual_is_fat));
    Finding& finding =
        findings.raise(by_design ? differs : missing, "health", {std::string(host)}, "",
                       fmt::format("has {} where like nodes have {}", describe(amount), describe(usual)));
    set_figures(finding, describe(amount), describe(usual));
  }
}

void weigh(const Evidence& evidence, const Site& site, Findings& findings) {
  const auto classes = like_hosts(evidence);
  for (const Quantity& quantity : quantities) {
    Amounts recorded;
    for (const Fact& fact : evidence.facts(quantity.fact)) {
      const auto amount = fact.fields.count(quantity.field);
      if (amount) recorded[fact.host] = static_cast<double>(*amount);
    }
    for (const auto& [name, hosts] : classes) {
      Amounts amounts;
      for (const std::string_view host : hosts) {
        // A host without an adapter says nothing of its ports.
        if (recorded.contains(host) || quantity.fact == "rdma_hardware") amounts[host] = recorded[host];
      }
      compare(quantity, amounts, quantity.noun.empty() ? site.limits[memory_margin] / 100 : 0, findings);
    }
  }
}

}  // namespace

Judge hardware_uniformity_rules() { return {weigh, {&missing, &differs}, {&memory_margin}}; }

}  // namespace clusterstress
