#include "launcher/node/real_machine.hpp"

#include "launcher/node/shepherd_pool.hpp"
#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::node {

RealMachine::RealMachine(net::EventLoop& loop, fs::path ticket_file)
    : loop_{loop}, ticket_file_{std::move(ticket_file)}, ticket_{read_ticket(ticket_file_)} {}

Ticket RealMachine::current_ticket() {
    try {
        ticket_ = read_ticket(ticket_file_);
    } catch (const Error& error) {
        // Any other failure of the file system may be transient, and the ticket that was read last still
        // works.
        if (::access(ticket_file_.c_str(), F_OK) != 0 && errno == ENOENT)
            throw Error{ErrorKind::not_found, error.what()};
    }
    return ticket_;
}

std::shared_ptr<net::Channel> RealMachine::connect(const Address& address, const std::string& certificate) {
    return net::connect_tls(loop_, address, certificate);
}

std::unique_ptr<Runner> RealMachine::make_runner(const NodeResources& resources, Runner::Handlers handlers) {
    return std::make_unique<ShepherdPool>(loop_, resources, std::move(handlers));
}

Clock::duration RealMachine::jitter(Clock::duration least, Clock::duration most) {
    return Clock::duration{std::uniform_int_distribution{least.count(), most.count()}(random_)};
}

}  // namespace htcgrid::node
