#include "src/run/versions.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/build.hpp"
#include "base/text.hpp"
#include "collectives/world/world.hpp"

namespace clusterstress {

// In a source file that cmake/Version.cmake writes, so that a new commit compiles nothing else.
extern const char* const built_version;

namespace {

// Libraries are asked by name, so that the answer comes from the copy that this process has loaded, whichever BLAS a
// site has swapped in and whether or not the build has CUDA.
template <class Function>
Function* find_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

std::string text_from(const char* function) {
  auto* const ask = find_function<const char*()>(function);
  return ask == nullptr ? "" : std::string(trim(ask()));
}

// cudaRuntimeGetVersion would load the driver.
std::string cuda_version() {
  auto* const ask = find_function<std::size_t()>("cublasLtGetCudartVersion");
  return ask == nullptr ? "" : fmt::format("{}.{}", ask() / 1000, ask() % 1000 / 10);
}

std::string nccl_version() {
  auto* const ask = find_function<int(int*)>("ncclGetVersion");
  int number = 0;
  if (ask == nullptr || ask(&number) != 0) return "";
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

std::string cublas_version() {
  auto* const ask = find_function<std::size_t()>("cublasLtGetVersion");
  return ask == nullptr ? "" : fmt::format("{}.{}.{}", ask() / 10000, ask() / 100 % 100, ask() % 100);
}

// hwloc tells only the release that last changed its interface.
std::string hwloc_version() {
  auto* const ask = find_function<unsigned()>("hwloc_get_api_version");
  return ask == nullptr ? "" : fmt::format("API {}.{}", ask() >> 16, ask() >> 8 & 0xFF);
}

std::string blas_version() {
  // "OpenBLAS 0.3.21 DYNAMIC_ARCH ...": the rest depends on the processor, and would tell like builds apart.
  const std::string openblas = text_from("openblas_get_config");
  if (!openblas.empty()) return openblas.substr(0, openblas.find(' ', openblas.find(' ') + 1));
  if (const std::string blis = text_from("bli_info_get_version_str"); !blis.empty()) return "BLIS " + blis;
  Dl_info library{};
  return dladdr(dlsym(RTLD_DEFAULT, "cblas_dgemm"), &library) == 0 ? "" : library.dli_fname;
}

}  // namespace

std::string program_version() { return built_version; }

Fields library_versions() {
  Fields versions;
  for (const Field& library :
       {Field("mpi", mpi_library_version()), Field("ucx", text_from("ucp_get_version_string")),
        Field("hwloc", hwloc_version()), Field("blas", blas_version()), Field("cuda", cuda_version()),
        Field("cublas", cublas_version()), Field("nccl", nccl_version())}) {
    if (!library.value.empty()) versions.set(library);
  }
  return versions;
}

std::string describe_versions() {
  std::string text =
      fmt::format("clusterstress {}{}\n", program_version(), built_with_cuda ? "" : ", built without CUDA");
  const Fields versions = library_versions();
  for (const auto& [name, version] : versions.entries()) text += fmt::format("  {:<7} {}\n", name, version);
  return text;
}

}  // namespace clusterstress
