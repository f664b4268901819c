#pragma once

#include <map>
#include <vector>

#include "src/verdict/rulebook.hpp"

namespace clusterstress {

// Who gave one proof, kept for as long as its records stay the same.
struct GivenProof {
  RecordsRead records_read;
  std::vector<int> ranks;  // In order.
  Findings damage;
};

using ProofMemory = std::map<const ProofOfWork*, GivenProof>;

// Brings the memory of one check's proofs up to date, if the check has ended. The memory must have an entry for each.
void look_for_proofs(const Rulebook::Chapter& chapter, const Evidence& evidence, ProofMemory& memory);

// Makes a check incomplete on each host that finished it without the records that prove its work. A host that already
// has a failure or unfinished work in that check is left alone, since that explains what is missing.
void demand_proof_of_work(const Evidence& evidence, const Rulebook& rulebook, Findings& findings,
                          ProofMemory* memory = nullptr);

}  // namespace clusterstress
