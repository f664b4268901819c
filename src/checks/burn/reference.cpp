#include "src/checks/burn/reference.hpp"

#include <algorithm>

#include "src/verdict/reference_rates.hpp"

namespace clusterstress::burn_check {
namespace {

// Of its default power limit. 1 where either is unknown.
double share_of_power(const DeviceRound& round) {
  if (!round.limit_w.known() || !round.default_limit_w.known() || *round.default_limit_w <= 0) return 1;
  return std::min(*round.limit_w / *round.default_limit_w, 1.0);
}

// A GPU loses less speed than power when its limit is lowered. Further down, its memory takes most of what is left.
std::optional<Reference> scaled_to_power(const DeviceRound& round, Precision precision, const Limits& limits) {
  constexpr double least_share = 0.5;
  const double share = share_of_power(round);
  if (share == 1 || share < least_share) return std::nullopt;
  const std::optional<Reference> full = gemm_reference(limits, round.device_class, precision, {*round.default_limit_w});
  if (!full) return std::nullopt;
  const Basis basis = full->basis == Basis::peak ? Basis::peak : Basis::rough;
  return Reference{ReferenceOrigin::derived, full->value * share, basis,
                   "its model's reference, in proportion to its lowered power limit"};
}

// Models with the same SMs differ widely in their fp64 units and tensor cores, which CUDA does not describe. But no
// tensor core is slower than the fp32 units.
std::optional<Reference> derived_reference(const DeviceRound& round, Precision precision, const Limits& limits) {
  if (!round.fp32_peak_gflops) return std::nullopt;  // The first release derived nothing.
  if (auto scaled = scaled_to_power(round, precision, limits)) return scaled;
  if (precision == Precision::fp64) return std::nullopt;
  return Reference{ReferenceOrigin::derived, *round.fp32_peak_gflops / 1000 * share_of_power(round), Basis::peak,
                   "the fp32 rate of its SMs at their highest clock, in proportion to its power limit"};
}

std::optional<Reference> reference_for(const DeviceRound& round, Precision precision, const Limits& limits) {
  const auto& result = round.in(precision);
  if (round.device != DeviceKind::gpu || !result || result->cut_to_fit) return std::nullopt;
  const PowerSetting power{round.limit_w.value_or(0), share_of_power(round) < 1};
  const std::optional<Reference> listed = gemm_reference(limits, round.device_class, precision, power);
  return listed ? listed : derived_reference(round, precision, limits);
}

}  // namespace

bool has_reference(const DeviceRound& round, const Limits& limits) {
  return std::ranges::any_of(all_precisions,
                             [&](Precision precision) { return reference_for(round, precision, limits).has_value(); });
}

std::optional<Reference> missed_reference(const DeviceRound& round, Precision precision, const Limits& limits) {
  const std::optional<Reference> reference = reference_for(round, precision, limits);
  const auto& result = round.in(precision);
  if (!reference || !result) return std::nullopt;
  return misses(result->gflops / 1000, *reference, limits, below_typical, gemm_below_peak) ? reference : std::nullopt;
}

void note_references(const DeviceRound& round, const Limits& limits, Findings& findings) {
  if (round.device != DeviceKind::gpu || round.shared || round.wrong) return;
  for (const Precision precision : all_precisions) {
    if (!round.in(precision)) continue;
    findings.note_reference(
        {round.device_class, reference_key::gemm(precision), reference_for(round, precision, limits)});
  }
}

}  // namespace clusterstress::burn_check
