#include "server/personal/reach.hpp"

#include <fmt/format.h>

#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::server {
namespace {

fs::path note_in(const Home& home) {
    return home.run() / "addresses";
}

/// IPv4 if there is a choice. Empty if it has only loopback addresses.
std::string outward_address(const std::string& host) {
    const std::vector<IpAddress> addresses = resolve_host(host);
    if (addresses.empty() && host != host_name()) refuse("there is no host {}", quote(host));
    std::string best;
    for (const IpAddress& address : addresses) {
        const std::string text = to_string(address);
        if (text == "0.0.0.0" || text == "::")
            refuse("{} is no address that a node could turn to", quote(host));
        if (text.starts_with("127.") || text == "::1" || text.starts_with("fe80:")) continue;
        if (best.empty() || best.find(':') != std::string::npos) best = text;
    }
    return best;
}

}  // namespace

Reach::Reach(Home home, dispatcher::Service& dispatcher) : home_{std::move(home)}, dispatcher_{dispatcher} {
    for (const std::string& address : comma_list(try_read_file(note_in(home_)).value_or(""))) {
        try {
            static_cast<void>(open(address));
        } catch (const Error& error) {
            log::warn("{}", error.what());
        }
    }
}

Address Reach::open(const std::string& host) {
    const std::string address = outward_address(host);
    if (address.empty()) return {loopback, dispatcher_.port()};
    const std::scoped_lock lock{mutex_};
    if (!addresses_.contains(address)) {
        dispatcher_.listen_also(address);
        addresses_.insert(address);
        replace_file(note_in(home_), fmt::format("{}", fmt::join(addresses_, ",")));
        log::info("the dispatcher also listens on {}", address);
    }
    return {address, dispatcher_.port()};
}

void Reach::forget(const Home& home) {
    ::unlink(note_in(home).c_str());
}

}  // namespace htcgrid::server
