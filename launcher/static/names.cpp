// How the static launcher looks up accounts and hosts.
//
// glibc would load the node's own modules for LDAP, SSSD and the like, and these work only with the glibc
// that they were built for. So it is kept to /etc/passwd, /etc/hosts and DNS, which it has built in, and the
// node's own getent is asked for whatever those lack. The linker's --wrap sends the calls here.
#include <netdb.h>
#include <nss.h>
#include <pwd.h>

#include <cstdio>

#include <htcgrid/error.hpp>

#include "libhtcgrid/base/command.hpp"

namespace {

[[gnu::constructor]] void keep_to_built_in_sources() {
    ::__nss_configure_lookup("passwd", "files");
    ::__nss_configure_lookup("group", "files");
    ::__nss_configure_lookup("hosts", "files dns");
}

/// Returns an empty string if getent does not know the key either.
std::string ask_getent(const char* database, const std::string& key) {
    try {
        return htcgrid::run_command({{"getent", database, "--", key}, htcgrid::service_environment()}).out;
    } catch (const htcgrid::Error&) {
        return "";
    }
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming, misc-use-internal-linkage): the linker's names
extern "C" {

decltype(getpwuid_r) __real_getpwuid_r;
decltype(getaddrinfo) __real_getaddrinfo;

int __wrap_getpwuid_r(uid_t uid, passwd* entry, char* buffer, std::size_t size, passwd** found) {
    const int error = __real_getpwuid_r(uid, entry, buffer, size, found);
    if (*found != nullptr) return error;
    std::string line = ask_getent("passwd", std::to_string(uid));
    std::FILE* const stream = line.empty() ? nullptr : ::fmemopen(line.data(), line.size(), "r");
    if (stream == nullptr) return error;
    const int outcome = ::fgetpwent_r(stream, entry, buffer, size, found);
    static_cast<void>(std::fclose(stream));
    return outcome;
}

int __wrap_getaddrinfo(const char* host, const char* port, const addrinfo* wanted, addrinfo** found) {
    const int error = __real_getaddrinfo(host, port, wanted, found);
    if (error == 0 || host == nullptr) return error;
    const std::string lines = ask_getent("ahosts", host);
    const std::string address = lines.substr(0, lines.find(' '));
    return address.empty() ? error : __real_getaddrinfo(address.c_str(), port, wanted, found);
}
}
// NOLINTEND(*-reserved-identifier, *-identifier-naming, misc-use-internal-linkage)
