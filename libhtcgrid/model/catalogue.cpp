#include "libhtcgrid/model/catalogue.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

/// For each field between dots, its leading number and the text after that number.
using Version = std::vector<std::pair<std::int64_t, std::string>>;

Version version_of(std::string_view text) {
    Version version;
    if (text.empty()) return version;
    for (const std::string_view field : split(text, '.')) {
        const std::size_t digits = std::min(field.find_first_not_of("0123456789"), field.size());
        version.emplace_back(to_integer<std::int64_t>(field.substr(0, digits)).value_or(-1),
                             lower_case(field.substr(digits)));
    }
    return version;
}

bool suits_version(const Version& version, std::string_view wanted) {
    if (wanted.ends_with('+')) return version >= version_of(wanted.substr(0, wanted.size() - 1));
    const Version prefix = version_of(wanted);
    return prefix.size() <= version.size() && std::equal(prefix.begin(), prefix.end(), version.begin());
}

std::pair<std::string_view, std::string_view> name_and_version(std::string_view label) {
    const std::size_t at = label.find('@');
    return {trim(label.substr(0, at)), at == std::string_view::npos ? "" : trim(label.substr(at + 1))};
}

void check_installed_program(const InstalledProgram& program) {
    if (program.name.empty() || std::ssize(label_of(program)) > limits::label_bytes ||
        !is_alphanumeric(program.name, ".-_+/") || !is_alphanumeric(program.version, ".-_+") ||
        program.version.ends_with('+'))
        refuse("a program's name and version are letters, digits and . - _, with / in a name, and {} is not",
               quote(label_of(program)));
    if (program.path.empty()) refuse("program {} needs a path", quote(program.name));
    if (std::ssize(program.path) + std::ssize(program.setup) > limits::path_bytes ||
        (program.path + program.setup).find('\0') != std::string::npos)
        refuse("the path and set-up of {} must be text of at most {} bytes", quote(program.name),
               with_commas(limits::path_bytes));
}

/// Linux and Debian have different names for some architectures. This returns Linux's.
std::string canonical_architecture(std::string_view name) {
    const std::string word = lower_case(name);
    if (word == "amd64" || word == "x86-64") return "x86_64";
    return word == "arm64" ? "aarch64" : word;
}

std::optional<std::string> lacking_software(const SiteInfo& site, const JobDescription& job) {
    if (!job.architecture.empty() &&
        canonical_architecture(job.architecture) != canonical_architecture(site.architecture))
        return fmt::format("site {} has {} processors, and not {}", quote(site.name),
                           quote(site.architecture), quote(job.architecture));
    if (!site.definition || !job.from_catalogue || find_installed_program(site, job.command.at(0)) != nullptr)
        return std::nullopt;
    std::vector<std::string> others;
    for (const InstalledProgram& program : site.definition->programs) {
        if (lower_case(program.name) == lower_case(name_and_version(job.command.front()).first))
            others.push_back(label_of(program));
    }
    return fmt::format("site {} has no program {}{}{}", quote(site.name), quote(job.command.front()),
                       others.empty() ? "" : ", only ", fmt::join(others, ", "));
}

bool brings_all_its_files(const JobDescription& job) {
    for (const std::string& path : {job.stdin_path, job.stdout_path, job.stderr_path}) {
        if (path.starts_with('/') && path != "/dev/null") return false;
    }
    return !job.inputs.empty() || !job.outputs.empty() || job.new_files_are_outputs;
}

std::string named_sites(const std::string& list, std::span<const SiteInfo> sites) {
    std::set<std::string> names;
    if (list.empty()) return "";
    for (const std::string_view name : split(list, ',')) {
        if (std::ranges::count(sites, trim(name), &SiteInfo::name) == 0)
            throw FitError{Obstacle::site,
                           {.cause = "there is no site " + quote(trim(name)),
                            .remedy = "'htcgrid info' shows the sites"}};
        names.emplace(trim(name));
    }
    return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

InstalledProgram parse_installed_program(std::string_view text) {
    const std::size_t equals = text.find('=');
    const auto [name, version] = name_and_version(text.substr(0, equals));
    const std::string_view rest = equals == std::string_view::npos ? "" : text.substr(equals + 1);
    const std::size_t semicolon = rest.find(';');
    InstalledProgram program{
        std::string{name}, std::string{version}, std::string{trim(rest.substr(0, semicolon))},
        std::string{semicolon == std::string_view::npos ? "" : trim(rest.substr(semicolon + 1))}};
    check_installed_program(program);
    return program;
}

std::string label_of(const InstalledProgram& program) {
    return program.version.empty() ? program.name : program.name + "@" + program.version;
}

std::string setup_prologue(const std::string& setup, std::string_view name) {
    if (setup.empty()) return "";
    // `set -e` would also apply within functions and sourced files, and `module` and conda's scripts are not
    // written for it. This trap looks only at the set-up's own commands.
    return fmt::format(R"(htcgrid_words=("$@") htcgrid_source=${{BASH_SOURCE-}}; set --
htcgrid_failed() {{ echo "htcgrid: {name} ended with status $1" >&2; exit 126; }}
trap 'htcgrid_status=$?; [[ ${{BASH_SOURCE-}} != "$htcgrid_source" ]] || htcgrid_failed $htcgrid_status' ERR
eval {setup}
htcgrid_status=$?; trap - ERR; ((htcgrid_status == 0)) || htcgrid_failed $htcgrid_status
set -- "${{htcgrid_words[@]}}"
)",
                       fmt::arg("name", name), fmt::arg("setup", shell_quote(setup)));
}

void put_program(std::vector<InstalledProgram>& catalogue, InstalledProgram program) {
    std::erase_if(catalogue, [&](const InstalledProgram& old) {
        return lower_case(label_of(old)) == lower_case(label_of(program));
    });
    catalogue.push_back(std::move(program));
}

void check_catalogue(std::span<const InstalledProgram> catalogue) {
    if (std::ssize(catalogue) > limits::programs_per_site)
        fail(ErrorKind::too_large, "the limit is {} programs at one site",
             with_commas(limits::programs_per_site));
    for (const InstalledProgram& program : catalogue) check_installed_program(program);
}

const InstalledProgram* find_installed_program(const SiteInfo& site, std::string_view wanted) {
    if (!site.definition) return nullptr;
    const auto [name, version] = name_and_version(wanted);
    const InstalledProgram* best = nullptr;
    for (const InstalledProgram& program : site.definition->programs) {
        if (lower_case(program.name) != lower_case(name) ||
            !suits_version(version_of(program.version), version))
            continue;
        if (best == nullptr || version_of(program.version) > version_of(best->version)) best = &program;
    }
    return best;
}

std::optional<std::string> unmet_requirement(const SiteInfo& site, JobDescription job) {
    if (!site.is_open())
        return fmt::format("site {} cannot be used ({})", quote(site.name),
                           site.problem.value_or("its scheduler has not been asked yet"));
    if (auto lack = lacking_software(site, job)) return lack;
    job.site = site.name;
    const Demand demand = demand_of("", job, {&site, 1});
    if (job.own_allocation && demand.placement != Placement::own)
        return fmt::format("site {} gives no job an allocation of its own", quote(site.name));
    const Offer offer = offer_at(site, demand);
    const auto fit_error = find_fit_error(demand, {&offer, 1});
    return fit_error ? std::optional{fit_error->text().cause} : std::nullopt;
}

std::string sites_for(const JobDescription& job, std::span<const SiteInfo> sites) {
    if (is_command_site(job.site) && !job.from_catalogue) return job.site;
    std::string named = named_sites(job.site, sites);
    const bool is_portable = named.empty() && (brings_all_its_files(job) || job.from_catalogue);
    const auto is_open_remote = [](const SiteInfo& site) { return site.is_remote() && site.is_open(); };
    if (!job.from_catalogue && job.architecture.empty() &&
        !(is_portable && std::ranges::any_of(sites, is_open_remote)))
        return named;
    std::set<std::string> fitting;
    std::vector<std::string> lacks;
    for (const SiteInfo& site : sites) {
        if (!site.definition || !site.is_open() || !(is_portable || site.is_among(named))) continue;
        if (auto lack = lacking_software(site, job)) {
            lacks.push_back(std::move(*lack));
        } else {
            fitting.insert(site.name);
        }
    }
    if (lacks.empty()) lacks.emplace_back("only a batch site has a catalogue and an architecture");
    if (fitting.empty())
        refuse("no site can run this job: {}", fmt::join(lacks, "; "), Remedy{"see 'htcgrid discover'"});
    return fmt::format("{}", fmt::join(fitting, ","));
}

}  // namespace htcgrid
