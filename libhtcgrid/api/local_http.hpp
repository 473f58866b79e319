#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/api/transport.hpp"

namespace htcgrid::api {

/// HTTP on a socket of this machine, which is kept from one request to the next. To load and start libcurl
/// would take a third of the time that `htcgrid run` needs for a brief task.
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

    /// Nothing if there is no whole answer in time. `cause` then says why.
    [[nodiscard]] std::optional<Reply> exchange(const fs::path& socket, const Request& request,
                                                Clock::duration patience);
    [[nodiscard]] const std::string& cause() const { return cause_; }

private:
    class Connection;

    std::unique_ptr<Connection> connection_;
    std::string cause_;
};

}  // namespace htcgrid::api
