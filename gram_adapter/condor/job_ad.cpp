#include "gram_adapter/condor/job_ad.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/load.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::condor {
namespace {

constexpr const char* stdout_name = "_condor_stdout";
constexpr const char* stderr_name = "_condor_stderr";

fs::path initial_directory(const ClassAd& ad) {
    fs::path directory = without_final_slash(ad.text("Iwd").value_or(""));
    if (!directory.is_absolute()) refuse("the job's ad has no absolute Iwd");
    return directory;
}

std::optional<fs::path> stream_file(const ClassAd& ad, std::string_view attribute) {
    const std::string name = ad.text(attribute).value_or("");
    if (name.empty() || name == "/dev/null") return std::nullopt;
    return (initial_directory(ad) / name).lexically_normal();
}

std::vector<std::string> arguments_of(const ClassAd& ad) {
    if (const auto text = ad.text("Arguments")) return split_arguments(*text);
    return split_at_any(ad.text("Args").value_or(""), blanks);
}

std::map<std::string, std::string> environment_of(const ClassAd& ad) {
    const auto text = ad.text("Environment");
    return variables_in(text ? split_arguments(*text)
                             : split_at_any(ad.text("Env").value_or(""), ad.text("EnvDelim").value_or(";")));
}

Remaps remaps_of(const ClassAd& ad) {
    return Remaps{ad.text("TransferOutputRemaps").value_or("")};
}

std::optional<std::vector<std::string>> listed_outputs(const ClassAd& ad) {
    const auto text = ad.text("TransferOutput");
    if (!text) return std::nullopt;
    return output_names(*text);
}

Resources resources_of(const ClassAd& ad) {
    const std::string mode = ad.text("NodeMode").value_or("vn");
    const auto known = find_name<NodeMode>(lower_case(mode));
    if (!known) refuse(R"(+remote_NodeMode must be "vn" or "co", and not {})", quote(mode));
    return {.cpus = std::max(ad.number("NodeNumber").value_or(1), 1),
            .memory = ad.number("RequestMemory").value_or(0) * mebibyte,
            .gpus = static_cast<double>(ad.number("GPUNumber").value_or(0)),
            .time = std::chrono::seconds{ad.number("BatchRuntime").value_or(0)},
            .mode = *known};
}

/// As in HTCondor, the file is named after the last part of its URL.
void add_url_input(JobDescription& job, const std::string& url) {
    const std::string name = percent_decode(file_name_in(url));
    if (!scheme_of(url) || name.empty())
        refuse("transfer_input_files: {} is not the file, http, https or gsiftp URL of one file", quote(url));
    if (job.tasks.empty()) job.tasks.emplace_back();
    job.tasks.front().url_inputs.push_back({name, url});
}

void add_inputs(TranslatedAd& submission, const ClassAd& ad) {
    const fs::path directory = initial_directory(ad);
    const fs::path program = ad.text("Cmd").value_or("");
    if (!program.has_filename()) refuse("the job's ad names no executable");
    const bool is_transferred = ad.flag("TransferExecutable").value_or(true);
    submission.job.command.insert(submission.job.command.begin(),
                                  is_transferred ? "." / program.filename() : program);
    if (is_transferred) submission.uploads.push_back({directory / program, program.filename(), true});
    for (const std::string& name : comma_list(ad.text("TransferInput").value_or(""))) {
        if (is_url(name)) {
            add_url_input(submission.job, name);
            continue;
        }
        const fs::path source = without_final_slash(directory / name);
        submission.uploads.push_back({source, name.ends_with('/') ? fs::path{} : source.filename()});
    }
    submission.stdin_source = stream_file(ad, "In");
}

void add_outputs(JobDescription& job, const ClassAd& ad) {
    const auto out = stream_file(ad, "Out");
    const auto err = stream_file(ad, "Err");
    job.stdout_path = out ? stdout_name : "/dev/null";
    job.stderr_path = err == out ? job.stdout_path : std::string{err ? stderr_name : "/dev/null"};
    if (out) job.outputs.emplace_back(stdout_name);
    if (err && err != out) job.outputs.emplace_back(stderr_name);
    const auto listed = listed_outputs(ad);
    job.new_files_are_outputs = !listed;
    for (const std::string& name : listed.value_or(std::vector<std::string>{}))
        job.outputs.push_back(without_final_slash(name));
    static_cast<void>(remaps_of(ad));
}

}  // namespace

TranslatedAd read_submission(const ClassAd& ad) {
    if (!ad.text("BatchExtraSubmitArgs").value_or("").empty())
        refuse("batch_extra_submit_args cannot apply, since many jobs share a batch job",
               Remedy{"remove it"});
    const std::string queue = ad.text("Queue").value_or("");
    TranslatedAd submission{.job = {.command = arguments_of(ad),
                                    .name = ad.text("JobName").value_or(""),
                                    .project = ad.text("BatchProject").value_or(""),
                                    .site = queue == default_queue ? "" : queue,
                                    .resources = resources_of(ad),
                                    .environment = environment_of(ad)}};
    add_inputs(submission, ad);
    add_outputs(submission.job, ad);
    if (const auto proxy = stream_file(ad, "x509userproxy")) submission.proxy_path = *proxy;
    return submission;
}

Destinations::Destinations(const ClassAd& ad)
    : directory_{initial_directory(ad)}, listed_{listed_outputs(ad)}, remaps_{remaps_of(ad)} {
    if (const auto out = stream_file(ad, "Out")) streams_[stdout_name] = *out;
    if (const auto err = stream_file(ad, "Err")) streams_[stderr_name] = *err;
}

std::optional<Destinations::Place> Destinations::of(const std::string& name) const {
    if (const auto stream = streams_.find(name); stream != streams_.end())
        return Place{stream->second, stream->second};
    const fs::path path = name;
    if (!stays_inside(name) || path.lexically_normal().native() != name || !path.has_filename() ||
        name == ".")
        return std::nullopt;
    if (!listed_) {
        // A job must name a hidden file, such as .bashrc, or one in a subdirectory, to bring it back.
        const bool is_plain = !path.has_parent_path() && !name.starts_with('.');
        if (!is_plain && !remaps_.contains(name)) return std::nullopt;
        const fs::path target = remaps_.place(directory_, name, name);
        return Place{target, remaps_.contains(name) ? target : directory_};
    }
    for (const std::string& entry : *listed_) {
        const fs::path listed = without_final_slash(entry);
        const fs::path root =
            remaps_.place(directory_, listed, entry.ends_with('/') ? "" : listed.filename());
        if (listed == path && !entry.ends_with('/')) return Place{root, root};
        if (name.starts_with(listed.native() + "/"))
            return Place{root / path.lexically_relative(listed), root};
    }
    return std::nullopt;
}

}  // namespace htcgrid::condor
