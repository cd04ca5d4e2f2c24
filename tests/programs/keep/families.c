/* Usage: families SCENE. Each scene churns enough to be folded.
 *
 *   marking-children  It leaks, and each iteration's mark comes from a child that ends at once.
 *   inherited-table   A fork keeps blocks in a table that its parent then frees.
 *   few-calls         It does not churn, but leaks a mapping in each of a few iterations.
 *   vast-mappings     The sum of all that it maps is in the exabytes. */
#include "seep.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOTS = 2000, ROUNDS = 200, TABLE = 300 };

static void *volatile slots[SLOTS], *volatile sink, *volatile *volatile table;

static void churn(void) {
    static uint64_t dice = 1;
    for (int i = 0; i < 3000; i++) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;
        free(slots[(dice >> 33) % SLOTS]);
        slots[(dice >> 33) % SLOTS] = malloc(16 + (dice >> 56));
    }
    usleep(5000);
}

static void *map(size_t size) {
    return mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void marking_children(void) {
    for (int round = 0; round < ROUNDS; round++) {
        churn();
        if (round % 10 == 0) sink = malloc(50000);
        if (fork() == 0) seep_mark("request"), _exit(0);
        wait(NULL);
    }
}

static void inherited_table(void) {
    table = calloc(TABLE, sizeof *table);
    if (fork() == 0) {
        sleep(1);
        for (int i = 0; i < TABLE; i++) table[i] = malloc(4000), usleep(3000);
        exit(0);
    }
    usleep(10000);
    free((void *)table);
    while (waitpid(-1, NULL, WNOHANG) == 0) churn();
}

static void few_calls(void) {
    for (int round = 0; round < ROUNDS; round++)
        sink = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        usleep(1000);
}

static void vast_mappings(void) {
    for (int round = 0; round < ROUNDS; round++) {
        churn();
        for (int i = 0; i < 200; i++) munmap(map((size_t)1 << 45), (size_t)1 << 45);
    }
}

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    if (strcmp(scene, "marking-children") == 0) marking_children();
    if (strcmp(scene, "inherited-table") == 0) inherited_table();
    if (strcmp(scene, "few-calls") == 0) few_calls();
    if (strcmp(scene, "vast-mappings") == 0) vast_mappings();
    return 0;
}
