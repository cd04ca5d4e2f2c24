/* The injections that seep gives to a process. */

#include "attach_protocol.h"
#include "base/format.h"
#include "record/attach/filter.h"
#include "record/attach/internal.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds: to find a safe point, and for the process to act on a busy machine. */
#define SAFE_POINT_PATIENCE 3.0
#define LOAD_PATIENCE 20.0
/* The thread waits so many seconds for a seep that has been stopped. */
enum { THREAD_PATIENCE = 2 };
enum { LONGEST_ERROR = 256 };

#define COPY_PATH "/proc/self/fd" ATTACH_LATE_MARK "%d"

typedef struct {
    const Listener *listener;
    const char *path; /* NULL for the copy that comes through the socket */
} Loading;

typedef struct {
    Cell link;
    Cell has_come; /* positive if seep is there */
    Cell copy;     /* the descriptor that it sent */
} Visit;

static Visit visit_listener(Injection *injection, const Listener *listener) {
    Cell link = INJECTION_SYSTEM_CALL(injection, 0, socket, injection_number(injection, AF_UNIX),
                                      injection_number(injection, SOCK_SEQPACKET | SOCK_CLOEXEC));
    struct timeval patience = {THREAD_PATIENCE};
    INJECTION_SYSTEM_CALL(
        injection, 0, setsockopt, link, injection_number(injection, SOL_SOCKET),
        injection_number(injection, SO_RCVTIMEO),
        injection_number(injection, injection_data(injection, &patience, sizeof patience)),
        injection_number(injection, sizeof patience));
    struct sockaddr_un address = attach_address(listener->address);
    INJECTION_SYSTEM_CALL(
        injection, 0, connect, link,
        injection_number(injection, injection_data(injection, &address, sizeof address)),
        injection_number(injection, sizeof address));

    char no_file[CMSG_SPACE(sizeof(int))];
    uint64_t control =
        injection_data(injection, memset(no_file, -1, sizeof no_file), sizeof no_file);
    struct iovec byte = {(void *)injection_number(injection, 0), 1};
    struct msghdr message = {.msg_iov = (void *)injection_data(injection, &byte, sizeof byte),
                             .msg_iovlen = 1,
                             .msg_control = (void *)control,
                             .msg_controllen = sizeof no_file};
    Cell size = INJECTION_SYSTEM_CALL(
        injection, 0, recvmsg, link,
        injection_number(injection, injection_data(injection, &message, sizeof message)),
        injection_number(injection, MSG_CMSG_CLOEXEC));
    return (Visit){link, size, control + CMSG_LEN(0)};
}

/* Before glibc 2.34, dlopen is in a library that a process need not have, but libc has its own. */
typedef struct {
    const char *open, *find, *error;
    uint32_t mode;
} LoaderCalls;

#define AS_IF_BY_DLOPEN 0x80000000U
static const LoaderCalls public_calls = {"dlopen", "dlsym", "dlerror", RTLD_NOW},
                         private_calls = {"__libc_dlopen_mode", "__libc_dlsym", NULL,
                                          RTLD_NOW | AS_IF_BY_DLOPEN};

/* The shim becomes global only after its constructor has hidden the hooks that have no use. */
static void fill_loading(Injection *injection, void *context) {
    const Loading *loading = context;
    Visit visit = visit_listener(injection, loading->listener);
    injection_admit_libc_signal(injection);
    Cell path = injection_text(injection, loading->path ?: COPY_PATH "0123456789"),
         print = injection_libc(injection, "snprintf");
    if (!loading->path)
        INJECTION_CALL(injection, 0, injection_libc(injection, "sprintf"), path,
                       injection_text(injection, COPY_PATH), visit.copy);
    const LoaderCalls *calls =
        injection_has_libc(injection, "dlopen") ? &public_calls : &private_calls;
    Cell open_library = injection_libc(injection, calls->open),
         shim = INJECTION_CALL(injection, visit.has_come, open_library, path,
                               injection_number(injection, calls->mode));
    char unknown[LONGEST_ERROR] = "its loader gives no reason";
    Cell report = injection_number(injection, injection_data(injection, unknown, sizeof unknown)),
         report_size = injection_number(injection, sizeof unknown);
    if (calls->error) {
        Cell error =
            INJECTION_CALL(injection, visit.has_come, injection_libc(injection, calls->error), 0);
        INJECTION_CALL(injection, error, print, report, report_size,
                       injection_text(injection, "%s"), error);
    }
    INJECTION_CALL(injection, shim, print, report, report_size, injection_text(injection, ""));
    INJECTION_CALL(injection, shim, open_library, path,
                   injection_number(injection, calls->mode | RTLD_NOLOAD | RTLD_GLOBAL));
    Cell answer = INJECTION_CALL(injection, shim, injection_libc(injection, calls->find), shim,
                                 injection_text(injection, "seep_answer"));
    INJECTION_CALL(injection, answer, answer, 0);
    INJECTION_SYSTEM_CALL(injection, 0, close, visit.copy);
    INJECTION_SYSTEM_CALL(injection, 0, sendto, visit.link, report, report_size,
                          injection_number(injection, MSG_NOSIGNAL));
    INJECTION_SYSTEM_CALL(injection, 0, close, visit.link);
}

/* Sealed, as a container must not get a way to write to the host's file. */
static int copy_of(const char *path) {
    g_autofree char *bytes = NULL;
    gsize size = 0;
    int copy = memfd_create("/libseep.so", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (g_file_get_contents(path, &bytes, &size, NULL) && write(copy, bytes, size) == (ssize_t)size)
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL);
    return copy;
}

/* `is_refused` is set if the loader has answered with an error. */
static const char *try_loading(const Target *target, Loading loading, int copy, bool *is_refused) {
    const char *why = borrow_thread(target, SAFE_POINT_PATIENCE, fill_loading, &loading);
    if (why) return why;
    char error[LONGEST_ERROR];
    int link = listener_accept(loading.listener, SAFE_POINT_PATIENCE);
    if (link < 0)
        return "it could not connect to seep's socket; it may be out of descriptors, or confined";
    bool has_answered =
        link_send(link, "", 1, &copy, 1) && link_receive(link, error, sizeof error, LOAD_PATIENCE);
    close(link);
    if (!has_answered) return "it did not finish loading libseep.so; attach again if it still runs";
    *is_refused = *error;
    return *error
               ? text("it cannot load libseep.so (%.*s); use a seep that was built for its system",
                      LONGEST_ERROR, error)
               : NULL;
}

static bool sees_same_file(int pid, const char *path) {
    struct stat ours, theirs;
    return stat(path, &ours) == 0 && stat(text("/proc/%d/root%s", pid, path), &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* Debuggers and profilers can follow a real path, so the copy comes second. */
const char *load_shim(Target *target, const Listener *listener, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    int copy = copy_of(path);
    bool is_refused = !sees_same_file(target->pid, path);
    const char *why = NULL, *marked = text("%s" ATTACH_LATE_MARK "%s", folder, base_name(path));
    if (!is_refused) why = try_loading(target, (Loading){listener, marked}, copy, &is_refused);
    if (is_refused) why = try_loading(target, (Loading){listener}, copy, &is_refused);
    close(copy);
    return why || target_find_wake_flag(target) ? why
                                                : "libseep.so could not start in it; attach again";
}

static void fill_nudge(Injection *injection, void *answer) {
    Cell function = injection_number(injection, *(uint64_t *)answer);
    INJECTION_CALL(injection, function, function, 0);
}

const char *load_nudge(const Target *target, double patience) {
    uint64_t answer = remote_symbol(target->memory, &target->shim, "seep_answer").address;
    /* It may have installed a filter since it was inspected. */
    const char *why = target->untouchable;
    if (!why && !target->despite_seccomp) why = filter_danger(target).of_injections;
    return why ?: borrow_thread(target, patience, fill_nudge, &answer);
}
