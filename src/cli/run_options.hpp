#pragma once

#include "src/cli/command_line.hpp"
#include "src/run/options.hpp"

namespace clusterstress {

// The options that the acceptance run shares with the hpl, burn and nccl commands: where to write, which devices to
// use, the site's limits, and drills.
void add_job_options(CommandLine& command_line, Options& options);

// The acceptance run's own.
void add_check_options(CommandLine& command_line, Options& options);

// The part of those that the hpl command takes too.
void add_hpl_options(CommandLine& command_line, Options& options);

// "90", "90s", "30m", "8h" or "2d". Throws SetupError.
Seconds parse_duration(const std::string& text);

}  // namespace clusterstress
