#include "infoprovider/formats.hpp"

namespace htcgrid::info {

std::string format_load(const Load& load, Format format) {
    switch (format) {
        case Format::glue1: return glue1_ldif(load);
        case Format::glue2: return glue2_ldif(load);
        case Format::mds: return mds_scheduler_document(load);
        case Format::prometheus: break;
    }
    return prometheus_metrics(load);
}

}  // namespace htcgrid::info
