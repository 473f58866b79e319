// One request, as the operations see it.
#pragma once

#include "gram_adapter/gram5/door.hpp"
#include "gram_adapter/language/rsl_job.hpp"
#include "libhtcgrid/store/relays.hpp"

namespace htcgrid::gram5 {

struct Call {
    const Context& context;
    store::Database& database;
    const Client& client;
    const Request& request;
    Body body;

    [[nodiscard]] db::Connection& connection() const { return database.connection(); }

    [[nodiscard]] std::string contact_of(const std::string& key) const;
    /// Throws a GramError with that code unless the contact, or its path, is of a job of the caller's.
    [[nodiscard]] store::GridJob job_at(std::string_view contact, Code otherwise) const;
    [[nodiscard]] gram::rsl::Surroundings surroundings(const std::string& account,
                                                       const std::string& key) const;

    /// The ADDRESS:PORT at which to call that URL of the client's. This and the next two may look up a name,
    /// so they belong before a transaction.
    [[nodiscard]] std::string peer_for(const std::string& url) const;
    [[nodiscard]] store::Consumer consumer(const std::string& url, unsigned states,
                                           const std::string& key) const;
    [[nodiscard]] std::vector<store::Relay> relays_for(
        const std::vector<gram::rsl::LiveStream>& streams) const;
    /// Throws unless the client has delegated a sound proxy of its own. For tasks of an account, further
    /// ones are signed with it.
    [[nodiscard]] store::SealedProxy delegated_proxy(const std::optional<std::string>& account) const;
};

/// From their start, in place of any that the job has.
void send_streams(store::Ledger& ledger, const store::GridJob& job, std::vector<store::Relay> relays);

/// Nothing unless it is a job's, such as /KEY/.
[[nodiscard]] std::optional<std::string> key_in(std::string_view contact);

/// Clients take a reply without these for an old server's.
BodyWriter& add_versions(BodyWriter& body);

// In submit.cpp.
[[nodiscard]] Reply submit(const Call& call, const std::string& account);

// In fixed_jobs.cpp. globus-job-get-output and globus-job-clean send jobs that work on Globus's cache of
// output. The door does what they would, and runs nothing.

/// Nothing if it is an ordinary job. Otherwise what is left to send.
[[nodiscard]] std::optional<std::vector<store::Relay>> do_fixed_job(const Call& call,
                                                                    const gram::rsl::Attributes& job);

// In queries.cpp.
[[nodiscard]] Reply query(const Call& call);
[[nodiscard]] Reply query_refusal(Code code, std::string_view message);

}  // namespace htcgrid::gram5
