// keeper HOW SECONDS [WITH...]: keeps 1,000 bytes of each request, for so many seconds or, with 0,
// until its input ends.
//   HOW:  global, local, static, buffer or lost
//   WITH: locked   has locked memory, so that it cannot be cloned
//         hidden   keeps the list's head where a fork does not copy it
//         wiped    or where a fork leaves zeros
//         filtered has a seccomp filter that kills for a clone, which the shim has not seen
//         fills=N  first loads N MiB, and rewrites them all the time
//         crash    ends with SIGABRT
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <vector>

void *volatile replies;
std::vector<std::string> archive;

static double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool goes_on(double end) {
    pollfd input = {0, POLLIN};
    return end ? usleep(500) == 0 && now() < end : poll(&input, 1, 1) == 0;
}

static __attribute__((noinline)) void push(void *volatile *list) {
    void **block = (void **)calloc(1, 1000);
    *block = *list, *list = block;
}

static void forbid_clones() {
    sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    sock_fprog filter = {4, code};
    auto unhooked = (int (*)(int, ...))dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
    if (unhooked(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        unhooked(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        exit(1);
}

static int serve(int argc, char **argv) {
    std::string how = argv[1], with = argc > 3 ? argv[3] : "";
    void *volatile *list = &replies;
    if (with == "filtered") forbid_clones();
    if (with == "locked" && mlock(&archive, 1) != 0) return 1;
    if (with == "hidden" || with == "wiped") {
        list = (void **)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                             0);
        madvise((void *)list, 4096, with == "wiped" ? MADV_WIPEONFORK : MADV_DONTFORK);
    }
    std::vector<std::vector<char>> table;
    if (with.rfind("fills=", 0) == 0)
        table.resize(std::stoul(with.substr(6)) * 16, std::vector<char>(1 << 16, 1));
    printf("%d\n", getpid()), fflush(stdout);

    std::vector<std::string> batch;
    double seconds = strtod(argv[2], nullptr), end = seconds ? now() + seconds : 0;
    for (size_t request = 0; goes_on(end); request++) {
        if (how == "global") push(list);
        if (how == "local") batch.emplace_back(1000, 'x');
        if (how == "static") archive.emplace_back(1000, 'x');
        if (how == "buffer") *list = realloc(*list, 1000 * (request + 1));
        if (how == "lost") push(list), *list = nullptr;
        for (size_t i = 0; i < table.size() / 16; i++)
            memset(table[request % 16 * (table.size() / 16) + i].data(), (int)request, 1 << 16);
    }
    if (with == "crash") abort();
    return 0;
}

// A filter belongs to one thread.
int main(int argc, char **argv) {
    if (argc < 4 || strcmp(argv[3], "filtered") != 0) return serve(argc, argv);
    std::thread(serve, argc, argv).join();
    return 0;
}
