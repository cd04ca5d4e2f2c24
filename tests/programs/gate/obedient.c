/* A server without marks: for each line on stdin it keeps 1000 bytes, and answers. It frees them
 * all when stdin ends. */
#include <stdio.h>
#include <stdlib.h>

typedef struct Session {
    struct Session *next;
} Session;

Session *sessions;

__attribute__((noinline)) static void open_session(void) {
    Session *session = malloc(1000);
    session->next = sessions;
    sessions = session;
}

int main(void) {
    for (char line[100]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);)
        open_session();
    for (Session *next; sessions; sessions = next) next = sessions->next, free(sessions);
    return 0;
}
