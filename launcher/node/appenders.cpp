#include "launcher/node/appenders.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::node {
namespace {

/// Idle appenders are limited, since a shared launcher may serve many accounts in its life.
constexpr std::size_t max_idle_appenders = 8;

wire::Result failed_append(wire::Ending ending, const std::string& detail) {
    wire::Result answer;
    answer.set_ending(ending);
    answer.set_detail(detail);
    return answer;
}

}  // namespace

Appenders::Appender& Appenders::appender_for(const std::string& guest) {
    if (const auto found = appenders_.find(guest); found != appenders_.end()) return found->second;
    if (appenders_.size() >= max_idle_appenders) {
        std::erase_if(appenders_, [](const auto& entry) {
            if (entry.second.waiting.empty()) entry.second.process.channel->finish();
            return entry.second.waiting.empty();
        });
    }
    Appender& appender = appenders_.emplace(guest, Appender{starter_.start(guest)}).first->second;
    appender.process.channel->start(
        {.on_message = [this, guest](std::string_view bytes) { receive(guest, bytes); },
         .on_close = [this, guest](const std::string&) { handle_death(guest); }});
    return appender;
}

void Appenders::order(const std::string& guest, const wire::FileOrder& order,
                      const Runner::OnFilesDone& on_done) {
    wire::ToShepherd message;
    *message.mutable_files() = order;
    try {
        Appender& appender = appender_for(guest);
        appender.process.channel->send(message.SerializeAsString());
        if (on_done) appender.waiting.push_back(on_done);
    } catch (const Error& error) {
        if (on_done)
            loop_.post([on_done, answer = failed_append(wire::LOST, error.what())] { on_done(answer); });
    }
}

bool Appenders::has_process(pid_t pid) const {
    return std::ranges::any_of(appenders_,
                               [&](const auto& entry) { return entry.second.process.pid == pid; });
}

void Appenders::receive(const std::string& guest, std::string_view bytes) {
    std::deque<Runner::OnFilesDone>& waiting = appenders_.at(guest).waiting;
    wire::FromShepherd message;
    if (waiting.empty() || !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
    const Runner::OnFilesDone on_done = std::move(waiting.front());
    waiting.pop_front();
    // A guest's process is not trusted, so only a short detail is taken from its answer.
    const wire::Result& reported = message.result();
    on_done(reported.ending() == wire::EXITED
                ? wire::Result{}
                : failed_append(wire::OUTPUT_FAILED, reported.detail().substr(0, 2000)));
}

void Appenders::handle_death(const std::string& guest) {
    const Appender dead = std::move(appenders_.extract(guest).mapped());
    dead.process.channel->close();
    for (const Runner::OnFilesDone& on_done : dead.waiting)
        on_done(failed_append(wire::LOST, "the process that wrote its output was killed"));
}

}  // namespace htcgrid::node
