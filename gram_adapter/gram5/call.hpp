// One GRAM5 request with its context, as the operations see it.
#pragma once

#include "gram_adapter/gram5/protocol.hpp"
#include "gram_adapter/language/rsl_job.hpp"
#include "gram_adapter/store/forwarded_streams.hpp"

namespace htcgrid::gram5 {

struct Call {
    const Context& context;
    store::Database& database;
    const AuthenticatedClient& client;
    const Request& request;
    Body body;

    [[nodiscard]] db::Connection& connection() const { return database.connection(); }

    [[nodiscard]] std::string contact_of(const std::string& key) const;
    /// Finds the caller's job at a contact, or at a contact's path. Throws a GramError with the code
    /// `otherwise` if there is none.
    [[nodiscard]] store::GridJob job_at(std::string_view contact, Code otherwise) const;
    [[nodiscard]] gram::rsl::RequestOrigin request_origin(const std::string& account,
                                                          const std::string& key) const;

    /// Returns the ADDRESS:PORT at which to call a URL of the client's. This function and the next two may
    /// look up a host name, so call them before starting a transaction.
    [[nodiscard]] std::string peer_for(const std::string& url) const;
    [[nodiscard]] store::Consumer consumer(const std::string& url, unsigned states,
                                           const std::string& key) const;
    [[nodiscard]] std::vector<store::ForwardedStream> forwarded_streams_for(
        const std::vector<gram::rsl::LiveStream>& streams) const;
    /// Throws unless the client has delegated a valid proxy of its own. If `account` is given, the result is
    /// a further proxy, signed with the delegated one, for that account's tasks.
    [[nodiscard]] store::SealedProxy delegated_proxy(const std::optional<std::string>& account) const;
};

/// Forwards the job's streams from their start, in place of any streams that the job has.
void send_streams(store::Ledger& ledger, const store::GridJob& job,
                  std::vector<store::ForwardedStream> forwarded);

/// Returns the job key in a contact such as /KEY/, or nothing if it holds none.
[[nodiscard]] std::optional<std::string> key_in(std::string_view contact);

/// Adds the version fields. Clients take a reply without them for an old server's.
BodyWriter& add_versions(BodyWriter& body);

// In submit.cpp.
[[nodiscard]] Reply submit(const Call& call, const std::string& account);

// In helper_jobs.cpp. globus-job-get-output and globus-job-clean submit helper jobs that work on Globus's
// cache of output. The gateway does what those jobs would do, and runs nothing.

/// Returns nothing for an ordinary job. For a helper job it returns the streams that remain to be sent.
[[nodiscard]] std::optional<std::vector<store::ForwardedStream>> emulate_helper_job(
    const Call& call, const gram::rsl::Attributes& job);

// In queries.cpp.
[[nodiscard]] Reply query(const Call& call);
[[nodiscard]] Reply query_refusal(Code code, std::string_view message);

}  // namespace htcgrid::gram5
