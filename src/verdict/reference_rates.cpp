#include "src/verdict/reference_rates.hpp"

#include <algorithm>
#include <cmath>

namespace clusterstress {
namespace {

// Zero where no figure is known.
struct Model {
  std::string_view name;
  double power_limit_w;
  std::array<double, all_precisions.size()> tflops;
  double copy_gb_per_s;
  double triad_gb_per_s;
};

// clang-format off
constexpr std::array models{
    //                              W    fp64  fp32  tf32 fp16 bf16 fp8   int8    copy  triad
    Model{"NVIDIA H100 80GB HBM3",  700, {53.2, 50.4, 357, 656, 688, 1239, 1240}, 3006, 2970},
    Model{"NVIDIA H200",            700, {52.4, 49.7, 352, 632, 655, 1191, 1213}, 4228, 4150},
    Model{"NVIDIA A100-SXM4-80GB",  400, {0,    0,    0,   0,   270, 0,    0},    0,    1700},
};
// clang-format on

Model find_model(std::string_view name) {
  const auto* const found = std::find_if(models.begin(), models.end(), [&](auto& model) { return model.name == name; });
  return found == models.end() ? Model{} : *found;
}

std::optional<double> if_known(double figure) { return figure > 0 ? std::optional(figure) : std::nullopt; }

}  // namespace

std::optional<double> reference_gflops(std::string_view model, double power_limit_w, Precision precision) {
  const Model known = find_model(model);
  if (std::round(power_limit_w) != known.power_limit_w) return std::nullopt;
  return if_known(1000 * known.tflops.at(static_cast<std::size_t>(precision)));
}

std::optional<double> reference_memory_gb_per_s(std::string_view model, std::string_view kernel) {
  const Model known = find_model(model);
  return if_known(kernel == "copy" ? known.copy_gb_per_s : known.triad_gb_per_s);
}

}  // namespace clusterstress
