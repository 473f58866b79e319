// Reads the directives of Grid Engine.
#include <algorithm>
#include <cctype>
#include <csignal>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "workflow/batch/directives.hpp"

namespace htcgrid::workflow {
namespace {

/// Each site names its parallel environments. These are the usual names of those that keep to one host.
constexpr std::string_view single_host_environments =
    "def_slot local make omp openmp serial shared sharedmem shm shmem smp thread threaded threads";

/// Grid Engine's options are whole words, and some take several values.
struct GridEngineOption {
    std::string name;
    std::vector<std::string> values{};

    [[nodiscard]] const std::string& value() const {
        if (values.empty() || values.front().empty()) refuse("it needs a value");
        if (values.size() > 1) refuse("it takes one value, and {} is a second", quote(values[1]));
        return values.front();
    }
};

std::vector<GridEngineOption> grid_engine_options(const DirectiveLine& line) {
    std::vector<GridEngineOption> options;
    for (const std::string& word : line.words) {
        const bool is_option = word.size() > 1 && word.starts_with('-') &&
                               std::isdigit(static_cast<unsigned char>(word[1])) == 0;
        is_option || options.empty() ? options.push_back({word}) : options.back().values.push_back(word);
    }
    return options;
}

class GridEngineReader {
public:
    GridEngineReader(BatchScript& script, Warnings& warnings)
        : script_{script}, job_{script.job}, request_{script.request}, warnings_{warnings} {}

    void read(const GridEngineOption& option, const SourceLocation& location) {
        location_ = location;
        if (!read_files(option) && !read_scheduling(option)) read_other(option);
    }

    void finish() {
        // The soft limit is a signal, and the job is killed a minute after it unless it has a hard limit.
        Duration& time = job_.resources.time;
        if (soft_time_ && time == Duration{}) time = *soft_time_ + std::chrono::minutes{1};
        if (soft_time_ && *soft_time_ < time) job_.warning = Warning{SIGUSR1, time - *soft_time_};
        job_.may_exceed_memory = request_.memory_per_rank > 0 && !has_memory_limit_;
        script_.appends = true;
        if (!starts_here_) warn_of_start_directory(location_, script_, warnings_);
    }

private:
    bool read_files(const GridEngineOption& option) {
        const std::map<std::string_view, std::string*> paths{
            {"-i", &script_.stdin_pattern}, {"-o", &script_.stdout_pattern}, {"-e", &script_.stderr_pattern}};
        const std::string& name = option.name;
        if (const auto path = paths.find(name); path != paths.end()) {
            *path->second = path_without_host(option.value());
        } else if (name == "-j") {
            script_.joined = yes_or_no(option.value()) ? JoinedStreams::in_stdout : JoinedStreams::none;
        } else if (is_listed(name, "-cwd -wd")) {
            job_.directory = name == "-wd" ? option.value() : "";
            starts_here_ = true;
        } else if (name == "-S") {
            script_.interpreter = {path_without_host(option.value())};
        } else if (name == "-v") {
            std::ranges::move(variable_list(option.value(), Dialect::grid_engine),
                              std::back_inserter(script_.passed_variables));
        } else {
            return name == "-V";
        }
        return true;
    }

    bool read_scheduling(const GridEngineOption& option) {
        const std::string& name = option.name;
        if (is_listed(name, "-hard -soft")) {
            is_soft_ = name == "-soft";
        } else if (is_soft_ && is_listed(name, "-l -q")) {
            warn_of_no_effect(location_, "-soft " + name, warnings_);
        } else if (name == "-l") {
            for (const std::string& entry : comma_list(option.value())) read_resource(entry);
        } else if (name == "-pe") {
            read_parallel_environment(option.values);
        } else if (name == "-q") {
            script_.queues = comma_list(option.value());
        } else if (name == "-N") {
            job_.name = job_name(option.value());
        } else if (is_listed(name, "-A -P")) {
            job_.project = option.value();
        } else if (name == "-t") {
            read_array(option.value(), job_);
        } else if (name == "-tc") {
            job_.max_running = positive_count(option.value());
        } else if (is_listed(name, "-hold_jid -hold_jid_ad")) {
            read_holds(option.value());
        } else if (name == "-h") {
            job_.hold = true;
        } else if (name == "-p") {
            job_.priority = whole_number(option.value(), -1023, 1024);
        } else if (name == "-r") {
            job_.run_once = !yes_or_no(option.value());
        } else {
            return false;
        }
        return true;
    }

    void read_other(const GridEngineOption& option) {
        const std::string& name = option.name;
        if (name == "-a") refuse_option(release_later);
        if (name == "-@") refuse_option("put that file's options in the script");
        if (name == "-verify" || (name == "-w" && is_listed(option.value(), "p v")))
            refuse_option("use --dry-run");
        if (is_listed(name, "-b -now -pty") && yes_or_no(option.value())) refuse_option("leave it out");
        if (is_listed(name, "-ckpt -jsv")) refuse_option("leave it out");
        if (is_listed(name, "-ar -masterq")) {
            script_.site_needs.push_back({Option{name.substr(1), option.value(), location_}});
        } else if (is_listed(name,
                             "-ac -binding -c -C -dc -dl -js -m -M -notify -R -sc -shell -sync -terse -w")) {
            warn_of_no_effect(location_, name, warnings_);
        } else if (!is_listed(name, "-b -clear -now -pty")) {
            refuse("there is no such option");
        }
    }

    void read_resource(const std::string& entry) {
        const auto [name, value] = name_and_value(entry);
        const bool is_memory_limit = is_listed(name, "h_vmem h_rss h_data m_mem_free mem");
        if (name == "h_rt") {
            job_.resources.time = clock_time(value);
        } else if (name == "s_rt") {
            soft_time_ = clock_time(value);
        } else if (name == "h_cpu") {
            job_.cpu_time = clock_time(value);
        } else if (is_memory_limit || is_listed(name, "mem_free mf virtual_free vf s_vmem s_rss")) {
            request_.memory_per_rank = std::max(request_.memory_per_rank, amount_of_memory(value));
            has_memory_limit_ = has_memory_limit_ || is_memory_limit;
        } else if (is_listed(name, "gpu gpus")) {
            request_.devices_per_node = to_integer<int>(value) ? count_or_zero(value) : int{is_wanted(value)};
        } else if (is_listed(name, "exclusive excl")) {
            job_.resources.mode = is_wanted(value) ? NodeMode::co : NodeMode::vn;
        } else {
            script_.site_needs.push_back(need_for_resource(entry, location_));
        }
    }

    static bool is_wanted(const std::string& value) { return !is_listed(lower_case(value), "0 false"); }

    /// Of a range of slots the script gets the least, or the most if it names only that.
    void read_parallel_environment(const std::vector<std::string>& values) {
        if (values.size() != 2) refuse("it takes a name and a number of slots");
        const std::string_view range = split(values.back(), ',').front();
        request_.ranks = positive_count(range.starts_with('-') ? range.substr(1) : split(range, '-').front());
        const std::string kind = lower_case(values.front().substr(0, values.front().find_first_of("*.-")));
        request_.most_nodes = is_listed(kind, single_host_environments) ? std::optional{1} : std::nullopt;
        script_.variables["PE"] = values.front();
    }

    void read_holds(const std::string& list) {
        for (const std::string& entry : comma_list(list)) {
            const auto id = to_integer<std::int64_t>(entry);
            id ? job_.after_any.push_back({JobId{*id}}) : script_.after_names.push_back(entry);
        }
    }

    BatchScript& script_;
    JobDescription& job_;
    LayoutRequest& request_;
    Warnings& warnings_;
    SourceLocation location_;
    bool is_soft_ = false;
    bool starts_here_ = false;
    bool has_memory_limit_ = false;
    std::optional<Duration> soft_time_;
};

}  // namespace

void read_grid_engine(std::span<const DirectiveLine> lines, BatchScript& script, Warnings& warnings) {
    GridEngineReader reader{script, warnings};
    bool is_first = true;
    for (const DirectiveLine& line : lines) {
        for (const GridEngineOption& option : grid_engine_options(line)) {
            if (!std::exchange(is_first, false) && option.name == "-clear")
                refuse_at(line.location, "-clear: remove the directives before it");
            with_location(line.location, [&] {
                with_subject([&] { return printable(option.name); },
                             [&] { reader.read(option, line.location); });
            });
        }
    }
    reader.finish();
}

}  // namespace htcgrid::workflow
