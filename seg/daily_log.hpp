#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/store/events.hpp"

namespace htcgrid::seg {

/// A directory of files named YYYYMMDD, as a Globus job manager reads them, in which each line is
/// written exactly once and never taken back.
///
/// Lines first go into the file .cursor, together with the new cursor and the day and offset where they
/// belong. If a crash keeps them from reaching the day's file, they are added at the next start.
class DailyLog {
public:
    /// Throws if another process is writing to this directory.
    explicit DailyLog(fs::path directory);

    /// Returns where the last run stopped, if there was one.
    [[nodiscard]] const std::optional<store::EventCursor>& cursor() const { return cursor_; }

    void append(std::string_view lines, const store::EventCursor& after);

private:
    void recover(std::string_view intent);
    void complete(const std::string& day, std::int64_t offset, std::string_view lines) const;

    fs::path directory_;
    std::optional<RoleLock> lock_;
    std::optional<store::EventCursor> cursor_;
};

}  // namespace htcgrid::seg
