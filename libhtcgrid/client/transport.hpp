#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/auth/user_files.hpp"
#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::api {

class Curl;
class LocalHttp;

/// A gateway's HTTPS endpoint, and the credentials to present to it.
struct Remote {
    std::string url;  ///< https://HOST:PORT
    std::string token;
    std::optional<auth::CredentialFiles> credential;
    std::optional<fs::path> ca_directory;
    std::optional<fs::path> token_file{};  ///< This is set in place of `token`.

    /// Returns the token to send, if any. Its file is read each time, since grid tokens are renewed often.
    [[nodiscard]] std::string current_token() const;

    /// Finds the credential as docs/grid/gateway.md says. Any path in the URL is dropped.
    [[nodiscard]] static Remote from_environment(const std::string& url);
};

/// The socket of a gateway in site mode, on this machine.
struct SiteSocket {
    fs::path path;
};

using Destination = std::variant<Home, SiteSocket, Remote>;

/// Parses https://HOST:PORT or unix:PATH.
[[nodiscard]] Destination destination_at(const std::string& url);
/// Returns the gateway at $HTCGRID_URL, or else the one in the user's home.
[[nodiscard]] Destination destination_from_environment();

struct Reply {
    long status = 0;
    std::string body;
};

/// Sends HTTP requests to a gateway. A request that is interrupted by a restart of the server or the database
/// is sent again. At worst, the repeat leaves a token or ticket whose secret nobody has, or finds that what
/// it was to remove is already gone.
class Transport {
public:
    explicit Transport(Destination destination);

    /// Returns the body of a successful reply of the JSON API, and throws the Error of any other.
    std::string send(const char* method, const std::string& path, std::string_view body = {});

    /// Returns whatever the gateway answers, and throws if it does not.
    Reply exchange(const char* method, const std::string& path, std::string_view body,
                   const std::vector<std::string>& headers);

    /// Later requests fail if they have not finished by this time.
    void set_deadline(std::optional<Clock::time_point> deadline) { deadline_ = deadline; }

    [[nodiscard]] const Destination& destination() const { return destination_; }
    /// Whether the gateway sees the same files as we do.
    [[nodiscard]] bool is_local() const { return !std::holds_alternative<Remote>(destination_); }
    /// The home of a personal gateway. It is null for any other.
    [[nodiscard]] const Home* home() const { return std::get_if<Home>(&destination_); }

private:
    struct TryResult {
        std::optional<Reply> reply;
        std::string failure;
        bool is_retryable = true;
    };

    /// The gateway of our home, where that runs on another host.
    struct OtherHost {
        std::string name;
        std::string address;
        std::optional<std::uint16_t> port{};
    };

    TryResult try_once(const char* method, const std::string& path, std::string_view body,
                       const std::vector<std::string>& headers);
    /// Finds the host of our home's gateway, and returns false if there is none for the moment.
    bool locate_gateway(const Home& home);
    [[nodiscard]] Clock::duration retry_timeout() const;
    TryResult try_other_host(OtherHost& host, const char* method, const std::string& path,
                             std::string_view body, const std::vector<std::string>& headers);
    /// Sends the request to the URL that the handle has been given, and returns libcurl's code.
    int send_with_curl(const char* method, const std::string& path, std::string_view body,
                       std::vector<std::string> headers, Reply& reply);
    TryResult try_locally(const char* method, const std::string& path, std::string_view body,
                          const std::vector<std::string>& headers);
    TryResult try_remotely(const char* method, const std::string& path, std::string_view body,
                           std::vector<std::string> headers);
    [[nodiscard]] Clock::duration request_timeout(std::string_view path) const;
    [[nodiscard]] std::string describe_no_reply(const std::string& cause) const;
    [[nodiscard]] fs::path socket_path() const;

    Destination destination_;
    std::optional<DirectoryHandle> socket_directory_;
    std::optional<OtherHost> other_host_;
    std::optional<Clock::time_point> deadline_;
    bool has_been_answered_ = false;
    std::shared_ptr<Curl> curl_;
    std::shared_ptr<LocalHttp> local_;
};

}  // namespace htcgrid::api
