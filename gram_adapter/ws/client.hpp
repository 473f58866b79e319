// The client's side of WS-GRAM.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/ws/soap.hpp"
#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/client/transport.hpp"

namespace htcgrid::ws {

/// These two convert an endpoint reference to and from the XML that a file holds.
[[nodiscard]] std::string to_xml(const Endpoint& endpoint);
[[nodiscard]] Endpoint read_endpoint(std::string_view text, std::string source);

struct JobProperties {
    std::vector<std::string> passed;  ///< The states that the job went through before the current one.
    std::string state;
    bool is_holding = false;
    std::optional<int> exit_code;
    std::optional<std::string> fault;
    std::vector<JobId> jobs;  ///< The ids by which the JSON API knows this job or its subjobs.

    [[nodiscard]] bool is_final() const { return state == "Done" || state == "Failed"; }
};

/// A fault is thrown as an Error, of kind `not_found` if the resource is unknown.
class Client {
public:
    explicit Client(const api::Remote& gateway) : base_url_{gateway.url}, transport_{gateway} {}

    [[nodiscard]] Endpoint create(const Endpoint& factory, const std::string& job_xml,
                                  const std::string& job_id, std::optional<Timestamp> ends_at);
    [[nodiscard]] JobProperties report(const Endpoint& job);
    /// Returns the text of the first element with that local name in the job's description.
    [[nodiscard]] std::optional<std::string> find_in_description(const Endpoint& job, std::string_view name);
    void release(const Endpoint& job);
    void destroy(const Endpoint& resource);
    [[nodiscard]] Endpoint delegate(const auth::Credential& own);

private:
    /// `send` and `receive` are gSOAP's functions for the operation. Returns the reply's text.
    std::string call(Soap& soap, const Endpoint& to, std::string_view element, auto send, auto& request,
                     auto receive, auto& response);
    [[nodiscard]] std::string properties(const Endpoint& resource, const std::vector<std::string>& names);

    std::string base_url_;
    api::Transport transport_;
};

}  // namespace htcgrid::ws
