#include "libhtcgrid/model/container.hpp"

#include <algorithm>
#include <array>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid {
namespace {

struct Mount {
    std::string source;
    std::string target;
    bool is_read_only = false;
};

Mount parse_mount(std::string_view text) {
    std::vector<std::string_view> pieces = split(text, ':');
    const bool is_read_only = pieces.size() > 1 && pieces.back() == "ro";
    if (is_read_only || (pieces.size() > 1 && pieces.back() == "rw")) pieces.pop_back();
    if (pieces.size() > 2 || !pieces.front().starts_with('/') || !pieces.back().starts_with('/'))
        refuse("{} is not a mount such as /data, /data:/mnt or /data:/mnt:ro, with absolute paths",
               quote(text));
    return {std::string{pieces.front()}, std::string{pieces.back()}, is_read_only};
}

/// Both runtimes read this option as a line of CSV, so any path can be given.
std::string mount_option(const Mount& mount) {
    const auto field = [](const char* name, const std::string& path) {
        return fmt::format(R"("{}={}")", name, replace_all(path, R"(")", R"("")"));
    };
    return fmt::format("--mount=type=bind,{},{}{}", field("source", mount.source),
                       field("destination", mount.target), mount.is_read_only ? ",ro" : "");
}

std::vector<Mount> mounts_of(const ContainerSetting& setting) {
    std::vector<Mount> mounts;
    mounts.reserve(setting.mounts.size());
    for (const std::string& text : setting.mounts) mounts.push_back(parse_mount(text));
    std::set<std::string> shared{setting.shared_directories.begin(), setting.shared_directories.end()};
    shared.insert({setting.directory, setting.home});
    for (const std::string& path : shared) {
        const auto covers = [&](const Mount& mount) { return (path + "/").starts_with(mount.target + "/"); };
        if (path.size() > 1 && std::ranges::none_of(mounts, covers)) mounts.push_back({path, path});
    }
    std::ranges::stable_sort(mounts, {}, &Mount::target);
    return mounts;
}

bool leads_to_host_software(const std::string& name) {
    const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
    // The runtime needs these for itself.
    if (is_listed(name, "PATH HOME") || begins("XDG_") || begins("APPTAINER") || begins("SINGULARITY"))
        return false;
    return name.ends_with("PATH") || name.ends_with("HOME") ||
           is_listed(name, "PERL5LIB VIRTUAL_ENV BASH_ENV ENV") ||
           std::ranges::any_of(std::array{"LD_", "CONDA_", "R_LIBS", "BASH_FUNC_"}, begins);
}

void add_apptainer_options(Invocation& run, const ContainerSetting& setting, const std::string& program) {
    // Without --no-eval a shell would read the values of variables as code.
    run.arguments.insert(run.arguments.end(),
                         {"--silent", "exec", "--no-eval", "--pwd=" + setting.directory});
    run.arguments.push_back(setting.home.size() > 1 ? "--home=" + setting.home : "--no-home");
    // Apptainer shows all device files anyway. These options add the node's drivers, which Intel has no need
    // of.
    const std::string_view maker = gpus_selected_by(run.environment).variable;
    if (setting.has_devices && maker != intel_variable)
        run.arguments.emplace_back(maker == amd_variable ? "--rocm" : "--nv");
    const std::string prefix = program.ends_with("singularity") ? "SINGULARITYENV_" : "APPTAINERENV_";
    for (const std::string& name : setting.given_variables) {
        const auto variable = run.environment.find(name);
        if (variable == run.environment.end() || name == "HOME") continue;
        run.environment[prefix + name] = variable->second;
        if (leads_to_host_software(name)) run.environment.erase(name);
    }
}

void add_podman_options(Invocation& run, const LocalImage& image, const ContainerSetting& setting) {
    // With the host's namespaces the program is an ordinary process, which signals and the launcher can
    // reach. Without root, Podman's user 0 is the task's owner. The image is read-only, as it is under
    // Apptainer, since a file that was written there would vanish with the container.
    run.arguments.insert(run.arguments.end(),
                         {"--log-level=fatal", "run", "--rm", "--interactive", "--name=" + setting.name,
                          "--pull=never", "--log-driver=none", "--network=host", "--pid=host",

                          "--user=0:0", "--security-opt=label=disable", "--ulimit=host", "--read-only",
                          "--read-only-tmpfs=false", "--image-volume=ignore", "--entrypoint=",
                          "--workdir=" + setting.directory, fmt::format("--umask={:04o}", setting.umask)});
    if (setting.has_devices) {
        const std::string_view maker = gpus_selected_by(run.environment).variable;
        run.arguments.emplace_back(maker == nvidia_variable ? "--device=nvidia.com/gpu=all"
                                                            : "--device=/dev/dri");
        if (maker == amd_variable) run.arguments.emplace_back("--device=/dev/kfd");
    }
    // The values stay out of the arguments, which anybody on the node can read. With --env-host, inherited
    // variables would replace those of the image.
    for (const auto& [name, value] : run.environment) {
        const bool belongs_to_image = name == "PATH" || (name != "HOME" && image.variables.contains(name));
        if (!belongs_to_image || setting.given_variables.contains(name))
            run.arguments.push_back("--env=" + name);
    }
}

bool names_transport(std::string_view image) {
    return is_url(image) || is_listed(image.substr(0, image.find(':')), "docker-archive oci-archive oci");
}

}  // namespace

void check_container(const Container& container) {
    const std::string& image = container.image;
    if (trim(image).empty() || image.starts_with('-') || image.starts_with('.') ||
        std::ssize(image) > limits::path_bytes || image.find('\0') != std::string::npos)
        refuse("{} is not a container image such as /images/tools.sif or ubuntu:24.04", quote(image));
    if (std::ssize(container.mounts) > limits::container_mounts)
        fail(ErrorKind::too_large, "the limit is {} mounts in a container", limits::container_mounts);
    for (const std::string& mount : container.mounts) {
        if (std::ssize(mount) > 2 * limits::path_bytes || mount.find('\0') != std::string::npos)
            refuse("{} cannot be a mount", quote(mount));
        static_cast<void>(parse_mount(mount));
    }
}

bool is_image_path(std::string_view image) {
    return image.starts_with('/') || image.starts_with("~/");
}

std::vector<std::string> runtime_programs(const Container& container) {
    // Podman gives this prefix to the images that it builds, and only Podman has them.
    if (container.runtime == ContainerRuntime::podman || container.image.starts_with("localhost/"))
        return {"podman"};
    if (container.runtime == ContainerRuntime::apptainer) return {"apptainer", "singularity"};
    return {"apptainer", "singularity", "podman"};
}

std::string describe_missing_runtime(const Container& container) {
    const std::vector<std::string> programs = runtime_programs(container);
    if (programs.front() == "podman") return "no Podman";
    return programs.back() == "podman" ? "neither Apptainer nor Podman" : "no Apptainer";
}

std::string image_source(const std::string& image, ContainerRuntime runtime) {
    if (is_image_path(image) && image.ends_with(".tar")) return "docker-archive:" + image;
    if (is_image_path(image)) return runtime == ContainerRuntime::podman ? "sif:" + image : image;
    if (names_transport(image)) return image;
    // As with Docker, a name that begins with no host is one of Docker Hub.
    const std::size_t slash = image.find('/');
    const bool has_host =
        slash != std::string::npos && (image.find_first_of(".:") < slash || image.starts_with("localhost/"));
    return fmt::format("docker://{}{}", has_host ? "" : "docker.io/", image);
}

Invocation in_container(const LocalImage& image, const ContainerSetting& setting, Invocation program) {
    Invocation run{{image.program}, std::move(program.environment)};
    std::erase_if(run.environment, [&](const auto& variable) {
        return leads_to_host_software(variable.first) && !setting.given_variables.contains(variable.first);
    });
    const bool is_podman = image.runtime == ContainerRuntime::podman;
    is_podman ? add_podman_options(run, image, setting) : add_apptainer_options(run, setting, image.program);
    for (const Mount& mount : mounts_of(setting)) run.arguments.push_back(mount_option(mount));
    const bool is_root_directory = is_podman && is_image_path(image.reference);
    if (is_root_directory) run.arguments.emplace_back("--rootfs");
    // With an overlay, Podman makes its mount points without changing the directory.
    run.arguments.push_back(image.reference + (is_root_directory ? ":O" : ""));
    std::ranges::move(program.arguments, std::back_inserter(run.arguments));
    return run;
}

std::vector<std::string> removal_command(const LocalImage& image, const ContainerSetting& setting) {
    if (image.runtime != ContainerRuntime::podman) return {};
    return {image.program, "rm", "--force", "--ignore", "--time=0", setting.name};
}

}  // namespace htcgrid
