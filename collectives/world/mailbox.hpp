#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/world/group.hpp"

namespace clusterstress {

// Short messages beside whatever else the ranks are doing. Nothing here blocks or polls the monitor, so the monitor
// itself can use it. For the main thread alone.
class Mailbox {
 public:
  struct Letter {
    int sender;
    std::string text;
  };

  // The group has more than one member.
  explicit Mailbox(const Group& group);
  ~Mailbox();

  // Drops the message if several earlier ones to that rank have not left yet, as they never will if it is dead.
  void send(int receiver, std::string text);
  std::optional<Letter> receive();

  // MPICH refuses to end while a letter is unread. This drops all that are under way, and unlike the rest it blocks:
  // until each of the ranks that this one exchanges letters with has called it too. No letter may be empty.
  void take_leave_of(const std::vector<int>& partners);

 private:
  struct Parcel;

  void post(int receiver, std::string text);

  Group group_;
  std::unique_ptr<std::list<Parcel>> outgoing_;
  std::map<int, int> outgoing_counts_;
  std::size_t farewells_ = 0;
};

}  // namespace clusterstress
