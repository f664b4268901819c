#pragma once

// What a GPU's GEMM rate is held against, besides its peers.

#include "src/checks/burn/records.hpp"
#include "src/verdict/judge.hpp"

namespace clusterstress::burn_check {

inline constexpr Limit below_typical{
    "burn.gpu_below_reference_percent", 15,
    "How far a GPU's GEMM rate may lie under a reference that this program's own load is known to reach."};

// Whether any of the round's precisions has a reference.
bool has_reference(const DeviceRound& round, const Limits& limits);

// The reference, in TFLOP/s, if the round's rate in this precision lies too far under it.
std::optional<Reference> missed_reference(const DeviceRound& round, Precision precision, const Limits& limits);

// Lists a first round's references for the report.
void note_references(const DeviceRound& round, const Limits& limits, Findings& findings);

}  // namespace clusterstress::burn_check
