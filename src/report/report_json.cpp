#include "src/report/report_json.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "src/records/hardware_records.hpp"
#include "src/report/buffered_file.hpp"
#include "src/report/json_layout.hpp"
#include "src/report/rank_json.hpp"
#include "src/report/repeated_text.hpp"

namespace clusterstress {
namespace {

// A member of the top object whose array may be too large to hold as text.
class StreamedArray {
 public:
  StreamedArray(AtomicFile& file, std::string_view key) : file_(file) {
    file_.text() += fmt::format(",\n\"{}\": [", key);
  }

  // The text to which the next element is to be appended.
  std::string& next() { return file_.text() += std::exchange(separator_, ",\n  "); }
  void add(std::string_view json) { next() += json; }
  void close() {
    file_.text() += ']';
    file_.flush();
  }

 private:
  BufferedFile file_;
  std::string_view separator_ = "\n  ";
};

template <class Range, class ToJson>
void write_array(AtomicFile& file, std::string_view key, const Range& items, ToJson&& to_json) {
  StreamedArray array(file, key);
  for (const auto& item : items) array.add(to_json(item));
  array.close();
}

std::string run_json(const RunInfo& run) {
  return json_members({{"id", json_string(run.id)},
                       {"started", json_string(run.started)},
                       {"version", json_string(run.version)},
                       {"command_line", json_string(run.command_line)},
                       {"profile", json_string(run.profile)},
                       {"ranks", json_number(run.ranks)},
                       {"expected_hosts", json_string(run.expected_hosts)},
                       {"ports", json_string(run.ports)},
                       {"drill", json_string(run.drill)},
                       {"shared_gpus", json_flag(run.shared_gpus)},
                       {"front_end", json_flag(run.front_end)},
                       {"seed", json_string(std::to_string(run.seed))},
                       {"stall_timeout_s", json_number(run.stall_timeout_s)}});
}

std::string check_json(const CheckResult& check) {
  return json_members({{"name", json_string(check.name)},
                       {"outcome", json_string(name_of(check.outcome))},
                       {"reason", json_string(check.reason)},
                       {"seconds", json_number(check.seconds)}});
}

std::string node_json(const NodeResult& node, const std::vector<CheckResult>& checks) {
  Fields outcomes;
  for (std::size_t i = 0; i < checks.size(); ++i) outcomes.set(Field(checks[i].name, name_of(node.outcomes[i])));
  return json_members({{"host", json_string(node.host)},
                       {"verdict", json_string(name_of(node.verdict))},
                       {"accepted", json_flag(node.accepted)},
                       {"checks", json_object(outcomes)}});
}

std::string figures_json(const std::optional<Figures>& figures) {
  if (!figures) return "null";
  constexpr std::array bounds{"none", "at_least", "at_most"};
  return json_members({{"measured", json_number(figures->measured)},
                       {"expected", json_number(figures->expected)},
                       {"unit", json_string(figures->unit)},
                       {"bound", json_string(bounds.at(static_cast<std::size_t>(figures->bound)))}});
}

std::string finding_json(const Finding& finding) {
  return json_members({{"severity", json_string(name_of(finding.severity))},
                       {"code", json_string(finding.code)},
                       {"check", json_string(finding.check)},
                       {"hosts", json_strings(finding.hosts)},
                       {"ranks", json_numbers(finding.ranks)},
                       {"suspects", json_strings(finding.suspects)},
                       {"component", json_string(finding.component)},
                       {"message", json_string(finding.message)},
                       {"measured", json_string(finding.measured)},
                       {"expected", json_string(finding.expected)},
                       {"figures", figures_json(finding.figures)},
                       {"action", json_string(finding.action)},
                       {"waiver", json_string(finding.waiver)},
                       {"identity", json_object(finding.identity)},
                       {"first_seen_s", json_number(finding.first_seen_s)}});
}

void write_faults(const Overview& overview, AtomicFile& file) {
  const auto place_of = [&](const Finding* finding) {
    return std::to_string(finding - overview.report.findings.data());
  };
  StreamedArray array(file, "faults");
  for (const FaultKind& kind : overview.kinds) {
    for (const Fault& fault : kind.faults) {
      array.add(json_members({{"severity", json_string(name_of(fault.lead().severity))},
                              {"code", json_string(fault.lead().code)},
                              {"hosts", json_strings(fault.hosts())},
                              {"rack", json_string(fault.rack)},
                              {"findings", json_array(fault.findings(), place_of)}}));
    }
  }
  array.close();
}

std::string change_json(const RateChange& rate) {
  return json_members({{"check", json_string(rate.check)},
                       {"metric", json_string(rate.metric)},
                       {"device", json_string(rate.on_gpu ? "gpu" : "cpu")},
                       {"labels", json_object(rate.labels)},
                       {"unit", json_string(rate.unit)},
                       {"then", json_number(rate.median.then())},
                       {"now", json_number(rate.median.now())},
                       {"change_percent", json_number(rate.median.change_percent())}});
}

void write_changes(const Overview& overview, AtomicFile& file) {
  StreamedArray array(file, "changes");
  if (overview.since_baseline) {
    for (const RateChange& rate : overview.since_baseline->rates) array.add(change_json(rate));
  }
  array.close();
}

std::string incomplete_json(const IncompleteWork& work) {
  return json_members(
      {{"check", json_string(work.check)}, {"host", json_string(work.host)}, {"reason", json_string(work.reason)}});
}

std::string reference_json(const ReferenceUse& use) {
  const std::optional<Reference>& reference = use.reference;
  if (!reference) {
    return json_members(
        {{"gpu", json_string(use.model)}, {"figure", json_string(use.figure)}, {"origin", json_string("none")}});
  }
  return json_members({{"gpu", json_string(use.model)},
                       {"figure", json_string(use.figure)},
                       {"origin", json_string(name_of(reference->origin))},
                       {"value", json_number(reference->value)},
                       {"basis", json_string(name_of(reference->basis))},
                       {"source", json_string(reference->source)}});
}

void write_limits(const Report& report, AtomicFile& file) {
  const Limits& limits = report.site.limits;
  StreamedArray array(file, "limits");
  for (const Limit* limit : report.rulebook->limits()) {
    array.add(json_members({{"name", json_string(limit->name)},
                            {"value", json_number(limits[*limit])},
                            {"default", json_number(limit->default_value)}}));
  }
  array.close();
}

// The facts that say what the hardware is. The rest stay in the journals.
void write_inventory(const Evidence& evidence, AtomicFile& file) {
  StreamedArray array(file, "inventory");
  for (const auto& [kind, facts] : {std::pair(NodeInfo::kind, &evidence.packed<NodeInfo>()),
                                    {GpuInfo::kind, &evidence.packed<GpuInfo>()},
                                    {PortInfo::kind, &evidence.packed<PortInfo>()},
                                    {SoftwareInfo::kind, &evidence.packed<SoftwareInfo>()}}) {
    for (const PackedRecord& fact : *facts) {
      array.add(json_members(
          {{"kind", json_string(kind)}, {"host", json_string(fact.host)}, {"fields", json_object(fact.fields())}}));
    }
  }
  array.close();
}

void add_measurements(const std::string& check, const std::string& metric, const RecordStore& measurements,
                      StreamedArray& array) {
  const std::string start =
      fmt::format(R"({{"check":{},"metric":{},"value":)", json_string(check), json_string(metric));
  RepeatedText<std::string_view, json_string> unit;
  RepeatedText<std::string_view, json_string> host;
  RepeatedText<double, json_number> time;
  PerPattern<std::string> labels;
  FieldBuffer buffer;
  for (const PackedRecord& each : measurements) {
    std::string& json = array.next();
    append_json_number(json += start, each.value);
    (json += R"(,"unit":)") += unit.of(each.unit);
    (json += R"(,"host":)") += host.of(each.host);
    append_integer(json += R"(,"rank":)", each.rank);
    append_integer(json += R"(,"cycle":)", each.cycle);
    (json += R"(,"time_s":)") += time.of(each.time_s);
    json += labels.of(each, [&] {
      std::string text = R"(,"labels":)";
      append_json_object(text, each.entries(buffer));
      text += '}';
      return text;
    });
  }
}

void write_measurements(const Evidence& evidence, AtomicFile& file) {
  StreamedArray array(file, "measurements");
  for (const auto& [check, metrics] : evidence.all_measurements()) {
    for (const auto& [metric, measurements] : metrics) add_measurements(check, metric, measurements, array);
  }
  array.close();
}

}  // namespace

void write_report_json(const Overview& overview, AtomicFile& file) {
  const Report& report = overview.report;
  const Evidence& evidence = *report.evidence;
  file.write(
      fmt::format("{{\"schema_version\": {},\n\"verdict\": \"{}\",\n\"complete\": {},\n\"seconds\": {},\n\"run\": {}",
                  report_schema_version, name_of(report.verdict), report.complete, json_number(report.seconds),
                  run_json(evidence.run())));
  write_array(file, "checks", report.checks, check_json);
  write_array(file, "findings", report.findings, finding_json);
  write_faults(overview, file);
  write_array(file, "gaps", report.incomplete, incomplete_json);
  write_array(file, "not_tested", report.not_tested, json_string);
  write_array(file, "references", report.references, reference_json);
  write_array(file, "nodes", report.nodes, [&](const NodeResult& node) { return node_json(node, report.checks); });
  write_changes(overview, file);
  write_limits(report, file);
  write_array(file, "ranks", evidence.ranks(), [](const auto& entry) { return rank_json(entry.second); });
  write_inventory(evidence, file);
  write_measurements(evidence, file);
  file.write("}\n");
}

}  // namespace clusterstress
