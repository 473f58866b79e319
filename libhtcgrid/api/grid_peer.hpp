// Calling a grid user's own server.
#pragma once

#include "libhtcgrid/api/curl.hpp"

namespace htcgrid::api {

/// Such a server shows its user's proxy, which libcurl's own check would refuse.
struct GridPeerCheck {
    fs::path ca_directory;
    std::string subject;  ///< Whom it must stand for; empty for anybody.
    std::string objection{};

    /// In place of libcurl's check. It must outlive the transfer.
    void install(const Curl& curl);
};

/// Globus's servers end a reply that has no body by dropping the connection, which libcurl may take amiss.
[[nodiscard]] bool is_answered(const Curl& curl, CURLcode code);

}  // namespace htcgrid::api
