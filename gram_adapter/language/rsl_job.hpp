// Translates RSL's attributes into a job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/language/gram_job.hpp"
#include "gram_adapter/language/rsl_attributes.hpp"
#include "libhtcgrid/base/network.hpp"

namespace htcgrid::gram::rsl {

/// Who makes a request, and where. For a job that does not come through GRAM5, only the first three fields
/// are known.
struct RequestOrigin {
    api::AccountInfo account;
    std::string job_id;
    std::string base;  ///< The directory of a job that names none.
    std::string contact{};
    std::string subject{};
    Address gatekeeper{};
    std::string gatekeeper_subject{};
    std::string client_host{};  ///< The host name by which the client calls itself.
};

/// Evaluates a request with Globus's predefined variables.
[[nodiscard]] Attributes evaluate(const Spec& request, const RequestOrigin& origin);

/// A stream that the gateway is to send to the client's own terminal, as it comes.
struct LiveStream {
    Stream stream = Stream::out;
    std::string url;
};

struct Job {
    JobDescription description;
    std::vector<LiveStream> live;
    std::optional<Duration> commit_timeout;  ///< How long a two-phase submission waits for its commit.
    bool is_dry_run = false;
};

/// Throws a GramError if the job is invalid.
[[nodiscard]] Job read_job(const Attributes& attributes, const RequestOrigin& origin);

/// Reads the streams for a job that exists already. Their only possible new destination is the client.
[[nodiscard]] std::vector<LiveStream> read_live_streams(const Attributes& attributes);

/// Globus has codes of their own for the staging of the executable and of stdin.
[[nodiscard]] Code code_for_failed_stage_in(const Transfer& transfer);

}  // namespace htcgrid::gram::rsl
