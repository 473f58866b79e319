#include "workflow/condor/commands.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/condor/arithmetic.hpp"
#include "workflow/condor/tasks.hpp"

namespace htcgrid::workflow {
namespace {

using Aliases = std::initializer_list<std::string_view>;

/// These commands cannot be honoured, and ignoring them would change what the job does. Each has a remedy.
constexpr auto unsupported_commands = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"container_image", "start the container from a script"},
    {"docker_image", "start the container from a script"},
    {"my.singularityimage", "start the container from a script"},
    {"my.precmd", "run that from a script"},
    {"my.postcmd", "run that from a script"},
    {"output_destination", "use transfer_output_remaps"},
    {"checkpoint_exit_code", "restart the program from a script"},
    {"success_exit_code", "let a script exit with 0 in its place"},
    {"noop_job", "mark the node NOOP"},
    {"hold", "use --hold"},
    {"deferral_time", "use --hold, and release the job at that time"},
    {"remote_initialdir", "use initialdir"},
});

/// These commands are ignored without a warning, since they change nothing that a user would miss.
constexpr auto ignored_commands = std::to_array<std::string_view>(
    {"stream_output", "stream_error", "stream_input", "copy_to_spool", "notify_user", "log_xml"});

std::string without_quotes(const std::string& text) {
    return text.size() > 1 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2)
                                                                           : text;
}

/// Splits text in HTCondor's new syntax if it is in double quotes, and otherwise in the old one.
std::vector<std::string> words_in(const std::string& text, std::string_view old_separators) {
    if (!text.starts_with('"')) return condor::split_at_any(replace_all(text, "\\\"", "\""), old_separators);
    const std::string inside = without_quotes(text);
    if (inside == text || replace_all(inside, "\"\"", "").find('"') != std::string::npos)
        refuse("{} starts with a double quote, so it must end with one, and have those within it doubled",
               quote(text));
    return condor::split_arguments(replace_all(inside, "\"\"", "\""));
}

class ProcReader {
public:
    ProcReader(Macros& macros, const fs::path& directory, Warnings& warnings)
        : macros_{macros}, directory_{directory}, warnings_{warnings} {}

    wire::Proc read(const wire::ResourceRequest& defaults) {
        try {
            *proc_.mutable_resources() = defaults;
            check_supported();
            read_universe();
            read_transfers();
            read_program();
            read_resources();
            read_environment();
            return std::move(proc_);
        } catch (const Error& error) {
            if (location_ == nullptr) throw;
            throw LocatedError{*location_, error};
        }
    }

private:
    /// Returns the command's value, or nothing if it is empty. Later errors are attributed to its line.
    std::optional<std::string> value(Aliases names) {
        for (const std::string_view name : names) {
            const Macros::Definition* const definition = macros_.find(name);
            if (definition == nullptr) continue;
            location_ = definition->location;
            name_ = name;
            std::string text{trim(macros_.expand(definition->value))};
            for (const std::string& unknown : macros_.take_undefined())
                warn(fmt::format("has $({}), which is not defined", unknown));
            if (!text.empty()) return text;
        }
        return std::nullopt;
    }

    void warn(std::string_view words) {
        if (location_ != nullptr) warnings_.add(*location_, fmt::format("{} {}", name_, words));
    }

    bool flag(Aliases names, bool otherwise) {
        const auto text = value(names);
        if (!text) return otherwise;
        const std::string word = lower_case(*text);
        if (word == "t" || word == "f") return word == "t";
        const auto number = calculate(word);
        if (!number) refuse("{} must be true or false, and not {}", name_, quote(*text));
        return *number != 0;
    }

    std::optional<std::int64_t> number(Aliases names, std::int64_t least, std::int64_t most) {
        const auto text = value(names);
        if (!text) return std::nullopt;
        const auto result = calculate(*text);
        if (!result) warn("is not a number that can be worked out here, and is left out");
        if (!result) return std::nullopt;
        if (*result < static_cast<double>(least) || *result > static_cast<double>(most))
            refuse("{} must be from {} to {}, and not {}", name_, least, with_commas(most), quote(*text));
        return std::llround(std::ceil(*result));
    }

    void check_supported() {
        for (const auto& [name, remedy] : unsupported_commands) {
            if (const auto text = value({name}); text && calculate(*text) != 0)
                refuse("{} cannot be honoured: {}", replace_all(name, "my.", "+"), remedy);
        }
        if (value({"cron_minute", "cron_hour", "cron_day_of_month", "cron_month", "cron_day_of_week"}))
            refuse("{} cannot be honoured: submit the job from cron", name_);
        if (lower_case(value({"notification"}).value_or("never")) != "never") warn("has no effect here");
    }

    void read_universe() {
        universe_ = lower_case(value({"universe"}).value_or("vanilla"));
        if (universe_ != "vanilla" && universe_ != "local" && universe_ != "scheduler" && universe_ != "grid")
            refuse("the universe {} cannot be honoured: only vanilla, local, scheduler and grid can",
                   quote(universe_));
        if (value({"grid_resource"}).value_or("htcgrid").find("htcgrid") == std::string::npos)
            warn("has no effect here");
        const auto site = value({"htcgrid_site"});
        if (universe_ != "local" && universe_ != "scheduler")
            proc_.set_site(without_quotes(site.value_or("")));
    }

    void read_transfers() {
        for (const std::string& name :
             comma_list(without_quotes(value({"transfer_input_files"}).value_or("")))) {
            if (is_url(name) && !scheme_of(name))
                refuse("{} is not a file, http, https or gsiftp URL", quote(name));
            proc_.add_inputs(name);
        }
        const auto outputs = value({"transfer_output_files"});
        proc_.set_lists_outputs(outputs.has_value());
        for (const std::string& name : condor::output_names(without_quotes(outputs.value_or(""))))
            proc_.add_outputs(name);
        proc_.set_remaps(without_quotes(value({"transfer_output_remaps"}).value_or("")));
        static_cast<void>(condor::Remaps{proc_.remaps()});
        proc_.set_keeps_paths(flag({"preserve_relative_paths"}, false));
        const std::string when = lower_case(value({"when_to_transfer_output"}).value_or(""));
        proc_.set_only_on_success(when == "on_success");
        proc_.set_transfers((needs_transfer() || !proc_.site().empty()) && universe_ != "local" &&
                            universe_ != "scheduler");
    }

    /// A file that leaves the choice to HTCondor's configuration may have been written for either way.
    bool needs_transfer() {
        const auto should = value({"should_transfer_files"});
        if (!should)
            return !proc_.inputs().empty() || proc_.lists_outputs() || !proc_.remaps().empty() ||
                   universe_ == "grid";
        if (const auto answer = calculate(*should)) return *answer != 0;
        if (lower_case(*should) != "if_needed")
            refuse("should_transfer_files must be YES, NO or IF_NEEDED, and not {}", quote(*should));
        const auto lies_elsewhere = [](const std::string& name) {
            return name.find('/') != std::string::npos;
        };
        return !proc_.remaps().empty() || std::ranges::any_of(proc_.inputs(), lies_elsewhere) ||
               std::ranges::any_of(proc_.outputs(), lies_elsewhere);
    }

    void read_program() {
        wire::Program& program = *proc_.mutable_program();
        const auto initial = value({"initialdir", "initial_dir"});
        const fs::path directory = initial ? directory_ / *initial : directory_;
        program.set_directory(directory);
        const auto path_of = [&](Aliases names) {
            const auto path = value(names);
            return path ? (directory / *path).native() : "";
        };
        program.set_stdin_path(path_of({"input", "stdin"}));
        program.set_stdout_path(path_of({"output", "stdout"}));
        program.set_stderr_path(path_of({"error", "stderr"}));
        if (const auto line = value({"shell"})) {
            for (const char* const word : {"/bin/sh", "-c", line->c_str()}) program.add_arguments(word);
            return;
        }
        const bool is_transferred = flag({"transfer_executable", "my.remote_transferexecutable"}, true);
        proc_.set_transfers_executable(is_transferred && proc_.transfers());
        location_ = nullptr;
        const auto executable = value({"executable"});
        if (!executable) refuse("the job has no executable");
        program.add_arguments((is_transferred ? directory_ : fs::path{"."}) / *executable);
        for (const std::string& word : words_in(value({"arguments", "args"}).value_or(""), condor::blanks))
            program.add_arguments(word);
    }

    void read_environment() {
        wire::Program& program = *proc_.mutable_program();
        Environment variables;
        const std::string inherited = value({"getenv"}).value_or("false");
        const auto is_all = calculate(inherited);
        program.set_inherits_environment(is_all.value_or(0) != 0);
        for (const std::string& pattern : condor::split_at_any(is_all ? "" : inherited, ",; \t")) {
            const bool excludes = pattern.starts_with('!');
            for (const auto& variable : macros_.environment()) {
                if (::fnmatch(pattern.substr(excludes ? 1 : 0).c_str(), variable.first.c_str(),
                              FNM_CASEFOLD) != 0)
                    continue;
                excludes ? static_cast<void>(variables.erase(variable.first))
                         : static_cast<void>(variables.insert(variable));
            }
        }
        std::vector<std::string> entries = words_in(value({"environment", "env"}).value_or(""), ";");
        for (std::string& entry : entries) entry.erase(0, entry.find_first_not_of(condor::blanks));
        for (const auto& [name, text] : condor::variables_in(entries)) {
            check_not_overridden(name, needs_devices(resources_of(proc_.resources(), {})));
            variables[name] = text;
        }
        for (const auto& [name, text] : variables) {
            wire::Variable& variable = *program.add_environment();
            variable.set_name(name);
            variable.set_value(text);
        }
    }

    void read_memory() {
        const Aliases names{"request_memory", "requestmemory"};
        const std::string text = lower_case(value(names).value_or(""));
        const std::size_t unit = text.find_first_not_of("0123456789. ");
        if (unit > 0 && unit < text.size() && text.find_first_not_of("kmgtib", unit) == std::string::npos) {
            proc_.mutable_resources()->set_memory(parse_size(replace_all(text, " ", "")));
        } else if (const auto megabytes = number(names, 0, limits::node_memory / mebibyte)) {
            proc_.mutable_resources()->set_memory(*megabytes * mebibyte);
        }
    }

    void read_resources() {
        wire::ResourceRequest& resources = *proc_.mutable_resources();
        if (const auto cpus = number({"request_cpus", "requestcpus"}, 1, limits::slots))
            resources.set_cpus(static_cast<int>(*cpus));
        if (const auto devices = number({"request_gpus", "requestgpus"}, 0, limits::slots)) {
            Resources needs = resources_of(resources, {});
            needs.gpus = static_cast<double>(*devices);
            resources = request_of(needs);
        }
        read_memory();
        const Aliases times{"allowed_execute_duration", "allowed_job_duration", "batch_runtime",
                            "my.maxruntime"};
        if (const auto seconds = number(times, 1, std::chrono::seconds{limits::time}.count()))
            resources.set_time_limit_ms(*seconds * 1000);
        proc_.set_priority(
            static_cast<int>(number({"priority"}, -limits::priority, limits::priority).value_or(0)));
        proc_.set_max_retries(static_cast<int>(number({"max_retries"}, 0, limits::retries).value_or(0)));
    }

    Macros& macros_;
    const fs::path& directory_;
    Warnings& warnings_;
    wire::Proc proc_;
    std::string universe_;
    const SourceLocation* location_ = nullptr;
    std::string_view name_;
};

}  // namespace

bool is_url(std::string_view name) {
    return name.find("://") != std::string_view::npos;
}

wire::Proc read_proc(Macros& macros, const fs::path& directory, const wire::ResourceRequest& defaults,
                     Warnings& warnings) {
    return ProcReader{macros, directory, warnings}.read(defaults);
}

void warn_of_unused(const Macros& macros, Warnings& warnings) {
    for (const auto& [name, definition] : macros.definitions()) {
        if (definition.is_used || definition.location == nullptr ||
            std::ranges::count(ignored_commands, name) > 0)
            continue;
        warnings.add(
            *definition.location,
            fmt::format("{} has no effect here", name.starts_with("my.") ? "+" + name.substr(3) : name));
    }
}

std::vector<fs::path> missing_files(const wire::Proc& proc) {
    const wire::Program& program = proc.program();
    const fs::path directory = program.directory();
    std::vector<fs::path> files{directory};
    const bool is_here = proc.site().empty() || proc.transfers_executable();
    if (is_here && program.arguments(0).starts_with('/')) files.emplace_back(program.arguments(0));
    if (!program.stdin_path().empty()) files.emplace_back(program.stdin_path());
    for (const std::string& name : proc.inputs()) {
        if (proc.transfers() && !is_url(name)) files.push_back(directory / name);
    }
    std::erase_if(files, [](const fs::path& file) { return ::access(file.c_str(), F_OK) == 0; });
    return files;
}

}  // namespace htcgrid::workflow
