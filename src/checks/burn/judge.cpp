// Wrong products, references that differ between like GPUs, and slow devices.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "base/text.hpp"
#include "src/checks/burn/check.hpp"
#include "src/checks/burn/reference.hpp"
#include "src/checks/burn/speed.hpp"
#include "src/verdict/contention.hpp"
#include "src/verdict/general_judges.hpp"
#include "src/verdict/reference_rates.hpp"
#include "src/verdict/speed_findings.hpp"

namespace clusterstress::burn_check {
namespace {

constexpr std::string_view send_it_back = "Drain the node and open a vendor ticket.";
constexpr FindingKind wrong_result{"burn.wrong_result", Severity::fail,
                                   "A GPU or a core gave a wrong matrix product, or its memory changed one.",
                                   send_it_back};
constexpr FindingKind odd_digest{
    "burn.odd_digest", Severity::fail,
    "A GPU's products differ in their last bits from those of most GPUs of its model, with the same inputs, library "
    "and algorithm.",
    send_it_back};
constexpr FindingKind digests_disagree{"burn.digests_disagree", Severity::fail,
                                       "Like GPUs gave different products, and no majority shows which is right.",
                                       "Drain nothing yet. Run the burn again with more GPUs of the same model."};
constexpr FindingKind device_failed{"burn.device_error", Severity::fail,
                                    "One of the GPUs that the burn command drives from one process failed a call.",
                                    "Drain the node, look for an Xid in its kernel log, and open a vendor ticket."};
constexpr FindingKind slow{
    "burn.slow", Severity::fail,
    "A GPU or a rank's cores were slower than like peers or than the model's reference, and retests confirmed it.",
    "Drain the node. Check its cooling, power limit and clock settings; if those are right, open a vendor ticket.",
    /*is_slowness=*/true};
constexpr FindingKind slow_core{
    "burn.slow_core", Severity::fail, "One core was slower than the other cores of its rank, and again in each retest.",
    "Drain the node. Compare that core's clock settings and interrupts with the others'; if they are alike, open a "
    "vendor ticket.",
    /*is_slowness=*/true};
constexpr FindingKind marginal = marginal_kind("burn.marginal");
constexpr FindingKind slow_unconfirmed{"burn.slow_unconfirmed", Severity::warn,
                                       "A device was slow, and the run ended before it could be measured again.",
                                       "Run the burn again."};
constexpr FindingKind busy_cpus = busy_cpus_kind("burn.busy_cpus");
constexpr FindingKind unsteady{"burn.unsteady", Severity::warn,
                               "A device's slowness was intermittent: it showed for a while, or only in some trials.",
                               "Look at its temperature and clock in the report, and run a longer burn.",
                               /*is_slowness=*/true};
constexpr FindingKind generic_blas{
    "burn.generic_blas", Severity::warn,
    "OpenBLAS did not know the CPU and fell back on its oldest kernels, so the cores got a fraction of their load.",
    "Use a newer OpenBLAS, or set OPENBLAS_CORETYPE to SkylakeX (CPUs with AVX-512) or Haswell (AVX2)."};

constexpr Limit gpu_dip{"burn.gpu_dip_percent", 30, "How far a GPU's worst second may lie under its mean GEMM rate."};

using Round = Recorded<DeviceRound>;

std::string describe_repetition(const WrongProduct& error) {
  if (!error.results) return "the burn ended before it could tell whether that repeats";
  if (error.wrong_results == 1) return "it did not repeat in " + counted(*error.results, "result");
  return fmt::format("it repeated: {} results were wrong, {} of them first at that place", error.wrong_results,
                     error.repeats + 1);
}

// One finding for each device and check. A later record of one precision brings an earlier one up to date.
void judge_errors(const Evidence& evidence, Findings& findings) {
  struct Errors {
    const Recorded<WrongProduct>* first;
    const WrongProduct* latest;  // In the precision of the first.
    std::vector<std::string> precisions;
  };
  std::map<std::tuple<int, std::string_view, std::string_view>, Errors> devices;
  for (const Recorded<WrongProduct>& error : evidence.all<WrongProduct>()) {
    Errors& errors =
        devices.try_emplace({error.origin.rank, error.component, error.origin.check}, Errors{&error, &error})
            .first->second;
    if (error.precision == errors.first->precision) errors.latest = &error;
    const std::string precision(name_of(error.precision));
    if (!contains(errors.precisions, precision)) errors.precisions.push_back(precision);
  }
  for (const auto& [device, errors] : devices) {
    const WrongProduct& error = *errors.latest;
    const Mismatch& wrong = error.mismatch;
    const std::string message = fmt::format(
        "wrong results in {}: {}{}, the first at row {}, column {}{}{} with bits {:#x} flipped; {}",
        join(errors.precisions, ", "), counted(wrong.count, "element"),
        errors.precisions.size() > 1 ? " in " + errors.precisions.front() : "", error.row, error.column,
        error.failed_verification ? " of a reference" : "", error.cpu ? fmt::format(" on CPU {}", *error.cpu) : "",
        wrong.flipped_bits(), describe_repetition(error));
    set_figures(findings.blame(wrong_result, errors.first->origin, error.component, message),
                fmt::format("{:#x}", wrong.actual), fmt::format("{:#x}", wrong.expected));
  }
}

// Like GPUs must give the same bits.
class DigestVotes {
 public:
  explicit DigestVotes(const Evidence& evidence) : evidence_(evidence) {}

  void add(const DeviceRound& round, RecordPlace place) {
    for (const Precision precision : all_precisions) {
      const auto& result = round.in(precision);
      if (!result || !result->digest || round.wrong) continue;
      classes_[{precision, peer_class(round, *result)}][*result->digest].push_back(place);
    }
  }

  void count(Findings& findings) {
    for (const auto& [name, votes] : classes_) count(votes, name.first, findings);
  }

 private:
  // By the digest of their references.
  using Votes = std::map<std::uint64_t, std::vector<RecordPlace>>;

  void count(const Votes& votes, Precision precision, Findings& findings) {
    std::size_t voters = 0;
    for (const auto& [digest, gpus] : votes) voters += gpus.size();
    const auto majority =
        std::find_if(votes.begin(), votes.end(), [&](const auto& vote) { return 2 * vote.second.size() > voters; });
    if (majority == votes.end()) return report_disagreement(votes, voters, precision, findings);
    const std::string message = fmt::format("its {} products differ from those on which {} like GPUs agree",
                                            name_of(precision), majority->second.size());
    for (const auto& [digest, places] : votes) {
      for (const RecordPlace place : places) {
        if (digest == majority->first || !named_.insert(place).second) continue;
        const Round& gpu = evidence_.at<DeviceRound>(place);
        set_figures(findings.blame(odd_digest, gpu.origin, gpu.component, message),
                    fmt::format("digest {:016x}", digest), fmt::format("digest {:016x}", majority->first));
      }
    }
  }

  void report_disagreement(const Votes& votes, std::size_t voters, Precision precision, Findings& findings) {
    const RecordPlace first = votes.begin()->second.front();
    const RecordPlace last = votes.rbegin()->second.front();
    if (!named_.insert(first).second || !named_.insert(last).second) return;
    const Round& one = evidence_.at<DeviceRound>(first);
    const Round& other = evidence_.at<DeviceRound>(last);
    findings.raise(
        digests_disagree, one.origin.check, {}, "",
        fmt::format("{} GPUs gave {} different {} products, among them {} on {} and {} on {}", voters, votes.size(),
                    name_of(precision), one.component, one.origin.host, other.component, other.origin.host));
  }

  const Evidence& evidence_;
  std::map<std::pair<Precision, std::string>, Votes> classes_;
  std::set<RecordPlace> named_;  // Keeps a GPU from being named again for each precision.
};

// Null for what is not worth a word: a moment's slowness of a CPU is the noise of any operating system.
const FindingKind* kind_of(const Shortfall& shortfall, const Contention& contention) {
  // A process on a core's other hardware thread slows that core without ever making it wait.
  constexpr double cores_that_explain_a_slow_core = 0.25;
  const Origin& origin = shortfall.round->origin;
  const bool on_gpu = shortfall.round->device == DeviceKind::gpu;
  switch (shortfall.history.standing()) {
    case Standing::normal: return nullptr;
    case Standing::marginal: return &marginal;
    case Standing::unconfirmed: return &slow_unconfirmed;
    case Standing::slow_once: return on_gpu ? &unsteady : nullptr;
    case Standing::intermittent: return on_gpu ? &slow : &unsteady;
    case Standing::preempted: return &busy_cpus;
    case Standing::slow: break;
  }
  if (!shortfall.cpu) return &slow;
  return contention.of(origin.rank, origin.check).total() < cores_that_explain_a_slow_core ? &slow_core : &busy_cpus;
}

Finding& blame_rate(const FindingKind& kind, const Round& round, std::string message, double gflops, double expected,
                    Findings& findings) {
  Finding& finding = findings.blame(kind, round.origin, round.component, std::move(message));
  set_figures(finding, gflops, expected, "GFLOP/s");
  return finding;
}

// The shortfalls of one kind, of one device or one core.
void blame_shortfalls(const FindingKind& kind, const std::vector<Shortfall>& shortfalls, bool is_common,
                      Findings& findings) {
  const auto loss = [](const Shortfall& each) { return 100 - each.history.shown().percent_of_peers(); };
  const Shortfall& worst = *std::ranges::max_element(shortfalls, {}, loss);
  const Round& round = *worst.round;
  const PeerResult& shown = worst.history.shown();
  const std::string under = worst.reference
                                ? fmt::format("{:.0f}% under {}", loss(worst), standard_named(*worst.reference))
                                : describe_shortfall(shown);
  std::string message =
      fmt::format("{}{} ran {} {}", name_of(worst.precision), worst.cpu ? fmt::format(" on CPU {}", *worst.cpu) : "",
                  under, worst.history.describe());
  for (const Shortfall& other : shortfalls) {
    if (&other != &worst) message += fmt::format("; {} {:.1f}%", name_of(other.precision), loss(other));
  }
  if (&kind == &busy_cpus) message += "; other processes or guests used its cores";
  Finding& finding = blame_rate(kind, round, message, shown.rate, shown.peers_rate.value_or(0), findings);
  if (is_common && &kind == &slow && worst.reference) {
    finding.action =
        "Most GPUs of this model fall short alike: check the cooling, the clock settings, the CUDA version "
        "and the limit itself before any one GPU.";
  }
  if (&kind == &slow_unconfirmed) {
    findings.incomplete.push_back({round.origin.check, round.origin.host, "a slow device was not measured again"});
  }
}

using ClassSizes = std::map<std::string, std::size_t>;

void judge_speed(SpeedVerdicts verdicts, ClassSizes class_sizes, const Evidence& evidence, Findings& findings) {
  std::ranges::move(verdicts.distributions, std::back_inserter(findings.distributions));
  const Contention contention(evidence);
  std::map<std::tuple<int, std::string_view, std::optional<int>, std::string_view>, std::vector<Shortfall>> cases;
  std::map<std::string_view, std::set<std::pair<int, std::string_view>>> slow_of_class;
  for (const Shortfall& each : verdicts.shortfalls) {
    const Round& round = *each.round;
    const FindingKind* const kind = kind_of(each, contention);
    if (kind != nullptr) cases[{round.origin.rank, round.component, each.cpu, kind->code}].push_back(each);
    if (kind == &slow) slow_of_class[round.device_class].emplace(round.origin.rank, round.component);
  }
  for (const auto& [key, shortfalls] : cases) {
    const Round& round = *shortfalls.front().round;
    const FindingKind& kind = *kind_of(shortfalls.front(), contention);
    const auto& failed = slow_of_class[round.device_class];
    if (kind.severity == Severity::warn && failed.contains({round.origin.rank, round.component})) continue;
    const bool is_common = failed.size() > 2 && 2 * failed.size() > class_sizes[round.device_class];
    blame_shortfalls(kind, shortfalls, is_common, findings);
    // The sensors, from which the likely causes come, watch only a rank's own GPU.
    const bool is_watched = round.component == device_component(evidence.rank(round.origin.rank));
    if (!is_watched && round.limit_w.known() && *round.limit_w < round.default_limit_w.value_or(0)) {
      findings.raised.back().message +=
          fmt::format("; its power limit is {} W of {}", *round.limit_w, *round.default_limit_w);
    }
  }

  for (const std::string& name : verdicts.without_reference) {
    findings.not_tested.push_back(
        fmt::format("GEMM speed of {} against a reference: none applies, so peers alone judge", name));
  }
  for (const std::string& name : verdicts.without_reference_or_peer) {
    findings.not_tested.push_back(fmt::format("GEMM speed of {}: it has no like peer, and no reference applies", name));
  }
}

void judge_dips(const DeviceRound& round, const PackedRecord& record, const Limits& limits, Findings& findings) {
  if (round.device != DeviceKind::gpu || round.shared || round.wrong) return;
  for (const Precision precision : all_precisions) {
    const auto& result = round.in(precision);
    if (!result || !falls_short(result->worst_gflops, result->gflops, limits[gpu_dip])) continue;
    blame_rate(unsteady, {round, record.origin()},
               fmt::format("its worst interval in {} was {:.0f}% under its mean", name_of(precision),
                           100 * (1 - result->worst_gflops / result->gflops)),
               result->worst_gflops, result->gflops, findings);
    return;
  }
}

void judge_library(const DeviceRound& round, const PackedRecord& record, Findings& findings) {
  const auto& result = round.in(round.in(Precision::fp64) ? Precision::fp64 : Precision::fp32);
  if (result && result->method.find(" Prescott") != std::string::npos) {
    findings.blame(generic_blas, record.origin(), "", fmt::format("the CPUs burnt with {}", result->method));
  }
}

void examine(const Evidence& evidence, const Site& site, Findings& findings) {
  judge_errors(evidence, findings);
  DigestVotes digests(evidence);
  SpeedJudge speeds(evidence, site.limits);
  ClassSizes class_sizes;
  Findings of_single_rounds;
  evidence.each<DeviceRound>([&](const DeviceRound& round, const PackedRecord& record) {
    digests.add(round, record.place);
    speeds.add(round, record);
    if (round.round > 0) return;
    ++class_sizes[round.device_class];
    judge_dips(round, record, site.limits, of_single_rounds);
    judge_library(round, record, of_single_rounds);
    note_references(round, site.limits, of_single_rounds);
  });
  digests.count(findings);
  judge_speed(speeds.conclude(), std::move(class_sizes), evidence, findings);
  findings.append(std::move(of_single_rounds));
  for (const Recorded<FailedGpu>& failure : evidence.all<FailedGpu>()) {
    findings.blame(device_failed, failure.origin, failure.component, "failed in the burn: " + failure.message);
  }
  for (const Recorded<ListedGpu>& gpu : evidence.all<ListedGpu>()) {
    findings.overrule(gpu_without_rank_code, gpu.origin.host, "");  // The host's only rank drove them all.
  }
}

}  // namespace

Judge judge() {
  return {examine,
          {&wrong_result, &odd_digest, &digests_disagree, &device_failed, &slow, &slow_core, &marginal,
           &slow_unconfirmed, &busy_cpus, &unsteady, &generic_blas},
          {&gpu_below_peers, &cpu_below_peers, &core_below_peers, &gpu_dip, &below_typical, &below_rough,
           &gemm_below_peak}};
}

}  // namespace clusterstress::burn_check
