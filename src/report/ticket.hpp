#pragma once

#include <string>
#include <vector>

#include "src/report/overview.hpp"

namespace clusterstress {

// Writes the block that goes into a vendor's ticket, with a command that repeats the test.
class TicketWriter {
 public:
  explicit TicketWriter(const Overview& overview);

  std::string text_for(const Finding& finding) const;

 private:
  std::vector<std::string> hosts_to_retest(const Finding& finding) const;
  std::string retest_command(const Finding& finding) const;

  const Report& report_;
  std::map<std::string, std::size_t, std::less<>> ranks_on_;
  std::vector<std::string> healthy_hosts_;
};

}  // namespace clusterstress
