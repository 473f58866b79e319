#pragma once

#include <mutex>

#include "gram_adapter/condor/broker.hpp"

namespace htcgrid::condor {

/// The GAHP's side of the line protocol. A request is acknowledged at once, and its result is kept until
/// HTCondor asks for RESULTS. In asynchronous mode an R tells it that there are some.
class Console {
public:
    using Write = std::function<void(std::string_view)>;

    /// It writes the banner.
    explicit Console(Write write);

    /// False after QUIT.
    bool obey(const Words& line);

private:
    [[nodiscard]] bool start(const std::string& command, const Words& line);
    void add_result(const Words& result);
    void ring();

    Write write_;
    std::mutex mutex_;
    std::vector<std::string> results_;
    bool is_asynchronous_ = false;
    bool has_rung_ = false;
    Broker broker_{[this](const Words& result) { add_result(result); }};
};

}  // namespace htcgrid::condor
