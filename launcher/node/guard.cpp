#include "launcher/node/guard.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "launcher/wire/channel.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

constexpr int guard_socket = 3;
/// If the guard times out, the only harm is that the tasks run again later.
constexpr Clock::duration guard_timeout = 30s;

/// Tries the ticket's dispatchers in turn, until one has answered.
class LauncherExitReport {
public:
    LauncherExitReport(net::EventLoop& loop, Ticket ticket, ProcessMark mark)
        : loop_{loop}, ticket_{std::move(ticket)} {
        wire::Hello& hello = *message_.mutable_hello();
        hello.set_protocol(net::protocol_version);
        hello.set_partition(number(ticket_.partition));
        hello.set_secret(ticket_.secret);
        hello.set_token(token_prefix_of(mark));
        hello.set_has_died(true);
        retry_timer_.set({});
        give_up_timer_.set(guard_timeout);
    }

private:
    void send() {
        if (channel_) channel_->close();
        const Address& address = ticket_.dispatchers.at(tries_++ % ticket_.dispatchers.size());
        channel_ = net::connect_tls(loop_, address, ticket_.certificate);
        channel_->start({.on_message = [this](std::string_view) { loop_.stop(); },
                         .on_close = [this](const std::string&) { retry_timer_.set(500ms); }});
        channel_->send(message_.SerializeAsString());
        retry_timer_.set(5s);
    }

    net::EventLoop& loop_;
    Ticket ticket_;
    wire::FromLauncher message_;
    std::size_t tries_ = 0;
    std::shared_ptr<net::Channel> channel_;
    net::Timer retry_timer_{loop_, [this] { send(); }};
    net::Timer give_up_timer_{loop_, [this] { loop_.stop(); }};
};

}  // namespace

std::string token_prefix_of(ProcessMark mark) {
    return fmt::format("{:016x}", static_cast<std::int64_t>(mark));
}

Guard::Guard(const fs::path& ticket, ProcessMark mark) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        refuse("the launcher could not make a socket: {}", error_text());
    socket_ = Fd{ends[0]};
    const Fd theirs{ends[1]};
    wait_for_exit(start_process(
        {.program = "/proc/self/exe",
         .arguments = {std::string{guard_name}, ticket, std::to_string(static_cast<std::int64_t>(mark))},
         .environment = service_environment(),
         .log = "/dev/null",
         .pass_fds = {theirs.get()}}));
}

void Guard::dismiss() const {
    ::send(socket_.get(), "", 1, MSG_NOSIGNAL);
}

int run_guard(const fs::path& ticket_file, const std::string& mark_text) {
    const ProcessMark mark{to_integer<std::int64_t>(mark_text).value_or(0)};
    Ticket ticket = read_ticket(ticket_file);
    // The launcher's children are its shepherds and nothing else, so the guard goes on as an orphan.
    if (::fork() != 0) return exit_success;
    ::prctl(PR_SET_NAME, std::string{guard_name}.c_str());
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE})
        static_cast<void>(std::signal(signal, SIG_IGN));

    if (char dismissal = 0; ::read(guard_socket, &dismissal, 1) != 0) return exit_success;
    if (!poll_until([&] { return kill_marked_processes(mark); }, guard_timeout)) return exit_success;
    // The list of dispatchers may have changed since the guard started.
    if (std::error_code ignored; fs::exists(ticket_file, ignored)) ticket = read_ticket(ticket_file);
    net::EventLoop loop;
    LauncherExitReport report{loop, std::move(ticket), mark};
    loop.run();
    return exit_success;
}

}  // namespace htcgrid::node
