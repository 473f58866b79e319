#include "server/personal/stop_request.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::server {
namespace {

/// This is long enough for launchers to hand their tasks back, and for PostgreSQL to write a checkpoint.
constexpr std::chrono::minutes stop_timeout{2};

fs::path stop_request_file(const Home& home) {
    return home.run() / "stop-request";
}

/// A request names the host record, so that one which is left behind cannot stop a later gateway.
std::string name_of_host_record(const Home& home) {
    return read_host_record(home).value_or(HostRecord{}).file.filename();
}

}  // namespace

StopRequest::StopRequest(const Home& home) : file_{stop_request_file(home)} {
    std::optional<std::string> named;
    const auto has_stopped = [&] {
        // The gateway may move to another host before it has seen the request.
        if (const std::string record = name_of_host_record(home); record != named) {
            replace_file(file_.path(), record);
            named = record;
        }
        return !home.is_up();
    };
    if (!poll_until(has_stopped, stop_timeout))
        fail(ErrorKind::unavailable, "the gateway on {} does not stop",
             other_host(home).value_or(host_name()), Remedy{"see the logs in {}", home.logs().native()});
}

bool StopRequest::is_made(const Home& home) {
    refresh_directory(home.run());
    const auto request = try_read_file(stop_request_file(home));
    return request && request == name_of_host_record(home);
}

void StopRequest::await_none(const Home& home) {
    const auto is_gone = [&] {
        refresh_directory(home.run());
        return !fs::exists(stop_request_file(home));
    };
    if (!poll_until(is_gone, stop_timeout)) ::unlink(stop_request_file(home).c_str());
}

}  // namespace htcgrid::server
