// The archive is a campaign's directory, beside its file. A leg's restart files count only once state.json
// says that the leg is saved. That is written only after they have all been checked and are on the disk.
#pragma once

#include "workflow/campaign/description.hpp"
#include "workflow/campaign_report.hpp"

namespace htcgrid::workflow::campaign {

/// Returns a shell command that succeeds if the restart files in the current directory are intact.
[[nodiscard]] std::string verify_command();

class Archive {
public:
    explicit Archive(const fs::path& file);

    /// Returns the directory that holds the components' inputs.
    [[nodiscard]] fs::path origin() const { return root_.parent_path(); }
    [[nodiscard]] const fs::path& root() const { return root_; }
    /// This copy of the file as it was submitted keeps later edits from a director that restarts.
    [[nodiscard]] fs::path description() const { return root_ / "description.toml"; }
    [[nodiscard]] fs::path lock() const { return root_ / "lock"; }
    /// While this file exists, the director must save and stop.
    [[nodiscard]] fs::path stop_request() const { return root_ / "stop"; }
    [[nodiscard]] fs::path leg(int number) const;

    [[nodiscard]] std::optional<CampaignReport> load() const;
    void save(const CampaignReport& report) const;

    [[nodiscard]] bool is_intact(const Leg& saved) const;
    /// Returns the progress that the leg's components report. Throws, saying why, if they disagree.
    [[nodiscard]] double progress_in(int number, const Campaign& campaign) const;
    /// Returns when that leg's files are on the disk.
    void flush(int number) const;
    /// Points `latest` at the last saved leg, and deletes the restart files of those that are too old.
    void prune(const CampaignReport& report, const Campaign& campaign) const;
    /// Deletes all the files of a failed leg except its logs.
    void discard(const Leg& failed) const;

private:
    fs::path root_;
};

/// Returns null if no leg is saved.
[[nodiscard]] const Leg* last_saved(const CampaignReport& report);

}  // namespace htcgrid::workflow::campaign
