#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

/// Decides when a command that waits for its job says why the job has not started. It says so once the job's
/// partition has failed, as when the scheduler refuses a misspelt QOS. On a terminal it also says so after
/// two seconds.
class WaitNotice {
public:
    /// The command should call `take` at least this often.
    static constexpr Duration interval = std::chrono::seconds{10};

    explicit WaitNotice(bool is_on_terminal) : is_on_terminal_{is_on_terminal} {}

    /// Returns the explanation, if it is due now.
    [[nodiscard]] std::optional<std::string> take(api::Gateway& gateway, JobId job);
    /// Call this once the job has started.
    void dismiss() { next_look_ = Clock::time_point::max(); }

private:
    bool is_on_terminal_;
    bool has_looked_ = false;
    Clock::time_point began_ = Clock::now();
    Clock::time_point next_look_ = began_ + std::chrono::seconds{2};
};

}  // namespace htcgrid::cli
