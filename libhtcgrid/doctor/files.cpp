#include "libhtcgrid/doctor/files.hpp"

#include <algorithm>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/doctor/judgements.hpp"

namespace htcgrid::doctor {

Finding check_program(std::string_view name, const std::string& package) {
    ProgramFacts program{.name = std::string{name}, .package = package};
    try {
        program.path = sibling_program(name);
    } catch (const Error&) {
        return judge_program(program, version());
    }
    const CommandResult result = run_command({{program.path, "--version"}, service_environment()});
    program.status = result.status;
    program.answer = trim(result.status == 0 ? result.out : result.err);
    return judge_program(program, version());
}

Findings check_credential(const auth::Chain& chain, const fs::path& key, CredentialOwner holder) {
    return judge_credential({.is_of_host = holder == CredentialOwner::host,
                             .subject = auth::subject_of(chain.front()),
                             .time_left = auth::expiry_of(chain) - time_now(),
                             .key_path = key,
                             .key_mode = static_cast<mode_t>(fs::status(key).permissions())});
}

Findings check_authorities(const fs::path& directory) {
    AuthorityFacts facts{.directory = directory};
    std::error_code ignored;
    std::vector<fs::path> files{fs::directory_iterator{directory, ignored}, {}};
    std::ranges::sort(files);
    for (const fs::path& file : files) {
        if (file.extension() == ".r0" && auth::expiry_of_revocation_list(file) <= time_now())
            facts.stale_crls.push_back(file.filename());
        if (file.extension() != ".0") continue;
        const auth::Chain authority = auth::read_chain(try_read_file(file).value_or(""));
        if (authority.empty()) continue;
        ++facts.count;
        if (auth::expiry_of(authority) < time_now()) facts.expired.push_back(file.filename());
        if (!try_read_file(fs::path{file}.replace_extension(".signing_policy")))
            facts.without_policy.push_back(file.filename());
    }
    return judge_authorities(facts);
}

}  // namespace htcgrid::doctor
