#include "launcher/node/result_files.hpp"

#include <algorithm>

namespace htcgrid::node {

wire::FileOrder::Step file_step_for(const wire::Result& result, bool has_retries_left) {
    if (result.ending() == wire::EXITED && result.exit_code() == 0) return wire::FileOrder::APPEND;
    const bool was_cut_short = result.ending() == wire::CANCELLED || result.ending() == wire::LOST ||
                               result.ending() == wire::LAUNCHER_STOPPED;
    return was_cut_short || has_retries_left ? wire::FileOrder::DISCARD : wire::FileOrder::APPEND_FAILED;
}

void ResultFiles::add(EndedTask task) {
    if (task.outputs.empty()) return outbox_.add(std::move(task.result), task.ended);
    const AttemptKey attempt = key_of(task.result.attempt());
    wire::FileOrder order;
    order.set_step(file_step_for(task.result, task.has_retries_left));
    *order.mutable_outputs() = std::move(task.outputs);
    const bool is_discarded = order.step() == wire::FileOrder::DISCARD;
    // After a failure the record stays, so that `retry` can remove the failed output from a live file.
    if (order.step() == wire::FileOrder::APPEND) {
        auto& [guest, removal] = removals_[attempt];
        guest = task.guest;
        removal.set_step(wire::FileOrder::REMOVE_RECORDS);
        for (const wire::PendingOutput& output : order.outputs())
            removal.add_outputs()->set_record(output.record());
    }
    const auto needs_work = [&](const wire::PendingOutput& output) {
        return !(is_discarded ? output.spool() : output.path()).empty();
    };
    if (std::ranges::none_of(order.outputs(), needs_work))
        return outbox_.add(std::move(task.result), task.ended);

    pending_.insert(attempt);
    const std::string guest = task.guest;
    runner_.finish_files(guest, order, [=, this, task = std::move(task)](const wire::Result& answer) mutable {
        if (!is_discarded && answer.ending() != wire::EXITED) {
            removals_.erase(attempt);
            task.result.set_ending(answer.ending());
            task.result.set_detail(answer.detail());
        }
        pending_.erase(attempt);
        outbox_.add(std::move(task.result), task.ended);
        on_ready_();
    });
}

void ResultFiles::keep_records_if(const std::function<bool(const AttemptKey&)>& is_stale) {
    std::erase_if(removals_, [&](const auto& entry) { return is_stale(entry.first); });
}

void ResultFiles::acknowledge(std::span<const AttemptKey> attempts) {
    for (const AttemptKey& attempt : attempts) {
        if (const auto entry = removals_.extract(attempt))
            runner_.finish_files(entry.mapped().first, entry.mapped().second, {});
    }
}

}  // namespace htcgrid::node
