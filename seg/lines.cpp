#include "seg/lines.hpp"

#include <fmt/core.h>

#include "gram_adapter/language/progress.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::seg {
namespace {

enum GlobusState : std::uint8_t { pending = 1, active = 2, failed = 4, done = 8 };

/// To Globus a program that exits is done, whatever its status. After "failed" comes an error code.
std::string state_and_exit(const api::StreamEvent& line) {
    const auto pair = [](GlobusState state, int code) { return fmt::format("{};{}", int{state}, code); };
    const api::Event& event = line.event;
    if (!has_ended(event.state)) return pair(event.state == TaskState::running ? active : pending, 0);
    const Stage stage = line.stage.value_or(Stage::run);
    if (event.state == TaskState::done || (event.reason == Reason::exit && stage == Stage::run))
        return pair(done, line.exit_code.value_or(1));
    return pair(failed, static_cast<int>(gram_error_code(stage, event.reason.value_or(Reason::cancelled))));
}

}  // namespace

void format_events(std::span<const api::StreamEvent> events, Format format,
                   const std::function<void(std::string_view)>& write) {
    std::string text;
    const auto add = [&](const std::string& line) {
        text.append(line).append("\n");
        if (std::ssize(text) < mebibyte) return;
        write(text);
        text.clear();
    };
    for (const api::StreamEvent& line : events) {
        const std::optional<IndexRange> tasks = line.event.tasks;
        const auto seconds =
            std::chrono::floor<std::chrono::seconds>(line.event.at).time_since_epoch().count();
        const auto add_globus = [&](const Target& target) {
            add(fmt::format("001;{};{};{}", seconds, to_string(target), state_and_exit(line)));
        };
        if (format == Format::json) add(api::to_json(line));
        if (format == Format::globus_jobs && !tasks) add_globus({line.job});
        if (format != Format::globus_tasks || !tasks) continue;
        const IndexRange range = *tasks;
        for (std::int64_t i = 0; i < size_of(range); ++i) add_globus({line.job, index_at(range, i)});
    }
    if (!text.empty()) write(text);
}

}  // namespace htcgrid::seg
