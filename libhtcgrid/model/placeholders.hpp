// The placeholders in arguments, paths and variables: {}, {NAME}, GNU parallel's forms of them, and {out}.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

inline constexpr std::string_view placeholder = "{}";
inline constexpr std::string_view result_placeholder = "{out}";
inline constexpr const char* result_variable = "HTCGRID_OUT";

/// Replaces each {out}, except in a shell's ${out}.
[[nodiscard]] std::string fill_in_result(std::string_view text, std::string_view value);

/// What a placeholder takes of its value, such as the file's name for {/}.
enum class ValueForm { whole, no_extension, file_name, stem, directory, index };

/// One placeholder in a text.
struct PlaceholderUse {
    std::size_t begin = 0;
    std::size_t size = 0;
    ValueForm form = ValueForm::whole;
    std::optional<std::size_t> parameter{};  ///< A position in `names`. Without one it is for all values.
};

/// The values that fill in one task's placeholders.
struct PlaceholderValues {
    TaskIndex index = 0;
    std::string_view text{};  ///< Its line, its index, or its parameters' values with a NUL between them.
};

enum class PlaceholderSet {
    none,
    plain,  ///< Only {} is a placeholder, as in the jobs that release 0.1.0 has stored.
    all,
    all_but_plain,
};

/// Says which texts are placeholders in one job.
struct Placeholders {
    PlaceholderSet set = PlaceholderSet::plain;
    std::string replace{};  ///< If this is set, it is the only placeholder.
    std::vector<std::string> names{};
    /// A number may stand in code, since it can do no harm there. These two say which values are all numbers.
    bool has_only_numbers = false;
    std::vector<std::string> numeric_names{};

    /// The placeholder for the whole value.
    [[nodiscard]] std::string plain() const { return replace.empty() ? std::string{placeholder} : replace; }
    [[nodiscard]] std::optional<PlaceholderUse> find(std::string_view text, std::size_t from = 0) const;
    [[nodiscard]] std::vector<PlaceholderUse> find_all(std::string_view text) const;
    [[nodiscard]] bool occur_in(std::string_view text) const { return find(text).has_value(); }
    [[nodiscard]] bool begin(std::string_view text) const;
    [[nodiscard]] bool is_number(const PlaceholderUse& use) const;

    /// Several values are joined by spaces.
    [[nodiscard]] std::string fill(std::string_view text, const PlaceholderValues& values) const;
    /// Like `fill`, but a word that is only a placeholder for all values becomes a word for each.
    [[nodiscard]] std::vector<std::string> fill_word(std::string_view word,
                                                     const PlaceholderValues& values) const;

    /// The placeholders that count in a variable's value. With an array or lines, {} is text there.
    [[nodiscard]] Placeholders in_variables() const;
};

/// Whether the job is an array, a list or a sweep, and its braces are not literal.
[[nodiscard]] bool has_many_tasks(const JobDescription& job);

/// The job's placeholders, without the facts about numbers, for which every value must be read.
[[nodiscard]] Placeholders placeholders_of(const JobDescription& job);
[[nodiscard]] Placeholders placeholders_and_numbers_of(const JobDescription& job);

/// The job's texts in which a placeholder gives a task its value, apart from its command.
[[nodiscard]] std::vector<std::string> texts_beside_command(const JobDescription& job);
/// Whether a task gets its value through one of those texts, or through an input file of its own.
[[nodiscard]] bool has_value_beside_command(const JobDescription& job);

}  // namespace htcgrid
