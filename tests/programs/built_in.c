/* A server with an allocator linked in. Usage: built_in leaky|fixed|ledger|threads [SECONDS]
 *
 *   leaky, fixed  Each request opens a session of 200 bytes, which only the second closes.
 *   ledger        Makes, resizes and frees blocks at random, and prints the bytes that are left.
 *   threads       Four threads allocate without a rest beside the leaky loop, for so many seconds.
 *
 * PREFIX is what the allocator's functions begin with. With LIBRARY, `serve` is all there is. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa))
#define JOINED(prefix, name) prefix##name
#define NAMED(prefix, name) JOINED(prefix, name)
#define OWN(name) NAMED(PREFIX, name)

void *OWN(malloc)(size_t size);
void *OWN(calloc)(size_t count, size_t size);
void *OWN(realloc)(void *old, size_t size);
int OWN(posix_memalign)(void **block, size_t alignment, size_t size);
void OWN(free)(void *block);
void serve(int requests, int leaks);

typedef struct Session {
    struct Session *next;
    char name[192];
} Session;

Session *sessions;

SITE static void open_session(void) {
    Session *session = OWN(calloc)(1, sizeof *session); /* the session */
    session->next = sessions, sessions = session;
}

SITE static void use_scratch(size_t size) {
    void *volatile scratch = OWN(malloc)(size);
    OWN(free)(scratch);
}

void serve(int requests, int leaks) {
    for (int i = 0; i < requests; i++) {
        use_scratch(300), open_session();
        Session *newest = sessions;
        if (!leaks) sessions = newest->next, OWN(free)(newest);
        if (i % 10 == 0) usleep(200);
    }
}

#ifndef LIBRARY
SITE static size_t keep_ledger(void) {
    enum { SLOTS = 1000, STEPS = 50000 };
    static void *blocks[SLOTS];
    static size_t sizes[SLOTS];
    size_t total = 0;
    for (unsigned step = 0, random = 1; step < STEPS; step++) {
        random ^= random << 13, random ^= random >> 17, random ^= random << 5;
        unsigned slot = random % SLOTS, way = random / SLOTS % 5;
        size_t size = way == 4 ? 0 : 1 + (random >> 14) % (step % 50 ? 700 : 200000);
        if (way) OWN(free)(blocks[slot]), blocks[slot] = NULL;
        if (way == 0) blocks[slot] = OWN(realloc)(blocks[slot], size);
        if (way == 1) blocks[slot] = OWN(malloc)(size);
        if (way == 2) blocks[slot] = OWN(calloc)(size, 1);
        if (way == 3 && OWN(posix_memalign)(&blocks[slot], 64, size)) return 0;
        total += size - sizes[slot], sizes[slot] = size;
    }
    return total;
}

static void *churn(void *unused) {
    for (;;) use_scratch(64);
    return unused;
}

int main(int count, char **arguments) {
    if (strcmp(arguments[1], "ledger") == 0) return printf("%zu\n", keep_ledger()) < 0;
    if (strcmp(arguments[1], "threads") != 0) return serve(10000, *arguments[1] == 'l'), 0;
    pthread_t thread;
    for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, churn, NULL);
    puts("ready"), fflush(stdout);
    for (time_t end = time(NULL) + (count > 2 ? *arguments[2] - '0' : 60); time(NULL) < end;)
        serve(100, 1);
    return 0;
}
#endif
