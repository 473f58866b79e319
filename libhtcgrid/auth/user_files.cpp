#include "libhtcgrid/auth/user_files.hpp"

#include <sys/stat.h>

#include <string>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid::auth {
namespace {

fs::path path_in(const char* variable) {
    return environment_variable(variable).value_or("");
}

}  // namespace

std::optional<CredentialFiles> find_user_credential() {
    if (const fs::path proxy = path_in("X509_USER_PROXY"); !proxy.empty())
        return CredentialFiles{proxy, proxy};
    const fs::path usual = "/tmp/x509up_u" + std::to_string(::geteuid());
    if (struct stat status{}; ::lstat(usual.c_str(), &status) == 0 && status.st_uid == ::geteuid())
        return CredentialFiles{usual, usual};
    CredentialFiles named{path_in("X509_USER_CERT"), path_in("X509_USER_KEY")};
    if (named.certificate.empty() || named.key.empty()) return std::nullopt;
    return named;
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
