#include "controller/front_end.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/ticket.hpp"

namespace htcgrid::controller {
namespace {

constexpr std::int64_t largest_launcher = gibibyte;

std::optional<std::string> after_mark(const std::string& output) {
    const std::size_t found = output.find(fmt::format("{}\n", ssh_mark));
    return found == std::string::npos ? std::nullopt
                                      : std::optional{output.substr(found + ssh_mark.size() + 1)};
}

/// Reads until the relay has printed its address, or has ended, or the time is up.
std::string await_relay(const Fd& relay, Duration timeout, const std::stop_token& stop) {
    std::string output;
    const auto has_reported = [&] {
        std::array<char, 4096> buffer{};
        const ssize_t size = ::recv(relay.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
        if (size > 0) output.append(buffer.data(), size);
        return size == 0 || (output.find(relay_greeting) != std::string::npos && output.ends_with('\n'));
    };
    poll_until([&] { return has_reported() || stop.stop_requested(); }, timeout);
    return output;
}

}  // namespace

fs::path portable_launcher() {
    const fs::path usual = sibling_program("htcgrid-launcher");
    const fs::path self_contained = usual.native() + "-static";
    return ::access(self_contained.c_str(), R_OK) == 0 ? self_contained : usual;
}

FrontEnd::FrontEnd(SiteDefinition site, const fs::path& sockets, std::stop_token stop)
    : site_{std::move(site)}, ssh_{site_, sockets}, stop_{std::move(stop)} {}

CommandResult FrontEnd::run_locally(std::vector<std::string> words, std::string input) const {
    return run_command({.words = std::move(words),
                        .environment = service_environment(),
                        .input = std::move(input),
                        .timeout = site_.patience},
                       stop_);
}

CommandResult FrontEnd::run_script(const std::string& script, std::string input) const {
    CommandResult result =
        run_locally(ssh_.command_to_run(fmt::format("echo {}\n{}", ssh_mark, script)), std::move(input));
    if (auto output = after_mark(result.out)) {
        result.out = std::move(*output);
    } else {
        result = {.status = ssh_failure, .err = failure_message(result)};
    }
    return result;
}

std::string FrontEnd::failure_message(const CommandResult& result) const {
    if (result.has_timed_out)
        return fmt::format("{} gave no answer within {}", site_.ssh, format_duration(site_.patience));
    if (result.err.find("Host key verification failed") != std::string::npos)
        return fmt::format("the host key of {0} is unknown or has changed: check it with 'ssh {0}'",
                           site_.ssh);
    const std::string output = summarize_output(result.err.empty() ? result.out : result.err);
    if (output.find("Permission denied (") != std::string::npos)
        return fmt::format("{} If it wants a password or a code, log in with 'htcgrid site test {}'", output,
                           site_.name);
    return output.empty() ? fmt::format("ssh to {} ended with status {}", site_.ssh, result.status) : output;
}

const FrontEnd::LoginInfo& FrontEnd::login_info() {
    if (login_info_) return *login_info_;
    const std::string probe = fmt::format(R"(echo {}; id -un; echo "$HOME"; uname -m
for name in {}; do [ -z "${{!name}}" ] || echo "$name=${{!name}}"; done)",
                                          ssh_mark, fmt::join(scheduler_variables, " "));
    const CommandResult result = run_script("exec /bin/bash -lc " + shell_quote(probe));
    const std::string answer = after_mark(result.out).value_or("");
    const auto lines = split(trim(answer), '\n');
    if (result.status != 0 || lines.size() < 3)
        fail(ErrorKind::unavailable, "{}",
             result.status == ssh_failure ? summarize_output(result.err) : failure_message(result));
    LoginInfo& info =
        login_info_.emplace(LoginInfo{std::string{lines[0]}, std::string{lines[1]}, printable(lines[2])});
    std::ranges::copy_if(std::vector<std::string>{lines.begin() + 3, lines.end()},
                         std::back_inserter(info.environment), [](const std::string& line) {
                             return std::ranges::count(scheduler_variables, line.substr(0, line.find('='))) >
                                    0;
                         });
    return info;
}

CommandResult FrontEnd::run(const std::vector<std::string>& words, const std::string& directory,
                            const std::string& input) {
    std::string script;
    try {
        for (const auto* const list : {&login_info().environment, &std::as_const(site_.environment)}) {
            for (const std::string& entry : *list) script += fmt::format("export {}\n", shell_quote(entry));
        }
    } catch (const Error& error) {
        if (stop_.stop_requested()) throw;
        return {.status = ssh_failure, .err = error.what()};
    }
    script += fmt::format("export {}=1\n", site_commands_variable);
    script += fmt::format(
        "PATH=$PATH:/usr/local/bin:/usr/bin:/bin\ncd {} || exit 125\nprintf %s {} | timeout -s KILL {:.0f}",
        shell_quote(directory), shell_quote(input), in_seconds(site_.patience) + 1);
    for (const std::string& word : words) script += " " + shell_quote(word);
    // The script goes on standard input, since a command line is public. The braces keep a truncated script
    // from running.
    return run_script("exec /bin/sh -s", "{\n" + script + "\n}\n");
}

std::string FrontEnd::install_launcher(const std::string& directory) {
    const fs::path ours = portable_launcher();
    if (launcher_digest_.empty()) launcher_digest_ = sha256(read_file(ours, largest_launcher)).substr(0, 12);
    const std::string folder = fmt::format("{}/launcher-{}", directory, launcher_digest_);
    std::string path = folder + "/htcgrid-launcher";
    const std::string try_it =
        fmt::format("[ -O {} ] && {} --version", shell_quote(directory), shell_quote(path));
    CommandResult result = run_script(try_it);
    if (result.status != 0 && result.status != ssh_failure) {
        std::string content = read_file(ours, largest_launcher);
        const std::string script = fmt::format(R"sh(umask 077; mkdir -p {0} && cd {0} || exit
trap 'rm -f draft-$$' EXIT
cat > draft-$$ && [ "$(wc -c < draft-$$)" -eq {1} ] && chmod u+x draft-$$ && mv draft-$$ htcgrid-launcher || exit
{2} || exit 126)sh",
                                               shell_quote(folder), content.size(), try_it);
        result = run_script(script, std::move(content));
    }
    if (result.status == 0) return path;
    if (result.status == ssh_failure) fail(ErrorKind::unavailable, "{}", summarize_output(result.err));
    refuse("the launcher cannot be placed in {} on {}: {}. {}", quote(directory), site_.ssh,
           failure_message(result),
           result.status == 126
               ? "Install htcgrid there, and name its launcher with --env HTCGRID_LAUNCHER=PATH"
               : "Give the site another --directory");
}

Address FrontEnd::open_tunnel(const std::string& launcher, std::uint16_t dispatcher_port) {
    close_tunnel();
    if (const CommandResult opened = run_script(":"); opened.status != 0)
        fail(ErrorKind::unavailable, "{}", summarize_output(opened.err));
    const CommandResult forwarded = run_locally(ssh_.command_to_forward(dispatcher_port));
    const auto port = to_integer<std::uint16_t>(trim(forwarded.out));
    if (!port)
        fail(ErrorKind::unavailable, "{} does not let ssh forward a port to this machine ({})", site_.ssh,
             failure_message(forwarded), Remedy{"if its nodes can reach this machine, give --address"});
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_on_file("start", "ssh");
    Fd ours{ends[0]};
    const std::vector<std::string> words = ssh_.command_to_run(
        fmt::format("exec {} {} {} {}", shell_quote(launcher), relay_flag, *port, shell_quote(site_.front)));
    if (const Fd theirs{ends[1]}; theirs) {
        start_process({.program = words.front(),
                       .arguments = words,
                       .environment = service_environment(),
                       .streams = std::array{theirs.get(), theirs.get(), theirs.get()}});
    }
    const std::string output = await_relay(ours, site_.patience, stop_);
    const std::size_t found = output.find(relay_greeting);
    if (found == std::string::npos)
        fail(ErrorKind::unavailable, "the relay on {} does not start: {}", site_.ssh,
             summarize_output(output));
    relay_address_ =
        parse_address(split(std::string_view{output}.substr(found + relay_greeting.size()), '\n').front());
    if (!parse_ip(relay_address_.host)) refuse("the relay on {} has reported no address", site_.ssh);
    relay_ = std::move(ours);
    return relay_address_;
}

std::optional<Address> FrontEnd::tunnel() const {
    pollfd watched{.fd = relay_.get(), .events = POLLRDHUP};
    return relay_ && ::poll(&watched, 1, 0) == 0 ? std::optional{relay_address_} : std::nullopt;
}

}  // namespace htcgrid::controller
