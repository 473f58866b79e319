#include "workflow/condor/description.hpp"

#include <algorithm>
#include <ctime>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/arithmetic.hpp"
#include "workflow/condor/predefined_macros.hpp"
#include "workflow/condor/queue.hpp"

namespace htcgrid::workflow {
namespace {

using Kind = Statement::Kind;

std::optional<Statement> parse_assignment(std::string_view line, LineReader& reader) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) return std::nullopt;
    std::string_view name = trim(line.substr(0, equals));
    const bool is_block = name.ends_with('@');
    if (is_block) name = trim(name.substr(0, name.size() - 1));
    if (!is_macro_name(name.substr(name.starts_with('+') ? 1 : 0))) return std::nullopt;
    const std::string value{trim(line.substr(equals + 1))};
    return Statement{Kind::assign, std::string{name},
                     is_block ? std::string{trim(reader.block_until("@" + value))} : value};
}

/// Returns the lines of a list, each after a line feed. Comments are dropped, and continued lines are joined.
std::string list_lines(std::string_view block) {
    std::string text;
    while (!block.empty()) {
        const std::string_view line = block.substr(0, block.find('\n'));
        block.remove_prefix(std::min(line.size() + 1, block.size()));
        if (trim(line).starts_with('#')) continue;
        if (text.ends_with('\\')) {
            text.pop_back();
        } else {
            text += '\n';
        }
        text += trim(line);
    }
    return text;
}

Statement parse_statement(std::string_view line, LineReader& reader) {
    if (auto assignment = parse_assignment(line, reader)) return *assignment;
    std::string_view rest = line;
    const std::string word = lower_case(take_word(rest));
    if (word == "queue") {
        std::string text{rest};
        if (std::ranges::count(text, '(') > std::ranges::count(text, ')')) {
            text += list_lines(reader.block_until(")")) + "\n)";
        }
        return {.kind = Kind::queue, .text = text};
    }
    if (word == "else" && !rest.empty() && !rest.starts_with('#'))
        refuse("HTCondor ignores what follows else on its line", Remedy{"write elif for another condition"});
    static const std::map<std::string, Kind> conditions{
        {"if", Kind::if_then}, {"elif", Kind::else_if}, {"else", Kind::otherwise}, {"endif", Kind::end_if}};
    if (const auto kind = conditions.find(word); kind != conditions.end())
        return {.kind = kind->second, .text = std::string{rest}};
    static const std::map<std::string, Kind> with_colon{{"include", Kind::include},
                                                        {"includeifexist", Kind::include_if_exists},
                                                        {"error", Kind::error},
                                                        {"warning", Kind::warning}};
    const std::size_t colon = line.find(':');
    const auto kind = with_colon.find(replace_all(lower_case(trim(line.substr(0, colon))), " ", ""));
    if (colon == std::string_view::npos || kind == with_colon.end() || line.ends_with('|'))
        refuse("{} is neither NAME = VALUE, nor queue, if or 'include : FILE'", quote(line));
    return {.kind = kind->second, .text = std::string{trim(line.substr(colon + 1))}};
}

void check_nesting(const SubmitDescription& description) {
    struct OpenIf {
        const SourceLocation* location;
        bool has_else = false;
    };
    std::vector<OpenIf> open;
    for (const Statement& statement : description.statements) {
        if (statement.kind == Kind::if_then) open.push_back({&statement.location});
        if (statement.kind <= Kind::if_then) continue;
        if (open.empty()) refuse_at(statement.location, "there is no if before this");
        if (statement.kind == Kind::end_if) {
            open.pop_back();
        } else if (std::exchange(open.back().has_else, statement.kind == Kind::otherwise)) {
            refuse_at(statement.location, "only endif can follow an else");
        }
    }
    if (!open.empty()) refuse_at(*open.back().location, "this if has no endif");
}

/// HTCondor ends a continued line at a comment, and adds the comment's last character to it.
void check_comments(std::string_view text, SourceLocation location) {
    bool is_continued = false;
    for (const std::string_view untrimmed : split(text, '\n')) {
        const std::string_view line = trim(untrimmed);
        const bool is_comment = line.starts_with('#');
        if (is_continued && is_comment && !line.ends_with('\\'))
            refuse_at(location, "a comment within a continued line must end with a backslash too");
        if (!is_comment) is_continued = line.ends_with('\\');
        ++location.line;
    }
}

class Evaluation {
public:
    Evaluation(const SubmitDescription& description, const EvaluationContext& context,
               SubmitFileCache& submit_files, EvaluationRecord& record, Warnings& warnings,
               const std::function<bool(Macros&)>& visit)
        : context_{context},
          submit_files_{submit_files},
          record_{record},
          warnings_{warnings},
          visit_{visit},
          macros_{context.environment, context.directory} {
        predefine_macros(macros_, description.file, context.submit_time.value_or(std::time(nullptr)));
        for (const auto& [name, value] : context.prepended) {
            // The first values of these two are the job's id, and any later ones come from VARS.
            if ((name == "cluster" || name == "clusterid") && macros_.look_up(name) == nullptr) {
                macros_.predefine(name, value);
            } else {
                assign(name, value, nullptr);
            }
        }
    }

    void run(const SubmitDescription& description, int depth) {
        if (depth > limits::workflow_depth || std::ssize(record_.files) > limits::subjobs)
            refuse(
                "there are too many includes, past the limit of {} deep or {} in all: does a file include "
                "itself?",
                limits::workflow_depth, with_commas(limits::subjobs));
        record_.files.push_back(&description);
        std::vector<Branch> branches;
        for (const Statement& statement : description.statements) {
            if (is_stopped_) return;
            with_location(statement.location, [&] {
                if (statement.kind >= Kind::if_then) return update_branches(statement, branches);
                if (branches.empty() || branches.back() == Branch::taken) execute(statement, depth);
            });
        }
    }

    /// A description within a DAG needs no queue statement.
    void finish(const SubmitDescription& description) {
        if (has_queued_) return;
        if (!description.file.empty())
            refuse_at(description.location, "it has no queue statement", Remedy{"end it with one"});
        with_location(description.location, [&] { enqueue({.location = description.location}); });
    }

private:
    enum class Branch { taken, pending, skipped };

    bool is_true(std::string_view condition) {
        const std::string text{trim(macros_.expand(condition))};
        const bool is_negated = text.starts_with('!');
        const std::string simple = lower_case(trim(std::string_view{text}.substr(is_negated ? 1 : 0)));
        if (std::string_view name = simple; take_word(name) == "defined")
            return is_defined(name) != is_negated;
        if (simple.empty() || simple == "t" || simple == "f") return (simple == "t") != is_negated;
        const auto value = calculate(text);
        if (!value)
            refuse("the condition {} is neither 'defined NAME' nor made of numbers, true and false",
                   quote(text));
        return *value != 0;
    }

    /// A number or a truth value counts as defined, so that `if defined $(x)` holds where x is one.
    bool is_defined(std::string_view name) {
        if (name.empty()) return false;
        if (calculate(name) || name == "t" || name == "f") return true;
        if (!is_alphanumeric(name, "_./"))
            refuse("'defined' takes the name of a macro, and not {}", quote(name));
        const Macros::Definition* const definition = macros_.look_up(name);
        return definition != nullptr && !definition->value.empty();
    }

    void update_branches(const Statement& statement, std::vector<Branch>& branches) {
        if (statement.kind == Kind::end_if) return branches.pop_back();
        if (statement.kind == Kind::if_then)
            branches.push_back(branches.empty() || branches.back() == Branch::taken ? Branch::pending
                                                                                    : Branch::skipped);
        Branch& branch = branches.back();
        if (branch != Branch::pending) {
            branch = Branch::skipped;
        } else if (statement.kind == Kind::otherwise || is_true(statement.text)) {
            branch = Branch::taken;
        }
    }

    void execute(const Statement& statement, int depth) {
        if (statement.kind == Kind::assign)
            return assign(statement.name, statement.text, &statement.location);
        if (statement.kind == Kind::queue) return enqueue(statement);
        const std::string text = macros_.expand(statement.text);
        if (statement.kind == Kind::error) refuse("{}", printable(text));
        if (statement.kind == Kind::warning) return warnings_.add(statement.location, printable(text));
        const fs::path file = context_.directory / text;
        if (statement.kind == Kind::include || ::access(file.c_str(), F_OK) == 0)
            run(submit_files_.read(file), depth + 1);
    }

    void assign(const std::string& name, const std::string& value, const SourceLocation* location) {
        const std::string key = lower_case(name);
        if (key != "process" && key != "cluster") return macros_.define(name, value, location);
        // HTCondor sets these two for each job, whatever the file has assigned to them.
        const std::string text = lower_case(value);
        if (text != "$(" + key + ")" && text != (key == "process" ? "$(procid)" : "$(clusterid)"))
            refuse("{} is set for each job, so HTCondor would ignore this value", name,
                   Remedy{"use another name"});
    }

    /// With another executable HTCondor begins a new cluster, in which the processes count from 0 again.
    void check_executable() {
        const auto definition = macros_.definitions().find("executable");
        if (definition == macros_.definitions().end()) return;
        if (jobs_ > 0 && executable_ != definition->second.value) {
            for (const char* const name : {"process", "procid", "cluster", "clusterid"})
                macros_.forbid(name,
                               "a second executable begins a new cluster, so give it a file of its own");
        }
        executable_ = definition->second.value;
    }

    std::vector<Item> items_for(const QueueStatement& queue, const SourceLocation& location) {
        if (context_.is_preview && queue.has_external_items()) {
            record_.has_skipped_items = true;
            if (queue.source == QueueStatement::Source::file)
                record_.lists.emplace_back(context_.directory / queue.text, location);
            // The placeholder is 1, which is valid as a number, a name and a size.
            return {{0, {queue.variables.size(), "1"}}};
        }
        ItemList list = items_of(queue, context_.directory, context_.environment);
        for (const std::string& warning : list.warnings) warnings_.add(location, warning);
        return std::move(list.items);
    }

    void enqueue(const Statement& statement) {
        if (!std::exchange(has_queued_, true)) {
            for (const auto& [name, value] : context_.appended) assign(name, value, nullptr);
        }
        check_executable();
        macros_.set_directory(context_.directory);
        // The lines of a list may name the loop's own variables, so they are left for later.
        const std::string_view head = std::string_view{statement.text}.substr(0, statement.text.find('\n'));
        const QueueStatement queue = parse_queue(macros_.expand(head) + statement.text.substr(head.size()));
        for (const std::string& warning : macros_.take_warnings())
            warnings_.add(statement.location, "queue " + warning);
        const std::size_t variables =
            queue.source == QueueStatement::Source::none ? 0 : queue.variables.size();
        for (const Item& item : items_for(queue, statement.location)) {
            for (std::size_t i = 0; i < variables; ++i) macros_.define(queue.variables[i], item.values[i]);
            for (std::int64_t step = 0; step < queue.count && !is_stopped_; ++step) emit(item.index, step);
        }
        // A later queue statement must not see the last item.
        for (std::size_t i = 0; i < variables; ++i) macros_.define(queue.variables[i], "");
    }

    void emit(std::int64_t row, std::int64_t step) {
        if (jobs_ == limits::tasks_with_edges)
            fail(ErrorKind::too_large, "the limit is {} jobs from one submit file", with_commas(jobs_));
        predefine_counters(macros_, {.process = jobs_++, .row = row, .step = step});
        is_stopped_ = !visit_(macros_);
    }

    const EvaluationContext& context_;
    SubmitFileCache& submit_files_;
    EvaluationRecord& record_;
    Warnings& warnings_;
    const std::function<bool(Macros&)>& visit_;
    Macros macros_;
    std::string executable_;  // The unexpanded executable of the last queue statement.
    std::int64_t jobs_ = 0;
    bool has_queued_ = false;
    bool is_stopped_ = false;
};

}  // namespace

SubmitDescription parse_description(std::string_view text, const SourceLocation& start) {
    SubmitDescription description{.location = start};
    check_comments(text, {start.file, std::max(start.line, 1)});
    for (LineReader reader{text, std::max(start.line, 1)}; const auto line = reader.next();) {
        const SourceLocation location{start.file, line->number};
        description.statements.push_back(
            with_location(location, [&] { return parse_statement(line->text, reader); }));
        description.statements.back().location = location;
    }
    check_nesting(description);
    return description;
}

const SubmitDescription& SubmitFileCache::read(const fs::path& file) {
    if (const auto known = files_.find(file); known != files_.end()) return known->second;
    std::string stamp = file_stamp(file);
    SubmitDescription description =
        parse_description(read_plain_text(file), {file.lexically_normal().lexically_proximate(base_)});
    description.file = file;
    description.stamp = std::move(stamp);
    return files_[file] = std::move(description);
}

void for_each_job(const SubmitDescription& description, const EvaluationContext& context,
                  SubmitFileCache& submit_files, EvaluationRecord& record, Warnings& warnings,
                  const std::function<bool(Macros&)>& visit) {
    Evaluation evaluation{description, context, submit_files, record, warnings, visit};
    evaluation.run(description, 0);
    evaluation.finish(description);
}

}  // namespace htcgrid::workflow
