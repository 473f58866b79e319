#include "workflow/farm/version.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/work_digest.hpp"

namespace htcgrid::workflow {

FarmVersion::FarmVersion(const JobDescription& job, std::vector<FoundSource> sources, const fs::path& output,
                         RecordFormat format, ShardSize size)
    : sources_{std::move(sources)} {
    Sha256 command;
    command.add(fmt::format("{} {} {};", name_of(format), size.records, size.bytes));
    for (const std::string& word : job.command) command.add({word.c_str(), word.size() + 1});
    command.add(job.shell);
    command_ = command.finish();
    // The directory is made relative to the output's, so that both may be moved together.
    std::error_code ignored;
    const fs::path directory = job.directory.starts_with('/')
                                   ? fs::proximate(job.directory, fs::absolute(output).parent_path(), ignored)
                                   : fs::path{job.directory};
    context_ = FieldDigest{}.add(directory.native()).add(given_variables(job)).finish();
}

std::string FarmVersion::stamps() const {
    std::string all;
    for (const FoundSource& source : sources_) all += source.stamp;
    return all;
}

void FarmVersion::record_in(wire::FarmState& state) const {
    state.set_recipe(command_);
    state.set_context(context_);
    state.set_source_stamps(stamps());
    state.clear_sources();
    for (const FoundSource& source : sources_) {
        wire::Variable& file = *state.mutable_sources()->add_files();
        file.set_name(source.name);
        file.set_value(source.digest);
    }
}

std::optional<std::string> FarmVersion::change_since(const wire::FarmState& earlier) const {
    if (earlier.recipe() != command_) return "the command or the size of the shards has changed";
    if (!earlier.context().empty() && earlier.context() != context_)
        return "the directory or a variable of --env has changed";
    std::vector<SourceFile> before;
    for (const wire::Variable& file : earlier.sources().files())
        before.push_back({file.name(), file.value()});
    if (const auto name = changed_source(before, names_and_digests(sources_)))
        return fmt::format("{} has changed", quote(*name));
    return std::nullopt;
}

bool FarmVersion::has_been_touched_since(const wire::FarmState& earlier) const {
    return !earlier.context().empty() && earlier.source_stamps() != stamps();
}

std::optional<std::string> FarmVersion::find_edited_source() {
    for (FoundSource& source : sources_) {
        if (file_stamp(source.path) == source.stamp) continue;
        FoundSource now = SourceFinder{}.file(source.name, source.path);
        if (now.digest != source.digest) return source.name;
        source = std::move(now);
    }
    return std::nullopt;
}

}  // namespace htcgrid::workflow
