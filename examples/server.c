/* A toy server with a leak that is easy to miss: it is small beside the model loaded at start-up,
 * always reachable, and freed at shutdown. `make demo` records it and prints the report. */
#include <seep.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MODEL_SIZE = 100 << 20, CACHE_SLOTS = 64, REQUESTS = 500 };

typedef struct Session {
    struct Session *next;
    char history[2040];
} Session;

char *model, *cache[CACHE_SLOTS];
Session *sessions;

static void cache_reply(int request) {
    char **slot = &cache[request % CACHE_SLOTS];
    free(*slot);
    *slot = calloc(1, 50000);
}

static void open_session(int request) {
    Session *session = malloc(sizeof *session);
    snprintf(session->history, sizeof session->history, "request %d", request);
    session->next = sessions; /* and nothing closes it */
    sessions = session;
}

static void handle(int request) {
    open_session(request);
    cache_reply(request);
    usleep(2000);
}

int main(void) {
    model = memset(malloc(MODEL_SIZE), 1, MODEL_SIZE);
    for (int request = 0; request < REQUESTS; request++) {
        handle(request);
        seep_mark("request"); /* optional: gives rates per iteration */
    }
    for (Session *next; sessions; sessions = next) {
        next = sessions->next;
        free(sessions);
    }
    for (int slot = 0; slot < CACHE_SLOTS; slot++) free(cache[slot]);
    free(model);
    return 0;
}
