#include "libhtcgrid/db/hint.hpp"

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::db {

void Hint::merge(const Hint& other) {
    work = work || other.work;
    pending_actions = pending_actions || other.pending_actions;
    partitions = partitions || other.partitions;
    callbacks = callbacks || other.callbacks;
    terminations = terminations || other.terminations;
    child_jobs = child_jobs || other.child_jobs;
    purged_inputs = purged_inputs || other.purged_inputs;
    mail = mail || other.mail;
    settings = settings || other.settings;
    all_jobs = all_jobs || other.all_jobs;
    job_ended = job_ended || other.job_ended;
    jobs.insert(other.jobs.begin(), other.jobs.end());
}

std::string encode(const Hint& hint) {
    constexpr std::size_t most_jobs = 300;
    std::string payload;
    if (hint.work) payload += "work ";
    if (hint.pending_actions) payload += "pending_actions ";
    if (hint.partitions) payload += "partitions ";
    if (hint.callbacks) payload += "callbacks ";
    if (hint.terminations) payload += "terminations ";
    if (hint.child_jobs) payload += "child_jobs ";
    if (hint.purged_inputs) payload += "purged_inputs ";
    if (hint.mail) payload += "mail ";
    if (hint.settings) payload += "settings ";
    if (hint.job_ended) payload += "ended ";
    if (hint.all_jobs || hint.jobs.size() > most_jobs) return payload + "jobs";
    for (const JobId job : hint.jobs) payload += std::to_string(number(job)) + " ";
    return payload;
}

Hint decode_hint(std::string_view payload) {
    Hint hint;
    for (const std::string_view word : split(payload, ' ')) {
        if (word == "work") hint.work = true;
        if (word == "pending_actions") hint.pending_actions = true;
        if (word == "partitions") hint.partitions = true;
        if (word == "callbacks") hint.callbacks = true;
        if (word == "terminations") hint.terminations = true;
        if (word == "child_jobs") hint.child_jobs = true;
        if (word == "purged_inputs") hint.purged_inputs = true;
        if (word == "mail") hint.mail = true;
        if (word == "settings") hint.settings = true;
        if (word == "ended") hint.job_ended = true;
        if (word == "jobs") hint.all_jobs = true;
        if (const auto job = to_integer<std::int64_t>(word)) hint.jobs.insert(JobId{*job});
    }
    return hint;
}

}  // namespace htcgrid::db
