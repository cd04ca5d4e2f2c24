/* The errands that seep gives to a process. */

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
    const Door *door;
    const char *path; /* NULL for the copy that comes through the door */
} Loading;

typedef struct {
    Cell link;
    Cell has_come; /* positive if seep is there */
    Cell copy;     /* the descriptor that it sent */
} Visit;

static Visit visit_door(Errand *errand, const Door *door) {
    Cell link = ERRAND_SYSTEM_CALL(errand, 0, socket, errand_number(errand, AF_UNIX),
                                   errand_number(errand, SOCK_SEQPACKET | SOCK_CLOEXEC));
    struct timeval patience = {THREAD_PATIENCE};
    ERRAND_SYSTEM_CALL(errand, 0, setsockopt, link, errand_number(errand, SOL_SOCKET),
                       errand_number(errand, SO_RCVTIMEO),
                       errand_number(errand, errand_data(errand, &patience, sizeof patience)),
                       errand_number(errand, sizeof patience));
    struct sockaddr_un address = attach_address(door->address);
    ERRAND_SYSTEM_CALL(errand, 0, connect, link,
                       errand_number(errand, errand_data(errand, &address, sizeof address)),
                       errand_number(errand, sizeof address));

    char no_file[CMSG_SPACE(sizeof(int))];
    uint64_t control = errand_data(errand, memset(no_file, -1, sizeof no_file), sizeof no_file);
    struct iovec byte = {(void *)errand_number(errand, 0), 1};
    struct msghdr message = {.msg_iov = (void *)errand_data(errand, &byte, sizeof byte),
                             .msg_iovlen = 1,
                             .msg_control = (void *)control,
                             .msg_controllen = sizeof no_file};
    Cell size =
        ERRAND_SYSTEM_CALL(errand, 0, recvmsg, link,
                           errand_number(errand, errand_data(errand, &message, sizeof message)),
                           errand_number(errand, MSG_CMSG_CLOEXEC));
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
static void fill_loading(Errand *errand, void *context) {
    const Loading *loading = context;
    Visit visit = visit_door(errand, loading->door);
    errand_admit_libc_signal(errand);
    Cell path = errand_text(errand, loading->path ?: COPY_PATH "0123456789"),
         print = errand_libc(errand, "snprintf");
    if (!loading->path)
        ERRAND_CALL(errand, 0, errand_libc(errand, "sprintf"), path, errand_text(errand, COPY_PATH),
                    visit.copy);
    const LoaderCalls *calls = errand_has_libc(errand, "dlopen") ? &public_calls : &private_calls;
    Cell open_library = errand_libc(errand, calls->open),
         shim = ERRAND_CALL(errand, visit.has_come, open_library, path,
                            errand_number(errand, calls->mode));
    char unknown[LONGEST_ERROR] = "its loader gives no reason";
    Cell report = errand_number(errand, errand_data(errand, unknown, sizeof unknown)),
         report_size = errand_number(errand, sizeof unknown);
    if (calls->error) {
        Cell error = ERRAND_CALL(errand, visit.has_come, errand_libc(errand, calls->error), 0);
        ERRAND_CALL(errand, error, print, report, report_size, errand_text(errand, "%s"), error);
    }
    ERRAND_CALL(errand, shim, print, report, report_size, errand_text(errand, ""));
    ERRAND_CALL(errand, shim, open_library, path,
                errand_number(errand, calls->mode | RTLD_NOLOAD | RTLD_GLOBAL));
    Cell answer = ERRAND_CALL(errand, shim, errand_libc(errand, calls->find), shim,
                              errand_text(errand, "seep_answer"));
    ERRAND_CALL(errand, answer, answer, 0);
    ERRAND_SYSTEM_CALL(errand, 0, close, visit.copy);
    ERRAND_SYSTEM_CALL(errand, 0, sendto, visit.link, report, report_size,
                       errand_number(errand, MSG_NOSIGNAL));
    ERRAND_SYSTEM_CALL(errand, 0, close, visit.link);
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
    int link = door_accept(loading.door, SAFE_POINT_PATIENCE);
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
const char *load_shim(Target *target, const Door *door, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    int copy = copy_of(path);
    bool is_refused = !sees_same_file(target->pid, path);
    const char *why = NULL, *marked = text("%s" ATTACH_LATE_MARK "%s", folder, base_name(path));
    if (!is_refused) why = try_loading(target, (Loading){door, marked}, copy, &is_refused);
    if (is_refused) why = try_loading(target, (Loading){door}, copy, &is_refused);
    close(copy);
    return why || target_find_bell(target) ? why : "libseep.so could not start in it; attach again";
}

static void fill_nudge(Errand *errand, void *answer) {
    Cell function = errand_number(errand, *(uint64_t *)answer);
    ERRAND_CALL(errand, function, function, 0);
}

const char *load_nudge(const Target *target, double patience) {
    uint64_t answer = remote_symbol(target->memory, &target->shim, "seep_answer").address;
    /* It may have installed a filter since it was inspected. */
    const char *why = target->untouchable;
    if (!why && !target->despite_seccomp) why = filter_danger(target).of_errands;
    return why ?: borrow_thread(target, patience, fill_nudge, &answer);
}
