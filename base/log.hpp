#pragma once

#include <string_view>

namespace clusterstress {

// Lines go to standard error with the time, host and rank. Only warnings show unless `verbose`.
void start_logging(std::string_view host, int rank, bool verbose);
void log_detail(std::string_view message);
void log_warning(std::string_view message);

}  // namespace clusterstress
