#pragma once

#include <termios.h>

#include <csignal>
#include <optional>
#include <span>
#include <string>

#include "cli/dashboard.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::cli {

/// The whole terminal of standard output. It is given back as it was.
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
    [[nodiscard]] Event take_signal();
    [[nodiscard]] static Event take_keys();

    Fd signals_;
    std::optional<termios> keyboard_;  ///< As we found it. Nothing if standard input is not one.
};

}  // namespace htcgrid::cli
