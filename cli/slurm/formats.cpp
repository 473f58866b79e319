#include "cli/slurm/formats.hpp"

#include <array>
#include <ctime>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/resource_set.hpp"

namespace htcgrid::slurm {
namespace {

constexpr const char* digits = "0123456789";
constexpr std::size_t widest_column = 10'000;

std::tm local_time(Timestamp time) {
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
    std::tm fields{};
    ::localtime_r(&seconds, &fields);
    return fields;
}

/// Parses what follows `now`, such as -2days.
std::optional<Duration> offset_from_now(std::string_view text) {
    using namespace std::chrono_literals;
    if (text.empty()) return Duration{};
    const std::size_t end = std::min(text.find_first_not_of(digits, 1), text.size());
    const auto count = to_integer<std::uint16_t>(text.substr(1, end - 1));
    const std::initializer_list<std::pair<std::string_view, Duration>> units{
        {"seconds", 1s}, {"minutes", 1min}, {"hours", 1h}, {"days", 24h}, {"weeks", 168h}};
    for (const auto& [name, length] : units) {
        if (count && text.find_first_of("+-") == 0 && name.starts_with(text.substr(end)))
            return length * *count * (text.starts_with('-') ? -1 : 1);
    }
    return std::nullopt;
}

/// Reads a width such as .18 from the start of `text`, and removes it.
void take_width(std::string_view& text, Column& column) {
    column.is_right_aligned = text.starts_with('.');
    if (column.is_right_aligned || text.starts_with('-')) text.remove_prefix(1);
    const std::size_t end = std::min(text.find_first_not_of(digits), text.size());
    column.width = std::min(to_integer<std::size_t>(text.substr(0, end)).value_or(0), widest_column);
    text.remove_prefix(end);
}

void expand_host(std::string_view pattern, const std::string& start, std::vector<std::string>& hosts) {
    const std::size_t opening = pattern.find('[');
    const std::size_t closing = pattern.find(']', opening);
    if (std::ssize(hosts) >= limits::nodes) refuse("the limit is {} hosts", with_commas(limits::nodes));
    if (opening == std::string_view::npos) return hosts.push_back(start + std::string{pattern});
    if (closing == std::string_view::npos) refuse("{} is not a list of hosts", quote(pattern));
    for (const std::string_view range : split(pattern.substr(opening + 1, closing - opening - 1), ',')) {
        const std::vector<std::string_view> ends = split(range, '-');
        const auto first = to_integer<std::uint32_t>(ends.front());
        const auto last = to_integer<std::uint32_t>(ends.back());
        if (!first || !last || *last < *first) refuse("{} is not a range of hosts", quote(range));
        for (std::uint64_t host = *first; host <= *last; ++host) {
            expand_host(
                pattern.substr(closing + 1),
                fmt::format("{}{}{:0{}}", start, pattern.substr(0, opening), host, ends.front().size()),
                hosts);
        }
    }
}

}  // namespace

std::string short_time(Duration time) {
    const std::int64_t seconds = std::chrono::floor<std::chrono::seconds>(time).count();
    if (time >= std::chrono::days{1}) return full_time(time);
    if (time >= std::chrono::hours{1})
        return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
}

std::string full_time(Duration time) {
    const std::int64_t seconds = std::chrono::floor<std::chrono::seconds>(time).count();
    const std::string days = seconds >= 86'400 ? fmt::format("{}-", seconds / 86'400) : "";
    return fmt::format("{}{:02}:{:02}:{:02}", days, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string date_text(std::optional<Timestamp> time, std::string_view otherwise) {
    static const std::string wanted = environment_variable("SLURM_TIME_FORMAT").value_or("");
    if (!time) return std::string{otherwise};
    const std::tm fields = local_time(*time);
    std::array<char, 256> text{};
    return {text.data(),
            std::strftime(text.data(), text.size(),
                          wanted.find('%') == std::string::npos ? "%FT%T" : wanted.c_str(), &fields)};
}

Timestamp parse_date(const std::string& text, Timestamp now) {
    const std::string word = lower_case(text);
    if (const auto offset = word.starts_with("now") ? offset_from_now(word.substr(3)) : std::nullopt)
        return now + *offset;
    std::string date = text;
    if (is_listed(word, "today midnight")) date = "00:00";
    if (word == "noon") date = "12:00";
    for (const char* const format : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d", "%H:%M:%S", "%H:%M",
                                     "%m/%d/%y-%H:%M:%S", "%m/%d/%y-%H:%M", "%m/%d-%H:%M:%S", "%m/%d-%H:%M",
                                     "%m/%d/%y", "%m/%d", "%m.%d.%y", "%m.%d", "%m%d%y", "%m%d"}) {
        std::tm fields = local_time(now);
        fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
        const char* const end = ::strptime(date.c_str(), format, &fields);
        fields.tm_isdst = -1;
        if (end != nullptr && *end == '\0') return Timestamp{std::chrono::seconds{std::mktime(&fields)}};
    }
    refuse("{} is not a time such as 2030-01-31T18:00 or now-2days", quote(text));
}

std::string memory_text(std::int64_t bytes) {
    if (bytes == 0) return "0";
    return bytes % gibibyte == 0 ? fmt::format("{}G", bytes / gibibyte)
                                 : fmt::format("{}M", (bytes + mebibyte - 1) / mebibyte);
}

std::string resources_text(const Resources& resources) {
    std::string text = fmt::format("cpu={}", std::int64_t{resources.cpus} * resources.nodes);
    if (const Amount devices = amounts_of(resources)[gpu_resource]; devices > 0)
        text += fmt::format(",gres/gpu={}", to_number(devices * resources.nodes));
    if (resources.memory > 0) text += ",mem=" + memory_text(resources.memory * resources.nodes);
    return text + fmt::format(",node={}", resources.nodes);
}

std::vector<std::string> expand_hosts(std::string_view list) {
    std::vector<std::string> hosts;
    bool is_in_brackets = false;
    std::size_t start = 0;
    for (std::size_t at = 0; at <= list.size(); ++at) {
        const char letter = at < list.size() ? list[at] : ',';
        if (letter == '[' || letter == ']') is_in_brackets = letter == '[';
        if ((letter != ',' && letter != ' ') || (is_in_brackets && at < list.size())) continue;
        if (at > start) expand_host(list.substr(start, at - start), "", hosts);
        start = at + 1;
    }
    return hosts;
}

std::string compress_hosts(std::span<const std::string> hosts) {
    const auto stem = [](const std::string& host) {
        return host.substr(0, host.find_last_not_of(digits) + 1);
    };
    const auto numeral = [&](const std::string& host) { return host.substr(stem(host).size()); };
    std::vector<std::string> groups;
    for (std::size_t first = 0, end = 0; first < hosts.size(); first = end) {
        std::string ranges = numeral(hosts[first]);
        std::string range_end;
        for (end = first + 1; end < hosts.size() && !ranges.empty() && !numeral(hosts[end]).empty() &&
                              stem(hosts[end]) == stem(hosts[first]);
             ++end) {
            const std::string before = numeral(hosts[end - 1]);
            const std::string own = numeral(hosts[end]);
            const bool follows =
                own == fmt::format("{:0{}}", to_integer<std::int64_t>(before).value_or(0) + 1, before.size());
            if (!follows) ranges += fmt::format("{},{}", range_end, own);
            range_end = follows ? "-" + own : "";
        }
        groups.push_back(end == first + 1 ? hosts[first]
                                          : fmt::format("{}[{}{}]", stem(hosts[first]), ranges, range_end));
    }
    return fmt::format("{}", fmt::join(groups, ","));
}

std::vector<Column> letter_columns(std::string_view format) {
    if (format == "%all") refuse("the field %all is not supported", Remedy{"name the fields"});
    const std::vector<std::string_view> pieces = split(format, '%');
    std::vector<Column> columns{{.suffix = std::string{pieces.front()}}};
    for (std::string_view piece : std::span{pieces}.subspan(1)) {
        Column& column = columns.emplace_back();
        take_width(piece, column);
        column.field = fmt::format("%{}", piece.substr(0, 1));
        column.suffix = piece.substr(std::min<std::size_t>(1, piece.size()));
    }
    return columns;
}

std::vector<Column> named_columns(std::string_view format) {
    constexpr std::size_t usual_width = 20;
    std::vector<Column> columns;
    for (std::string_view entry : split(format, ',')) {
        const std::size_t colon = entry.find(':');
        Column& column = columns.emplace_back(Column{std::string{trim(entry.substr(0, colon))}, usual_width});
        if (colon == std::string_view::npos) continue;
        entry.remove_prefix(colon + 1);
        take_width(entry, column);
        column.suffix = entry;
    }
    return columns;
}

std::string fit_to_column(std::string_view text, const Column& column) {
    std::string shown = printable(text);
    if (column.width == 0) return shown;
    const std::string_view cut = cli::first_characters(shown, column.width);
    return column.is_right_aligned ? fmt::format("{:>{}}", cut, column.width)
                                   : fmt::format("{:<{}}", cut, column.width);
}

}  // namespace htcgrid::slurm
