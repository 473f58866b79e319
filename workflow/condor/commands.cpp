#include "workflow/condor/commands.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "libhtcgrid/model/container.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/condor/arithmetic.hpp"
#include "workflow/condor/job_environment.hpp"
#include "workflow/condor/placeholders.hpp"
#include "workflow/condor/tasks.hpp"
#include "workflow/condor/unsupported.hpp"

namespace htcgrid::workflow {
namespace {

using Aliases = std::initializer_list<std::string_view>;

/// These commands are ignored without a warning, since they change nothing that a user would miss.
constexpr auto ignored_commands = std::to_array<std::string_view>(
    {"stream_output", "stream_error", "stream_input", "copy_to_spool", "notify_user", "log_xml"});

std::string without_quotes(const std::string& text) {
    return text.size() > 1 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2)
                                                                           : text;
}

/// Splits arguments in HTCondor's new syntax if they are in double quotes, and otherwise in the old one.
std::vector<std::string> arguments_in(const std::string& text) {
    if (text.starts_with('"')) return condor::split_quoted(text);
    if (replace_all(text, "\\\"", "").find('"') != std::string::npos)
        refuse("the double quotes in {} would not group words", quote(text),
               Remedy{"put all the arguments in double quotes, and group words with single ones"});
    return condor::split_at_any(replace_all(text, "\\\"", "\""), condor::blanks);
}

/// Returns the name as a submit file writes it.
std::string shown_name(std::string_view name) {
    return name.starts_with("my.") ? fmt::format("+{}", name.substr(3)) : std::string{name};
}

/// Returns N if the text is N or compares ExitCode with N.
std::optional<int> exit_code_in(const std::string& text) {
    std::string rest = replace_all(lower_case(text), " ", "");
    if (rest.starts_with('(') && rest.ends_with(')')) rest = rest.substr(1, rest.size() - 2);
    for (const std::string_view comparison : {"exitcode==", "exitcode=?="}) {
        if (rest.starts_with(comparison)) rest.erase(0, comparison.size());
    }
    return to_integer<int>(rest);
}

class ProcReader {
public:
    ProcReader(Macros& macros, const fs::path& directory, Warnings& warnings)
        : macros_{macros}, directory_{directory}, warnings_{warnings} {}

    wire::Proc read(const wire::ResourceRequest& defaults) {
        try {
            *proc_.mutable_resources() = defaults;
            read_directory();
            check_supported();
            read_universe();
            read_transfers();
            read_program();
            read_resources();
            read_retries();
            read_environment();
            check_output_directory();
            return std::move(proc_);
        } catch (const Error& error) {
            if (location_ == nullptr) throw;
            throw LocatedError{*location_, error};
        }
    }

private:
    /// Returns the value of the first of these names that is defined, or nothing if that is empty. Later
    /// errors are attributed to its line.
    std::optional<std::string> value(Aliases names) {
        for (const std::string_view name : names) {
            const Macros::Definition* const definition = macros_.find(name);
            if (definition == nullptr) continue;
            location_ = definition->location;
            name_ = shown_name(name);
            std::string text{trim(macros_.expand(definition->value))};
            for (const std::string& warning : macros_.take_warnings()) warn(warning);
            if (text.find(scratch_mark) != std::string::npos &&
                !(name.starts_with("env") && proc_.has_job_variables() && proc_.site().empty()))
                refuse(
                    "$$(CondorScratchDir) works only in the environment of a vanilla or local job that "
                    "names no site");
            return text.empty() ? std::nullopt : std::optional{std::move(text)};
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

    /// An expression that needs ClassAds is refused, unless the command only guides the scheduling.
    std::optional<std::int64_t> number(Aliases names, std::int64_t least, std::int64_t most,
                                       bool is_only_a_hint = false) {
        const auto text = value(names);
        if (!text || lower_case(*text) == "undefined") return std::nullopt;
        const auto result = calculate(*text);
        if (!result && !is_only_a_hint)
            refuse("{} must be a number or a sum of numbers, and not {}", name_, quote(*text));
        if (!result) warn("is not a number that can be worked out here, and is left out");
        if (!result) return std::nullopt;
        if (*result < static_cast<double>(least) || *result > static_cast<double>(most))
            refuse("{} must be from {} to {}, and not {}", name_, least, with_commas(most), quote(*text));
        return std::llround(std::ceil(*result));
    }

    void read_directory() {
        macros_.set_directory(directory_);
        const auto initial = value({"initialdir", "iwd", "initial_dir", "job_iwd"});
        proc_.mutable_program()->set_directory(initial ? directory_ / *initial : directory_);
        macros_.set_directory(proc_.program().directory());
    }

    void check_supported() {
        // They are sorted so that the same one is named each time.
        std::map<std::string_view, UnsupportedCommand> found;
        for (const auto& entry : macros_.definitions()) {
            if (const auto command = find_unsupported(entry.first)) found[entry.first] = *command;
        }
        for (const auto& [name, command] : found) {
            const auto text = value({name});
            if (text && !(command.is_switch && calculate(*text) == 0))
                refuse("{} cannot be honoured: {}", name_, command.remedy);
        }
        if (lower_case(value({"notification"}).value_or("never")) != "never") warn("has no effect here");
    }

    /// Recent versions of HTCondor have this command, but many older files have a macro of the same name.
    void check_output_directory() {
        if (!macros_.is_used("output_directory") && value({"output_directory"}))
            refuse("output_directory cannot be honoured", Remedy{"use transfer_output_remaps"});
    }

    void read_container() {
        std::string image =
            without_quotes(value({"container_image", "containerimage", "my.singularityimage"}).value_or(""));
        if (image.starts_with("file://")) image.erase(0, image.find('/') + 2);
        if (!image.empty() && !is_url(image))
            image = (fs::path{proc_.program().directory()} / image).lexically_normal();
        if (image.empty()) image = without_quotes(value({"docker_image", "dockerimage"}).value_or(""));
        if (image.empty()) return;
        if (is_url(image) && !is_listed(image.substr(0, image.find(':')), "docker oras library"))
            refuse("the image {} cannot be fetched here", quote(image),
                   Remedy{"download it, and name the file"});
        check_container({image});
        proc_.set_container_image(image);
        static_cast<void>(flag({"transfer_container"}, true));
    }

    void read_universe() {
        read_container();
        universe_ = lower_case(value({"universe", "jobuniverse"}).value_or("vanilla"));
        if (universe_ == "container" || universe_ == "docker") {
            if (proc_.container_image().empty()) refuse("the universe {0} needs {0}_image", universe_);
            universe_ = "vanilla";
        }
        if (universe_ != "vanilla" && universe_ != "local" && universe_ != "scheduler" && universe_ != "grid")
            refuse(
                "the universe {} cannot be honoured: only vanilla, container, docker, local, scheduler and "
                "grid can",
                quote(universe_));
        // HTCondor runs the jobs of these two beside its scheduler, and never in a container.
        if (universe_ == "local" || universe_ == "scheduler") proc_.clear_container_image();
        if (value({"grid_resource"}).value_or("htcgrid").find("htcgrid") == std::string::npos)
            warn("has no effect here");
        const auto site = value({"htcgrid_site"});
        if (universe_ != "local" && universe_ != "scheduler")
            proc_.set_site(without_quotes(site.value_or("")));
        proc_.set_has_job_variables(universe_ == "vanilla" || universe_ == "local");
    }

    void read_transfers() {
        for (const std::string& name :
             comma_list(without_quotes(value({"transfer_input_files", "transferinputfiles"}).value_or("")))) {
            if (is_url(name) && !scheme_of(name))
                refuse("{} is not a file, http, https or gsiftp URL", quote(name));
            proc_.add_inputs(name);
        }
        const auto outputs = value({"transfer_output_files", "transferoutputfiles"});
        proc_.set_lists_outputs(outputs.has_value());
        for (const std::string& name : condor::output_names(without_quotes(outputs.value_or(""))))
            proc_.add_outputs(name);
        proc_.set_remaps(
            without_quotes(value({"transfer_output_remaps", "transferoutputremaps"}).value_or("")));
        static_cast<void>(condor::Remaps{proc_.remaps()});
        proc_.set_keeps_paths(flag({"preserve_relative_paths", "preserverelativepaths"}, false));
        const std::string when =
            lower_case(value({"when_to_transfer_output", "whentotransferoutput"}).value_or("on_exit"));
        if (when != "on_exit" && when != "on_exit_or_evict" && when != "on_success")
            refuse("{} must be ON_EXIT, ON_EXIT_OR_EVICT or ON_SUCCESS, and not {}", name_, quote(when));
        proc_.set_only_on_success(when == "on_success");
        proc_.set_transfers((needs_transfer() || !proc_.site().empty()) && universe_ != "local" &&
                            universe_ != "scheduler");
        for (const Aliases& names :
             {Aliases{"transfer_input", "transferin"}, Aliases{"transfer_output", "transferout"},
              Aliases{"transfer_error", "transfererr"}}) {
            if (!flag(names, true) && proc_.transfers())
                refuse("{} cannot be false if files are transferred", name_,
                       Remedy{"redirect the stream in a script"});
        }
    }

    /// A file that leaves the choice to HTCondor's configuration may have been written for either way.
    bool needs_transfer() {
        const auto should = value({"should_transfer_files", "shouldtransferfiles"});
        if (!should)
            return !proc_.inputs().empty() || proc_.lists_outputs() || !proc_.remaps().empty() ||
                   universe_ == "grid";
        const auto answer = calculate(*should);
        if (answer == 0 && proc_.site().empty() &&
            (!proc_.remaps().empty() || std::ranges::any_of(proc_.inputs(), is_url)))
            refuse("should_transfer_files cannot be NO, since remaps and URLs need a transfer");
        if (answer) return *answer != 0;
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
        const fs::path directory = program.directory();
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
        // In a container, an absolute path is by default that of a program in the image.
        const bool is_in_image =
            !proc_.container_image().empty() && value({"executable", "cmd"}).value_or("").starts_with('/');
        const bool is_transferred =
            flag({"transfer_executable", "transferexecutable", "my.remote_transferexecutable"}, !is_in_image);
        proc_.set_transfers_executable(is_transferred && proc_.transfers());
        location_ = nullptr;
        const auto executable = value({"executable", "cmd"});
        if (!executable) refuse("the job has no executable");
        if (!is_transferred && !proc_.container_image().empty()) {
            program.add_arguments(*executable);
        } else {
            program.add_arguments((is_transferred ? directory_ : fs::path{"."}) / *executable);
        }
        proc_.set_has_program_in_image(!is_transferred && !proc_.container_image().empty());
        for (const std::string& word : arguments_in(value({"arguments2", "arguments", "args"}).value_or("")))
            program.add_arguments(word);
    }

    std::optional<std::string> proxy_path() {
        std::optional<std::string> path = value({"x509userproxy"});
        if (!path && flag({"use_x509userproxy"}, false)) {
            const auto usual = macros_.environment().find("X509_USER_PROXY");
            path = usual == macros_.environment().end() ? fmt::format("/tmp/x509up_u{}", ::getuid())
                                                        : usual->second;
        }
        if (!path) return std::nullopt;
        if (!proc_.site().empty())
            refuse("{} cannot be honoured: a proxy is not sent to another site", name_);
        return fs::path{proc_.program().directory()} / *path;
    }

    void read_environment() {
        wire::Program& program = *proc_.mutable_program();
        const std::string inherited = lower_case(value({"getenv", "get_env"}).value_or("false"));
        if (inherited == "yes")
            refuse("HTCondor takes 'yes' as the name of a variable", Remedy{"write true"});
        const auto is_all = calculate(inherited);
        program.set_inherits_environment(is_all.value_or(0) != 0);
        Environment variables = is_all ? Environment{} : select_variables(inherited, macros_.environment());
        if (const auto proxy = proxy_path()) variables["X509_USER_PROXY"] = *proxy;
        for (const auto& [name, text] :
             parse_environment(value({"environment2", "environment", "env"}).value_or(""))) {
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
        const Aliases names{"my.requestmemory", "request_memory", "requestmemory"};
        const std::string text = lower_case(value(names).value_or(""));
        const std::size_t unit = text.find_first_not_of("0123456789. ");
        if (unit > 0 && unit < text.size() && text.find_first_not_of("kmgtib", unit) == std::string::npos) {
            proc_.mutable_resources()->set_memory(parse_size(replace_all(text, " ", "")));
        } else if (const auto megabytes = number(names, 0, limits::node_memory / mebibyte, true)) {
            proc_.mutable_resources()->set_memory(*megabytes * mebibyte);
        }
    }

    void read_resources() {
        wire::ResourceRequest& resources = *proc_.mutable_resources();
        if (const auto cpus = number({"my.requestcpus", "request_cpus", "requestcpus"}, 1, limits::slots))
            resources.set_cpus(static_cast<int>(*cpus));
        if (const auto devices =
                number({"my.requestgpus", "request_gpus", "requestgpus"}, 0, limits::slots)) {
            Resources needs = resources_of(resources, {});
            needs.gpus = static_cast<double>(*devices);
            resources = request_of(needs);
        }
        read_memory();
        std::set<std::int64_t> time_limits;
        for (const std::string_view name :
             {"allowed_execute_duration", "allowedexecuteduration", "my.allowedexecuteduration",
              "allowed_job_duration", "allowedjobduration", "my.allowedjobduration", "batch_runtime",
              "batchruntime", "my.maxruntime"}) {
            if (const auto seconds = number({name}, 1, std::chrono::seconds{limits::time}.count()))
                time_limits.insert(*seconds);
        }
        if (!time_limits.empty()) resources.set_time_limit_ms(*time_limits.begin() * 1000);
        proc_.set_priority(static_cast<int>(
            number({"priority", "jobprio", "prio"}, -limits::priority, limits::priority, true).value_or(0)));
    }

    void read_retries() {
        if (const auto until = value({"retry_until"})) {
            const auto code = exit_code_in(*until);
            if (!code) refuse("retry_until must be an exit status here, and not {}", quote(*until));
            proc_.set_retry_until(*code);
        }
        // Either of these commands makes HTCondor repeat a job, twice unless max_retries says otherwise.
        const bool is_repeated =
            proc_.has_retry_until() || value({"success_exit_code", "jobsuccessexitcode"});
        const auto retries = number({"max_retries", "jobmaxretries"}, 0, limits::retries);
        proc_.set_max_retries(static_cast<int>(retries.value_or(is_repeated ? 2 : 0)));
        const auto removal = value({"on_exit_remove", "onexitremove"});
        if (!removal) return;
        if (calculate(*removal).value_or(0) == 0)
            refuse("on_exit_remove cannot be honoured", Remedy{"use max_retries and retry_until"});
        proc_.set_max_retries(0);  // The job leaves HTCondor's queue after its first run.
    }

    Macros& macros_;
    const fs::path& directory_;
    Warnings& warnings_;
    wire::Proc proc_;
    std::string universe_;
    const SourceLocation* location_ = nullptr;
    std::string name_;
};

}  // namespace

wire::Proc read_proc(Macros& macros, const fs::path& directory, const wire::ResourceRequest& defaults,
                     Warnings& warnings) {
    return ProcReader{macros, directory, warnings}.read(defaults);
}

void warn_of_unused(const Macros& macros, Warnings& warnings) {
    for (const auto& [name, definition] : macros.definitions()) {
        if (definition.is_used || definition.location == nullptr ||
            std::ranges::count(ignored_commands, name) > 0)
            continue;
        warnings.add(*definition.location, fmt::format("{} has no effect here", shown_name(name)));
    }
}

std::vector<fs::path> missing_files(const wire::Proc& proc) {
    const wire::Program& program = proc.program();
    const fs::path directory = program.directory();
    std::vector<fs::path> files{directory};
    const bool is_here = (proc.site().empty() || proc.transfers_executable()) && !proc.has_program_in_image();
    if (is_here && program.arguments(0).starts_with('/')) files.emplace_back(program.arguments(0));
    if (!program.stdin_path().empty()) files.emplace_back(program.stdin_path());
    for (const std::string& name : proc.inputs()) {
        if (proc.transfers() && !is_url(name)) files.push_back(directory / name);
    }
    std::erase_if(files, [](const fs::path& file) { return ::access(file.c_str(), F_OK) == 0; });
    return files;
}

}  // namespace htcgrid::workflow
