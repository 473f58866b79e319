// Formats events as lines of text.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::seg {

enum class Format {
    globus_jobs,   ///< 001;TIME;JOB;STATE;EXIT
    globus_tasks,  ///< 001;TIME;JOB.INDEX;STATE;EXIT
    json,          ///< This format has the events of both jobs and tasks.
};

/// Passes the text to `write` in batches of whole lines, because one event can stand for millions of tasks.
void format_events(std::span<const api::StreamEvent> events, Format format,
                   const std::function<void(std::string_view)>& write);

}  // namespace htcgrid::seg
