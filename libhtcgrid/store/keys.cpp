#include "libhtcgrid/store/keys.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "schemas/launcher.pb.h"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

/// The fingerprint of schema 9 and before, which covers only the command and the tasks.
std::string legacy_fingerprint(const JobDescription& job, const std::vector<std::string>& command) {
    Sha256 digest;
    for (const auto* list : {&command, &job.lines, &job.commands}) {
        digest.add(std::to_string(list->size()) + ":");
        for (const std::string& text : *list) digest.add({text.c_str(), text.size() + 1});
    }
    for (const auto& [first, last, step] : indices_of(job))
        digest.add(fmt::format("{}-{}:{},", first, last, step));
    return digest.finish();
}

/// A batch script is the job's standard input. Its command is a shell with code that htcgrid has written, and
/// then the script's name and arguments. Only those are the user's.
bool is_same_batch_command(const std::vector<std::string>& before, const JobDescription& job) {
    const auto code_in = [](const std::vector<std::string>& words) {
        return std::ranges::find_if(
            words, [](const std::string& word) { return word.starts_with("htcgrid_script="); });
    };
    return !job.stdin_digest.empty() && code_in(before) != before.end() &&
           code_in(job.command) != job.command.end() &&
           std::equal(code_in(before) + 1, before.end(), code_in(job.command) + 1, job.command.end());
}

auto files_in(const TaskSpec& task) {
    std::set<std::pair<std::string, std::string>> inputs;
    for (const InputFile& input : task.inputs) inputs.emplace(input.name, input.digest);
    return std::tuple{task.directory,
                      task.stdin_path,
                      task.stdin_digest,
                      task.stdout_path,
                      task.stderr_path,
                      inputs,
                      std::set<std::string>{task.outputs.begin(), task.outputs.end()}};
}

/// Compares with a job stored by schema 9 or before. What its fingerprint lacks is taken from its command, as
/// far as the command shows it.
bool matches_legacy_job(const JobDescription& job, const SharedSpec& stored, const std::string& fingerprint) {
    const std::vector<std::string> before = stored.defaults.command;
    if (fingerprint != legacy_fingerprint(job, is_same_batch_command(before, job) ? before : job.command))
        return false;
    // A client of that time does not say which variables it has inherited.
    const bool lists_inherited = !job.inherited.empty();
    return files_in(stored.defaults) == files_in(defaults_of(job)) &&
           (!lists_inherited || std::ranges::includes(stored.environment, given_variables(job)));
}

}  // namespace

std::string fingerprint_of(const JobDescription& job) {
    // The key goes in too, so that the table does not show which jobs have the same variables.
    return job.key.empty() ? "" : digest_with_secret("work " + digest_of_work(job) + job.key);
}

std::string stored_sources(const JobDescription& job) {
    wire::SourceList list;
    for (const SourceFile& source : job.sources) {
        wire::Variable& file = *list.add_files();
        file.set_name(source.name);
        file.set_value(source.digest);
    }
    return job.sources.empty() ? "" : seal_bytes(list.SerializeAsString());
}

std::vector<SourceFile> parse_sources(const std::string& stored) {
    wire::SourceList list;
    if (!stored.empty()) list.ParseFromString(open_bytes(stored, "the earlier job"));
    std::vector<SourceFile> sources;
    for (const wire::Variable& file : list.files()) sources.push_back({file.name(), file.value()});
    return sources;
}

std::optional<JobId> find_by_key(db::Connection& connection, const std::string& owner,
                                 const JobDescription& job, const std::string& fingerprint) {
    if (job.key.empty()) return std::nullopt;
    const db::Rows rows = connection.run(sql::find_job_by_key, owner, job.key);
    if (rows.empty()) return std::nullopt;
    JobId id{};
    std::string earlier;
    std::optional<std::string> sources;
    rows.front().read(id, earlier, sources);
    if (sources ? earlier != fingerprint
                : !matches_legacy_job(job, read_shared_spec(connection, {id}), earlier)) {
        const std::string site = read_shared_spec(connection, {id}).defaults.site.value_or("");
        if (is_command_site(site) != is_command_site(job.site)) {
            fail(ErrorKind::conflict, "key {} belongs to job {}, which was submitted {} a batch job",
                 quote(job.key), number(id), is_command_site(site) ? "inside" : "outside",
                 Remedy{"repeat the command there, use another key, or see 'htcgrid why {}'", number(id)});
        }
        fail(ErrorKind::conflict,
             "key {} belongs to job {}, which runs something else: its command, files, directory, given "
             "variables or resources differ",
             quote(job.key), number(id), Remedy{"use another key"});
    }
    if (const auto name = changed_source(parse_sources(sources.value_or("")), job.sources)) {
        fail(ErrorKind::conflict, "key {} belongs to job {}, which runs something else: {} has changed since",
             quote(job.key), number(id), quote(*name), Remedy{"use another key"});
    }
    return id;
}

}  // namespace htcgrid::store
