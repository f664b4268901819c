#include "src/site/site_files.hpp"

namespace clusterstress {

Site parse_site(std::string_view /*text*/, const std::string& /*path*/) { return {}; }

std::shared_ptr<const Evidence> read_baseline(const std::string& /*path*/) { return nullptr; }

}  // namespace clusterstress
