#pragma once

// A live run asks for a verdict after every check. Most judges would then see the same records as last time, so their
// findings are kept, with what they rested on.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/verdict/proof_of_work.hpp"
#include "src/verdict/rulebook.hpp"

namespace clusterstress {

struct NodeType;

// What one judge found.
struct Ruling {
  RecordsRead records_read;
  std::vector<std::vector<std::string>> failed_before;  // The hosts of each earlier failure of the judge's check.
  Findings findings;
};

using Rulings = std::map<const Judge*, Ruling>;

struct CycleMemory {
  std::map<const NodeType*, Rulings> rulings;  // By whose limits they went. Null stands for the site's.
  ProofMemory proofs;
  // Of a soak's cycle, all that was concluded when it had this many records.
  std::optional<Findings> findings;
  std::size_t records = 0;
};

// It serves one body of evidence as that grows, with one site and one rulebook. It never changes a verdict.
struct JudgeMemory {
  std::map<int, CycleMemory> cycles;
  CycleMemory across_cycles;
};

// Runs the judges of one cycle and looks for the proofs, several checks at a time, and only fills the memory. The two
// functions that give the findings then have little left to do, and give the same findings with or without this.
void judge_ahead(const Evidence& evidence, const Site& site, const Rulebook& rulebook, CycleMemory& memory);

// Runs those of the rulebook's judges that span a soak's cycles, or the others. Each node type's hosts get the findings
// of that type's limits.
Findings run_judges(const Evidence& evidence, const Site& site, const Rulebook& rulebook, bool spans_cycles,
                    CycleMemory& memory);

}  // namespace clusterstress
