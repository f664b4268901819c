#include "src/cli/hpl_output.hpp"

#include <fmt/core.h>

#include <array>

#include "src/run/versions.hpp"

namespace clusterstress {
namespace {

std::string rule(char stroke) { return std::string(80, stroke) + '\n'; }

// With its newline.
std::string calendar_time(std::time_t time) {
  std::array<char, 32> text{};
  return ctime_r(&time, text.data());
}

}  // namespace

std::string hpl_heading(double threshold) {
  return rule('=') + fmt::format("HPLinpack, as implemented by clusterstress {}\n", program_version()) + rule('=') +
         fmt::format("\nA case passes with a scaled residual below {:g}, where eps is 1.110223e-16.\n\n", threshold);
}

std::string hpl_result_block(const hpl::Result& result, double threshold, std::time_t ended) {
  // In netlib's code: wall time, the mapping, a look-ahead of one, a ring, and a right-looking panel cut in halves.
  const std::string variant = fmt::format("W{}10R2R8", result.shape.column_major ? 'C' : 'R');
  const bool passed = result.residual() < threshold;
  std::string block = rule('=');
  block += "T/V                N    NB     P     Q               Time                 Gflops\n" + rule('-');
  block += fmt::format("{}{:12} {:5} {:5} {:5} {:18.2f}    {:19.4e}\n", variant, result.problem.n, result.problem.nb,
                       result.shape.rows, result.shape.columns, result.time.count(), result.gflops());
  block += "HPL_pdgesv() start time " + calendar_time(ended - std::lround(result.time.count())) + '\n';
  block += "HPL_pdgesv() end time   " + calendar_time(ended) + '\n' + rule('-');
  block += fmt::format("||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= {:16.8e} ...... {}\n", result.residual(),
                       passed ? "PASSED" : "FAILED");
  if (passed) return block;

  const hpl::Norms& norms = result.norms;
  for (const auto& [name, value] : {std::pair{"||Ax-b||_oo ", norms.error},
                                    {"||A||_oo . .", norms.a},
                                    {"||x||_oo . .", norms.x},
                                    {"||x||_1  . .", norms.x_sum},
                                    {"||b||_oo . .", norms.b}}) {
    block += fmt::format("{} . . . . . . . . . . . . . . . . . = {:18.6f}\n", name, value);
  }
  return block;
}

std::string hpl_closing(std::size_t passed, std::size_t failed) {
  return rule('=') +
         fmt::format(
             "\nFinished {:6} tests with the following results:\n"
             "{:15} tests completed and passed residual checks,\n"
             "{:15} tests completed and failed residual checks,\n"
             "{:15} tests skipped because of illegal input values.\n",
             passed + failed, passed, failed, 0) +
         rule('-') + "\nEnd of Tests.\n" + rule('=');
}

std::string hpl_diagnosis(const hpl::Result& result, bool time_limited) {
  std::string text = fmt::format(
      "N = {}{}: {:.1f}% of the devices' DGEMM rate of {:.1f} GFLOP/s, device use {:.0f}%; "
      "seconds on the first rank:",
      result.problem.n, time_limited ? " (time-limited)" : "", 100 * result.gflops() / result.gemm_gflops,
      result.gemm_gflops, 100 * result.busy_share);
  for (std::size_t phase = 0; phase < hpl::phase_names.size(); ++phase) {
    text += fmt::format("{} {} {:.2f}", phase == 0 ? "" : ",", hpl::phase_names.at(phase),
                        result.phases.times.at(phase).count());
  }
  return text;
}

}  // namespace clusterstress
