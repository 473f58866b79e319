// An HTCondor submit file: its statements, and the jobs that they come to.
#pragma once

#include <functional>
#include <memory>

#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {

struct Statement {
    enum class Kind { assign, queue, include, include_if_there, error, if_so, else_if, otherwise, end_if };

    Kind kind = Kind::assign;
    std::string name;
    std::string text;
    Place place;
};

struct Description {
    Place place;  ///< Of its beginning.
    std::vector<Statement> statements;
    fs::path file;  ///< Empty if it stood within another.
    std::string stamp;
};

/// `start` is the place of the text's first line.
[[nodiscard]] Description parse_description(std::string_view text, const Place& start);

/// Reads each file once.
class Library {
public:
    /// Messages name files from there.
    explicit Library(fs::path base) : base_{std::move(base)} {}
    const Description& read(const fs::path& file);

private:
    fs::path base_;
    std::unordered_map<std::string, Description> files_;
};

using Variables = std::vector<std::pair<std::string, std::string>>;

/// What a description is evaluated with.
struct Setting {
    fs::path directory;
    const Environment& environment;
    Variables prepended;
    Variables appended;
    /// Take no items from outside the description: one job with empty variables stands for them.
    bool is_survey = false;
};

struct Findings {
    std::vector<const Description*> files;
    bool is_open_ended = false;                     ///< A survey has passed over some items.
    std::vector<std::pair<fs::path, Place>> lists;  ///< The files that those would have come from.
};

/// Calls `visit` for each job, until it returns false.
void for_each_job(const Description& description, const Setting& setting, Library& library,
                  Findings& findings, const std::function<bool(Macros&)>& visit);

}  // namespace htcgrid::workflow
