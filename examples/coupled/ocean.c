// The cold part of the line: 60 cells, shared among the ranks. The last rank trades its edge with land.py
// each step. Usage: mpiexec -n N ocean STEPS, where N divides 60.
#include <mpi.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { cells = 60 };

static void give_up(const char* cause) {
    fprintf(stderr, "ocean: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// All components start at once, so land may not be listening yet.
static int dial_land(void) {
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM};
    struct addrinfo* land = NULL;
    if (getaddrinfo(getenv("HTCGRID_HOST_land"), getenv("HTCGRID_PORT_land"), &wanted, &land) != 0)
        give_up("there is no address for land");
    for (int tries = 0; tries < 600; ++tries, usleep(100000)) {
        const int line = socket(land->ai_family, SOCK_STREAM, 0);
        if (connect(line, land->ai_addr, land->ai_addrlen) == 0) return line;
        close(line);
    }
    give_up("land does not answer");
    return -1;
}

static double trade(int line, double ours) {
    double theirs = 0;
    if (send(line, &ours, sizeof ours, MSG_NOSIGNAL) != sizeof ours ||
        recv(line, &theirs, sizeof theirs, MSG_WAITALL) != sizeof theirs)
        give_up("land has gone");
    return theirs;
}

int main(int argc, char** argv) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 2 || cells % ranks != 0) give_up("give the steps, and a number of ranks that divides 60");
    const int own = cells / ranks;
    const int line = rank == ranks - 1 ? dial_land() : -1;
    double heat[cells + 2] = {0};  // With a neighbour's cell at either end.
    double all[cells] = {0};
    for (int step = atoi(argv[1]); step > 0; --step) {
        MPI_Allgather(heat + 1, own, MPI_DOUBLE, all, own, MPI_DOUBLE, MPI_COMM_WORLD);
        heat[0] = rank == 0 ? 0 : all[rank * own - 1];
        heat[own + 1] = line >= 0 ? trade(line, heat[own]) : all[(rank + 1) * own];
        for (int i = 0; i < own; ++i) all[i] = (heat[i] + 2 * heat[i + 1] + heat[i + 2]) / 4;
        memcpy(heat + 1, all, own * sizeof(double));
    }
    MPI_Gather(heat + 1, own, MPI_DOUBLE, all, own, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        FILE* const result = fopen("ocean.txt", "w");
        for (int i = 0; result != NULL && i < cells; ++i) fprintf(result, "%.17g\n", all[i]);
        if (result == NULL || fclose(result) != 0) give_up("cannot write ocean.txt");
    }
    return MPI_Finalize();
}
