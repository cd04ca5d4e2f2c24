#include "record/snapshot/clones.h"

#include "base/format.h"
#include "base/trial.h"
#include "process/memory.h"
#include "process/process.h"

#include "newer_linux.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Before Linux 5.9, a write after a fork could part the parent from a page that a device was using.
 * That release also brought close_range. */
static bool kernel_allows(void) {
    static const long calls[] = {SYS_clone, SYS_close_range, SYS_wait4,
                                 SYS_prctl, SYS_setsid,      SYS_rt_sigtimedwait,
                                 SYS_pipe2, SYS_pidfd_open,  SYS_pidfd_send_signal};
    static int allows = -1;
    char policy[8] = "";
    if (allows < 0) {
        /* In this mode the kernel sets aside memory for the whole copy. */
        read_small_file("/proc/sys/vm/overcommit_memory", policy, sizeof policy);
        allows = *policy != '2' &&
                 trial_first_fatal(calls, G_N_ELEMENTS(calls)) == G_N_ELEMENTS(calls) &&
                 syscall(SYS_close_range, ~0U, ~0U, 0) == 0;
    }
    return allows;
}

static bool descends_from_seep(int pid) {
    while (pid > 1 && pid != getppid()) pid = (int)process_status(pid, "PPid");
    return pid == getppid();
}

/* The calls have been tried under seep's own filters, which its descendants inherit. */
static bool filters_allow(int pid) {
    return !process_status(pid, "Seccomp") ||
           (process_status(pid, "Seccomp_filters") == process_status(getpid(), "Seccomp_filters") &&
            descends_from_seep(pid));
}

/* In another namespace the clone's pid would mean nothing here, and its orphans go to the program.
 */
static bool shares_pids(int pid) {
    struct stat own, theirs;
    return stat("/proc/self/ns/pid", &own) == 0 &&
           stat(text("/proc/%d/ns/pid", pid), &theirs) == 0 && own.st_ino == theirs.st_ino;
}

/* A driver may be using the process's pages, as those of GPUs and of RDMA do. No clone has been
 * seen to be safe with one. The kernel's own queues of I/O have pinned pages too, which a fork
 * copies. */
static bool may_use_pages(const char *path) {
    static const char *const harmless[] = {"null", "zero", "full",    "random", "urandom", "tty",
                                           "pts/", "ptmx", "console", "shm/",   "mqueue/", "kmsg"};
    if (!g_str_has_prefix(path, "/dev/"))
        return g_str_has_prefix(path, "/[aio]") || g_str_has_suffix(path, "[io_uring]") ||
               g_str_has_suffix(path, "[userfaultfd]");
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
        if (g_str_has_prefix(path + strlen("/dev/"), harmless[i])) return false;
    return true;
}

/* The lock belongs to the open file, which a clone's private mapping would keep open. */
static bool locks_private_mapping(int pid, const char *number, const char *path,
                                  GHashTable *mapped) {
    char about[1024];
    return g_hash_table_contains(mapped, path) &&
           read_small_file(text("/proc/%d/fdinfo/%s", pid, number), about, sizeof about) &&
           (strstr(about, " FLOCK ") || strstr(about, " OFDLCK "));
}

static bool files_allow(int pid) {
    g_autoptr(GArray) areas = memory_areas(pid);
    g_autoptr(GHashTable) mapped = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_VALUE (Area, area, areas) {
        if (may_use_pages(area->path)) return false;
        if (!area->is_shared) g_hash_table_add(mapped, (char *)area->path);
    }
    g_autoptr(GDir) open = g_dir_open(text("/proc/%d/fd", pid), 0, NULL);
    for (const char *number; open && (number = g_dir_read_name(open));) {
        TEXT_SCOPE;
        g_autofree char *path = g_file_read_link(text("/proc/%d/fd/%s", pid, number), NULL);
        if (path && (may_use_pages(path) || locks_private_mapping(pid, number, path, mapped)))
            return false;
    }
    return open && areas->len;
}

/* A program that locks its memory cannot afford faults, and a huge page may have no spare. */
static bool has_fixed_pages(int pid) {
    return process_status(pid, "VmPin") || process_status(pid, "VmLck") ||
           process_status(pid, "HugetlbPages");
}

bool clone_is_safe(const Image *image) {
    int pid = image->header.pid;
    return kernel_allows() && filters_allow(pid) && shares_pids(pid) && !has_fixed_pages(pid) &&
           files_allow(pid);
}

uint64_t clone_cost(int pid) {
    return 1024 * (uint64_t)(process_status(pid, "RssAnon") + process_status(pid, "VmPTE"));
}

/* Only a `seep run` that started the process reaps its other children. */
int clone_adopter(const Image *image) {
    return !(image->header.flags & TRACE_ATTACHED) &&
                   process_status(image->header.pid, "PPid") == getppid()
               ? getppid()
               : 0;
}

int clone_open(int clone) { return (int)syscall(SYS_pidfd_open, clone, 0); }

bool clone_signal(int handle, int signal) {
    return poll(&(struct pollfd){handle, POLLIN}, 1, 0) == 0 &&
           syscall(SYS_pidfd_send_signal, handle, signal, NULL, 0) == 0;
}
