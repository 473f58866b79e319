#include "workflow/condor/description.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/arithmetic.hpp"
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

Statement parse_statement(std::string_view line, LineReader& reader) {
    if (auto assignment = parse_assignment(line, reader)) return *assignment;
    std::string_view rest = line;
    const std::string word = lower_case(take_word(rest));
    if (word == "queue") {
        std::string text{rest};
        if (std::ranges::count(text, '(') > std::ranges::count(text, ')')) {
            const std::string block = reader.block_until(")");
            for (LineReader items{block}; const auto item = items.next();) text += "\n" + item->text;
            text += "\n)";
        }
        return {.kind = Kind::queue, .text = text};
    }
    static const std::map<std::string, Kind> conditions{
        {"if", Kind::if_then}, {"elif", Kind::else_if}, {"else", Kind::otherwise}, {"endif", Kind::end_if}};
    if (const auto kind = conditions.find(word); kind != conditions.end())
        return {.kind = kind->second, .text = std::string{rest}};
    static const std::map<std::string, Kind> with_colon{
        {"include", Kind::include}, {"includeifexist", Kind::include_if_exists}, {"error", Kind::error}};
    const std::size_t colon = line.find(':');
    const auto kind = with_colon.find(replace_all(lower_case(trim(line.substr(0, colon))), " ", ""));
    if (colon == std::string_view::npos || kind == with_colon.end() || line.ends_with('|'))
        refuse("{} is neither NAME = VALUE, nor queue, if or 'include : FILE'", quote(line));
    return {.kind = kind->second, .text = std::string{trim(line.substr(colon + 1))}};
}

void check_nesting(const SubmitDescription& description) {
    std::vector<const SourceLocation*> open;
    for (const Statement& statement : description.statements) {
        if (statement.kind == Kind::if_then) open.push_back(&statement.location);
        if (statement.kind > Kind::if_then && open.empty())
            refuse_at(statement.location, "there is no if before this");
        if (statement.kind == Kind::end_if) open.pop_back();
    }
    if (!open.empty()) refuse_at(*open.back(), "this if has no endif");
}

class Evaluation {
public:
    Evaluation(const EvaluationContext& context, SubmitFileCache& submit_files, EvaluationRecord& record,
               const std::function<bool(Macros&)>& visit)
        : context_{context},
          submit_files_{submit_files},
          record_{record},
          visit_{visit},
          macros_{context.environment} {
        for (const auto& [name, value] : context.prepended) macros_.define(name, value);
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
            refuse_at(description.location, "it has no queue statement: end it with one");
        with_location(description.location, [&] { enqueue({.location = description.location}); });
    }

private:
    enum class Branch { taken, pending, skipped };

    bool is_true(std::string_view condition) {
        const bool is_negated = condition.starts_with('!');
        std::string_view rest = condition.substr(is_negated ? 1 : 0);
        if (lower_case(take_word(rest)) == "defined") {
            const Macros::Definition* const definition = macros_.find(rest);
            const bool is_defined = is_macro_name(rest) ? definition != nullptr && !definition->value.empty()
                                                        : !trim(macros_.expand(rest)).empty();
            return is_defined != is_negated;
        }
        const std::string text = macros_.expand(condition);
        const auto value = trim(text).empty() ? 0 : calculate(text);
        if (!value)
            refuse("the condition {} is neither 'defined NAME' nor made of numbers, true and false",
                   quote(text));
        return *value != 0;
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
            return macros_.define(statement.name, statement.text, &statement.location);
        if (statement.kind == Kind::queue) return enqueue(statement);
        const std::string text = macros_.expand(statement.text);
        if (statement.kind == Kind::error) refuse("{}", printable(text));
        const fs::path file = context_.directory / text;
        if (statement.kind == Kind::include || ::access(file.c_str(), F_OK) == 0)
            run(submit_files_.read(file), depth + 1);
    }

    void enqueue(const Statement& statement) {
        if (!std::exchange(has_queued_, true)) {
            for (const auto& [name, value] : context_.appended) macros_.define(name, value);
        }
        // The lines of a list may name the loop's own variables, so they are left for later.
        const std::string_view head = std::string_view{statement.text}.substr(0, statement.text.find('\n'));
        const Queue queue = parse_queue(macros_.expand(head) + statement.text.substr(head.size()));
        const bool uses_placeholder = context_.is_preview && queue.has_external_items();
        if (uses_placeholder) record_.has_skipped_items = true;
        if (uses_placeholder && queue.source == Queue::Source::file)
            record_.lists.emplace_back(context_.directory / queue.text, statement.location);
        // The placeholder is 1, which is valid as a number, a name and a size.
        const std::vector<Item> items = uses_placeholder
                                            ? std::vector<Item>{{0, {queue.variables.size(), "1"}}}
                                            : items_of(queue, context_.directory, context_.environment);
        for (const Item& item : items) {
            for (std::size_t i = 0; queue.source != Queue::Source::none && i < item.values.size(); ++i)
                macros_.define(queue.variables[i], item.values[i]);
            for (std::int64_t step = 0; step < queue.count && !is_stopped_; ++step) emit(item.index, step);
        }
    }

    void emit(std::int64_t row, std::int64_t step) {
        if (jobs_ == limits::tasks_with_edges)
            fail(ErrorKind::too_large, "the limit is {} jobs from one submit file", with_commas(jobs_));
        // A variable of the user's with one of these names is left alone.
        for (const auto& [name, value] : {std::pair{"process", jobs_},
                                          {"procid", jobs_},
                                          {"step", step},
                                          {"row", row},
                                          {"itemindex", row}}) {
            if (jobs_ == 0 && macros_.definitions().contains(name)) taken_names_.insert(name);
            if (!taken_names_.contains(name)) macros_.define(name, std::to_string(value));
        }
        ++jobs_;
        is_stopped_ = !visit_(macros_);
    }

    const EvaluationContext& context_;
    SubmitFileCache& submit_files_;
    EvaluationRecord& record_;
    const std::function<bool(Macros&)>& visit_;
    Macros macros_;
    std::set<std::string_view> taken_names_;
    std::int64_t jobs_ = 0;
    bool has_queued_ = false;
    bool is_stopped_ = false;
};

}  // namespace

SubmitDescription parse_description(std::string_view text, const SourceLocation& start) {
    SubmitDescription description{.location = start};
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
                  SubmitFileCache& submit_files, EvaluationRecord& record,
                  const std::function<bool(Macros&)>& visit) {
    Evaluation evaluation{context, submit_files, record, visit};
    evaluation.run(description, 0);
    evaluation.finish(description);
}

}  // namespace htcgrid::workflow
