#include "workflow/farm/old_state.hpp"

namespace htcgrid::workflow {

void convert_old_state(FarmFiles& files) {
    wire::FarmState& state = files.state();
    if (!state.has_earlier()) return;
    const fs::path earlier = files.path(".earlier");
    if (state.mark().shards() < state.earlier().shards()) {
        const std::int64_t shift = state.mark().output_bytes() - state.earlier_copied();
        // If nothing has been merged, the output may not have been moved yet.
        if (state.mark().shards() > 0 || fs::exists(earlier)) {
            // The state stays as it is if the output has been cut, and the run is then refused.
            if (length_of(files.output_path()) < state.mark().output_bytes()) return;
            FileAppender output{files.output_path(), state.mark().output_bytes()};
            output.copy(earlier, state.earlier_copied(), state.earlier().output_bytes());
            output.sync();
        }
        for (wire::FarmState::Failure gap : state.gaps()) {
            gap.set_output_offset(gap.output_offset() + shift);
            if (gap.shard() > state.mark().shards()) *state.add_failures() = gap;
        }
        *state.mutable_mark() = state.earlier();
        state.mutable_mark()->set_output_bytes(state.earlier().output_bytes() + shift);
    }
    state.clear_earlier();
    state.clear_gaps();
    state.clear_earlier_copied();
    files.save();
    ::unlink(earlier.c_str());
}

}  // namespace htcgrid::workflow
