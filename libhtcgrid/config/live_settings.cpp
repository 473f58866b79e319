#include "libhtcgrid/config/live_settings.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid {
namespace {

/// Connections, listeners and the leases of running launchers depend on these.
void check_needs_no_restart(const Settings& old, const Settings& next) {
    const std::initializer_list<std::pair<const char*, bool>> are_unchanged{
        {"lease", old.lease == next.lease},
        {"offline_limit", old.offline_limit == next.offline_limit},
        {"local.memory", old.local_memory == next.local_memory},
        {"local.time_limit", old.local_time_limit == next.local_time_limit},
        {"database", old.service.database == next.service.database},
        {"secrets", old.service.secrets == next.service.secrets},
        {"files", old.service.files == next.service.files},
        {"socket", old.service.socket == next.service.socket},
        {"dispatchers", old.service.dispatchers == next.service.dispatchers},
        {"page_port", old.service.page_port == next.service.page_port},
        {"monitoring", old.service.monitoring == next.service.monitoring}};
    for (const auto& [name, is_unchanged] : are_unchanged) {
        if (!is_unchanged) refuse("the setting {} changes only with a restart of the services", name);
    }
}

}  // namespace

LiveSettings::LiveSettings(std::function<Settings()> read) {
    shared_->current = std::make_shared<Settings>(read());
    shared_->read = std::move(read);
}

std::shared_ptr<const Settings> LiveSettings::get() const {
    const std::scoped_lock lock{shared_->mutex};
    return shared_->current;
}

void LiveSettings::reload() const {
    std::shared_ptr<const Settings> next;
    try {
        next = std::make_shared<Settings>(shared_->read());
        check_needs_no_restart(*get(), *next);
        if (shared_->check) shared_->check(*get(), *next);
    } catch (const Error& error) {
        throw about("the settings stay as they were", error);
    }
    const std::scoped_lock lock{shared_->mutex};
    shared_->current = std::move(next);
}

void LiveSettings::reload_and_log() const {
    try {
        reload();
        log::info("the settings have been read again");
    } catch (const Error& error) {
        log::warn("{}", error.what());
    }
}

}  // namespace htcgrid
