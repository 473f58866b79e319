#pragma once

#include <mutex>

#include "gram_adapter/condor/broker.hpp"

namespace htcgrid::condor {

/// The GAHP's side of the line protocol. A request is acknowledged at once, and its result is kept until
/// HTCondor asks for RESULTS. In asynchronous mode, the line "R" announces that results are waiting.
class CommandHandler {
public:
    using Write = std::function<void(std::string_view)>;

    /// Writes the banner at once.
    explicit CommandHandler(Write write);

    /// Handles one line from HTCondor. Returns false after QUIT.
    bool handle(const Words& line);

private:
    [[nodiscard]] bool start(const std::string& command, const Words& line);
    void add_result(const Words& result);
    void announce_results();

    Write write_;
    std::mutex mutex_;
    std::vector<std::string> results_;
    bool is_asynchronous_ = false;
    bool has_announced_ = false;
    Broker broker_{[this](const Words& result) { add_result(result); }};
};

}  // namespace htcgrid::condor
