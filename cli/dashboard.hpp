// What `htcgrid top` shows, as a function of the looks that it has had.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cli/pace.hpp"
#include "cli/terminal.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::cli {

struct Canvas {
    int rows = 0;
    int columns = 0;
    bool has_blocks = false;  ///< It can show Unicode's.
};

class Dashboard {
public:
    /// The jobs come in the order in which they are to be shown.
    void add_look(Overview view, std::vector<JobStatus> jobs);
    /// Shown until the next look, above what the last one saw.
    void set_trouble(std::string trouble) { trouble_ = std::move(trouble); }

    /// Printable lines that fit.
    [[nodiscard]] std::vector<std::string> draw(const Canvas& canvas) const;

private:
    struct JobPace {
        Pace pace;
        double rate = 0;  ///< 0 while no task has ended.
    };

    void measure_jobs();
    [[nodiscard]] std::vector<std::string> summary(const Canvas& canvas) const;
    [[nodiscard]] std::vector<TableRow> job_rows(const Canvas& canvas) const;

    Overview view_;
    std::vector<JobStatus> jobs_;
    std::map<JobId, JobPace> paces_;
    std::deque<double> busy_shares_;
    std::deque<double> throughputs_;
    std::string trouble_;
};

}  // namespace htcgrid::cli
