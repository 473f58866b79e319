#pragma once

#include <termios.h>

#include <csignal>
#include <optional>
#include <span>
#include <string>

#include "cli/display/dashboard.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::cli {

/// Takes over the whole terminal of standard output. The destructor restores it.
class Screen {
public:
    enum class Event : std::uint8_t { time_is_up, redraw, quit };

    [[nodiscard]] static bool is_available();

    Screen();
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen() { leave(); }

    [[nodiscard]] static Canvas canvas();
    static void show(std::span<const std::string> lines);
    [[nodiscard]] Event wait(Clock::time_point deadline);

private:
    void enter();
    void leave();
    [[nodiscard]] Event read_signal();
    [[nodiscard]] static Event read_keys();

    Fd signals_;
    std::optional<termios> original_mode_;  ///< The original mode, if standard input is a terminal.
};

}  // namespace htcgrid::cli
