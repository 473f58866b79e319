#include "libhtcgrid/model/shell_script.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_words.hpp"

namespace htcgrid {
namespace {

constexpr std::string_view value_prologue = R"(export HTCGRID_VALUE="$1"; shift; )";
constexpr std::string_view value_variable = "HTCGRID_VALUE";
constexpr std::string_view bare_value = "${HTCGRID_VALUE}";
constexpr std::string_view quoted_value = R"("${HTCGRID_VALUE}")";
constexpr int deepest_nesting = 64;

/// A place where text is evaluated, and what to write instead.
struct EvaluatedPlace {
    std::string_view name;
    std::string_view advice;
};

constexpr EvaluatedPlace in_parameter{"${...}",
                                      R"(Put it in a variable first, as in: f={}; echo "${f%.txt}")"};
constexpr EvaluatedPlace in_arithmetic{"arithmetic, which takes only numbers",
                                       "Use expr, as in: expr {} + 1"};
constexpr EvaluatedPlace in_subscript{"an array's subscript", "Use a number as the subscript"};
constexpr EvaluatedPlace in_comparison{"a comparison of numbers in [[ ]]", "Use [ ], as in: [ {} -gt 1 ]"};
constexpr std::string_view advice_for_input =
    "Put it in a variable, as in: export f={}, and have the code read that from its environment";

struct HereDocument {
    std::string delimiter;
    bool strips_tabs = false;
    bool is_quoted = false;
    bool is_code = false;   ///< Whether an interpreter reads it as its program.
    std::size_t begin = 0;  ///< The position of the delimiter in the output. `size` is its length.
    std::size_t size = 0;
};

/// The state within one list of commands: the whole script, or one $(...).
struct CommandList {
    std::vector<std::string> words;
    std::optional<std::string> word;
    std::string input_file;
    std::string previous;                ///< The last word, even if an operator of [[ ]] has come since.
    std::string open;                    ///< A '(' for each open parenthesis, and a 'c' for each open `case`.
    bool is_in_test = false;             ///< Whether the reader is between [[ and ]].
    bool is_redirection_target = false;  ///< Whether the word is the target of a redirection.
    bool is_here_string = false;         ///< Whether that redirection is a here-string.
    bool is_input_file = false;          ///< Whether that redirection is a `<` for standard input.
    bool reads_value = false;            ///< Whether the command has a here-string with a placeholder.
    std::vector<HereDocument> documents;
    std::size_t earlier_documents = 0;  ///< How many of `documents` belong to earlier commands on the line.
};

/// Copies a script piece by piece, following bash's rules for quotes.
class ScriptCompiler {
public:
    ScriptCompiler(std::string_view script, PlaceholderValue value, const ShellVariables* variables = nullptr)
        : rest_{script}, value_{value}, variables_{variables} {}

    CompiledScript compile() {
        read_commands(false);
        if (has_placeholder(out_)) refuse("a {{}} stands where it cannot be replaced: put it in an argument");
        const bool is_argument = !commands_.empty() && commands_.back().words.size() > 1 &&
                                 commands_.back().words.back() == placeholder &&
                                 !is_listed(commands_.back().words.front(), "done fi esac } [[");
        return {std::string{value_prologue} + out_, uses_value_, is_argument && out_.ends_with(quoted_value)};
    }

    /// Has each {} become a reference to a variable that the script is given.
    std::string refer_to(std::string_view variable) {
        variable_ = variable;
        read_commands(false);
        return out_;
    }

    std::vector<SimpleCommand> take_commands() { return std::move(commands_); }

private:
    std::string_view copy(std::size_t size) {
        const std::string_view piece = rest_.substr(0, size);
        out_ += piece;
        rest_.remove_prefix(piece.size());
        return piece;
    }

    bool copy_if_next(std::string_view text) { return rest_.starts_with(text) && !copy(text.size()).empty(); }

    void refuse_text_in(const EvaluatedPlace& place) const {
        if (value_ == PlaceholderValue::number) return;
        refuse("a line would be run as code in {}. {}", place.name, place.advice);
    }

    /// Replaces a {} if one comes next.
    bool read_placeholder(std::string_view replacement, std::string& word) {
        if (!rest_.starts_with(placeholder)) return false;
        if (!evaluated_in_.name.empty()) refuse_text_in(evaluated_in_);
        rest_.remove_prefix(placeholder.size());
        out_ += replace_all(replacement, value_variable, variable_);
        word += placeholder;
        return uses_value_ = true;
    }

    /// Runs `read` one level deeper. `place` is empty unless the shell evaluates text there.
    void nested(const EvaluatedPlace& place, const auto& read) {
        if (++depth_ > deepest_nesting) refuse("the script is nested deeper than {}", deepest_nesting);
        const EvaluatedPlace outer = std::exchange(evaluated_in_, place);
        read();
        evaluated_in_ = outer;
        --depth_;
    }

    void read_single_quotes(std::string& word) {
        const std::string replacement = fmt::format("'{}'", quoted_value);
        while (!rest_.empty() && !copy_if_next("'")) {
            if (!read_placeholder(replacement, word)) word += copy(1);
        }
    }

    /// A backslash before a {} stays a backslash, and must not escape what replaces the {}.
    void read_quoted_escape(std::string& word) {
        const bool precedes_value = rest_.substr(1).starts_with(placeholder);
        if (precedes_value) out_ += '\\';
        word += copy(precedes_value ? 1 : 2).back();
    }

    /// Reads the inside of $'...'.
    void read_c_string(std::string& word) {
        const std::string replacement = fmt::format("'{}$'", quoted_value);
        while (!rest_.empty() && !copy_if_next("'")) {
            if (rest_.starts_with('\\')) {
                read_quoted_escape(word);
            } else if (!read_placeholder(replacement, word)) {
                word += copy(1);
            }
        }
    }

    /// Reads the inside of double quotes, or the body of a here-document, in which a double quote is plain.
    void read_expanded_text(std::string& word, bool ends_at_quote) {
        while (!rest_.empty() && !(ends_at_quote && copy_if_next("\""))) {
            if (rest_.starts_with('\\')) {
                read_quoted_escape(word);
            } else if (!read_placeholder(bare_value, word) && !read_expansion(word, ends_at_quote, true)) {
                word += copy(1);
            }
        }
    }

    /// Reads one character or one quoted piece of a word, starting outside any quotes.
    void read_unquoted(std::string_view replacement, std::string& word) {
        if (rest_.starts_with("\\{}")) {
            rest_.remove_prefix(3);
            out_ += "\\{\\}";
            word += "{ }";
        } else if (rest_.starts_with('\\')) {
            word += copy(2).back();
        } else if (copy_if_next("$'")) {
            read_c_string(word);
        } else if (copy_if_next("'")) {
            read_single_quotes(word);
        } else if (copy_if_next("\"")) {
            read_expanded_text(word, true);
        } else if (!read_placeholder(replacement, word) && !read_expansion(word, false, false)) {
            word += copy(1);
        }
    }

    /// Reads the next `size` characters as the value of that variable, if it is known.
    bool read_value_of(std::string_view name, std::size_t size, std::string& word) {
        if (variables_ == nullptr) return false;
        const auto variable = variables_->find(std::string{name});
        if (variable == variables_->end()) return false;
        copy(size);
        word += variable->second;
        return true;
    }

    bool read_known_variable(std::string& word) {
        if (!rest_.starts_with('$')) return false;
        const bool has_braces = rest_.starts_with("${");
        const std::size_t begin = has_braces ? 2 : 1;
        std::size_t end = begin;
        while (is_variable_name(rest_.substr(end, 1))) ++end;
        if (has_braces && rest_.substr(end, 1) != "}") return false;
        return read_value_of(rest_.substr(begin, end - begin), has_braces ? end + 1 : end, word);
    }

    void read_piece_of_word(CommandList& list) {
        const bool is_home = !list.word && rest_.starts_with('~') &&
                             rest_.substr(1, 1).find_first_not_of("/ \t\n;&|)") == std::string_view::npos;
        std::string& word = list.word ? *list.word : list.word.emplace();
        if (!is_home || !read_value_of("HOME", 1, word)) read_unquoted(quoted_value, word);
    }

    /// Reads what begins with a dollar sign or a backtick, if that comes next.
    bool read_expansion(std::string& word, bool is_in_double_quotes, bool is_quoted) {
        if (rest_.starts_with("${}")) refuse("${{}} is no variable: for a dollar sign, write \\${{}}");
        if (read_known_variable(word)) return true;
        if (copy_if_next("$((")) {
            read_arithmetic('(', ')', 2);
        } else if (copy_if_next("$[")) {
            read_arithmetic('[', ']', 1);
        } else if (copy_if_next("$(")) {
            nested({}, [&] { read_commands(true); });
        } else if (copy_if_next("${")) {
            nested(in_parameter, [&] { read_parameter(is_quoted); });
        } else if (rest_.starts_with('`')) {
            nested({}, [&] { read_backticks(is_in_double_quotes); });
        } else if (!copy_if_next("$$")) {
            return false;
        }
        word += '$';
        return true;
    }

    void read_parameter(bool is_quoted) {
        std::string ignored;
        while (!rest_.empty() && !copy_if_next("}")) {
            if (!is_quoted || !copy_if_next("'")) read_unquoted(bare_value, ignored);
        }
    }

    void read_arithmetic(char opening, char closing, int open) {
        nested(in_arithmetic, [&] {
            std::string ignored;
            while (!rest_.empty() && open > 0) {
                if (rest_.front() == opening) ++open;
                if (rest_.front() == closing) --open;
                read_unquoted(bare_value, ignored);
            }
        });
    }

    /// Backticks that hold a placeholder become $(...), which needs no second level of backslashes.
    void read_backticks(bool is_in_double_quotes) {
        const std::string_view escapable = is_in_double_quotes ? "$`\\\"" : "$`\\";
        std::string inside;
        std::size_t end = 1;
        for (; end < rest_.size() && rest_[end] != '`'; ++end) {
            const bool is_escape = rest_[end] == '\\' && end + 1 < rest_.size();
            if (is_escape && escapable.find(rest_[end + 1]) != std::string_view::npos) ++end;
            inside += rest_[end];
        }
        if (end == rest_.size() || !has_placeholder(inside)) return static_cast<void>(copy(end + 1));
        const std::string_view after = std::exchange(rest_, inside).substr(end + 1);
        out_ += "$( ";
        read_commands(false);
        out_ += inside.find_first_of("#\n") == std::string::npos ? " )" : "\n)";
        rest_ = after;
    }

    HereDocument read_delimiter() {
        HereDocument document{.strips_tabs = copy_if_next("-")};
        copy(rest_.find_first_not_of(" \t"));
        document.begin = out_.size();
        for (char quote_mark = 0; !rest_.empty();) {
            const char letter = rest_.front();
            if (quote_mark == 0 && std::string_view{" \t\n;&|<>()"}.find(letter) != std::string_view::npos)
                break;
            const bool opens = quote_mark == 0 && (letter == '\'' || letter == '"');
            const bool escapes = quote_mark == 0 && letter == '\\';
            document.is_quoted = document.is_quoted || opens || escapes;
            const char last = copy(escapes ? 2 : 1).back();
            if (opens || (quote_mark != 0 && letter == quote_mark)) {
                quote_mark = opens ? letter : '\0';
            } else {
                document.delimiter += last;
            }
        }
        document.size = out_.size() - document.begin;
        return document;
    }

    void read_document(const HereDocument& document) {
        std::size_t size = 0;
        std::size_t last_line = 0;
        bool has_ended = false;
        for (; size < rest_.size() && !has_ended; size += has_ended ? 0 : last_line) {
            std::string_view line = rest_.substr(size, rest_.find('\n', size) - size);
            last_line = line.size() + 1;
            if (document.strips_tabs) line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
            has_ended = line == document.delimiter;
        }
        std::string body{rest_.substr(0, size)};
        if (!has_placeholder(body)) return static_cast<void>(copy(size + last_line));
        if (!has_ended) refuse("the here-document has no line {} to end it", quote(document.delimiter));
        if (document.is_code) refuse_text_in({"a here-document that an interpreter reads", advice_for_input});
        if (document.is_quoted) {
            // A variable is expanded only if the delimiter has no quotes, so the body is escaped instead.
            if (!is_variable_name(document.delimiter))
                refuse("end a here-document that holds {{}} with a plain word, such as EOF");
            out_.replace(document.begin, document.size,
                         fmt::format("{:{}}", document.delimiter, document.size));
            for (const char* const special : {"\\", "$", "`"})
                body = replace_all(body, special, std::string{"\\"} + special);
        }
        const std::string_view after = std::exchange(rest_, body).substr(size);
        std::string ignored;
        read_expanded_text(ignored, false);
        rest_ = after;
        copy(last_line);
    }

    void end_word(CommandList& list) {
        if (!list.word) return;
        const std::string word = std::exchange(list.word, std::nullopt).value_or("");
        if (is_in_sequence(word))
            refuse("bash expands {{A..B}} before it knows the value of {{}}: use seq, as in $(seq 1 {{}})");
        if (std::exchange(list.is_redirection_target, false)) {
            list.reads_value = list.reads_value || (list.is_here_string && has_placeholder(word));
            if (list.is_input_file) list.input_file = word;
            return;
        }
        if (is_in_subscript(word)) refuse_text_in(in_subscript);
        if (list.is_in_test && is_evaluated_by_test(list.previous, word)) refuse_text_in(in_comparison);
        list.previous = word;
        if (word == "]]") list.is_in_test = false;
        if (list.words.empty()) {
            if (word == "[[") list.is_in_test = true;
            if (word == "case") list.open += 'c';
            if (word == "esac" && list.open.ends_with('c')) list.open.pop_back();
            if (precedes_program(word)) return;
        }
        list.words.push_back(word);
    }

    void end_command(CommandList& list) {
        end_word(list);
        if (const auto program = program_that_evaluates(list.words))
            refuse_text_in({"the arguments of " + quote(*program), advice_for_code_of(*program)});
        const bool runs_input = runs_its_input(list.words);
        if (std::exchange(list.reads_value, false) && runs_input)
            refuse_text_in({"a here-string that an interpreter reads", advice_for_input});
        for (; list.earlier_documents < list.documents.size(); ++list.earlier_documents)
            list.documents[list.earlier_documents].is_code = runs_input;
        list.is_redirection_target = false;
        SimpleCommand command{std::exchange(list.words, {}), std::exchange(list.input_file, {})};
        if (!command.words.empty()) commands_.push_back(std::move(command));
    }

    void read_redirection(CommandList& list) {
        const std::optional<int> descriptor = to_integer<int>(list.word.value_or(""));
        if (descriptor) list.word.reset();
        end_word(list);
        list.is_here_string = copy_if_next("<<<");
        if (!list.is_here_string && copy_if_next("<<")) return list.documents.push_back(read_delimiter());
        const std::string_view sign = list.is_here_string ? "<<<" : copy(rest_.find_first_not_of("<>&|", 1));
        list.is_input_file = sign == "<" && descriptor.value_or(0) == 0;
        list.is_redirection_target = true;
    }

    /// Reads the operator that comes next. Returns false at the parenthesis that closes a $(...).
    bool read_operator(CommandList& list, bool is_substitution) {
        end_command(list);
        if (copy_if_next("((")) {
            read_arithmetic('(', ')', 2);
            return true;
        }
        const char letter = copy(1).front();
        if (letter == '(') list.open += '(';
        if (letter == ')' && list.open.empty()) return !is_substitution;
        if (letter == ')' && list.open.back() == '(') list.open.pop_back();
        if (letter != '\n') return true;
        for (const HereDocument& document : std::exchange(list.documents, {})) read_document(document);
        list.earlier_documents = 0;
        return true;
    }

    void read_commands(bool is_substitution) {
        CommandList list;
        while (!rest_.empty()) {
            const char letter = rest_.front();
            if (copy_if_next("\\\n")) continue;
            if (letter == ' ' || letter == '\t') {
                end_word(list);
                copy(1);
            } else if (letter == '#' && !list.word) {
                const std::string_view comment = rest_.substr(0, rest_.find('\n'));
                out_ += replace_all(comment, placeholder, "{ }");
                rest_.remove_prefix(comment.size());
            } else if (letter == '<' || letter == '>' || rest_.starts_with("&>")) {
                read_redirection(list);
            } else if (std::string_view{"\n;&|()"}.find(letter) != std::string_view::npos) {
                if (!read_operator(list, is_substitution)) return;
            } else {
                read_piece_of_word(list);
            }
        }
        end_command(list);
    }

    std::string_view rest_;
    PlaceholderValue value_;
    std::string_view variable_ = value_variable;
    const ShellVariables* variables_;  // It is null when compiling, since a node may have other values.
    std::string out_;
    std::vector<SimpleCommand> commands_;
    EvaluatedPlace evaluated_in_;
    int depth_ = 0;
    bool uses_value_ = false;
};

}  // namespace

CompiledScript compile_script(std::string_view script, PlaceholderValue value) {
    return ScriptCompiler{script, value}.compile();
}

std::string refer_to_result_file(std::string_view script) {
    // The compiler knows one placeholder, so each {} hides meanwhile behind a byte that no script can hold.
    constexpr std::string_view hidden{"\0", 1};
    const std::string swapped = fill_in_result(replace_all(script, placeholder, hidden), placeholder);
    const std::string compiled = ScriptCompiler{swapped, PlaceholderValue::number}.refer_to(result_variable);
    return replace_all(compiled, hidden, placeholder);
}

std::vector<SimpleCommand> simple_commands(std::string_view script, const ShellVariables& variables) {
    ScriptCompiler compiler{script, PlaceholderValue::number, &variables};
    try {
        static_cast<void>(compiler.compile());
        return compiler.take_commands();
    } catch (const Error&) {
        return compiler.take_commands();
    }
}

}  // namespace htcgrid
