// Works out the commands that run a program in a container. libhtcgrid/container/ fetches the image.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <htcgrid/task.hpp>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid {

/// Throws if the image or a mount is malformed.
void check_container(const Container& container);

/// Whether the image is a file or a directory, and not a name or a URL.
[[nodiscard]] bool is_image_path(std::string_view image);

/// The names of the programs that could run the container, the preferred one first.
[[nodiscard]] std::vector<std::string> runtime_programs(const Container& container);
/// Returns text such as "neither Apptainer nor Podman".
[[nodiscard]] std::string describe_missing_runtime(const Container& container);

/// The name by which that runtime fetches or loads the image.
[[nodiscard]] std::string image_source(const std::string& image, ContainerRuntime runtime);

/// An image that is ready to be run on this node.
struct LocalImage {
    ContainerRuntime runtime = ContainerRuntime::apptainer;
    std::string program;      ///< The path of the runtime's program.
    std::string reference;    ///< An absolute path, or the id of one of Podman's images.
    Environment variables{};  ///< For Podman, those that the image sets.
};

struct Invocation {
    std::vector<std::string> arguments;
    Environment environment;
};

struct ContainerSetting {
    std::string name;  ///< A name for this one run.
    std::string directory;
    std::string home;                             ///< It is empty if the node has no such directory.
    std::vector<std::string> shared_directories;  ///< These keep their paths inside.
    std::vector<std::string> mounts;              ///< These are as in Container.
    /// The variables that the user or htcgrid has set, which win over those of the image.
    std::set<std::string> given_variables;
    bool has_devices = false;
    unsigned umask = 022;
};

/// Leaves out the inherited variables that would lead a program to the host's software.
[[nodiscard]] Invocation in_container(const LocalImage& image, const ContainerSetting& setting,
                                      Invocation program);

/// The command that removes what a killed container has left behind. It is empty if there is nothing to
/// remove.
[[nodiscard]] std::vector<std::string> removal_command(const LocalImage& image,
                                                       const ContainerSetting& setting);

}  // namespace htcgrid
