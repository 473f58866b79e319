// The command cp. One tar is piped into another, which unpacks in a hidden directory beside the target. The
// copy takes the target's name only once both have succeeded, so a lost connection leaves the target as it
// was.
#include "cli/commands/front_end.hpp"
#include "cli/commands/site_commands.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {
namespace {

struct Location {
    std::string shown;
    Shell shell;
    std::string path;  ///< It begins with / or ./, so no program takes it for an option.
};

Location locate(api::Gateway& gateway, const std::string& text) {
    Location location{.shown = text, .path = text};
    const std::size_t colon = text.find(':');
    if (colon != std::string::npos && colon < text.find('/')) {
        try {
            location.shell = shell_at(gateway, batch_site_named(gateway, text.substr(0, colon)));
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::not_found) throw;
            throw with_remedy(
                error, Remedy{"for a file here with a colon in its name, write ./{}", printable(text)});
        }
        location.path = text.substr(colon + 1);
        if (location.path == "~" || location.path.starts_with("~/")) location.path.replace(0, 1, ".");
    } else if (text.empty()) {
        refuse("a path cannot be empty");
    }
    if (!location.path.starts_with('/')) location.path.insert(0, "./");
    return location;
}

void copy_one(const Location& source, const Location& target) {
    std::string path = source.path;
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    const int kind =
        source.shell.run(fmt::format("[ -d {0} ] && exit 10; [ -f {0} ] && exit 11", shell_quote(path)));
    if (kind != 10 && kind != 11) refuse("there is no file or directory {}", quote(source.shown));
    const bool is_directory = kind == 10;
    const std::string last = fs::path{path}.filename();
    const std::string name = shell_quote(last.empty() || last == ".." ? "." : last);
    const std::string prologue = fmt::format(R"(target={}
case $target in */) target=$target{} ;; *) [ ! -d "$target" ] || target=$target/{} ;; esac
draft=${{target%/*}}/.htcgrid-{}
)",
                                             shell_quote(target.path), name, name, random_token());
    const std::string send_script =
        is_directory ? fmt::format("cd {} && exec tar -chf - .", shell_quote(path))
                     : fmt::format("cd {} && exec tar -chf - --no-unquote ./{}",
                                   shell_quote(fs::path{path}.parent_path().native()), name);
    const std::string commit_script =
        is_directory
            ? R"(if [ -e "$target" ]; then cp -RlfT "$draft" "$target"; else mv -T "$draft" "$target"; fi)"
            : fmt::format(R"(mv -fT "$draft"/{} "$target")", name);
    const std::string cleanup_script =
        R"(; status=$?; chmod -R u+w "$draft" 2>/dev/null; rm -rf "$draft"; exit $status)";
    bool has_arrived = false;
    try {
        has_arrived =
            pipe_between(source.shell, send_script, target.shell,
                         prologue + R"(mkdir -p "$draft" && cd "$draft" && exec tar -xf - --no-same-owner)");
    } catch (const Error&) {
        static_cast<void>(target.shell.run(prologue + "false" + cleanup_script));
        throw;
    }
    if (target.shell.run(prologue + (has_arrived ? commit_script : "false") + cleanup_script) != 0)
        refuse("{} was not copied to {}", quote(source.shown), quote(target.shown));
}

}  // namespace

int copy(const CopyCommand& command) {
    if (command.paths.size() < 2)
        refuse("name what to copy and where to, as in: htcgrid cp input.dat far:work/");
    api::Gateway gateway = api::Gateway::from_environment();
    Location target = locate(gateway, command.paths.back());
    if (command.paths.size() > 2 && !target.path.ends_with('/')) target.path += '/';
    for (const std::string& source : std::span{command.paths}.first(command.paths.size() - 1))
        copy_one(locate(gateway, source), target);
    return exit_success;
}

}  // namespace htcgrid::cli
