// One half of a chaotic chain of cells, on any number of MPI ranks: weather air|sea MILLISECONDS.
// The halves trade their edge cells at every step. Each step also sleeps for those milliseconds, shared among
// the ranks, in place of a real model's work. After SIGUSR1 to either half, both stop at the same step.
#include <mpi.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CELLS = 48, OUTSIDE = CELLS, STOP, WIDTH };

static volatile sig_atomic_t is_asked_to_stop;

static void note_signal(int signal) {
    is_asked_to_stop = signal;
}

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "weather: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// The sea listens, and the air connects.
static int meet_peer(int is_sea) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *sea;
    require(getaddrinfo(getenv("HTCGRID_HOST_sea"), getenv("HTCGRID_PORT_sea"), &hints, &sea) == 0, "no sea");
    for (int tries = 0; tries < 1200; tries++, usleep(50000)) {
        const int line = socket(sea->ai_family, SOCK_STREAM, 0);
        if (is_sea && bind(line, sea->ai_addr, sea->ai_addrlen) == 0 && listen(line, 1) == 0)
            return accept(line, NULL, NULL);
        if (!is_sea && connect(line, sea->ai_addr, sea->ai_addrlen) == 0) return line;
        close(line);
    }
    return -1;
}

// Each value comes from one rank and is zero at the others, so the sum is exact. Unlike MPI's own waiting,
// this does not spin.
static void share(double* values) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, WIDTH, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), !is_done;) usleep(500);
}

static double logistic(double x) {
    return 3.9 * x * (1 - x);
}

int main(int argc, char** argv) {
    signal(SIGUSR1, note_signal);  // And again, since MPI may install a handler of its own.
    MPI_Init(&argc, &argv);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
    require(argc == 3 && getenv("HTCGRID_GOAL"), "usage: weather air|sea MILLISECONDS, in a campaign");
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int is_sea = strcmp(argv[1], "sea") == 0;

    long step = 0;
    double cells[WIDTH] = {0};
    for (int i = 0; i < CELLS; i++) cells[i] = (i + 1 + is_sea * CELLS) / 100.0;
    FILE* file = fopen("state.txt", "r");
    require(!file || fscanf(file, "%ld", &step) == 1, "state.txt is damaged");
    for (int i = 0; file && i < CELLS; i++)
        require(fscanf(file, "%la", &cells[i]) == 1, "state.txt is damaged");
    const int peer = rank == 0 ? meet_peer(is_sea) : 0;

    for (; step < atol(getenv("HTCGRID_GOAL")); step++) {
        double news[WIDTH] = {0}, next[WIDTH] = {0};
        if (rank == 0) {
            double ours[2] = {cells[0], is_asked_to_stop}, theirs[2];
            require(send(peer, ours, sizeof ours, MSG_NOSIGNAL) == sizeof ours &&
                        recv(peer, theirs, sizeof theirs, MSG_WAITALL) == sizeof theirs,
                    "the other half has gone");
            news[OUTSIDE] = theirs[0];
            news[STOP] = ours[1] + theirs[1];
        }
        share(news);
        if (news[STOP] > 0) break;
        for (int i = rank; i < CELLS; i += ranks) {
            const double left = i == 0 ? news[OUTSIDE] : cells[i - 1],
                         right = cells[i == CELLS - 1 ? i : i + 1];
            next[i] = 0.8 * logistic(cells[i]) + 0.1 * (logistic(left) + logistic(right));
        }
        usleep(atoi(argv[2]) * 1000 / ranks);
        share(next);
        memcpy(cells, next, sizeof cells);
    }

    if (rank == 0) {
        require((file = fopen("state.txt", "w")) != NULL, "cannot write state.txt");
        fprintf(file, "%ld\n", step);
        for (int i = 0; i < CELLS; i++) fprintf(file, "%a\n", cells[i]);
        require(fclose(file) == 0, "cannot write state.txt");
    }
    MPI_Finalize();
}
