#include "libhtcgrid/model/stages.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid {
namespace {

constexpr std::size_t words_per_transfer = 5;
constexpr std::string_view data_scheme = "data:,";

TaskIndex last_own_index_of(const JobDescription& job) {
    return indices_of(job).back().last;
}

}  // namespace

std::vector<Transfer> transfers_of(const StagingOptions& staging, Stage stage) {
    if (stage == Stage::stage_out) return staging.outputs;
    std::vector<Transfer> transfers;
    if (stage == Stage::stage_in) {
        for (const std::string& url : staging.directories) transfers.push_back({.to = url});
        transfers.insert(transfers.end(), staging.inputs.begin(), staging.inputs.end());
    } else {
        for (const std::string& url : staging.clean_up) transfers.push_back({.from = url});
    }
    return transfers;
}

TaskIndex index_of(Stage stage, TaskIndex last_own_index) {
    if (stage == Stage::stage_in) return 0;
    return last_own_index + (stage == Stage::stage_out ? 1 : 2);
}

Stage stage_at(TaskIndex index, TaskIndex last_own_index) {
    if (index == 0) return Stage::stage_in;
    if (index <= last_own_index) return Stage::run;
    return index == last_own_index + 1 ? Stage::stage_out : Stage::clean_up;
}

std::vector<StageTask> stage_tasks(const JobDescription& job) {
    std::vector<StageTask> tasks;
    for (const Stage stage : {Stage::stage_in, Stage::stage_out, Stage::clean_up}) {
        if (job.staging && (job.staging->hold == stage || !transfers_of(*job.staging, stage).empty()))
            tasks.push_back({stage, index_of(stage, last_own_index_of(job))});
    }
    return tasks;
}

std::vector<StageEdge> stage_edges(const JobDescription& job) {
    const std::vector<StageTask> tasks = stage_tasks(job);
    std::vector<StageEdge> edges;
    if (tasks.empty()) return edges;
    const TaskIndex last = last_own_index_of(job);
    for (const auto& [stage, index] : tasks) {
        for (TaskIndex own = 1; own <= last; ++own) {
            edges.push_back(stage == Stage::stage_in ? StageEdge{{index, own}}
                                                     : StageEdge{{own, index}, true});
        }
        for (const StageTask& earlier : tasks) {
            if (earlier.stage < stage) edges.push_back({{earlier.index, index}, stage == Stage::clean_up});
        }
    }
    return edges;
}

std::vector<std::string> stage_arguments(const StagingOptions& staging, Stage stage) {
    std::vector<std::string> words{std::to_string(staging.attempts)};
    for (const auto& [from, to, executable, from_subject, to_subject] : transfers_of(staging, stage))
        words.insert(words.end(), {from, to, executable ? "x" : "", from_subject, to_subject});
    return words;
}

TaskSpec stage_task_spec(Stage stage, std::vector<std::string> arguments) {
    arguments.emplace(arguments.begin(), stage_program);
    return {.name = std::string{name_of(stage)}, .command = std::move(arguments), .builtin = true};
}

StageArguments parse_stage_arguments(const std::vector<std::string>& arguments) {
    const auto attempts = arguments.empty() ? std::nullopt : to_integer<int>(arguments.front());
    if (!attempts || arguments.size() % words_per_transfer != 1)
        refuse("this program moves the files of a job, and is started by htcgrid-launcher");
    StageArguments parsed{.attempts = *attempts};
    for (auto word = arguments.begin() + 1; word != arguments.end(); word += words_per_transfer)
        parsed.transfers.push_back({word[0], word[1], !word[2].empty(), word[3], word[4]});
    return parsed;
}

std::string describe_failure(const Transfer& transfer) {
    if (transfer.from.empty()) return "cannot make " + quote(transfer.to);
    if (transfer.to.empty()) return "cannot delete " + quote(transfer.from);
    return fmt::format("cannot copy {} to {}", quote(transfer.from), quote(transfer.to));
}

std::string data_url_of(std::string_view text) {
    return std::string{data_scheme} + percent_encode(text);
}

std::optional<std::string> text_of_data_url(std::string_view url) {
    if (!url.starts_with(data_scheme)) return std::nullopt;
    return percent_decode(url.substr(data_scheme.size()));
}

}  // namespace htcgrid
