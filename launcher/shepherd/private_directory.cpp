#include "launcher/shepherd/private_directory.hpp"

#include "libhtcgrid/model/validate.hpp"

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

}  // namespace

PrivateDirectory::PrivateDirectory(std::vector<std::string>& environment)
    : directory_{temporary_root(environment)} {
    make_private_directory(directory_.path() / "tmp");
    const std::string prefix = fmt::format("{}=", private_directory_variable);
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(prefix); });
    environment.push_back(prefix + directory_.path().native());
}

void PrivateDirectory::note_restart_request(wire::Result& result) const {
    const wire::Ending ending = result.ending();
    if (ending != wire::EXITED && ending != wire::SIGNALLED && ending != wire::TIME_LIMIT) return;
    if (::access((directory_.path() / restart_file).c_str(), F_OK) != 0) return;
    result.set_ending(wire::LAUNCHER_STOPPED);
    result.set_detail("it asked to start again");
}

}  // namespace htcgrid::node
