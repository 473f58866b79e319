// Renders the screen of `htcgrid top` from successive snapshots of the gateway.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cli/display/rate_meter.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::cli {

struct Canvas {
    int rows = 0;
    int columns = 0;
    bool has_block_characters = false;  ///< Whether the terminal can show Unicode's block characters.
};

class Dashboard {
public:
    /// The jobs come in the order in which they are to be shown.
    void add_snapshot(Overview view, std::vector<JobStatus> jobs);
    /// The error is shown above the last snapshot, until the next snapshot is added.
    void set_error(std::string error) { error_ = std::move(error); }

    /// Returns printable lines that fit the canvas.
    [[nodiscard]] std::vector<std::string> draw(const Canvas& canvas) const;

private:
    struct JobRate {
        RateMeter meter;
        double rate = 0;  ///< In tasks a second. It is 0 while no task has ended.
    };

    void measure_jobs();
    [[nodiscard]] std::vector<std::string> summary(const Canvas& canvas) const;
    [[nodiscard]] std::vector<TableRow> job_rows(const Canvas& canvas) const;

    Overview view_;
    std::vector<JobStatus> jobs_;
    std::map<JobId, JobRate> job_rates_;
    std::deque<double> utilisations_;
    std::deque<double> throughputs_;
    std::string error_;
};

}  // namespace htcgrid::cli
