#include "workflow/batch/options.hpp"

#include <getopt.h>

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

/// getopt_long returns this plus its position for an option that is given by its long name.
constexpr int first_long_code = 256;

struct KnownOption {
    char letter = 0;
    std::string name;
    int argument = no_argument;
};

std::vector<KnownOption> known_options(std::string_view syntax) {
    std::vector<KnownOption> known;
    for (std::string_view entry : split(syntax, ' ')) {
        if (entry.empty()) continue;
        KnownOption& one = known.emplace_back();
        if (entry.ends_with('=')) one.argument = required_argument;
        if (entry.ends_with('?')) one.argument = optional_argument;
        if (one.argument != no_argument) entry.remove_suffix(1);
        if (entry.size() == 1 || entry[1] == ',') one.letter = entry.front();
        one.name = split(entry, ',').back();
    }
    return known;
}

[[noreturn]] void refuse_long_option(std::string_view word, std::span<const KnownOption> known) {
    const std::string_view name = split(word, '=').front().substr(2);
    std::vector<std::string> candidates;
    for (const KnownOption& one : known) {
        if (one.name.size() > 1 && one.name.starts_with(name)) candidates.push_back("--" + one.name);
    }
    if (candidates.empty()) refuse("the option --{} is not supported", printable(name));
    refuse("--{} may stand for {}", printable(name), fmt::join(candidates, " or "),
           Remedy{"write it in full"});
}

}  // namespace

std::string Option::spelling() const {
    return (name.size() == 1 ? "-" : "--") + name;
}

const Option* ParsedOptions::find(std::string_view name) const {
    const auto newest_first = options | std::views::reverse;
    const auto found = std::ranges::find(newest_first, name, &Option::name);
    return found == newest_first.end() ? nullptr : &*found;
}

std::vector<std::string> ParsedOptions::list(std::string_view name) const {
    std::vector<std::string> entries;
    for (const Option& option : options) {
        if (option.name == name) std::ranges::move(comma_list(option.text()), std::back_inserter(entries));
    }
    return entries;
}

ParsedOptions parse_options(std::span<const std::string> words, std::string_view syntax,
                            AfterOperand after_operand) {
    const std::vector<KnownOption> known = known_options(syntax);
    std::string letters = after_operand == AfterOperand::operands ? "+:" : ":";
    std::vector<option> long_options;
    for (int code = first_long_code; const KnownOption& one : known) {
        if (one.letter != 0) letters += one.letter + std::string(one.argument, ':');
        if (one.name.size() > 1) long_options.push_back({one.name.c_str(), one.argument, nullptr, code});
        ++code;
    }
    long_options.emplace_back();
    const auto option_with = [&](int code) {
        return code >= first_long_code ? known.begin() + (code - first_long_code)
                                       : std::ranges::find(known, code, &KnownOption::letter);
    };

    std::vector<std::string> arguments{""};
    arguments.insert(arguments.end(), words.begin(), words.end());
    std::vector<char*> argv = c_strings(arguments);
    const auto count = static_cast<int>(arguments.size());
    ParsedOptions parsed;
    optind = 0;  // This makes the C library forget any earlier call.
    for (;;) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): only commands call this, before they start a thread
        const int code = ::getopt_long(count, argv.data(), letters.c_str(), long_options.data(), nullptr);
        if (code == -1) break;
        if (code == '?' && optopt == 0) refuse_long_option(argv.at(optind - 1), known);
        const auto one = option_with(code == '?' || code == ':' ? optopt : code);
        if (one == known.end())
            refuse("the option -{} is not supported", printable(std::string(1, static_cast<char>(optopt))));
        Option& given = parsed.options.emplace_back(Option{one->name});
        if (code == ':') refuse("{}: it needs a value", given.spelling());
        if (code == '?') refuse("{}: it takes no value", given.spelling());
        if (optarg != nullptr) given.value = optarg;
    }
    parsed.operands = {argv.begin() + optind, argv.begin() + count};
    return parsed;
}

bool has_option(std::string_view syntax, std::string_view name) {
    return std::ranges::count(known_options(syntax), name, &KnownOption::name) > 0;
}

}  // namespace htcgrid::workflow
