#include "libhtcgrid/model/shell_script.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_words.hpp"

namespace htcgrid {
namespace {

constexpr int deepest_nesting = 64;

/// How the shell reads the place where a placeholder stands.
enum class Quoting {
    none,
    single,    ///< It is within single quotes.
    c_string,  ///< It is within $'...'.
    expanded,  ///< It is within double quotes, a here-document or arithmetic.
};

struct MarkedPlaceholder {
    std::string typed;
    bool is_number = false;
};

/// A script with a text mark in place of each of its placeholders.
struct MarkedScript {
    std::string text;
    std::deque<MarkedPlaceholder> placeholders{};
};

/// Returns what the script is to have in place of a placeholder.
using PlaceholderWriter = std::function<std::string(const std::string& typed, Quoting)>;

MarkedScript mark_placeholders(std::string_view script, const Placeholders& placeholders) {
    MarkedScript marked;
    std::size_t next = 0;
    for (const PlaceholderUse& use : placeholders.find_all(script)) {
        marked.text.append(script.substr(next, use.begin - next)).push_back(text_mark);
        marked.placeholders.push_back(
            {std::string{script.substr(use.begin, use.size)}, placeholders.is_number(use)});
        next = use.begin + use.size;
    }
    marked.text += script.substr(next);
    return marked;
}

std::string reference_to(std::string_view variable, Quoting quoting) {
    if (quoting == Quoting::expanded) return fmt::format("${{{}}}", variable);
    std::string quoted = fmt::format(R"("${{{}}}")", variable);
    if (quoting == Quoting::none) return quoted;
    return fmt::format("'{}{}'", quoted, quoting == Quoting::c_string ? "$" : "");
}

std::string with_backslashes_before(std::string_view special, std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        if (special.find(letter) != std::string_view::npos) escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

std::string literal_for(const std::string& value, Quoting quoting) {
    if (quoting == Quoting::none) return shell_word(value);
    if (quoting == Quoting::single) return replace_all(value, "'", R"('\'')");
    return with_backslashes_before(quoting == Quoting::c_string ? R"(\')" : R"(\"$`)", value);
}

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
    std::vector<std::string> replaced_files;
    std::string previous;                ///< The last word, even if an operator of [[ ]] has come since.
    std::string open;                    ///< A '(' for each open parenthesis, and a 'c' for each open `case`.
    bool is_in_test = false;             ///< Whether the reader is between [[ and ]].
    bool is_redirection_target = false;  ///< Whether the word is the target of a redirection.
    bool is_here_string = false;         ///< Whether that redirection is a here-string.
    bool is_input_file = false;          ///< Whether that redirection is a `<` for standard input.
    bool is_replaced_file = false;       ///< Whether that redirection empties its file.
    bool reads_value = false;            ///< Whether the command has a here-string with a placeholder.
    std::vector<HereDocument> documents;
    std::size_t earlier_documents = 0;  ///< How many of `documents` belong to earlier commands on the line.
};

/// Copies a script piece by piece, following bash's rules for quotes.
class ScriptCompiler {
public:
    ScriptCompiler(MarkedScript script, PlaceholderWriter write, const ShellVariables* variables = nullptr)
        : script_{std::move(script)}, rest_{script_.text}, write_{std::move(write)}, variables_{variables} {}

    std::string compile() {
        read_commands(false);
        if (has_text_mark(out_))
            refuse("a placeholder stands where it cannot be replaced", Remedy{"put it in an argument"});
        return out_;
    }

    [[nodiscard]] bool ends_with_argument() const {
        if (commands_.empty() || end_of_placeholder_ != out_.size()) return false;
        const std::vector<std::string>& words = commands_.back().words;
        return words.size() > 1 &&
               (words.back() == std::string{text_mark} || words.back() == std::string{number_mark}) &&
               !is_listed(words.front(), "done fi esac } [[");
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

    [[noreturn]] static void refuse_text_in(const EvaluatedPlace& place) {
        refuse("a line would be run as code in {}. {}", place.name, place.advice);
    }

    [[nodiscard]] bool is_placeholder_at(std::size_t position) const {
        return position < rest_.size() && rest_[position] == text_mark && !script_.placeholders.empty();
    }

    MarkedPlaceholder take_placeholder() {
        rest_.remove_prefix(1);
        MarkedPlaceholder next = std::move(script_.placeholders.front());
        script_.placeholders.pop_front();
        return next;
    }

    /// Replaces a placeholder if one comes next.
    bool read_placeholder(Quoting quoting, std::string& word) {
        if (!is_placeholder_at(0)) return false;
        const auto [typed, is_number] = take_placeholder();
        if (!evaluated_in_.name.empty() && !is_number) refuse_text_in(evaluated_in_);
        out_ += write_(typed, quoting);
        end_of_placeholder_ = out_.size();
        word += is_number ? number_mark : text_mark;
        return true;
    }

    /// No placeholder may remain as it was typed, since it would be taken for the place of an inline input.
    void read_comment() {
        while (!rest_.empty() && rest_.front() != '\n') {
            if (is_placeholder_at(0)) {
                out_ += take_placeholder().typed.insert(1, " ");
            } else {
                copy(1);
            }
        }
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
        while (!rest_.empty() && !copy_if_next("'")) {
            if (!read_placeholder(Quoting::single, word)) word += copy(1);
        }
    }

    /// A backslash before a {} stays a backslash, and must not escape what replaces the {}.
    void read_quoted_escape(std::string& word) {
        const bool precedes_value = is_placeholder_at(1);
        if (precedes_value) out_ += '\\';
        word += copy(precedes_value ? 1 : 2).back();
    }

    /// Reads the inside of $'...'.
    void read_c_string(std::string& word) {
        while (!rest_.empty() && !copy_if_next("'")) {
            if (rest_.starts_with('\\')) {
                read_quoted_escape(word);
            } else if (!read_placeholder(Quoting::c_string, word)) {
                word += copy(1);
            }
        }
    }

    /// Reads the inside of double quotes, or the body of a here-document, in which a double quote is plain.
    void read_expanded_text(std::string& word, bool ends_at_quote) {
        while (!rest_.empty() && !(ends_at_quote && copy_if_next("\""))) {
            if (rest_.starts_with('\\')) {
                read_quoted_escape(word);
            } else if (!read_placeholder(Quoting::expanded, word) &&
                       !read_expansion(word, ends_at_quote, true)) {
                word += copy(1);
            }
        }
    }

    /// Reads one character or one quoted piece of a word, starting outside any quotes.
    void read_unquoted(Quoting quoting, std::string& word) {
        if (rest_.starts_with('\\') && is_placeholder_at(1)) {
            rest_.remove_prefix(1);
            const std::string typed = take_placeholder().typed;
            out_ += with_backslashes_before(typed, typed);
            word += typed;
        } else if (rest_.starts_with('\\')) {
            word += copy(2).back();
        } else if (copy_if_next("$'")) {
            read_c_string(word);
        } else if (copy_if_next("'")) {
            read_single_quotes(word);
        } else if (copy_if_next("\"")) {
            read_expanded_text(word, true);
        } else if (!read_placeholder(quoting, word) && !read_expansion(word, false, false)) {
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
        if (!is_home || !read_value_of("HOME", 1, word)) read_unquoted(Quoting::none, word);
    }

    /// Reads what begins with a dollar sign or a backtick, if that comes next.
    bool read_expansion(std::string& word, bool is_in_double_quotes, bool is_quoted) {
        if (rest_.starts_with('$') && is_placeholder_at(1))
            refuse("${} is no variable", printable(script_.placeholders.front().typed),
                   Remedy{"for a dollar sign, write \\${}", printable(script_.placeholders.front().typed)});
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
            if (!is_quoted || !copy_if_next("'")) read_unquoted(Quoting::expanded, ignored);
        }
    }

    void read_arithmetic(char opening, char closing, int open) {
        nested(in_arithmetic, [&] {
            std::string ignored;
            while (!rest_.empty() && open > 0) {
                if (rest_.front() == opening) ++open;
                if (rest_.front() == closing) --open;
                read_unquoted(Quoting::expanded, ignored);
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
        if (end == rest_.size() || !has_text_mark(inside)) return static_cast<void>(copy(end + 1));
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

    /// The piece must be what comes next.
    [[nodiscard]] bool has_text_placeholder(std::string_view piece) const {
        const auto count = std::min(std::ranges::count(piece, text_mark), std::ssize(script_.placeholders));
        return !std::all_of(script_.placeholders.begin(), script_.placeholders.begin() + count,
                            std::mem_fn(&MarkedPlaceholder::is_number));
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
        if (!has_text_mark(body)) return static_cast<void>(copy(size + last_line));
        if (!has_ended) refuse("the here-document has no line {} to end it", quote(document.delimiter));
        if (document.is_code && has_text_placeholder(body))
            refuse_text_in({"a here-document that an interpreter reads", advice_for_input});
        if (document.is_quoted) {
            // A variable is expanded only if the delimiter has no quotes, so the body is escaped instead.
            if (!is_variable_name(document.delimiter))
                refuse("end a here-document that holds {{}} with a plain word, such as EOF");
            out_.replace(document.begin, document.size,
                         fmt::format("{:{}}", document.delimiter, document.size));
            body = with_backslashes_before(R"(\$`)", body);
        }
        const std::string_view after = std::exchange(rest_, body).substr(size);
        std::string ignored;
        read_expanded_text(ignored, false);
        rest_ = after;
        copy(last_line);
    }

    static void end_word(CommandList& list) {
        if (!list.word) return;
        const std::string word = std::exchange(list.word, std::nullopt).value_or("");
        if (is_in_sequence(word))
            refuse("bash expands {{A..B}} before it knows the value of {{}}",
                   Remedy{"use seq, as in $(seq 1 {{}})"});
        if (std::exchange(list.is_redirection_target, false)) {
            list.reads_value = list.reads_value || (list.is_here_string && has_text_mark(word));
            if (list.is_input_file) list.input_file = word;
            if (list.is_replaced_file) list.replaced_files.push_back(word);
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
        SimpleCommand command{std::exchange(list.words, {}), std::exchange(list.input_file, {}),
                              std::exchange(list.replaced_files, {})};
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
        list.is_replaced_file = is_listed(sign, "> >| &>");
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
                read_comment();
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

    MarkedScript script_;
    std::string_view rest_;
    PlaceholderWriter write_;
    const ShellVariables* variables_;  // It is null when compiling, since a node may have other values.
    std::string out_;
    std::vector<SimpleCommand> commands_;
    EvaluatedPlace evaluated_in_;
    int depth_ = 0;
    std::size_t end_of_placeholder_ = 0;  // Where in `out_` the last one ends.
};

}  // namespace

std::string value_variable(std::size_t position) {
    return position == 0 ? "HTCGRID_VALUE" : fmt::format("HTCGRID_VALUE_{}", position + 1);
}

CompiledScript compile_script(std::string_view script, const Placeholders& placeholders) {
    CompiledScript compiled;
    const auto refer = [&](const std::string& typed, Quoting quoting) {
        const std::size_t position = std::ranges::find(compiled.values, typed) - compiled.values.begin();
        if (position == compiled.values.size()) {
            compiled.values.push_back(typed);
            compiled.text += fmt::format(R"(export {}="$1"; shift; )", value_variable(position));
        }
        return reference_to(value_variable(position), quoting);
    };
    ScriptCompiler compiler{mark_placeholders(script, placeholders), refer};
    const std::string body = compiler.compile();
    compiled.text += body;
    compiled.ends_with_argument = compiler.ends_with_argument();
    return compiled;
}

std::string script_with_values(std::string_view script, const Placeholders& placeholders,
                               const PlaceholderValues& values) {
    const auto write = [&](const std::string& typed, Quoting quoting) {
        return literal_for(placeholders.fill(typed, values), quoting);
    };
    MarkedScript marked = mark_placeholders(script, placeholders);
    // The script was checked when it was compiled.
    for (MarkedPlaceholder& one : marked.placeholders) one.is_number = true;
    return ScriptCompiler{std::move(marked), write}.compile();
}

std::string refer_to_result_file(std::string_view script) {
    MarkedScript marked{fill_in_result(script, {&text_mark, 1})};
    // The path is one that htcgrid has chosen, so it is as harmless as a number.
    marked.placeholders.resize(std::ranges::count(marked.text, text_mark),
                               {std::string{result_placeholder}, true});
    const auto refer = [](const std::string&, Quoting quoting) {
        return reference_to(result_variable, quoting);
    };
    return ScriptCompiler{std::move(marked), refer}.compile();
}

std::vector<SimpleCommand> simple_commands(std::string_view script, const ShellVariables& variables) {
    ScriptCompiler compiler{{std::string{script}}, {}, &variables};
    try {
        static_cast<void>(compiler.compile());
        return compiler.take_commands();
    } catch (const Error&) {
        return compiler.take_commands();
    }
}

}  // namespace htcgrid
