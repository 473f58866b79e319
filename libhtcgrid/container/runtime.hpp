// Gets a node ready to run a program in a container.
#pragma once

#include <functional>
#include <optional>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/model/container.hpp"

namespace htcgrid::container {

/// Looks for the runtime's program on that PATH, and then on this process's own.
[[nodiscard]] std::optional<fs::path> find_runtime(const Container& container, std::string_view search_path);

/// How the caller waits, so that it can still be stopped.
struct FetchCallbacks {
    /// Runs a command with its two streams going to those files, and returns whether it has succeeded.
    std::function<bool(const Invocation&, const fs::path& out, const fs::path& err)> run;
    std::function<void()> pause;
};

/// One run of a program in a container.
class PreparedContainer {
public:
    /// Fetches the image into `cache`, unless a task on this node has done so. Throws if there is no runtime,
    /// or if the image cannot be had. The setting lacks its name, its home and the temporary directories.
    PreparedContainer(const Container& container, ContainerSetting setting, Invocation program,
                      const fs::path& cache, const FetchCallbacks& steps);

    [[nodiscard]] const Invocation& invocation() const { return invocation_; }
    /// Removes what the container has left behind, if it was killed.
    void remove() const;

private:
    ContainerSetting setting_;
    LocalImage image_;
    Invocation invocation_;
};

[[nodiscard]] Environment parse_environment(const std::vector<std::string>& entries);
[[nodiscard]] std::vector<std::string> entries_of(const Environment& environment);

}  // namespace htcgrid::container
