// A campaign's directory, beside its file. A set of restart files counts only once the state says that its
// leg is saved, and that is written only when they have all been checked and are on the disk.
#pragma once

#include "libhtcgrid/model/campaign_report.hpp"
#include "workflow/campaign/description.hpp"

namespace htcgrid::workflow::campaign {

/// Shell that succeeds if the restart files in the current directory are whole.
[[nodiscard]] std::string verifying();

class Archive {
public:
    explicit Archive(const fs::path& file);

    /// Where the components' inputs are.
    [[nodiscard]] fs::path origin() const { return root_.parent_path(); }
    [[nodiscard]] const fs::path& root() const { return root_; }
    /// The file as it was submitted, so that an edit does not reach a director that starts again.
    [[nodiscard]] fs::path description() const { return root_ / "description.toml"; }
    [[nodiscard]] fs::path lock() const { return root_ / "lock"; }
    /// While it is there, the director is to save and stop.
    [[nodiscard]] fs::path stop_request() const { return root_ / "stop"; }
    [[nodiscard]] fs::path leg(int number) const;

    [[nodiscard]] std::optional<CampaignReport> load() const;
    void save(const CampaignReport& report) const;

    [[nodiscard]] bool is_whole(const Leg& set) const;
    /// On which the components agree. Throws, saying why, if they do not.
    [[nodiscard]] double progress_in(int number, const Campaign& campaign) const;
    /// Returns when that leg's files are on the disk.
    void flush(int number) const;
    /// Points `latest` at the last saved leg, and deletes the restart files of those that are too old.
    void tidy(const CampaignReport& report, const Campaign& campaign) const;
    /// All but its logs.
    void discard(const Leg& failed) const;

private:
    fs::path root_;
};

/// Null if none is saved.
[[nodiscard]] const Leg* last_saved(const CampaignReport& report);

}  // namespace htcgrid::workflow::campaign
