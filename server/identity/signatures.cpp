#include "server/identity/signatures.hpp"

#include "libhtcgrid/auth/mapping.hpp"
#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::server {
namespace {

/// Returns what the program prints. `what` names the thing that it checks.
std::string run_verifier(std::vector<std::string> words, std::string input, std::string_view what) {
    words.insert(words.begin(), sibling_program(verify_program));
    const CommandResult result = run_command({.words = std::move(words),
                                              .environment = service_environment(),
                                              .input = std::move(input),
                                              .timeout = std::chrono::seconds{20}});
    if (result.status == exit_success) return result.out;
    if (result.status == exit_task_failed)
        fail(ErrorKind::forbidden, "{} cannot be verified: {}", what, summarize_output(result.out));
    fail(ErrorKind::internal, "{} ended with status {}: {}", verify_program, result.status,
         summarize_output(result.err));
}

}  // namespace

void verify_token_signature(const std::string& token, const std::string& issuer, const std::string& key_set) {
    run_verifier({"token", issuer}, token + "\n" + key_set, "the token");
}

VerifiedRoles verify_roles(const auth::Chain& chain, const GridSecurity& security) {
    const std::string out = run_verifier({"voms", security.voms_servers(), security.authorities()},
                                         auth::to_pem(chain), "the proxy's VOMS attributes");
    VerifiedRoles verified{.expiry = auth::expiry_of(chain)};
    for (const std::string_view line : split(trim(out), '\n')) {
        if (const auto seconds = to_integer<std::int64_t>(line)) {
            verified.expiry = std::min(verified.expiry, Timestamp{std::chrono::seconds{*seconds}});
        } else {
            verified.roles.push_back(auth::plain_role(std::string{line}));
        }
    }
    return verified;
}

}  // namespace htcgrid::server
