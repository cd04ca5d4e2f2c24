/* A thousand threads, one after another, do nothing but vfork. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *spawn(void *unused) {
    pid_t child = vfork();
    if (!child) {
        execl("/nonexistent", "nonexistent", NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
    return unused;
}

int main(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, spawn, NULL) || pthread_join(thread, NULL)) return 1;
    }
    return 0;
}
