// TLS checks for requests to a server that a grid user runs.
#pragma once

#include "libhtcgrid/client/curl.hpp"

namespace htcgrid::api {

/// Verifies a server that presents its user's proxy certificate, which libcurl's own check would refuse.
struct GridPeerCheck {
    fs::path ca_directory;
    std::string subject;  ///< The subject that the server must have. If it is empty, any is accepted.
    std::string rejection_reason{};

    /// Replaces libcurl's check with this one. This object must outlive the transfer.
    void install(const Curl& curl);
};

/// Whether the server has replied. Globus's servers end a reply that has no body by dropping the connection,
/// which libcurl may report as an error.
[[nodiscard]] bool has_replied(const Curl& curl, CURLcode code);

}  // namespace htcgrid::api
