// What the grid doors share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/identity/x509.hpp"
#include "libhtcgrid/store/subscriptions.hpp"

namespace htcgrid::gram {

/// What a door has from the server.
struct DoorContext {
    Settings settings;
    fs::path ca_directory;
    identity::Credential delegation;  ///< WS-GRAM's clients delegate to this key.
    std::string sealing_secret;
    Timestamp started;
    /// Throws an Error of kind `forbidden` if no task can run as that account.
    std::function<api::AccountInfo(const std::string&)> account;
    /// The property ce:GLUECE.
    std::function<std::string(db::Connection&)> computing_elements;

    [[nodiscard]] store::Terms terms() const { return {settings.max_losses, settings.limits.queued_tasks}; }
};

struct Notification {
    std::vector<std::string> headers;
    std::string body;
};

/// Scripts name the scheduler that they were written for. Each is the same gateway here.
inline constexpr std::array scheduler_kinds{"Fork", "Multi", "Condor", "PBS",         "LSF",
                                            "SGE",  "Slurm", "Cobalt", "Loadleveler", "htcgrid"};

/// The caller, with the account that is to own the job first. `what` is the door's word for that choice.
[[nodiscard]] identity::Caller choose_account(identity::Caller caller, const std::string& account,
                                              std::string_view what);

/// A door's words for the resources of a job.
struct Vocabulary {
    const char* nodes;
    const char* memory;
    const char* time;
};

/// The store's refusals name the options of the command line.
[[nodiscard]] std::string reword(std::string refusal, const Vocabulary& words);

}  // namespace htcgrid::gram
