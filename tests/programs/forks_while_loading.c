/* forks_while_loading LIBRARY: forks again and again while another thread loads and unloads it.
 * Each child starts a thread. Exits with 1 if one hangs. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *load(void *path) {
    for (void *library; (library = dlopen(path, RTLD_LAZY));) dlclose(library);
    _exit(2);
}

static void *nothing(void *unused) { return unused; }

int main(int count, char **arguments) {
    pthread_t threads[2];
    pthread_create(threads, NULL, load, arguments[count - 1]);
    for (int i = 0, status = 0; i < 60; i++) {
        usleep(500);
        if (fork() == 0) {
            alarm(20);
            /* The first takes over the stack of the thread that the fork has left behind. */
            for (int j = 0; j < 2; j++) pthread_create(threads + j, NULL, nothing, NULL);
            _exit(0);
        }
        if (wait(&status) < 0 || status) _exit(1);
    }
    _exit(0);
}
