#pragma once

#include <functional>
#include <optional>
#include <string>

#include "src/records/record.hpp"

namespace clusterstress {

using TakeRecord = std::function<void(const RecordView&)>;

// Gives `take` the records of one rank's journal, or of one host's file of heartbeats, with an Unfinished record for
// each sign of damage, since what was lost may have been a fault. Returns one more if the journal stops short of its
// end. That is normal in a run that was cut short, and damage in any other. Throws SetupError.
std::optional<Fact> read_journal_file(const std::string& path, const TakeRecord& take);

}  // namespace clusterstress
