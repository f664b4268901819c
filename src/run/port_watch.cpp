#include "src/run/watch.hpp"

namespace clusterstress {

std::unique_ptr<Watch> make_port_watch(const Station& /*station*/, const Options& /*options*/) { return nullptr; }

}  // namespace clusterstress
