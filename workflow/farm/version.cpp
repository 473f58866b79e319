#include "workflow/farm/version.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/work_digest.hpp"

namespace htcgrid::workflow {

namespace {

std::string recipe_of(const JobDescription& job, const CuttingRules& rules) {
    Sha256 recipe;
    recipe.add(fmt::format("{} {} {};", name_of(rules.format.value_or(RecordFormat::lines)), rules.records,
                           rules.bytes));
    if (rules.header_lines > 0) recipe.add(fmt::format("header {};", rules.header_lines));
    for (const std::string& word : job.command) recipe.add({word.c_str(), word.size() + 1});
    recipe.add(job.shell);
    return recipe.finish();
}

}  // namespace

std::optional<RecordFormat> format_of_run(const wire::FarmState& earlier, const JobDescription& job,
                                          CuttingRules rules) {
    using enum RecordFormat;
    for (const RecordFormat format : {fasta, fastq, lines, csv}) {
        rules.format = format;
        if (recipe_of(job, rules) == earlier.recipe()) return format;
    }
    return std::nullopt;
}

bool has_touched_source(const wire::FarmState& run) {
    std::string stamps;
    for (const std::string& path : run.source_paths()) stamps += file_stamp(path);
    return stamps != run.source_stamps();
}

FarmVersion::FarmVersion(const JobDescription& job, std::vector<FoundSource> sources, const fs::path& output,
                         const CuttingRules& rules)
    : command_{recipe_of(job, rules)}, sources_{std::move(sources)} {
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
    state.clear_source_paths();
    for (const FoundSource& source : sources_) {
        wire::Variable& file = *state.mutable_sources()->add_files();
        file.set_name(source.name);
        file.set_value(source.digest);
        state.add_source_paths(fs::absolute(source.path).native());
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
