#include "launcher/shepherd/private_directory.hpp"

#include <sys/stat.h>

#include <ranges>

#include <fmt/format.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/model/private_directory.hpp"

namespace htcgrid::node {
namespace {

/// The TMPDIR may be the submitter's, which this node need not have.
fs::path temporary_root(const std::vector<std::string>& environment) {
    constexpr std::string_view prefix = "TMPDIR=";
    for (const std::string& entry : environment) {
        if (!entry.starts_with(prefix)) continue;
        fs::path root = entry.substr(prefix.size());
        if (root.is_absolute() && ::access(root.c_str(), W_OK | X_OK) == 0) return root;
    }
    return "/tmp";
}

fs::path new_private_path(const fs::path& root) {
    return root / ("htcgrid-" + random_token().substr(0, 12));
}

}  // namespace

void rename_for_next_task(ReusableDirectory& directory) {
    if (directory.exists() && !directory.has_unused_name())
        directory.rename_in_advance(new_private_path(directory.current().root().parent_path()));
}

void prepare_private_directory(ReusableDirectory& directory, TaskProcess& process, const TaskSpec& spec,
                               const wire::RunTask& order) {
    const std::string content = fmt::format("{}", fmt::join(std::views::keys(spec.private_files), "/"));
    fs::path path = new_private_path(temporary_root(process.environment));
    if (directory.has_unused_name() && directory.content() == content &&
        directory.current().root().parent_path() == path.parent_path())
        path = directory.current().root();
    if (!directory.prepare(path, content) && ::mkdir((path / "tmp").c_str(), 0700) != 0)
        fail_on_file("create the directory", path / "tmp");
    const PrivateValues values{.private_directory = path,
                               .directory = process.directory,
                               .cpus = std::to_string(order.cores()),
                               .job = std::to_string(order.attempt().job()),
                               .host = host_name()};
    for (const auto& [name, text] : spec.private_files)
        directory.write_file(name, fill_in_private_values(text, values));
    directory.offer_for_reuse();
    std::erase_if(process.environment, [&](const std::string& entry) {
        const std::string name = entry.substr(0, entry.find('='));
        return name == private_directory_variable || spec.private_variables.contains(name);
    });
    for (const auto& [name, value] : spec.private_variables)
        process.environment.push_back(name + "=" + fill_in_private_values(value, values));
    process.environment.push_back(fmt::format("{}={}", private_directory_variable, values.private_directory));
}

void note_restart_request(const fs::path& directory, wire::Result& result) {
    const wire::Ending ending = result.ending();
    if (ending != wire::EXITED && ending != wire::SIGNALLED && ending != wire::TIME_LIMIT) return;
    if (::access((directory / restart_file).c_str(), F_OK) != 0) return;
    result.set_ending(wire::LAUNCHER_STOPPED);
    result.set_detail("it asked to start again");
}

}  // namespace htcgrid::node
