// Turns the facts that `doctor` has gathered into verdicts and remedies. These functions do no I/O.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "libhtcgrid/doctor/finding.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::doctor {

struct ProgramFacts {
    std::string name;
    std::string package;
    std::string path;  ///< It is empty if the program was not found.
    int status = 0;    ///< The exit status of `--version`. `answer` is what that printed.
    std::string answer;
};

[[nodiscard]] Finding judge_program(const ProgramFacts& program, std::string_view own_version);

struct SwitchFacts {
    std::string path;
    uid_t owner = 0;
    mode_t mode = 0;
    bool is_of_service_group = false;
    bool is_on_nosuid_mount = false;
};

[[nodiscard]] Finding judge_switch(const SwitchFacts& program);

/// `init` is the command that makes the tables.
[[nodiscard]] Findings judge_database(const DatabaseFacts& database, const std::string& init);
/// Suggests a remedy for libpq's error message about a connection that `account` could not make.
[[nodiscard]] std::string remedy_for_database(std::string_view message, const std::string& account);

struct CredentialFacts {
    bool is_of_host = false;  ///< If false, the credential is a user's, and most likely a proxy.
    std::string subject;
    Duration time_left{};
    std::string key_path;
    mode_t key_mode = 0;
};

[[nodiscard]] Findings judge_credential(const CredentialFacts& credential);

/// The facts about a directory of CAs. The lists hold file names.
struct AuthorityFacts {
    std::string directory;
    int count = 0;
    std::vector<std::string> expired;
    std::vector<std::string> without_policy;
    std::vector<std::string> stale_crls;  ///< Revocation lists that are out of date or unreadable.
};

[[nodiscard]] Findings judge_authorities(const AuthorityFacts& authorities);

struct PortFacts {
    std::string address;
    std::optional<std::string> connect_error;  ///< Why the connection failed, if it did.
    bool shows_our_certificate = false;
};

/// `role` is the service that should listen on the port.
[[nodiscard]] Finding judge_port(const std::string& check, const std::string& role, const PortFacts& port);

/// Describes a gateway's refusal of its caller.
[[nodiscard]] Finding judge_refusal(const ErrorText& refusal);
[[nodiscard]] Findings judge_gateway(const Overview& view, std::string_view own_version);
/// Judges the sites by the controller's latest answers from their schedulers.
[[nodiscard]] Findings judge_sites(std::span<const SiteInfo> sites);

}  // namespace htcgrid::doctor
