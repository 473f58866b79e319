#pragma once

#include <csignal>
#include <string_view>

namespace htcgrid {

/// Returns a name such as "TERM", or "" for a signal that has none. glibc has this only from version 2.32.
[[nodiscard]] std::string_view signal_abbreviation(int signal);

/// Blocks all signals, so that a thread started meanwhile takes none that another thread waits for.
class SignalsBlocked {
public:
    SignalsBlocked();
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked();

private:
    sigset_t before_{};
};

}  // namespace htcgrid
