#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/client/transport.hpp"

namespace htcgrid::api {

/// An HTTP client for a Unix socket, which keeps its connection between requests. Loading and starting
/// libcurl would take a third of the time that `htcgrid run` needs for a brief task.
class LocalHttp {
public:
    struct Request {
        const char* method = nullptr;
        std::string_view path;
        std::string_view body;
        const std::vector<std::string>& headers;
    };

    LocalHttp();
    LocalHttp(const LocalHttp&) = delete;
    LocalHttp& operator=(const LocalHttp&) = delete;
    ~LocalHttp();

    /// Returns nothing if no complete reply arrives in time. `cause` then says why.
    [[nodiscard]] std::optional<Reply> exchange(const fs::path& socket, const Request& request,
                                                Clock::duration timeout);
    [[nodiscard]] const std::string& cause() const { return cause_; }

private:
    class Connection;

    std::unique_ptr<Connection> connection_;
    std::string cause_;
};

}  // namespace htcgrid::api
