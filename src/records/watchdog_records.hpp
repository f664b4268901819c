#pragma once

// What the watchdogs record about a run that does not end by itself.

#include <array>

#include "src/records/field_table.hpp"

namespace clusterstress {

// What a rank's threads are doing.
struct RankActivity {
  bool working = false;  // Otherwise every thread is waiting for another rank.
  std::string what;      // The step that the quietest working thread is in, or else the main thread.
  double quiet_s = 0;    // Since that thread made progress.
  double deaf_s = 0;     // Since the main thread last polled, and so could answer the roll call.

  void fields(FieldTable& table) {
    table("working", working);
    table("what", what);
    table.any_number("quiet_s", quiet_s);
    table.any_number("deaf_s", deaf_s);
  }
};

// Each rank's watchdog keeps overwriting this, in a file that has a line for each rank of its host.
struct Heartbeat {
  static constexpr std::string_view kind = "pulse";
  RankActivity activity;
  int signal = 0;               // The one that told the rank to stop, if any did.
  bool journal_failed = false;  // A full disk still takes a heartbeat, which only overwrites.

  void fields(FieldTable& table) {
    activity.fields(table);
    table.if_set("signal", signal);
    table.if_set("journal_failed", journal_failed);
  }
};

enum class HeartbeatAge { fresh, stale };
constexpr auto names_of(HeartbeatAge) { return std::array{"fresh", "stale"}; }

// What the watchdog that saw a stall knew about one rank.
struct RankAtStall {
  static constexpr std::string_view kind = "suspect";
  int rank = 0;
  double silent_s = 0;              // Since it last answered the roll call.
  Heartbeat last;                   // From its heartbeat where that could be read, and otherwise from the roll call.
  std::optional<HeartbeatAge> age;  // Empty where the heartbeat could not be read, as the host may be.
  std::string host;

  void fields(FieldTable& table) {
    table("rank", rank);
    table.any_number("silent_s", silent_s);
    last.fields(table);
    table.if_set("host", host);
    table("pulse", age);
  }
};

// The last record of a watchdog that saw a stall. The activity is its own rank's.
struct Stall {
  static constexpr std::string_view kind = "stall";
  RankActivity activity;

  void fields(FieldTable& table) { activity.fields(table); }
};

// Every rank was waiting for another, so rank 0 abandoned the step.
struct Deadlock {
  static constexpr std::string_view kind = "deadlock";
  RankActivity activity;

  void fields(FieldTable& table) { activity.fields(table); }
};

// The last record of a rank that was ended by a signal, or by an error outside any check.
struct RankStopped {
  static constexpr std::string_view kind = "signal";
  int signal = 0;
  std::optional<std::string> error;

  void fields(FieldTable& table) {
    table.if_set("number", signal);
    table("error", error);
  }
};

// The report was written while other ranks may still have been recording their signals. It is never journalled.
struct JournalsUnsettled {
  static constexpr std::string_view kind = "journals_unsettled";
};

}  // namespace clusterstress
