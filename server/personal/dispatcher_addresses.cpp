#include "server/personal/dispatcher_addresses.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::server {
namespace {

fs::path addresses_file(const Home& home) {
    return home.run() / "addresses";
}

}  // namespace

DispatcherAddresses::DispatcherAddresses(Home home, dispatcher::Service& dispatcher)
    : home_{std::move(home)}, dispatcher_{dispatcher} {
    for (const std::string& address : comma_list(try_read_file(addresses_file(home_)).value_or(""))) {
        try {
            static_cast<void>(open(address));
        } catch (const Error& error) {
            log::warn("{}", error.what());
        }
    }
}

Address DispatcherAddresses::open(const std::string& host) {
    const std::string address = external_address(host);
    if (address.empty()) return {loopback, dispatcher_.port()};
    const std::scoped_lock lock{mutex_};
    if (!addresses_.contains(address)) {
        dispatcher_.listen_also(address);
        addresses_.insert(address);
        replace_file(addresses_file(home_), fmt::format("{}", fmt::join(addresses_, ",")));
        log::info("the dispatcher also listens on {}", address);
    }
    return {address, dispatcher_.port()};
}

void DispatcherAddresses::forget(const Home& home) {
    ::unlink(addresses_file(home).c_str());
}

}  // namespace htcgrid::server
