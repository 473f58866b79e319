#include "workflow/campaign/description.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstring>
#include <ranges>

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/signals.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::workflow::campaign {
namespace {

using Text = const std::string&;

constexpr int max_sizes = 1000;

Duration positive_duration(Text text) {
    const Duration time = parse_duration(text);
    if (time <= Duration{} || time > limits::time)
        refuse("it must be above 0s and at most {} days", limits::time.count());
    return time;
}

double amount_of(Text text) {
    const auto amount = leading_number(text);
    if (!amount || trim(text).find_first_not_of("0123456789.e+-") != std::string_view::npos)
        refuse("{} is not a number; its unit goes in 'unit'", quote(text));
    return *amount;
}

/// Signals are kept by name, because their numbers differ between machines.
std::string signal_named(Text text) {
    std::string name = lower_case(trim(text));
    if (name == "none") return "";
    if (name.starts_with("sig")) name.erase(0, 3);
    for (const int signal : {SIGUSR1, SIGUSR2, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU}) {
        if (name == lower_case(signal_abbreviation(signal))) return std::string{signal_abbreviation(signal)};
    }
    refuse("{} is not one of: USR1, USR2, TERM, INT, HUP, QUIT, ALRM, XCPU, none", quote(text));
}

/// Normalizes a path, so that paths can be compared.
std::string normalized_path(Text text) {
    if (text.find_first_of("*?") != std::string::npos)
        refuse("{} is a pattern", quote(text), Remedy{"name the files, or a directory that holds them"});
    return (fs::path{checked_relative_path(text)} / "").lexically_normal().parent_path();
}

std::string restart_path(Text text) {
    std::string path = normalized_path(text);
    if (path.empty() || path == sums_file)
        refuse("{} would include htcgrid's own checksum file", quote(text),
               Remedy{"name the files or directories one by one"});
    return path;
}

void add_sizes(std::vector<int>& sizes, Text text) {
    for (const IndexRange& range : parse_array(text).ranges) {
        if (std::ssize(sizes) + size_of(range) > max_sizes)
            refuse("the limit is {} sizes", with_commas(max_sizes));
        for (std::int64_t i = 0; i < size_of(range); ++i)
            sizes.push_back(parse_count(std::to_string(index_at(range, i)), 1, limits::nodes));
    }
}

/// Reads one [component.NAME] after another.
class ComponentReader {
public:
    explicit ComponentReader(Campaign& campaign) : campaign_{campaign} {}

    TomlReaders open(Text name) {
        start_.reset();
        signal_.reset();
        Component& component = campaign_.components.emplace_back(Component{name});
        ComponentSettings& it = campaign_.settings.emplace_back();
        TomlReaders readers = component_readers(component);
        for (const char* const key : {"processes", "reservation", "memory", gpu_resource}) readers.erase(key);
        readers["start"] = [&](Text text) { start_ = parse_name<StartMethod>(lower_case(text)); };
        readers["inputs[]"] = [&](Text text) { component.inputs.push_back(checked_relative_path(text)); };
        readers["outputs[]"] = [&](Text text) { component.outputs.push_back(normalized_path(text)); };
        readers["scaling{}"] = [&](Text text) {
            const std::size_t equals = text.find('=');
            it.scaling[parse_count(text.substr(0, equals), 1, limits::nodes)] =
                positive_duration(text.substr(equals + 1));
        };
        readers["sizes"] = [&](Text text) { add_sizes(it.sizes, text); };
        readers["restart[]"] = [&](Text text) { it.restart.push_back(restart_path(text)); };
        readers["progress"] = [&](Text text) { it.progress = restart_path(text); };
        readers["signal"] = [&](Text text) { signal_ = signal_named(text); };
        readers["stop"] = [&](Text text) { it.stop = text; };
        return readers;
    }

    void close() {
        check_component(campaign_.components);
        ComponentSettings& it = campaign_.settings.back();
        if (it.scaling.empty())
            refuse(
                R"(it needs its time for one unit of progress at some sizes, as in scaling = {{ 8 = "90s", 32 = "30s" }})");
        if (it.sizes.empty()) std::ranges::copy(std::views::keys(it.scaling), std::back_inserter(it.sizes));
        std::ranges::sort(it.sizes);
        const bool is_parallel = it.sizes.back() > 1;
        if (is_parallel && start_ == StartMethod::plain)
            refuse("a plain component is one process, so its only size is 1");
        campaign_.components.back().start =
            start_.value_or(is_parallel ? StartMethod::mpi : StartMethod::plain);
        it.signal = signal_.value_or(it.stop.empty() ? "USR1" : "");
        if (!it.progress.empty()) it.restart.push_back(it.progress);
        std::ranges::sort(it.restart);
        it.restart.erase(std::ranges::unique(it.restart).begin(), it.restart.end());
    }

private:
    Campaign& campaign_;
    std::optional<StartMethod> start_;
    std::optional<std::string> signal_;
};

void check_queue(std::span<const SchedulerQueue> queues) {
    if (queues.size() > max_queues) refuse("the limit is {} sites", max_queues);
    if (queues.back().processors == 0)
        refuse("say how many processors to ask for there, as in processors = 32");
}

std::optional<std::string> first_problem(const Campaign& it) {
    if (it.goal <= it.from)
        return "it needs a goal beyond its start: the progress at which it ends, as in goal = 36500";
    if (it.queues.empty()) return "it has no queue: each is a table such as [site.north]";
    if (std::ranges::all_of(it.settings, &std::string::empty, &ComponentSettings::progress))
        return R"(no component says in which file it tells its progress, as in progress = "day.txt")";
    if (std::ranges::all_of(
            it.settings, [](const ComponentSettings& one) { return one.signal.empty() && one.stop.empty(); }))
        return "no component can be asked to stop: give one a signal or a stop command";
    for (const Component& component : it.components) {
        const auto is_named = [&](const SchedulerQueue& queue) {
            return names_site(component.site, queue.site);
        };
        if (!component.site.empty() && std::ranges::none_of(it.queues, is_named))
            return fmt::format("component {} is to run at {}, which has no [site.NAME] table",
                               quote(component.name), quote(component.site));
    }
    if (it.save_every && *it.save_every < it.change)
        return fmt::format("save_every is {}, and must be at least the {} of 'change'",
                           format_duration(*it.save_every), format_duration(it.change));
    return std::nullopt;
}

}  // namespace

std::optional<double> leading_number(std::string_view text) {
    const std::string converted = to_utf8(text);
    text = trim(converted);
    double number = 0;
    const auto read = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
    return read.ec == std::errc{} && std::isfinite(number) && number >= 0 && number < 1e15
               ? std::optional{number}
               : std::nullopt;
}

Campaign read_campaign(std::string_view content, const fs::path& file) {
    Campaign it;
    ComponentReader reader{it};
    const auto open_connection = [&](Text name) -> TomlReaders {
        Connection& connection = it.connections.emplace_back(Connection{name});
        return {{"between[]", [&](Text text) { connection.between.push_back(text); }},
                {"cost", [&](Text text) { connection.cost = parse_duration(text); }}};
    };
    const auto open_queue = [&](Text name) -> TomlReaders {
        SchedulerQueue& queue = it.queues.emplace_back(SchedulerQueue{name});
        return {{"processors", [&](Text text) { queue.processors = parse_count(text, 1, limits::nodes); }},
                {"directory", [&](Text text) { queue.directory = text; }}};
    };
    read_toml(content, file,
              {{"name", [&](Text text) { it.name = printable(text); }},
               {"project", [&](Text text) { it.project = text; }},
               {"unit", [&](Text text) { it.unit = printable(text.substr(0, 60)); }},
               {"from", [&](Text text) { it.from = amount_of(text); }},
               {"goal", [&](Text text) { it.goal = amount_of(text); }},
               {"grace", [&](Text text) { it.grace = positive_duration(text); }},
               {"change", [&](Text text) { it.change = positive_duration(text); }},
               {"patience", [&](Text text) { it.patience = positive_duration(text); }},
               {"save_every", [&](Text text) { it.save_every = positive_duration(text); }},
               {"keep", [&](Text text) { it.keep = parse_count(text, 2, 1'000'000); }},
               {"tries", [&](Text text) { it.tries = parse_count(text, 1, limits::retries); }}},
              {{"component", [&](Text name) { return reader.open(name); }, [&] { reader.close(); }},
               {"connection", open_connection, [] {}},
               {"site", open_queue, [&] { check_queue(it.queues); }}});
    check_connections(file, it.components, it.connections);
    if (const auto problem = first_problem(it)) refuse("{}: {}", printable(file.native()), *problem);
    return it;
}

}  // namespace htcgrid::workflow::campaign
