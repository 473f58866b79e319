#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launcher/node/task.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/files.hpp"

namespace htcgrid::node {

/// The node's cache of input files, and the tasks that wait for them. Pieces are requested one at a time.
class Staging {
public:
    struct Outcome {
        std::vector<Task> ready;
        std::vector<AttemptKey> failed;
        std::string cause;
    };

    explicit Staging(fs::path scratch) : scratch_{std::move(scratch)} {}

    /// Returns the task if all its files are cached, and otherwise keeps it until they are.
    [[nodiscard]] std::optional<Task> add(Task task);
    std::vector<AttemptKey> remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    void for_each(const std::function<void(const Task&)>& visit) const;

    /// Returns nothing while a request is in flight.
    [[nodiscard]] std::optional<wire::PieceRequest> next_request();
    [[nodiscard]] Outcome receive(const wire::FilePiece& piece);
    /// Forgets the request in flight, which was lost with its connection.
    void rewind() { requested_for_.reset(); }

    [[nodiscard]] bool is_overfull() const;
    void evict_all_but(const std::set<std::string>& digests);

private:
    struct Waiting {
        Task task;
        std::vector<std::string> missing;
    };
    struct Download {
        std::string digest;
        Fd file;
        Sha256 hash;
        std::int64_t size = 0;
    };

    bool lacks_nothing(Waiting& waiting) const;
    void store(Download& download, const wire::FilePiece& piece);

    fs::path scratch_;
    std::map<std::string, std::int64_t> cached_;
    std::int64_t cached_bytes_ = 0;
    std::list<Waiting> waiting_;
    std::optional<Download> download_;
    std::optional<JobId> requested_for_;
};

}  // namespace htcgrid::node
