#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "libhtcgrid/config/settings.hpp"

namespace htcgrid {

/// The settings of a running service, which can be read again. Copies share them, and any thread may use one.
class LiveSettings {
public:
    /// `read` is called at once, and for each reload.
    explicit LiveSettings(std::function<Settings()> read);
    LiveSettings() : LiveSettings{[] { return Settings{}; }} {}

    /// The result never changes. After a reload this returns another.
    [[nodiscard]] std::shared_ptr<const Settings> get() const;
    std::shared_ptr<const Settings> operator->() const { return get(); }

    using Check = std::function<void(const Settings& old, const Settings& next)>;
    /// Adds a check by which a reload may be refused. Call this before other threads have the settings.
    void check_reloads_with(Check check) const { shared_->check = std::move(check); }

    /// Throws, and changes nothing, if the file is bad or changes a setting that needs a restart.
    void reload() const;
    /// This is like `reload`, but it logs the outcome and does not throw.
    void reload_and_log() const;

private:
    struct Shared {
        std::function<Settings()> read;
        Check check;
        std::mutex mutex;
        std::shared_ptr<const Settings> current;
    };

    std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace htcgrid
