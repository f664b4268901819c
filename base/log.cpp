#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace clusterstress {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("clusterstress", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_level(spdlog::level::warn);
    return made;
  }();
  return instance;
}

}  // namespace

void start_logging(std::string_view host, int rank, bool verbose) {
  logger() = spdlog::logger(fmt::format("{} rank {}", host, rank), logger().sinks().front());
  logger().set_pattern("%H:%M:%S %n %l: %v");
  logger().set_level(verbose ? spdlog::level::info : spdlog::level::warn);
}

void log_detail(std::string_view message) { logger().log(spdlog::level::info, message); }

void log_warning(std::string_view message) { logger().log(spdlog::level::warn, message); }

}  // namespace clusterstress
