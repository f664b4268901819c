#pragma once

// Calls into NVML, which is opened at run time so that the program starts on a node without a driver. Only *_cuda.cpp
// files include this.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <dlfcn.h>
#include <nvml.h>

#include <array>
#include <string>

#include "base/reading.hpp"

// The newer names of some functions are missing from drivers that are still in use.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// A function of nvml.h, with the type that it has there.
#define NVML(name) (::clusterstress::nvml::Function<decltype(name)>{#name})

namespace clusterstress::nvml {

// Null if it is not installed. It is never closed, since a sampler may be stuck inside it.
inline void* library() {
  static void* const handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

template <class Signature>
struct Function {
  const char* name;

  Signature* find() const { return library() ? reinterpret_cast<Signature*>(dlsym(library(), name)) : nullptr; }

  template <class... Arguments>
  nvmlReturn_t operator()(Arguments... arguments) const {
    Signature* const function = find();
    return function ? function(arguments...) : NVML_ERROR_FUNCTION_NOT_FOUND;
  }
};

inline Unknown failure(nvmlReturn_t status) {
  auto* const describe = NVML(nvmlErrorString).find();
  return {std::string("NVML says: ") + (describe ? describe(status) : "error " + std::to_string(status))};
}

// For a function whose last argument receives a Raw.
template <class Raw, class Result = Raw, class Signature, class... Arguments>
Reading<Result> read(Function<Signature> function, Arguments... arguments) {
  Raw value{};
  const nvmlReturn_t status = function(arguments..., &value);
  if (status != NVML_SUCCESS) return failure(status);
  return static_cast<Result>(value);
}

// For a function whose last two arguments are a buffer and its size.
template <class Signature, class... Arguments>
Reading<std::string> read_text(Function<Signature> function, Arguments... arguments) {
  std::array<char, 128> text{};
  const nvmlReturn_t status = function(arguments..., text.data(), static_cast<unsigned>(text.size() - 1));
  if (status != NVML_SUCCESS) return failure(status);
  return std::string(text.data());
}

}  // namespace clusterstress::nvml
