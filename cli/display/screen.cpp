#include "cli/display/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

// These switch to and from the alternate screen, with no cursor. Line wrapping is off there, since some
// characters take two columns.
constexpr std::string_view enter_alternate_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave_alternate_screen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

Fd catch_terminal_signals() {
    sigset_t signals{};
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGWINCH})
        sigaddset(&signals, signal);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return Fd{::signalfd(-1, &signals, SFD_CLOEXEC)};
}

bool locale_is_utf8() {
    for (const char* const name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
        const std::string locale = lower_case(environment_variable(name).value_or(""));
        if (!locale.empty()) return replace_all(locale, "-", "").find("utf8") != std::string::npos;
    }
    return false;
}

}  // namespace

bool Screen::is_available() {
    return ::isatty(STDOUT_FILENO) == 1 && environment_variable("TERM") != "dumb";
}

Screen::Screen() : signals_{catch_terminal_signals()} {
    enter();
}

void Screen::enter() {
    if (termios mode{}; ::tcgetattr(STDIN_FILENO, &mode) == 0) {
        original_mode_ = mode;
        mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
        mode.c_cc[VMIN] = 1;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    }
    static_cast<void>(try_write(STDOUT_FILENO, enter_alternate_screen));
}

void Screen::leave() {
    static_cast<void>(try_write(STDOUT_FILENO, leave_alternate_screen));
    if (original_mode_) ::tcsetattr(STDIN_FILENO, TCSANOW, &*original_mode_);
}

Canvas Screen::canvas() {
    winsize size{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
        size = {.ws_row = 24, .ws_col = 80};
    return {size.ws_row, size.ws_col, locale_is_utf8()};
}

void Screen::show(std::span<const std::string> lines) {
    std::string frame = "\x1b[H";
    for (const std::string& line : lines)
        frame.append(&line == lines.data() ? "" : "\n").append("\x1b[K").append(line);
    // Clear from a new line: clearing from the end of a full one would erase its last character.
    if (std::ssize(lines) < canvas().rows) frame += "\n\x1b[J";
    print(frame);
}

Screen::Event Screen::wait(Clock::time_point deadline) {
    std::array<pollfd, 2> watched{
        {{signals_.get(), POLLIN, 0}, {original_mode_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    const Duration left = std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration{});
    if (::poll(watched.data(), watched.size(), static_cast<int>(in_milliseconds(left))) <= 0)
        return Event::time_is_up;
    return watched[0].revents != 0 ? read_signal() : read_keys();
}

Screen::Event Screen::read_signal() {
    signalfd_siginfo signal{};
    if (::read(signals_.get(), &signal, sizeof signal) < 0) return Event::quit;
    if (signal.ssi_signo != SIGTSTP) return signal.ssi_signo == SIGWINCH ? Event::redraw : Event::quit;
    leave();
    static_cast<void>(std::raise(SIGSTOP));
    enter();
    return Event::redraw;
}

Screen::Event Screen::read_keys() {
    std::array<char, 64> keys{};
    if (::read(STDIN_FILENO, keys.data(), keys.size()) <= 0) return Event::quit;
    const auto quits = [](char key) { return key == 'q' || key == 'Q'; };
    return std::ranges::any_of(keys, quits) ? Event::quit : Event::redraw;
}

}  // namespace htcgrid::cli
