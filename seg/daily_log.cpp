#include "seg/daily_log.hpp"

#include <fcntl.h>

#include <fmt/chrono.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::seg {
namespace {

constexpr const char* intent_name = ".cursor";

std::int64_t size_of_file(const fs::path& file) {
    std::error_code error;
    const auto size = fs::file_size(file, error);
    return error ? 0 : static_cast<std::int64_t>(size);
}

}  // namespace

DailyLog::DailyLog(fs::path directory) : directory_{std::move(directory)} {
    make_directories(directory_);
    lock_ = RoleLock::try_take(directory_ / ".lock");
    if (!lock_) fail(ErrorKind::conflict, "another htcgrid-seg is writing to {}", quote(directory_.native()));
    if (fs::exists(directory_ / intent_name)) recover(try_read_file(directory_ / intent_name).value_or(""));
}

void DailyLog::recover(std::string_view intent) {
    const std::string_view head = intent.substr(0, intent.find('\n'));
    const std::vector<std::string_view> fields = split(head, ';');
    const auto offset = to_integer<std::int64_t>(fields.back());
    cursor_ = store::parse_cursor(fields.front());
    if (fields.size() != 3 || !offset || !cursor_ || !to_integer<int>(fields[1]) ||
        head.size() == intent.size()) {
        refuse("{} is damaged", quote((directory_ / intent_name).native()),
               Remedy{"delete it, and say with --since where to go on"});
    }
    complete(std::string{fields[1]}, *offset, intent.substr(head.size() + 1));
}

void DailyLog::append(std::string_view lines, const store::EventCursor& after) {
    // Use today's file and not that of the event's day, because a reader never goes back to an earlier file.
    const std::string day = fmt::format("{:%Y%m%d}", fmt::gmtime(std::time(nullptr)));
    const std::int64_t offset = size_of_file(directory_ / day);
    replace_file(directory_ / intent_name, fmt::format("{};{};{}\n{}", to_string(after), day, offset, lines));
    complete(day, offset, lines);
    cursor_ = after;
}

void DailyLog::complete(const std::string& day, std::int64_t offset, std::string_view lines) const {
    const fs::path file = directory_ / day;
    // This is negative if the file has been rotated away.
    const std::int64_t written = size_of_file(file) - offset;
    if (written < 0 || written >= std::ssize(lines)) return;
    const Fd out = open_file(file, O_WRONLY | O_CREAT | O_APPEND, 0644);
    write_all(out.get(), lines.substr(written), file);
    if (::fdatasync(out.get()) != 0) fail_on_file("write", file);
}

}  // namespace htcgrid::seg
