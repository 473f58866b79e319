#include "libhtcgrid/base/gpus.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

/// A control group that withholds a device leaves its file in place, and refuses access to it.
bool may_open(const fs::path& device) {
    return ::access(device.c_str(), R_OK | W_OK) == 0;
}

int count_nvidia_gpus(const fs::path& root) {
    int count = 0;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator{root / "dev", ignored}) {
        const std::string name = entry.path().filename();
        if (name.starts_with("nvidia") && to_integer<unsigned>(name.substr(6)) && may_open(entry)) ++count;
    }
    return count;
}

/// Counts the GPUs of the maker with that PCI number. One on bus 0 is a processor's built-in graphics.
int count_render_devices(const fs::path& root, std::string_view maker) {
    int count = 0;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator{root / "sys/class/drm", ignored}) {
        const fs::path name = entry.path().filename();
        if (!name.native().starts_with("renderD") || !may_open(root / "dev/dri" / name)) continue;
        const bool is_built_in =
            fs::canonical(entry / fs::path{"device"}, ignored).filename().native().starts_with("0000:00:");
        if (!is_built_in && trim(try_read_file(entry / fs::path{"device/vendor"}).value_or("")) == maker)
            ++count;
    }
    return count;
}

/// Each maker's library numbers the devices that it can open from 0, whatever their files are called.
GpuSelection installed_gpus(const fs::path& root) {
    const std::array counts{count_nvidia_gpus(root),
                            may_open(root / "dev/kfd") ? count_render_devices(root, "0x1002") : 0,
                            count_render_devices(root, "0x8086")};
    const auto* const most = std::ranges::max_element(counts);
    GpuSelection gpus{gpu_variables.at(most - counts.begin())};
    for (int device = 0; device < *most; ++device) gpus.devices.push_back(std::to_string(device));
    return gpus;
}

/// The list ends at the first entry that is no device, such as "-1" or "NoDevFiles". Intel's "0.1" is a tile.
std::vector<std::string> devices_named_in(const Environment& variables, const char* variable) {
    std::vector<std::string> devices;
    const auto list = variables.find(variable);
    if (list == variables.end()) return devices;
    for (const std::string_view entry : split(list->second, ',')) {
        const std::string_view name = trim(entry);
        if (!to_integer<unsigned>(split(name, '.').front()) && !name.starts_with("GPU-") &&
            !name.starts_with("MIG-"))
            break;
        devices.push_back(printable(name));
    }
    return devices;
}

}  // namespace

bool is_gpu_variable(std::string_view name) {
    return std::ranges::count(gpu_variables, name) > 0;
}

std::string_view value_for_no_gpu(std::string_view variable) {
    return variable == intel_variable ? "-1" : "";
}

GpuSelection gpus_selected_by(const Environment& variables) {
    for (const char* const variable : gpu_variables) {
        if (auto devices = devices_named_in(variables, variable); !devices.empty())
            return {variable, std::move(devices)};
    }
    return {};
}

GpuSelection granted_gpus(const Environment& variables, const fs::path& root) {
    GpuSelection installed = installed_gpus(root);
    if (std::ranges::none_of(gpu_variables, [&](const char* name) { return variables.contains(name); }))
        return installed;
    // A scheduler may set every maker's variable, so the one that suits the hardware comes first.
    installed.devices = devices_named_in(variables, installed.variable);
    const GpuSelection selected = gpus_selected_by(variables);
    return installed.devices.empty() && !selected.devices.empty() ? selected : installed;
}

std::vector<std::string> choose_devices(int count) {
    std::vector<std::string> devices = granted_gpus().devices;
    if (!devices.empty() && std::ssize(devices) < count)
        refuse("this process may use only {}, not {}", count_of(std::ssize(devices), "GPU"), count);
    while (std::ssize(devices) < count) devices.push_back(std::to_string(devices.size()));
    devices.resize(count);
    return devices;
}

}  // namespace htcgrid
