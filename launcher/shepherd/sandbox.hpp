#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {

/// The scratch directory of a task whose files are staged through the store. The destructor removes it.
class Sandbox {
public:
    Sandbox(fs::path scratch, const AttemptKey& attempt);
    Sandbox(const Sandbox&) = delete;
    Sandbox& operator=(const Sandbox&) = delete;
    ~Sandbox() { remove_tree(root_); }

    [[nodiscard]] const fs::path& root() const { return root_; }

    /// Copies the inputs from the node's cache, so that the task may change them.
    void place(const google::protobuf::RepeatedPtrField<wire::InputFile>& inputs) const;

    /// Makes the directories that these files are to be written in.
    void prepare_for(std::span<const std::string> outputs) const;

    /// The stamps of the files in the top directory, by name.
    using Stamps = std::map<std::string, std::string>;
    [[nodiscard]] Stamps stamps() const;
    /// Returns `names`, and the files in the top directory that are new or have changed since `before`.
    [[nodiscard]] std::vector<std::string> with_changed(std::vector<std::string> names,
                                                        const Stamps& before) const;

    /// Moves the outputs to where they are sent from, and lists them in `result`. A directory stands for all
    /// the files in it. Returns the error of the first output that cannot be collected.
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
