#include "libhtcgrid/db/hint.hpp"

#include "libhtcgrid/model/names.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::db {

void Hint::merge(const Hint& other) {
    work = work || other.work;
    wishes = wishes || other.wishes;
    partitions = partitions || other.partitions;
    notices = notices || other.notices;
    endings = endings || other.endings;
    plans = plans || other.plans;
    all_jobs = all_jobs || other.all_jobs;
    job_ended = job_ended || other.job_ended;
    jobs.insert(other.jobs.begin(), other.jobs.end());
}

std::string encode(const Hint& hint) {
    constexpr std::size_t most_jobs = 300;
    std::string payload;
    if (hint.work) payload += "work ";
    if (hint.wishes) payload += "wishes ";
    if (hint.partitions) payload += "partitions ";
    if (hint.notices) payload += "notices ";
    if (hint.endings) payload += "endings ";
    if (hint.plans) payload += "plans ";
    if (hint.job_ended) payload += "ended ";
    if (hint.all_jobs || hint.jobs.size() > most_jobs) return payload + "jobs";
    for (const JobId job : hint.jobs) payload += std::to_string(number(job)) + " ";
    return payload;
}

Hint decode_hint(std::string_view payload) {
    Hint hint;
    for (const std::string_view word : split(payload, ' ')) {
        if (word == "work") hint.work = true;
        if (word == "wishes") hint.wishes = true;
        if (word == "partitions") hint.partitions = true;
        if (word == "notices") hint.notices = true;
        if (word == "endings") hint.endings = true;
        if (word == "plans") hint.plans = true;
        if (word == "ended") hint.job_ended = true;
        if (word == "jobs") hint.all_jobs = true;
        if (const auto job = to_integer<std::int64_t>(word)) hint.jobs.insert(JobId{*job});
    }
    return hint;
}

}  // namespace htcgrid::db
