// The server's side of PMI version 1, by which the ranks of MPICH and its relatives find each other. Each
// rank has a socket, on which it sends lines such as "cmd=put kvsname=K key=A value=B". No I/O.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace htcgrid::slurm {

class PmiServer {
public:
    explicit PmiServer(int ranks);

    struct Answer {
        int rank = 0;
        std::string line;
    };

    /// A request may be answered later, together with another rank's.
    [[nodiscard]] std::vector<Answer> receive(int rank, std::string_view line);

    /// Whether the rank has begun to use MPI and has not finished, so that the others may be waiting for it.
    [[nodiscard]] bool is_active(int rank) const { return active_.contains(rank); }
    /// Whether a rank has asked for the end of all.
    [[nodiscard]] bool is_aborted() const { return is_aborted_; }

private:
    [[nodiscard]] std::string answer(int rank, std::map<std::string, std::string>& request);

    int ranks_;
    int at_barrier_ = 0;
    bool is_aborted_ = false;
    std::set<int> active_;
    std::map<std::string, std::string> values_;
};

}  // namespace htcgrid::slurm
