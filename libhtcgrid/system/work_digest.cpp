#include "libhtcgrid/system/work_digest.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/names.hpp"

namespace htcgrid {
namespace {

/// Lists whose order means nothing are sorted, since it may be that of a directory's entries.
void add_job_files(FieldDigest& digest, const JobDescription& job) {
    digest.add(job.directory)
        .add(job.stdin_path)
        .add(job.stdin_digest)
        .add(job.stdout_path)
        .add(job.stderr_path);
    std::vector<InputFile> inputs = job.inputs;
    std::ranges::sort(inputs, {}, [](const InputFile& input) { return std::tie(input.task, input.name); });
    digest.add(std::ssize(inputs));
    for (const InputFile& input : inputs)
        digest.add(input.name).add(input.digest).add(input.executable ? 1 : 0).add(input.task.value_or(-1));
    std::vector<std::string> outputs = job.outputs;
    std::ranges::sort(outputs);
    digest.add(outputs).add(job.new_files_are_outputs ? 1 : 0);
}

void add_job_resources(FieldDigest& digest, const JobDescription& job) {
    const auto& [cpus, memory, gpus, time, mode, nodes] = job.resources;
    digest.add(cpus).add(memory).add(gpus).add(time.count()).add(name_of(mode)).add(nodes);
    digest.add(job.site).add(job.architecture).add(job.pin ? 1 : 0).add(job.own_allocation ? 1 : 0);
    const Warning warning = job.warning.value_or(Warning{});
    digest.add(warning.signal).add(warning.before.count()).add(job.retries).add(job.max_failures.value_or(0));
}

void add_gram_options(FieldDigest& digest, const GramOptions& gram) {
    for (const auto* const transfers : {&gram.stage_in, &gram.stage_out}) {
        digest.add(std::ssize(*transfers));
        for (const auto& [from, to, executable, from_subject, to_subject] : *transfers)
            digest.add(from).add(to).add(executable ? 1 : 0).add(from_subject).add(to_subject);
    }
    digest.add(gram.clean_up).add(gram.directories).add(gram.attempts).add(gram.cpu_time.count());
    for (const bool flag : {gram.may_exceed_memory, gram.capture, gram.keep_stdout, gram.keep_stderr})
        digest.add(flag ? 1 : 0);
}

}  // namespace

FieldDigest& FieldDigest::add(std::string_view text) {
    add(std::ssize(text));
    digest_.add(text);
    return *this;
}

FieldDigest& FieldDigest::add(std::int64_t number) {
    digest_.add(std::to_string(number) + ":");
    return *this;
}

FieldDigest& FieldDigest::add(std::span<const std::string> texts) {
    add(std::ssize(texts));
    for (const std::string& text : texts) add(text);
    return *this;
}

FieldDigest& FieldDigest::add(const Environment& variables) {
    add(std::ssize(variables));
    for (const auto& [name, value] : variables) add(name).add(value);
    return *this;
}

Environment given_variables(const JobDescription& job) {
    Environment given = job.environment;
    for (const std::string& name : job.inherited) given.erase(name);
    return given;
}

// Digests are stored, so a later field may be added only when it differs from its default.
std::string digest_of_work(const JobDescription& job, std::string_view spec) {
    FieldDigest digest;
    digest.add(job.command).add(job.shell).add(job.from_catalogue ? 1 : 0).add(job.lines).add(job.commands);
    const std::vector<IndexRange> indices = job.array.empty() ? job.array : indices_of(job);
    digest.add(std::ssize(indices));
    for (const auto& [first, last, step] : indices) digest.add(first).add(last).add(step);
    digest.add(std::ssize(job.edges));
    for (const auto& [parent, child] : job.edges) digest.add(parent).add(child);
    digest.add(spec).add(given_variables(job));
    add_job_files(digest, job);
    add_job_resources(digest, job);
    if (job.gram) add_gram_options(digest, *job.gram);
    return digest.finish();
}

std::optional<std::string> changed_source(std::span<const SourceFile> before,
                                          std::span<const SourceFile> now) {
    std::map<std::string_view, std::string_view> digests;
    for (const SourceFile& source : before) digests[source.name] = source.digest;
    for (const SourceFile& source : now) {
        const auto earlier = digests.find(source.name);
        if (earlier != digests.end() && earlier->second != source.digest) return source.name;
    }
    return std::nullopt;
}

}  // namespace htcgrid
