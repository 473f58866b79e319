#include "controller/submit_command.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::controller {
namespace {

std::string fill_in_request(std::string word, const BatchRequest& request) {
    const std::map<std::string_view, std::string> values{
        {"{name}", request.tag},
        {"{nodes}", std::to_string(request.nodes)},
        {"{cores}", std::to_string(request.cores)},
        {"{ranks}", std::to_string(request.ranks.value_or(1))},
        {"{gpus}", std::to_string(request.devices_per_node())},
        {"{megabytes}", std::to_string(request.memory.value_or(request.node_memory) / mebibyte)},
        {"{minutes}", whole_minutes(request.time)},
        {"{time}", clock_time(request.time)},
        {"{project}", request.project}};
    for (const auto& [name, value] : values) word = replace_all(word, name, value);
    return word;
}

bool must_come_last(const SubmitOption& option, const SchedulerOptions& own) {
    return option.name == "name" || (option.name == "qos" && !own.qos.empty()) ||
           (option.name == "constraint" && !own.constraint.empty()) ||
           (option.name == "reservation" && !own.reservation.empty());
}

}  // namespace

Argv submit_words(const BatchRequest& request, std::span<const std::string_view> more) {
    const SiteDefinition& site = request.site;
    SubmitCommand command = driver_for(site).submit(request);
    Argv words = std::move(command.program);
    Argv last;
    for (const SubmitOption& option : command.options) {
        if (keeps_option(site, option))
            std::ranges::copy(option.words,
                              std::back_inserter(must_come_last(option, request.options) ? last : words));
    }
    for (const std::string& word : site.arguments) words.push_back(fill_in_request(word, request));
    words.insert(words.end(), last.begin(), last.end());
    words.insert(words.end(), more.begin(), more.end());
    // A job without a name gets that of its script, which has this second name for the purpose.
    if (site.omits("name")) std::ranges::replace(command.operands, std::string{job_file}, request.tag);
    words.insert(words.end(), command.operands.begin(), command.operands.end());
    return words;
}

std::optional<std::string> handle_in(const Driver& driver, const CommandResult& result) {
    std::optional<std::string> handle;
    for (const std::string_view line : split(result.out, '\n')) {
        if (auto found = driver.read_handle(trim(line)); found && result.status == 0)
            handle = std::move(found);
    }
    return handle;
}

bool is_sure_refusal(const Driver& driver, const CommandResult& result) {
    const auto was_printed = [output = result.out + result.err](std::string_view words) {
        return output.find(words) != std::string::npos;
    };
    const bool was_killed = result.has_timed_out || (result.status > 128 && result.status <= 128 + SIGSYS);
    return !was_killed && std::ranges::any_of(driver.refusals, was_printed) &&
           std::ranges::none_of(driver.doubts, was_printed);
}

}  // namespace htcgrid::controller
