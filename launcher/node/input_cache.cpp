#include "launcher/node/input_cache.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::node {
namespace {

constexpr std::int64_t most_cached_bytes = 8 * gibibyte;

}  // namespace

bool InputCache::lacks_nothing(Waiting& waiting) {
    for (; !waiting.missing.empty(); waiting.missing.pop_back()) {
        const auto found = cached_.find(waiting.missing.back());
        if (found == cached_.end()) return false;
        // The same content may have been purged and stored again, under another name.
        if (found->second.is_link && ::access(cached_file(scratch_, found->first).c_str(), R_OK) != 0) {
            ::unlink(cached_file(scratch_, found->first).c_str());
            cached_.erase(found);
            return false;
        }
        found->second.job = waiting.task.key.job;
    }
    return true;
}

std::optional<Task> InputCache::add(Task task) {
    Waiting waiting{std::move(task)};
    waiting.missing = waiting.task.digests();
    if (const auto& input = waiting.task.spec->inline_input; input && !input->digest.empty()) {
        inline_inputs_.insert(input->digest);
        has_new_inline_input_ = true;
    }
    if (lacks_nothing(waiting)) return std::move(waiting.task);
    waiting_.push_back(std::move(waiting));
    return std::nullopt;
}

std::vector<AttemptKey> InputCache::remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted) {
    std::vector<AttemptKey> removed;
    waiting_.remove_if([&](const Waiting& waiting) {
        if (!is_unwanted(waiting.task.key)) return false;
        removed.push_back(waiting.task.key);
        return true;
    });
    return removed;
}

void InputCache::for_each(const std::function<void(const Task&)>& visit) const {
    for (const Waiting& waiting : waiting_) visit(waiting.task);
}

std::optional<wire::PieceRequest> InputCache::next_request() {
    if (requested_for_ || waiting_.empty()) return std::nullopt;
    const Waiting& first = waiting_.front();
    if (!download_ || download_->digest != first.missing.back())
        download_ = Download{.digest = first.missing.back()};
    requested_for_ = first.task.key.job;
    wire::PieceRequest request;
    request.set_job(number(first.task.key.job));
    request.set_digest(download_->digest);
    request.set_offset(download_->size);
    request.set_takes_path(may_see_store_);
    return request;
}

void InputCache::link(const std::string& digest, const wire::FilePiece& piece, JobId job) {
    std::error_code ignored;
    may_see_store_ = ::access(piece.path().c_str(), R_OK) == 0 &&
                     std::cmp_equal(fs::file_size(piece.path(), ignored), piece.file_size()) &&
                     ::symlink(piece.path().c_str(), cached_file(scratch_, digest).c_str()) == 0;
    if (may_see_store_) cached_[digest] = {.job = job, .is_link = true};
}

void InputCache::store(Download& download, const wire::FilePiece& piece, JobId job) {
    if (piece.denied()) refuse("the dispatcher would not send an input file");
    if (!piece.path().empty()) return link(download.digest, piece, job);
    const fs::path draft = scratch_ / "download";
    if (!download.file) download.file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    write_all(download.file.get(), piece.data(), draft);
    download.hash.add(piece.data());
    download.size += std::ssize(piece.data());
    if (download.size < piece.file_size() && !piece.data().empty()) return;
    if (download.hash.finish() != download.digest) refuse("an input file arrived damaged");
    const fs::path path = cached_file(scratch_, download.digest);
    if (::close(download.file.release()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0)
        fail_on_file("write", path);
    cached_[download.digest] = {download.size, job};
    cached_bytes_ += download.size;
}

InputCache::Outcome InputCache::receive(const wire::FilePiece& piece) {
    Outcome outcome;
    const auto job = std::exchange(requested_for_, std::nullopt);
    if (!job || !download_) return outcome;
    const std::string digest = download_->digest;
    try {
        store(*download_, piece, *job);
        if (!cached_.contains(digest)) return outcome;
    } catch (const Error& error) {
        outcome.cause = error.what();
        ::unlink((scratch_ / "download").c_str());
    }
    download_.reset();
    waiting_.remove_if([&](Waiting& waiting) {
        if (lacks_nothing(waiting)) {
            outcome.ready.push_back(std::move(waiting.task));
            return true;
        }
        if (waiting.task.key.job != job || waiting.missing.back() != digest) return false;
        outcome.failed.push_back(waiting.task.key);
        return true;
    });
    return outcome;
}

void InputCache::rewind() {
    requested_for_.reset();
    is_checking_ = false;
    note_purge();
}

std::optional<wire::CacheCheck> InputCache::next_check() {
    if (is_checking_ || !std::exchange(is_check_due_, false) || cached_.empty()) return std::nullopt;
    is_checking_ = true;
    std::set<JobId> jobs;
    for (const auto& [digest, file] : cached_) jobs.insert(file.job);
    wire::CacheCheck check;
    for (const JobId job : jobs) check.add_jobs(number(job));
    return check;
}

void InputCache::receive(const wire::CacheReply& reply, const std::set<std::string>& needed) {
    is_checking_ = false;
    const std::set<std::int64_t> purged{reply.purged_jobs().begin(), reply.purged_jobs().end()};
    evict_if([&](const std::string& digest, const CachedFile& file) {
        return purged.contains(number(file.job)) && !needed.contains(digest);
    });
}

bool InputCache::needs_eviction() const {
    return cached_bytes_ > most_cached_bytes || has_new_inline_input_;
}

void InputCache::evict_all_but(const std::set<std::string>& digests) {
    const bool is_overfull = cached_bytes_ > most_cached_bytes;
    evict_if([&](const std::string& digest, const CachedFile&) {
        return !digests.contains(digest) && (is_overfull || inline_inputs_.contains(digest));
    });
    std::erase_if(inline_inputs_, [&](const std::string& digest) { return !digests.contains(digest); });
    has_new_inline_input_ = false;
}

void InputCache::evict_if(const std::function<bool(const std::string&, const CachedFile&)>& is_unwanted) {
    std::erase_if(cached_, [&](const auto& entry) {
        if (!is_unwanted(entry.first, entry.second)) return false;
        ::unlink(cached_file(scratch_, entry.first).c_str());
        cached_bytes_ -= entry.second.size;
        return true;
    });
}

}  // namespace htcgrid::node
