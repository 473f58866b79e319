#include "launcher/node/staging.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::node {

bool Staging::lacks_nothing(Waiting& waiting) const {
    while (!waiting.missing.empty() && cached_.contains(waiting.missing.back())) waiting.missing.pop_back();
    return waiting.missing.empty();
}

std::optional<Task> Staging::add(Task task) {
    Waiting waiting{std::move(task)};
    waiting.missing = waiting.task.digests();
    if (lacks_nothing(waiting)) return std::move(waiting.task);
    waiting_.push_back(std::move(waiting));
    return std::nullopt;
}

std::vector<AttemptKey> Staging::remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted) {
    std::vector<AttemptKey> removed;
    waiting_.remove_if([&](const Waiting& waiting) {
        if (!is_unwanted(waiting.task.key)) return false;
        removed.push_back(waiting.task.key);
        return true;
    });
    return removed;
}

void Staging::for_each(const std::function<void(const Task&)>& visit) const {
    for (const Waiting& waiting : waiting_) visit(waiting.task);
}

std::optional<wire::PieceRequest> Staging::next_request() {
    if (requested_for_ || waiting_.empty()) return std::nullopt;
    const Waiting& first = waiting_.front();
    if (!download_ || download_->digest != first.missing.back())
        download_ = Download{.digest = first.missing.back()};
    requested_for_ = first.task.key.job;
    wire::PieceRequest request;
    request.set_job(number(first.task.key.job));
    request.set_digest(download_->digest);
    request.set_offset(download_->size);
    return request;
}

void Staging::store(Download& download, const wire::FilePiece& piece) {
    if (piece.denied()) refuse("the dispatcher would not send an input file");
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
    cached_[download.digest] = download.size;
    cached_bytes_ += download.size;
}

Staging::Outcome Staging::receive(const wire::FilePiece& piece) {
    Outcome outcome;
    const auto job = std::exchange(requested_for_, std::nullopt);
    if (!job || !download_) return outcome;
    const std::string digest = download_->digest;
    try {
        store(*download_, piece);
        if (!cached_.contains(digest)) return outcome;
    } catch (const Error& error) {
        outcome.cause = error.what();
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

bool Staging::is_overfull() const {
    return cached_bytes_ > 2 * limits::file_bytes;
}

void Staging::evict_all_but(const std::set<std::string>& digests) {
    std::erase_if(cached_, [&](const auto& entry) {
        if (digests.contains(entry.first)) return false;
        ::unlink(cached_file(scratch_, entry.first).c_str());
        cached_bytes_ -= entry.second;
        return true;
    });
}

}  // namespace htcgrid::node
