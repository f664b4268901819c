#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "src/verdict/site.hpp"

namespace clusterstress {

inline constexpr std::size_t largest_config_bytes = MiB;

// The text of a site.toml; `path` is for messages. Empty text gives the defaults. Throws SetupError.
Site parse_site(std::string_view text, const std::string& path);

// What a report.json holds. Throws SetupError.
std::shared_ptr<const Evidence> read_baseline(const std::string& path);

}  // namespace clusterstress
