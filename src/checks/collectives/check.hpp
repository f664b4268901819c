#pragma once

#include "src/run/check.hpp"

namespace clusterstress::collectives_check {

Check describe();

void measure(const CheckContext& context);
Judge judge();
Judge token_run_judge();
Judge judge_of_contract();
Judge judge_of_tables();
std::string sizes_section(const Overview& overview);

}  // namespace clusterstress::collectives_check
