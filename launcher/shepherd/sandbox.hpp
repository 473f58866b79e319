#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {

/// The scratch directory of a task whose files travel through the store. It goes when this does.
class Sandbox {
public:
    Sandbox(fs::path scratch, const AttemptKey& attempt);
    Sandbox(const Sandbox&) = delete;
    Sandbox& operator=(const Sandbox&) = delete;
    ~Sandbox() { remove_tree(root_); }

    [[nodiscard]] const fs::path& root() const { return root_; }

    /// Copies from the node's cache, so that a task may change its inputs.
    void place(const google::protobuf::RepeatedPtrField<wire::InputFile>& inputs) const;

    /// Makes the directories that these files are to be written in.
    void prepare_for(std::span<const std::string> outputs) const;

    /// Of the files at the top, by name.
    using Stamps = std::map<std::string, std::string>;
    [[nodiscard]] Stamps stamps() const;
    /// These names, and those of the files at the top that have been made or changed since.
    [[nodiscard]] std::vector<std::string> with_changed(std::vector<std::string> names,
                                                        const Stamps& before) const;

    /// Moves the files, and those in any directory among them, out for sending, and lists them in
    /// `result`. Returns what is wrong with the first that cannot be had.
    [[nodiscard]] std::optional<std::string> collect(std::span<const std::string> outputs,
                                                     wire::Result& result) const;

private:
    void collect_file(const fs::path& name, wire::Result& result) const;
    void collect_one(const std::string& name, wire::Result& result) const;

    fs::path scratch_;
    AttemptKey attempt_;
    fs::path root_;
};

}  // namespace htcgrid::node
