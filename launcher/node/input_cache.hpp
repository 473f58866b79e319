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
class InputCache {
public:
    struct Outcome {
        std::vector<Task> ready;
        std::vector<AttemptKey> failed;
        std::string cause;
    };

    explicit InputCache(fs::path scratch) : scratch_{std::move(scratch)} {}

    /// Returns the task if all its files are cached, and otherwise keeps it until they are.
    [[nodiscard]] std::optional<Task> add(Task task);
    std::vector<AttemptKey> remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    void for_each(const std::function<void(const Task&)>& visit) const;

    /// Returns nothing while a request is in flight.
    [[nodiscard]] std::optional<wire::PieceRequest> next_request();
    [[nodiscard]] Outcome receive(const wire::FilePiece& piece);
    /// Forgets the requests in flight, which were lost with their connection.
    void rewind();

    /// Notes that jobs have been purged, whose files may be in the cache.
    void note_purge() { is_check_due_ = true; }
    /// Returns nothing while a check is in flight, or none is due.
    [[nodiscard]] std::optional<wire::CacheCheck> next_check();
    /// Removes the files of those jobs, except the ones that are `needed` for other tasks.
    void receive(const wire::CacheReply& reply, const std::set<std::string>& needed);

    [[nodiscard]] bool needs_eviction() const;
    void evict_all_but(const std::set<std::string>& digests);

private:
    struct Waiting {
        Task task;
        std::vector<std::string> missing;
    };
    struct CachedFile {
        std::int64_t size = 0;
        JobId job{};           ///< The last one that has used it.
        bool is_link = false;  ///< Whether it is a symbolic link into the file store.
    };
    struct Download {
        std::string digest;
        Fd file;
        Sha256 hash;
        std::int64_t size = 0;
    };

    bool lacks_nothing(Waiting& waiting);
    void store(Download& download, const wire::FilePiece& piece, JobId job);
    void link(const std::string& digest, const wire::FilePiece& piece, JobId job);
    void evict_if(const std::function<bool(const std::string&, const CachedFile&)>& is_unwanted);

    fs::path scratch_;
    std::map<std::string, CachedFile> cached_;
    std::int64_t cached_bytes_ = 0;
    /// Each of these files is for one task alone, so it is evicted soon after that has ended.
    std::set<std::string> inline_inputs_;
    bool has_new_inline_input_ = false;
    std::list<Waiting> waiting_;
    std::optional<Download> download_;
    std::optional<JobId> requested_for_;
    bool may_see_store_ = true;
    bool is_check_due_ = false;
    bool is_checking_ = false;
};

}  // namespace htcgrid::node
