#include "libhtcgrid/store/keys.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/old_keys.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "schemas/launcher.pb.h"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {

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
                : !repeats_old_job(job, read_shared_spec(connection, {id}), earlier)) {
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
