#include "workflow/campaign/site_directory.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::workflow::campaign {

SiteDirectory::SiteDirectory(const SiteDefinition& site, std::string directory, const fs::path& sockets,
                             const Archive& archive)
    : site_{site.name}, directory_{std::move(directory)}, shell_{site, sockets}, archive_{archive} {}

std::string SiteDirectory::path(int leg, const std::string& name) const {
    return shell_path(fmt::format("{}/{}/{}", directory_, leg, name));
}

void SiteDirectory::run_checked(const std::string& script, std::string_view what) const {
    const std::string output = shell_.output_of(fmt::format("( set -e\n{}\n) 2>&1; echo \" $?\"", script));
    if (!output.ends_with(" 0\n"))
        refuse("{} at site {}: {}", what, quote(site_),
               summarize_output(output.substr(0, output.rfind(' '))));
}

void SiteDirectory::send(const fs::path& from, const std::string& words, const std::string& to) const {
    if (!pipe_between(
            {}, fmt::format("cd {} && exec tar -chf - --no-unquote {}", shell_quote(from.native()), words),
            shell_, fmt::format("cd {} && exec tar -xf - --no-same-owner", to)))
        refuse("files of {} could not be copied to site {}", quote(from.native()), quote(site_));
}

void SiteDirectory::prepare(int leg, const Component& component, const ComponentSettings& settings,
                            std::optional<int> restart_leg, const Scripts& scripts) const {
    const std::string there = path(leg, component.name);
    std::string script = fmt::format("umask 077; rm -rf {0}; mkdir -p {0}", there);
    for (const auto& [suffix, text] :
         {std::pair{".run", &scripts.run}, {".stop", &scripts.stop}, {".seal", &scripts.seal}})
        script += fmt::format("\nprintf %s {} > {}", shell_quote(*text), path(leg, component.name + suffix));
    run_checked(script, "a directory could not be made");
    std::vector<std::string> inputs = component.inputs;
    if (component.brings_program()) inputs.push_back(component.program);
    if (!inputs.empty()) send(archive_.origin(), as_paths(inputs), there);
    if (!restart_leg) return;
    const std::string files = fmt::format("{} {}", sums_file, as_paths(settings.restart));
    const std::string check = fmt::format("cd {} && {}", there, verify_command());
    if (shell_.run(fmt::format("( cd {} && cp -RLlf --parents {} {} ) 2>/dev/null && {}",
                               path(*restart_leg, component.name), files, there, check)) != 0) {
        send(archive_.leg(*restart_leg) / component.name, files, there);
        if (shell_.run(check) != 0)
            refuse("the restart files of {} were damaged on their way to site {}", quote(component.name),
                   quote(site_));
    }
}

void SiteDirectory::start(int leg, JobId agent, Duration length, std::span<const std::string> names) const {
    // The stop time is computed on the front end, whose clock is more likely to match the nodes'.
    run_checked(fmt::format(R"(cd {0}
echo {1} $(($(date +%s%3N) + {2})) {3} > draft
mv draft order-{4}
for old in [0-9]*; do [ "$old" = {1} ] || rm -rf "$old" || :; done)",
                            shell_path(directory_), leg, in_milliseconds(length), fmt::join(names, " "),
                            number(agent)),
                "the start could not be ordered");
}

void SiteDirectory::order(int leg, std::string_view word) const {
    run_checked(fmt::format("[ ! -d {0} ] || touch {0}.{1}", path(leg), word),
                "an order could not be written");
}

std::string SiteDirectory::end_of(int leg, const std::string& name) const {
    return std::string{
        trim(shell_.output_of(fmt::format("head -1 {} 2>/dev/null", path(leg, name + ".end"))))};
}

std::string SiteDirectory::fetch_log(int leg, const std::string& name) const {
    const fs::path log = archive_.leg(leg) / (name + ".log");
    make_directories(log.parent_path());
    static_cast<void>(pipe_between(shell_,
                                   fmt::format("tail -c 16M {} 2>/dev/null", path(leg, name + ".log")), {},
                                   "cat > " + shell_quote(log.native())));
    return summarize_output(last_lines(log, 3));
}

void SiteDirectory::fetch(int leg, const Component& component, const ComponentSettings& settings) const {
    const fs::path here = archive_.leg(leg) / component.name;
    remove_tree(here);
    make_directories(here);
    // A short leg may have made no output. A dangling link among the outputs must not fail the leg, and the
    // checksums show whether the restart files have arrived.
    const std::string send_script = fmt::format(R"(cd {} || exit; set -- {} {}
for output in {}; do [ ! -e "$output" ] || set -- "$@" "$output"; done
tar -chf - --no-unquote --hard-dereference --ignore-failed-read "$@" || [ $? = 1 ])",
                                                path(leg, component.name), sums_file,
                                                as_paths(settings.restart), as_paths(component.outputs));
    if (!pipe_between(shell_, send_script, {},
                      fmt::format("cd {} && exec tar -xf - --no-same-owner", shell_quote(here.native()))))
        fail(ErrorKind::unavailable, "the files of {} could not be copied from site {}",
             quote(component.name), quote(site_));
}

void SiteDirectory::clear() const {
    run_checked("rm -rf " + shell_path(directory_), "the campaign's directory could not be removed");
}

}  // namespace htcgrid::workflow::campaign
