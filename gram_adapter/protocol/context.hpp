// Code that is common to the grid protocols.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gram_adapter/store/subscriptions.hpp"
#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/config/live_settings.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/fit.hpp"

namespace htcgrid::gram {

/// What the server provides to a grid protocol.
struct ProtocolContext {
    LiveSettings settings;
    fs::path ca_directory;
    auth::Credential delegation;  ///< WS-GRAM's clients delegate to this key.
    std::string sealing_secret;
    Timestamp started;
    /// Looks up an account. Throws an Error of kind `forbidden` if no task can run as that account.
    std::function<api::AccountInfo(const std::string&)> account;
    /// Returns the XML of the property ce:GLUECE.
    std::function<std::string(db::Connection&)> computing_elements;
    /// Returns the GLUE 2 document in XML, for a client that knows the gateway by that URL.
    std::function<std::string(db::Connection&, const std::string& base_url)> glue2_document;

    [[nodiscard]] store::SubmitSettings submit_settings() const {
        return {settings->max_losses, settings->limits.queued_tasks};
    }
};

struct Notification {
    std::vector<std::string> headers;
    std::string body;
};

/// Clients' scripts name the scheduler that they were written for. All these names mean the same gateway
/// here.
inline constexpr std::array scheduler_kinds{"Fork", "Multi", "Condor", "PBS",         "LSF",
                                            "SGE",  "Slurm", "Cobalt", "Loadleveler", "htcgrid"};

/// Returns the caller with `account`, which is to own the job, moved to the front of its accounts. `what` is
/// the protocol's name for that choice, for use in the error message.
[[nodiscard]] auth::Caller choose_account(auth::Caller caller, const std::string& account,
                                          std::string_view what);

/// A protocol's names for the resources of a job.
struct ResourceNames {
    const char* nodes;
    const char* memory;
    const char* time;
};

/// Returns the refusal with a remedy in the protocol's own terms, in place of the command line's.
[[nodiscard]] Error with_own_remedy(const FitError& fit_error, const ResourceNames& names);

}  // namespace htcgrid::gram
