// From RSL's attributes to a job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/language/gram_job.hpp"
#include "gram_adapter/language/rsl_attributes.hpp"
#include "libhtcgrid/system/network.hpp"

namespace htcgrid::gram::rsl {

/// Who asks, and where. Without a GRAM5 door only the first three are known.
struct Surroundings {
    api::AccountInfo account;
    std::string job_id;
    std::string base;  ///< The directory of a job that names none.
    std::string contact{};
    std::string subject{};
    Address gatekeeper{};
    std::string gatekeeper_subject{};
    std::string client_host{};  ///< As the client calls itself.
};

/// With Globus's predefined variables.
[[nodiscard]] Attributes evaluate(const Spec& request, const Surroundings& around);

/// A stream that the gateway is to send to the client's own terminal, as it comes.
struct LiveStream {
    Stream stream = Stream::out;
    std::string url;
};

struct Job {
    JobDescription description;
    std::vector<LiveStream> live;
    std::optional<Duration> commit_time;  ///< Of a two-phase submission.
    bool is_dry_run = false;
};

/// Throws a GramError.
[[nodiscard]] Job read_job(const Attributes& attributes, const Surroundings& around);

/// For a job that exists already, whose streams can go nowhere new but to the client.
[[nodiscard]] std::vector<LiveStream> read_live_streams(const Attributes& attributes);

/// Globus has codes of their own for the staging of the executable and of stdin.
[[nodiscard]] Code code_for_failed_stage_in(const Transfer& transfer);

}  // namespace htcgrid::gram::rsl
