#include "workflow/farm/resume.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {

void refuse_change(const FarmFiles& files, std::string_view what) {
    fail(ErrorKind::conflict, "{} since the {} for {}", what,
         files.is_complete() ? "finished run" : "unfinished run", quote(files.output_path().native()),
         Remedy{"undo that, or start over with --restart"});
}

RunStart start_run(FarmFiles& files, const FarmVersion& version, const Input& input, const std::string& key,
                   bool restarts) {
    wire::FarmState& state = files.state();
    const bool has_earlier_run = !state.recipe().empty();
    if (!has_earlier_run && !restarts) {
        for (const fs::path& file :
             {files.path(".failed"), files.path(".next"), files.path(".failed.next")}) {
            if (fs::exists(file))
                refuse("{} would be overwritten", quote(file.native()),
                       Remedy{"move it away, or add --restart"});
        }
    }
    // A run that has no result yet can be replaced without loss.
    const bool has_results = state.mark().shards() > state.failures_size();
    const bool has_other_key = !key.empty() && !state.key().empty() && key != state.key();
    const std::optional<std::string> change =
        has_other_key ? "--key has changed" : version.change_since(state);
    RunStart start{.is_resumed = has_earlier_run && !restarts && (has_results || !change)};
    if (start.is_resumed) {
        if (change) refuse_change(files, *change);
        if (state.has_input_size() && input.size() && state.input_size() != input.size())
            refuse_change(files, "the input has changed");
        if (const auto edit = files.change_of_output()) refuse_change(files, *edit);
        start.has_input_been_touched = state.input_stamp() != input.stamp();
    }
    // An edit matters even if it has since been undone. Release 0.1.0 recorded no request, and named its
    // tasks differently.
    const bool keeps_jobs = start.is_resumed && !start.has_input_been_touched &&
                            !version.has_been_touched_since(state) && !state.request().empty();
    if (!keeps_jobs) {
        start.discarded_id = state.id();
        start.oldest_discarded_job = JobId{state.oldest_job()};
    }
    if (!start.is_resumed) {
        state.Clear();
        state.set_id(random_token());
        state.set_keeps_pairs(true);
    }
    version.record_in(state);
    if (!key.empty()) state.set_key(key);
    if (const auto size = input.size()) state.set_input_size(*size);
    state.set_input_stamp(input.stamp());
    return start;
}

}  // namespace htcgrid::workflow
