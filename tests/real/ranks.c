/* Ranks sum an array together. Each keeps a copy in every step. */
#if __has_include(<mpi.h>) /* the linters run without MPI */
#include <mpi.h>
#include <seep.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 10000, STEPS = 200 };

static double values[COUNT], sums[COUNT];
static void *volatile copy;

__attribute__((noinline, noipa)) static void keep_copy(void) {
    void *block = malloc(sizeof sums);
    copy = memcpy(block, sums, sizeof sums);
}

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        values[step] = rank + step;
        MPI_Allreduce(values, sums, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        keep_copy();
        if (rank == 0) seep_mark("step");
        usleep(5000);
    }
    if (rank == 0) printf("%g\n", sums[STEPS - 1]);
    return MPI_Finalize();
}
#endif
