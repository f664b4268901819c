#include "src/checks/port_survey.hpp"

namespace clusterstress {

void survey_ports(const CheckContext& /*context*/) {}

}  // namespace clusterstress
