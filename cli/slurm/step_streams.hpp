// Connects the standard streams of a step's ranks to srun's own, or to files.
#pragma once

#include <poll.h>

#include <array>

#include "cli/slurm/step_plan.hpp"

namespace htcgrid::slurm {

class StepStreams {
public:
    StepStreams(const StepPlan& plan, int step);

    /// Returns the descriptors 0 to 2 for the next rank.
    [[nodiscard]] std::array<Fd, 3> open_for(int rank);

    /// Adds the descriptors on which `copy` has something to do once they are ready.
    void watch(std::vector<pollfd>& watched) const;
    /// Copies what can be copied without waiting for a rank. Throws if output cannot be written.
    void copy();
    /// Copies the rest of the output, after the ranks have ended.
    void finish();

private:
    /// Ranks that share a destination write through pipes, so that their lines stay whole.
    struct OutputPipe {
        Fd pipe;
        int destination = -1;
        std::string label;
        std::string unfinished_line{};
    };

    struct InputPipe {
        Fd pipe;
        std::size_t written = 0;
    };

    [[nodiscard]] std::string path_for(const std::string& pattern, int rank) const;
    [[nodiscard]] Fd open_input(int rank);
    [[nodiscard]] Fd open_output(const std::string& pattern, int own, int rank);
    [[nodiscard]] bool wants_input() const;
    void copy_input();
    /// Returns whether the pipe may hold more.
    bool copy_output(OutputPipe& output) const;
    static void write_lines(const OutputPipe& output, std::string_view lines);

    const StepPlan& plan_;
    int step_;
    std::map<std::string, Fd> files_;
    std::vector<OutputPipe> outputs_;
    std::vector<InputPipe> inputs_;
    std::string
        input_;  ///< All that has been read, since a rank that does not read must not hold up the others.
    bool has_input_ended_ = false;
};

}  // namespace htcgrid::slurm
