// A job that moves files does so in tasks of its own, which therefore run as its owner, on its nodes,
// and with every promise that a task has. Around the program's tasks 1 to N stand these three:
//
//   0 stage-in  ->  1..N  ->  N+1 stage-out  ->  N+2 clean-up
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid {

inline constexpr std::string_view stage_program = "htcgrid-stage";
inline constexpr std::string_view node_program = "htcgrid-node";

struct StageTask {
    Stage stage = Stage::stage_in;
    TaskIndex index = 0;
};

struct StageEdge {
    Edge edge;
    bool is_lenient = false;  ///< The child runs even if the parent fails.
};

/// For a stage other than `run`.
[[nodiscard]] TaskIndex index_of(Stage stage, TaskIndex last_own_index);
[[nodiscard]] Stage stage_at(TaskIndex index, TaskIndex last_own_index);

/// One for each stage that has files, or is to be held.
[[nodiscard]] std::vector<StageTask> stage_tasks(const JobDescription& job);
[[nodiscard]] std::vector<StageEdge> stage_edges(const JobDescription& job);

/// A transfer to nowhere is a deletion, and one from nowhere makes a directory.
[[nodiscard]] std::vector<Transfer> transfers_of(const GramOptions& gram, Stage stage);

/// What htcgrid-stage is told.
struct StageOrders {
    int attempts = 1;
    std::vector<Transfer> transfers;
};

[[nodiscard]] std::vector<std::string> stage_arguments(const GramOptions& gram, Stage stage);
[[nodiscard]] StageOrders parse_stage_arguments(const std::vector<std::string>& arguments);

/// "cannot copy 'A' to 'B'", as htcgrid-stage says it.
[[nodiscard]] std::string describe_failure(const Transfer& transfer);

enum class Scheme { file, http, https, gsiftp };

template <>
struct Names<Scheme> {
    static constexpr std::array words{"file", "http", "https", "gsiftp"};
};

[[nodiscard]] std::optional<Scheme> scheme_of(std::string_view url);

[[nodiscard]] inline bool uses_gridftp(const Transfer& transfer) {
    return scheme_of(transfer.from) == Scheme::gsiftp || scheme_of(transfer.to) == Scheme::gsiftp;
}

/// A data: URL, which may be the source of a transfer.
[[nodiscard]] std::string url_holding(std::string_view text);
[[nodiscard]] std::optional<std::string> text_in_url(std::string_view url);

[[nodiscard]] std::string url_of_path(const std::string& path);

/// Still percent-encoded.
[[nodiscard]] std::string_view file_name_in(std::string_view url);

/// Throws if the URL names a host, or no absolute path.
[[nodiscard]] std::string path_of_file_url(std::string_view url);

/// Leaves slashes, and whatever else may stand in a URL's path.
[[nodiscard]] std::string percent_encode(std::string_view path);
/// A % that starts no escape stands for itself.
[[nodiscard]] std::string percent_decode(std::string_view text);

}  // namespace htcgrid
