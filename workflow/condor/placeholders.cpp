#include "workflow/condor/placeholders.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/macro_functions.hpp"

namespace htcgrid::workflow {
namespace {

// A postponed call is written as %(Cluster)%(FUNCTION:ARGUMENT:ARGUMENT). The arguments are in hexadecimal,
// because the text around them is yet to be split at blanks, quotes and commas.
constexpr std::string_view call_opening = "%(";

std::string bytes_of(std::string_view hexadecimal) {
    std::string bytes;
    for (; hexadecimal.size() > 1; hexadecimal.remove_prefix(2)) bytes += hex_byte(hexadecimal).value_or('?');
    return bytes;
}

/// Returns the function and the arguments of the call that `text` begins with, or nothing if there is none.
std::vector<std::string_view> postponed_call_at(std::string_view text) {
    if (!text.starts_with(call_opening)) return {};
    const std::size_t end = text.find(')');
    if (end == std::string_view::npos) return {};
    const auto fields = split(text.substr(call_opening.size(), end - call_opening.size()), ':');
    return fields.size() > 1 && is_value_function(fields.front()) ? fields : std::vector<std::string_view>{};
}

}  // namespace

std::string apply_or_postpone(std::string_view function, const std::vector<std::string>& arguments) {
    const auto has_mark = [](const std::string& text) {
        return text.find(cluster_mark) != std::string::npos;
    };
    if (std::ranges::none_of(arguments, has_mark)) return apply_function(function, arguments);
    // A choice only copies one of its entries, and so may pass a placeholder on.
    if (function == "RANDOM_CHOICE" || (function == "CHOICE" && !has_mark(arguments.front())))
        return apply_function(function, arguments);
    if (function == "CHOICE" || function == "RANDOM_INTEGER")
        refuse("${} cannot depend on $(Cluster), which is known only after submission", function);
    std::string call = fmt::format("{}{}{}", cluster_mark, call_opening, function);
    for (const std::string& argument : arguments) {
        call += ':';
        for (const unsigned char byte : argument) call += fmt::format("{:02x}", byte);
    }
    call += ')';
    if (with_cluster(call, 1).find_first_of(" \t\n\"',;") != std::string::npos)
        refuse("${} depends on $(Cluster), so its value must hold no blanks, quotes, commas or semicolons",
               function);
    return call;
}

std::string with_cluster(std::string_view text, std::int64_t cluster) {
    std::string filled;
    for (std::size_t at = 0; (at = text.find(cluster_mark)) != std::string_view::npos;) {
        filled += text.substr(0, at);
        text.remove_prefix(at + cluster_mark.size());
        const std::vector<std::string_view> call = postponed_call_at(text);
        if (call.empty()) {
            filled += std::to_string(cluster);
            continue;
        }
        std::vector<std::string> arguments;
        for (std::size_t i = 1; i < call.size(); ++i)
            arguments.push_back(with_cluster(bytes_of(call[i]), cluster));
        filled += apply_function(call.front(), arguments);
        text.remove_prefix(text.find(')') + 1);
    }
    return filled += text;
}

}  // namespace htcgrid::workflow
