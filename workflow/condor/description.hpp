// Parses an HTCondor submit file into statements, and evaluates them into jobs.
#pragma once

#include <functional>
#include <memory>

#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {

struct Statement {
    enum class Kind {
        assign,
        queue,
        include,
        include_if_exists,
        error,
        warning,
        if_then,
        else_if,
        otherwise,
        end_if
    };

    Kind kind = Kind::assign;
    std::string name;
    std::string text;
    SourceLocation location;
};

struct SubmitDescription {
    SourceLocation location;  ///< Where the description begins.
    std::vector<Statement> statements;
    fs::path file;  ///< It is empty if the description was written inside a DAG file.
    std::string stamp;
};

/// `start` is the location of the text's first line.
[[nodiscard]] SubmitDescription parse_description(std::string_view text, const SourceLocation& start);

/// Reads and parses each submit file only once.
class SubmitFileCache {
public:
    /// Messages name files relative to `base`.
    explicit SubmitFileCache(fs::path base) : base_{std::move(base)} {}
    const SubmitDescription& read(const fs::path& file);

private:
    fs::path base_;
    std::unordered_map<std::string, SubmitDescription> files_;
};

using Variables = std::vector<std::pair<std::string, std::string>>;

/// What a description is evaluated with.
struct EvaluationContext {
    fs::path directory;
    const Environment& environment;
    Variables prepended;
    Variables appended;
    /// A preview reads no items from outside the description: one job with placeholder values stands for
    /// them.
    bool is_preview = false;
    /// The value of $(SUBMIT_TIME), in seconds since 1970. If it is absent, the present time is taken.
    std::optional<std::int64_t> submit_time{};
};

struct EvaluationRecord {
    std::vector<const SubmitDescription*> files;
    bool has_skipped_items = false;                          ///< Whether a preview has skipped any items.
    std::vector<std::pair<fs::path, SourceLocation>> lists;  ///< The files that hold the skipped items.
};

/// Calls `visit` for each job, until it returns false.
void for_each_job(const SubmitDescription& description, const EvaluationContext& context,
                  SubmitFileCache& submit_files, EvaluationRecord& record, Warnings& warnings,
                  const std::function<bool(Macros&)>& visit);

}  // namespace htcgrid::workflow
