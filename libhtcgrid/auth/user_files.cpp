#include "libhtcgrid/auth/user_files.hpp"

#include <sys/stat.h>

#include <string>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid::auth {
namespace {

fs::path path_in(const char* variable) {
    return environment_variable(variable).value_or("");
}

/// Anybody can put a file into /tmp, and would then get our jobs.
bool is_own_file(const fs::path& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

}  // namespace

std::optional<CredentialFiles> find_user_credential() {
    if (const fs::path proxy = path_in("X509_USER_PROXY"); !proxy.empty())
        return CredentialFiles{proxy, proxy};
    const fs::path usual = "/tmp/x509up_u" + std::to_string(::geteuid());
    if (is_own_file(usual)) return CredentialFiles{usual, usual};
    CredentialFiles named{path_in("X509_USER_CERT"), path_in("X509_USER_KEY")};
    if (named.certificate.empty() || named.key.empty()) return std::nullopt;
    return named;
}

std::optional<fs::path> find_usual_token_file() {
    const std::string name = "bt_u" + std::to_string(::geteuid());
    for (const fs::path& directory : {path_in("XDG_RUNTIME_DIR"), fs::path{"/tmp"}}) {
        if (!directory.empty() && is_own_file(directory / name)) return directory / name;
    }
    return std::nullopt;
}

std::optional<fs::path> find_ca_directory() {
    if (fs::path named = path_in("X509_CERT_DIR"); !named.empty()) return named;
    for (const fs::path& usual :
         {"/" / path_in("HOME") / ".globus/certificates", fs::path{"/etc/grid-security/certificates"}}) {
        if (std::error_code ignored; fs::is_directory(usual, ignored)) return usual;
    }
    return std::nullopt;
}

}  // namespace htcgrid::auth
