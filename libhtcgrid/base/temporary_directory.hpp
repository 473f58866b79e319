#pragma once

#include <map>
#include <string>
#include <vector>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid {

/// A directory that is private to its owner, and that the destructor removes. An example is the scratch
/// directory of an attempt.
class TemporaryDirectory {
public:
    explicit TemporaryDirectory(fs::path root);
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory() { remove_tree(root_); }

    [[nodiscard]] const fs::path& root() const { return root_; }

    /// Returns whether the directory now has that path.
    [[nodiscard]] bool rename(const fs::path& root);

    /// Copies a file or a whole directory to a relative path, so that the task may change it. It keeps its
    /// permissions, unless others are given. Returns the error, if there is one.
    [[nodiscard]] std::error_code copy_in(const fs::path& from, const fs::path& name,
                                          std::optional<fs::perms> permissions = {}) const;

    /// Remembers the files in the top directory, for `with_new_files`.
    void note_files() { noted_ = stamps(); }
    /// Returns `names`, and the files in the top directory that have been made or changed since `note_files`.
    [[nodiscard]] std::vector<std::string> with_new_files(std::vector<std::string> names) const;

private:
    using Stamps = std::map<std::string, std::string>;
    [[nodiscard]] Stamps stamps() const;

    fs::path root_;
    Stamps noted_;
};

}  // namespace htcgrid
