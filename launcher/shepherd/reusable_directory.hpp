// Making and removing a directory costs a brief task a third of its time. So one that a task has left
// untouched serves the next task too, under a new name, if that comes at once.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "libhtcgrid/base/temporary_directory.hpp"

namespace htcgrid::node {

class ReusableDirectory {
public:
    /// Gives the directory this path. Returns true if it is the last task's, which was made for the same
    /// `content`, and false if it is new and empty.
    bool prepare(const fs::path& path, std::string content);
    [[nodiscard]] TemporaryDirectory& current() {
        return current_.value();  // NOLINT(*-unchecked-optional-access)
    }

    /// Gives the directory the path that the next call of `prepare` is likely to ask for.
    void rename_in_advance(const fs::path& path);
    /// Whether no task has had the directory under its present name.
    [[nodiscard]] bool has_unused_name() const { return has_unused_name_; }
    [[nodiscard]] const std::string& content() const { return content_; }

    /// Gives a file at the top of the directory this text, which may differ from the last task's.
    void write_file(const std::string& name, std::string text);
    /// Call this once the directory has been filled, unless the task is expected to change it.
    void offer_for_reuse();
    /// Removes the directory, unless it has been offered for this task, which has not touched it.
    void finish_task();
    void remove();
    [[nodiscard]] bool exists() const { return current_.has_value(); }

private:
    /// These are the fields of stat(2) that show a change.
    using Stamp = std::array<std::int64_t, 8>;
    [[nodiscard]] Stamp stamp_of(const std::string& name);

    std::optional<TemporaryDirectory> current_;
    std::string content_;
    std::map<std::string, Stamp> stamps_;  ///< Its keys are what follows the root in each path.
    /// The text of each file that `write_file` has written only once.
    std::map<std::string, std::string> first_texts_;
    bool is_offered_ = false;
    bool has_unused_name_ = false;
};

}  // namespace htcgrid::node
