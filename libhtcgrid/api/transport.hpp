#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <htcgrid/job.hpp>

#include "libhtcgrid/system/home.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::api {

/// HTTP to a personal gateway's socket. Every request of the API is safe to repeat, so one that
/// meets a restart of the server or the database is sent again.
class Transport {
public:
    explicit Transport(Home home);

    /// Returns the body of a successful reply, and throws the Error of any other.
    std::string send(const char* method, const std::string& path, std::string_view body = {});

    /// From now on, requests are given up at this time.
    void set_deadline(std::optional<Clock::time_point> deadline) { deadline_ = deadline; }

    [[nodiscard]] const Home& home() const { return home_; }

private:
    std::string send_once(const char* method, const std::string& path, std::string_view body);

    Home home_;
    std::optional<DirectoryHandle> socket_directory_;
    std::optional<Clock::time_point> deadline_;
    std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace htcgrid::api
