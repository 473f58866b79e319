#include "workflow/batch/script.hpp"

#include <algorithm>
#include <array>

#include "libhtcgrid/base/text.hpp"
#include "workflow/batch/directives.hpp"
#include "workflow/batch/slurm.hpp"

namespace htcgrid::workflow {
namespace {

struct DirectiveMark {
    std::string_view text;  ///< It is in lower case.
    std::string_view scheduler;
    Dialect dialect = Dialect::none;  ///< It is `none` for a scheduler whose directives are not read.
};

constexpr auto directive_marks = std::to_array<DirectiveMark>({
    {"#sbatch", "Slurm", Dialect::slurm},
    {"#pbs", "PBS", Dialect::pbs},
    {"#$", "Grid Engine", Dialect::grid_engine},
    {"#bsub", "LSF"},
    {"#cobalt", "Cobalt"},
    {"#flux:", "Flux"},
    {"# flux:", "Flux"},
    {"#hq", "HyperQueue"},
    {"#msub", "Moab"},
    {"#oar", "OAR"},
    {"#pjm", "PJM"},
});

/// A line that begins with a scheduler's mark.
struct MarkedLine {
    const DirectiveMark* mark = nullptr;
    std::string_view line;
    SourceLocation location;
    bool follows_command = false;

    [[nodiscard]] std::string_view rest() const { return trim(trim(line).substr(mark->text.size())); }
};

const DirectiveMark* mark_of(std::string_view line) {
    static constexpr DirectiveMark load_leveler{"#", "LoadLeveler"};
    if (!line.starts_with('#')) return nullptr;
    if (lower_case(replace_all(line, " ", "")) == "#@queue") return &load_leveler;
    for (const DirectiveMark& mark : directive_marks) {
        if (lower_case(line.substr(0, mark.text.size())) != mark.text) continue;
        // sbatch takes any text after its mark for options, and the others may begin a mere comment.
        if (line.starts_with("#SBATCH") || trim(line.substr(mark.text.size())).starts_with('-')) return &mark;
    }
    return nullptr;
}

std::vector<MarkedLine> marked_lines(std::string_view text, const std::string& file) {
    std::vector<MarkedLine> lines;
    bool has_commands = false;
    for (int number = 0; const std::string_view line : split(text, '\n')) {
        ++number;
        const std::string_view trimmed = trim(line);
        has_commands = has_commands || (!trimmed.empty() && !trimmed.starts_with('#'));
        if (const DirectiveMark* const mark = mark_of(trimmed))
            lines.push_back({mark, line, {file, number}, has_commands});
    }
    return lines;
}

/// Drops the lines that their own scheduler would take for comments. Only Grid Engine reads the whole script.
std::vector<MarkedLine> directive_lines(std::string_view text, const std::string& file, Warnings& warnings) {
    std::vector<MarkedLine> lines = marked_lines(text, file);
    std::erase_if(lines, [&](const MarkedLine& one) {
        if (one.follows_command && one.mark->dialect != Dialect::grid_engine) {
            warnings.add(one.location,
                         "a directive after the first command has no effect, as under the scheduler itself");
            return true;
        }
        if (one.line.starts_with('#')) return false;
        warnings.add(one.location,
                     "a directive that is indented has no effect, as under the scheduler itself");
        return true;
    });
    return lines;
}

std::vector<DirectiveLine> lines_of_dialect(std::span<const MarkedLine> lines, Dialect dialect,
                                            Warnings& warnings) {
    std::vector<DirectiveLine> own;
    for (const MarkedLine& one : lines) {
        if (one.mark->dialect != dialect) {
            warnings.add(one.location, "the directives of a second scheduler have no effect");
            continue;
        }
        own.push_back({with_location(one.location, [&] { return directive_words(one.rest(), dialect); }),
                       one.location});
    }
    return own;
}

std::vector<std::string> interpreter_of(std::string_view text) {
    std::string_view line = split(trim(text), '\n').front();
    if (!line.starts_with("#!")) return {"/bin/bash"};
    line.remove_prefix(2);
    std::vector<std::string> words{std::string{take_word(line)}};
    if (!line.empty()) words.emplace_back(line);
    return words;
}

}  // namespace

bool BatchScript::mentions(std::string_view word) const {
    const auto is_in_word = [&](std::size_t at) {
        return at < text.size() && is_alphanumeric(text.substr(at, 1), "_");
    };
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
        const std::size_t line_start = text.rfind('\n', at) + 1;
        const bool is_comment = text[text.find_first_not_of(" \t", line_start)] == '#';
        if (!is_comment && !is_in_word(at - 1) && !is_in_word(at + word.size())) return true;
    }
    return false;
}

bool BatchScript::starts_ranks() const {
    return mentions("srun") || mentions("mpirun") || mentions("mpiexec");
}

bool has_directives(std::string_view text) {
    return std::ranges::any_of(marked_lines(text, ""),
                               [](const MarkedLine& one) { return one.line.starts_with('#'); });
}

BatchScript plain_script(std::string text, const std::string& name) {
    BatchScript script{.text = std::move(text)};
    script.interpreter = interpreter_of(script.text);
    script.job.name = job_name(fs::path{name}.filename().native().substr(0, 60));
    return script;
}

std::vector<Option> sbatch_directives(std::string_view text, const std::string& file, bool ignores_others,
                                      Warnings& warnings) {
    std::vector<MarkedLine> lines = directive_lines(text, file, warnings);
    std::erase_if(lines, [&](const MarkedLine& one) {
        if (one.mark->dialect != Dialect::slurm) return ignores_others;
        if (one.line.starts_with("#SBATCH")) return false;
        warnings.add(one.location, "#SBATCH must be in capitals, so this line has no effect");
        return true;
    });
    const auto is_slurm = [](const MarkedLine& one) { return one.mark->dialect == Dialect::slurm; };
    if (!lines.empty() && std::ranges::none_of(lines, is_slurm)) {
        refuse_at(lines.front().location, "this is a directive for {}", lines.front().mark->scheduler,
                  Remedy{"use 'htcgrid submit --file', or --ignore-pbs"});
    }
    return sbatch_options_in(lines_of_dialect(lines, Dialect::slurm, warnings));
}

BatchScript read_batch_script(std::string_view text, const std::string& file,
                              const Environment& submitter_variables, Warnings& warnings) {
    BatchScript script = plain_script(std::string{text}, file);
    const std::vector<MarkedLine> lines = directive_lines(text, file, warnings);
    const auto first =
        std::ranges::find_if(lines, [](const MarkedLine& one) { return one.mark->dialect != Dialect::none; });
    if (first != lines.end()) {
        script.dialect = first->mark->dialect;
    } else if (!lines.empty()) {
        refuse_at(lines.front().location, "the directives of {} cannot be honoured",
                  lines.front().mark->scheduler,
                  Remedy{"remove them, and give the equivalent options on the command line"});
    } else if (script.mentions("srun")) {
        script.dialect = Dialect::slurm;
    }
    const std::vector<DirectiveLine> directives = lines_of_dialect(lines, script.dialect, warnings);
    if (script.dialect == Dialect::pbs) read_pbs(directives, script, warnings);
    if (script.dialect == Dialect::grid_engine) read_grid_engine(directives, script, warnings);
    if (script.dialect != Dialect::slurm) return script;
    const ParsedOptions options =
        merge_sbatch_options(sbatch_options_in(directives), submitter_variables, {});
    if (const Option* const test = options.find("test-only"))
        with_option(*test, [] { refuse_option("use --dry-run"); });
    read_slurm(options, script, warnings);
    return script;
}

}  // namespace htcgrid::workflow
