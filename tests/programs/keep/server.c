/* Usage: server REQUESTS LEAK_FROM COUNTS_FILE [THREADS]
 *
 * Each request replaces a session, which lives long enough to be written to the trace. From request
 * LEAK_FROM on, one in a hundred leaks. COUNTS_FILE has the calls that each thread has completed,
 * so that a test knows them after a kill. The server ends by SIGKILL. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SESSIONS = 10000, MOST_THREADS = 8, LEAK_SIZE = 200, REQUESTS_PER_NAP = 1000 };

typedef struct {
    volatile uint64_t sessions, parses, leaks;
} Counts;

static long requests, leak_from;
static Counts *counts;
static void *volatile history;

static __attribute__((noinline)) void *open_session(size_t size) {
    char *volatile session = malloc(size);
    return session;
}

static __attribute__((noinline)) void parse(size_t size) {
    void *volatile scratch = malloc(size);
    free(scratch);
}

static __attribute__((noinline)) void remember(void) {
    void **entry = malloc(LEAK_SIZE);
    *entry = history;
    history = entry;
}

static void *serve(void *own) {
    Counts *done = own;
    void **sessions = calloc(SESSIONS, sizeof *sessions);
    uint64_t dice = 1 + (done - counts);
    for (long request = 0; request < requests; request++) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;
        void **session = &sessions[(dice >> 33) % SESSIONS];
        free(*session);
        *session = open_session(16 + (dice >> 56));
        done->sessions++;
        parse(16 + (dice >> 58));
        done->parses++;
        if (request >= leak_from && request % 100 == 0) remember(), done->leaks++;
        if (request % REQUESTS_PER_NAP == 0) usleep(1000);
    }
    return sessions;
}

int main(int count, char **arguments) {
    if (count < 4) return 2;
    requests = strtol(arguments[1], NULL, 10), leak_from = strtol(arguments[2], NULL, 10);
    long threads = count > 4 ? strtol(arguments[4], NULL, 10) : 1;
    int file = open(arguments[3], O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (threads > MOST_THREADS || ftruncate(file, MOST_THREADS * sizeof *counts) != 0) return 2;
    counts = mmap(NULL, MOST_THREADS * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pthread_t others[MOST_THREADS];
    for (long i = 1; i < threads; i++) pthread_create(&others[i], NULL, serve, &counts[i]);
    serve(counts);
    for (long i = 1; i < threads; i++) pthread_join(others[i], NULL);
    raise(SIGKILL);
}
