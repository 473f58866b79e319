// Finds the GPUs that this process may use. Each maker has a variable that selects some of them for a
// program.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/host.hpp"

namespace htcgrid {

inline constexpr const char* nvidia_variable = "CUDA_VISIBLE_DEVICES";
inline constexpr const char* amd_variable = "ROCR_VISIBLE_DEVICES";
inline constexpr const char* intel_variable = "ZE_AFFINITY_MASK";
inline constexpr std::array gpu_variables{nvidia_variable, amd_variable, intel_variable};

[[nodiscard]] bool is_gpu_variable(std::string_view name);

/// The value of that variable that selects no GPU. For Intel an empty value would select all.
[[nodiscard]] std::string_view value_for_no_gpu(std::string_view variable);

struct GpuSelection {
    const char* variable = nvidia_variable;
    std::vector<std::string> devices{};  ///< They are named as that variable names them.
};

/// The GPUs that the variables select.
[[nodiscard]] GpuSelection gpus_selected_by(const Environment& variables);

/// The GPUs that the variables select. If none of them is set, it returns all those that the machine with
/// that root directory lets us open.
[[nodiscard]] GpuSelection granted_gpus(const Environment& variables = current_environment(),
                                        const fs::path& root = "/");

/// The first `count` of the granted GPUs. If none can be found, they are taken to be numbered from 0.
[[nodiscard]] std::vector<std::string> choose_devices(int count);

}  // namespace htcgrid
