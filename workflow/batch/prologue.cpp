#include "workflow/batch/prologue.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "workflow/batch/slurm_names.hpp"
#include "workflow/batch/variables.hpp"

namespace htcgrid::workflow {
namespace {

/// Pairs of a placeholder and the shell word that replaces it.
using Placeholders = std::vector<std::pair<std::string, std::string>>;

constexpr const char* user_word = R"("$USER")";

/// Quotes the pattern for the shell, and replaces each placeholder by the word of its first match.
std::string fill_pattern(std::string_view pattern, const Placeholders& placeholders) {
    std::string word;
    std::string text;
    while (!pattern.empty()) {
        const auto placeholder = std::ranges::find_if(
            placeholders, [&](const auto& one) { return pattern.starts_with(one.first); });
        if (placeholder == placeholders.end()) text += pattern.front();
        if (placeholder != placeholders.end())
            word += (text.empty() ? "" : shell_quote(std::exchange(text, {}))) + placeholder->second;
        pattern.remove_prefix(placeholder == placeholders.end() ? 1 : placeholder->first.size());
    }
    return word + (text.empty() ? "" : shell_quote(text));
}

bool is_login_shell(std::span<const std::string> interpreter) {
    if (interpreter.size() != 2 || !is_listed(split(interpreter.front(), '/').back(), "bash dash ksh sh zsh"))
        return false;
    const std::string& option = interpreter.back();
    const bool is_letters = option.starts_with('-') && is_alphanumeric(option.substr(1), "");
    return option == "--login" || (is_letters && option.find('l') != std::string::npos);
}

class Prologue {
public:
    Prologue(const BatchScript& script, const std::string& submit_directory)
        : script_{script},
          job_{script.job},
          is_array_{!job_.array.empty()},
          name_{shell_quote(job_.name)},
          submit_directory_{submit_directory.starts_with('/') ? shell_quote(submit_directory) : R"("$PWD")"} {
    }

    [[nodiscard]] std::string text() const {
        std::string text = script_code();
        text += R"sh(read -r htcgrid_host </proc/sys/kernel/hostname
htcgrid_host=${SLURMD_NODENAME:-${htcgrid_host%%.*}}
htcgrid_hosts=("$htcgrid_host")
)sh";
        if (script_.loads_login_environment) text += login_code();
        text +=
            has_own_tmpdir() ? "export TMPDIR=$HTCGRID_PRIVATE_DIR/tmp\n" : "export TMPDIR=${TMPDIR:-/tmp}\n";
        text += variables_code(script_, submit_directory_);
        if (!script_.umask.empty()) text += fmt::format("umask {}\n", script_.umask);
        return text + path_code() + streams_code() + start_code();
    }

private:
    /// The directory is only on the first node. Slurm also passes on a TMPDIR that the user gives.
    [[nodiscard]] bool has_own_tmpdir() const {
        if (script_.dialect == Dialect::none || script_.layout.nodes > 1) return false;
        return script_.dialect != Dialect::slurm || !given_variables(job_).contains("TMPDIR");
    }

    /// The store recognises a script's command by this beginning (libhtcgrid/store/keys.cpp).
    [[nodiscard]] std::string script_code() const {
        std::string text = "htcgrid_script=$HTCGRID_PRIVATE_DIR/script\n";
        if (script_source(script_) == ScriptSource::command) {
            text += fmt::format("printf %s {} >\"$htcgrid_script\" || exit\n", shell_quote(script_.text));
        } else {
            text += "cat >\"$htcgrid_script\" && exec </dev/null || exit\n";
        }
        // A script may run itself. The others are spared the process that this takes.
        if (script_.text.find("$0") != std::string::npos || script_.mentions("BASH_SOURCE"))
            text += "chmod u+x \"$htcgrid_script\"\n";
        return text;
    }

    /// Takes the variables and functions of a login shell. The variables that the job was given win over
    /// them.
    [[nodiscard]] std::string login_code() const {
        std::string names;
        for (const auto& variable : job_.environment) names += " " + shell_quote(variable.first);
        return fmt::format(R"sh(htcgrid_given=$(declare -p -- HTCGRID_PRIVATE_DIR{} 2>/dev/null)
eval "$(/bin/bash -lc 'unset PWD OLDPWD SHLVL; export -p >&3; export -pf >&3' 3>&1 </dev/null &>/dev/null)" 2>/dev/null
eval "$htcgrid_given" 2>/dev/null
)sh",
                           names);
    }

    /// A login profile may set the PATH anew. The script's copy then puts htcgrid's Slurm commands first
    /// again, within its existing lines, so that their numbers stay the same.
    [[nodiscard]] std::string path_code() const {
        if (!job_.environment.contains(slurm_commands_variable)) return "";
        const std::string restore = fmt::format("PATH=${}:$PATH", slurm_commands_variable);
        std::string edits;
        if (script_.text.find("/etc/profile") != std::string::npos)
            edits += fmt::format(R"( -e 's#^\s*(source|\.)\s+/etc/profile\s*$#&; {}#')", restore);
        if (is_login_shell(script_.interpreter))
            edits += fmt::format(R"( -e '0,/^\s*[^#[:space:]]/s//{}; &/')", restore);
        return edits.empty() ? "" : fmt::format("sed -E -i{} \"$htcgrid_script\" || exit\n", edits);
    }

    [[nodiscard]] std::string streams_code() const {
        const JoinedStreams joined = script_.joined;
        const bool has_out = !script_.stdout_pattern.empty() && job_.stdout_path.empty();
        const bool has_err = !script_.stderr_pattern.empty() && job_.stderr_path.empty();
        const bool is_same_file = has_out && has_err && script_.stderr_pattern == script_.stdout_pattern;
        std::string text;
        if (!script_.stdin_pattern.empty())
            text += fmt::format("exec <{} || exit\n", path_word(script_.stdin_pattern));
        if (joined == JoinedStreams::in_stderr && job_.stdout_path.empty())
            return text + (has_err ? redirect(2, script_.stderr_pattern) : "") + "exec >&2\n";
        if (has_out) text += redirect(1, script_.stdout_pattern);
        if (job_.stderr_path.empty() && (joined == JoinedStreams::in_stdout || is_same_file))
            return text + "exec 2>&1\n";
        return has_err ? text + redirect(2, script_.stderr_pattern) : text;
    }

    [[nodiscard]] std::string start_code() const {
        std::string text = "exec";
        for (const std::string& word : script_.interpreter) text += " " + shell_quote(word);
        return text + R"( "$htcgrid_script" "$@")";
    }

    [[nodiscard]] std::string path_word(const std::string& pattern) const {
        if (script_.dialect == Dialect::slurm) return slurm_path_word(pattern);
        if (script_.dialect == Dialect::pbs) {
            return fill_pattern(pattern, {{"^array_index^", task_index_word},
                                          {"$PBS_ARRAYID", task_index_word},
                                          {"${PBS_ARRAYID}", task_index_word},
                                          {"$PBS_ARRAY_INDEX", task_index_word},
                                          {"${PBS_ARRAY_INDEX}", task_index_word},
                                          {"$PBS_JOBID", job_id_word},
                                          {"${PBS_JOBID}", job_id_word},
                                          {"$PBS_JOBNAME", name_},
                                          {"${PBS_JOBNAME}", name_}});
        }
        if (script_.dialect == Dialect::none) return shell_quote(pattern);
        return fill_pattern(pattern.starts_with("~/") ? "$HOME" + pattern.substr(1) : pattern,
                            {{"$JOB_ID", job_id_word},
                             {"$JOB_NAME", name_},
                             {"$TASK_ID", is_array_ ? task_index_word : "0"},
                             {"$HOME", R"("$HOME")"},
                             {"$USER", user_word},
                             {"$HOSTNAME", host_word}});
    }

    [[nodiscard]] std::string slurm_path_word(const std::string& pattern) const {
        const std::string id = slurm_id_word(job_);
        const std::map<char, std::string> numbers{
            {'A', job_id_word}, {'a', is_array_ ? task_index_word : no_array_index},
            {'j', id},          {'J', id},
            {'n', "0"},         {'t', "0"}};
        const std::map<char, std::string> texts{
            {'N', host_word}, {'s', "batch"}, {'u', user_word}, {'x', name_}};
        std::string word;
        for (const auto& [text, letter, width] : parse_slurm_pattern(pattern)) {
            if (letter == 0) {
                word += shell_quote(text);
            } else if (texts.contains(letter)) {
                word += texts.at(letter);
            } else {
                word += width == 0 ? numbers.at(letter)
                                   : fmt::format(R"sh("$(printf %0{}d {})")sh", width, numbers.at(letter));
            }
        }
        return word;
    }

    [[nodiscard]] std::string redirect(int stream, const std::string& pattern) const {
        const std::string path = path_word(pattern);
        std::string text = fmt::format("htcgrid_file={}\n", path);
        if (script_.dialect != Dialect::slurm) {
            const std::string usual = fmt::format("{}.{}{}{}", name_, stream == 1 ? 'o' : 'e', job_id_word,
                                                  is_array_ ? fmt::format(".{}", task_index_word) : "");
            text += R"(case $htcgrid_file in */) mkdir -p -- "$htcgrid_file"; esac)"
                    "\n";
            text += fmt::format("[ -d \"$htcgrid_file\" ] && htcgrid_file=$htcgrid_file/{}\n", usual);
        }
        text +=
            R"(case $htcgrid_file in ?*/*) [ -d "${htcgrid_file%/*}" ] || mkdir -p -- "${htcgrid_file%/*}"; esac)"
            "\n";
        if (script_.dialect == Dialect::grid_engine) {
            text += fmt::format(
                "case $htcgrid_file in /*) ;; *) htcgrid_file=$PWD/$htcgrid_file; esac\n"
                "export SGE_STD{}_PATH=$htcgrid_file\n",
                stream == 1 ? "OUT" : "ERR");
        }
        // Tasks that share a file must not empty it for one another.
        const bool is_shared =
            size_of(indices_of(job_)) > 1 && path.find("HTCGRID_TASK_INDEX") == std::string::npos;
        if (!script_.appends && !is_shared) text += ": >\"$htcgrid_file\" || exit\n";
        // The script may open the same file again, as /dev/stderr, and then neither writer may overwrite the
        // other.
        return text + fmt::format("exec {}>>\"$htcgrid_file\" || exit\n", stream);
    }

    const BatchScript& script_;
    const JobDescription& job_;
    bool is_array_;
    std::string name_;
    std::string submit_directory_;
};

}  // namespace

ScriptSource script_source(const BatchScript& script) {
    // Quoting can make a text four times as long, and it must still fit into one argument.
    const bool is_short = std::ssize(script.text) <= limits::argument_bytes / 8;
    // A key is compared with the jobs of earlier releases too, whose scripts were all uploaded.
    return is_short && script.job.key.empty() ? ScriptSource::command : ScriptSource::standard_input;
}

std::vector<std::string> batch_command(const BatchScript& script, const std::string& submit_directory) {
    // In an array, {} would become the index. Here it can stand only within single quotes.
    // The shell is bash, since dash would drop exported functions, such as `module`.
    return {"/bin/bash", "--norc", "-c", replace_all(Prologue{script, submit_directory}.text(), "{}", "{''}"),
            script.job.name};
}

}  // namespace htcgrid::workflow
