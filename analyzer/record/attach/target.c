#include "record/attach/target.h"

#include "attach_protocol.h"
#include "base/format.h"
#include "base/trial.h"
#include "process/memory.h"
#include "process/process.h"
#include "record/attach/filter.h"
#include "record/launch/program.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds. A program that has only just been started is still loading its libraries. */
#define LOADING_PATIENCE 2.0
enum { LOADING_POLL_US = 10000 };

bool target_shares(const Target *target, const char *namespace) {
    struct stat theirs = {0}, ours = {0};
    return stat(text("/proc/%d/ns/%s", target->pid, namespace), &theirs) != 0 ||
           (stat(text("/proc/self/ns/%s", namespace), &ours) == 0 && theirs.st_ino == ours.st_ino);
}

/* In another namespace, seep's number would be a stranger's. */
bool target_needs_leave(const Target *target) {
    return target->memory < 0 && target_shares(target, "pid");
}

static const char *why_forbidden(int pid) {
    uid_t owner = process_status(pid, "Uid");
    if (owner != geteuid() && geteuid()) {
        const struct passwd *user = getpwuid(owner);
        return text("it belongs to another user, %s; run seep as that user, or with sudo",
                    user ? user->pw_name : text("%u", owner));
    }
    g_autofree char *scope = NULL;
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL);
    return text("ptrace is forbidden%s; run seep with sudo or CAP_SYS_PTRACE, or " START_LATER,
                scope && *scope != '0' ? text(" by kernel.yama.ptrace_scope=%c", *scope) : "");
}

static const char *unfit_state(int pid) {
    char state = *process_field(pid, "State");
    long tracer = process_status(pid, "TracerPid");
    if (!state) return "there is no such process; ps or pgrep lists those that run";
    if (process_has_ended(pid)) return "it has ended; attach to one that runs";
    if (pid == getpid()) return "that is seep itself; give the ID of another process";
    if (tracer) return text("a debugger or tracer (pid %ld) is attached; detach it first", tracer);
    return state == 'T' ? text("it is stopped; continue it with fg or kill -CONT %d", pid) : NULL;
}

/* ---- Its libraries ---- */

static bool is_loader(const char *path) {
    return g_str_has_prefix(base_name(path), "ld-linux") ||
           g_str_has_prefix(base_name(path), "ld-2.");
}

static bool is_musl(const char *path) {
    return g_str_has_prefix(base_name(path), "ld-musl") || g_str_has_suffix(path, "musl/libc.so");
}

static void find_objects(Target *target) {
    g_autoptr(GArray) objects = remote_objects(target->memory, &target->loader);
    FOR_EACH_VALUE (RemoteObject, object, objects) {
        if (object == (RemoteObject *)objects->data) target->program = *object;
        if (g_str_equal(base_name(object->name), "libseep.so") ||
            strstr(object->name, ATTACH_LATE_MARK))
            target->shim = *object;
        else if (!target->allocator.dynamic &&
                 remote_symbol(target->memory, object, "malloc").address)
            target->allocator = *object;
        if (g_str_equal(base_name(object->name), "libc.so.6")) target->libc = *object;
    }
}

static const char *find_libraries(Target *target) {
    g_autoptr(GArray) areas = memory_areas(target->pid);
    FOR_EACH_VALUE (Area, area, areas) {
        if (is_musl(area->path))
            return "it runs on musl, and seep needs glibc; use a build for glibc";
        if (target->libc.dynamic || area->offset || !is_loader(area->path)) continue;
        target->loader = remote_object_at(target->memory, area->start);
        find_objects(target);
    }
    return target->libc.dynamic ? NULL : "it has no glibc, which seep needs; use a build for glibc";
}

static const char *read_libraries(Target *target) {
    const char *program = text("/proc/%d/exe", target->pid), *why = NULL;
    if (access(program, F_OK) != 0) return "it runs no program; give the ID of another process";
    for (double end = seconds_now() + LOADING_PATIENCE; (why = find_libraries(target));) {
        const char *obstacle = program_obstacle(program);
        if (obstacle) return text("it %s; use a dynamic, 64-bit build", obstacle);
        if (!target->loader.dynamic || seconds_now() > end) break;
        g_usleep(LOADING_POLL_US);
    }
    return why;
}

/* ---- Its wake flag ---- */

static int open_shared_wake_flag(int pid) {
    g_autoptr(GDir) listing = g_dir_open(text("/proc/%d/fd", pid), 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        TEXT_SCOPE;
        const char *path = text("/proc/%d/fd/%s", pid, name);
        g_autofree char *file = g_file_read_link(path, NULL);
        if (file && g_str_has_prefix(file, "/memfd:" ATTACH_WAKE_FLAG_FILE " "))
            return open(path, O_RDWR | O_CLOEXEC);
    }
    return -1;
}

/* 0 without a wake flag. */
static uint32_t wake_flag_version(const Target *target) {
    WakeFlag wake_flag = {0};
    remote_read(target->wake_flag, target->wake_flag_offset, &wake_flag, sizeof wake_flag);
    return wake_flag.version;
}

bool target_find_wake_flag(Target *target) {
    if (!target->shim.dynamic) find_objects(target);
    if (target->wake_flag < 0 && target->shim.dynamic &&
        remote_read(target->memory,
                    remote_symbol(target->memory, &target->shim, "seep_bell").address,
                    &target->wake_flag_offset, sizeof target->wake_flag_offset))
        target->wake_flag = fcntl(target->memory, F_DUPFD_CLOEXEC, 0);
    return wake_flag_version(target);
}

/* Its constructor may be running now. */
static const char *unfit_shim(Target *target) {
    bool is_starting = target->shim.dynamic && strstr(target->shim.name, ATTACH_LATE_MARK);
    for (double end = seconds_now() + LOADING_PATIENCE;
         !target_find_wake_flag(target) && is_starting && seconds_now() < end;)
        g_usleep(LOADING_POLL_US);
    if (wake_flag_version(target) == ATTACH_VERSION) return NULL;
    return wake_flag_version(target) || is_starting
               ? "it has the shim of another seep; attach with that one, or restart the process"
               : "seep is recording it already; read its trace with seep report or seep watch";
}

/* Without permission, /proc shows only that the shim is mapped. */
static bool maps_shim(int pid) {
    g_autoptr(GArray) areas = memory_areas(pid);
    FOR_EACH_VALUE (Area, area, areas)
        if (g_str_has_prefix(base_name(area->path), "libseep.so")) return true;
    return false;
}

static const char *unfit_filters(Target *target) {
    Danger danger = filter_danger(target);
    target->is_at_risk = target->despite_seccomp && danger.of_injections;
    if (target->despite_seccomp) return NULL;
    if (!target->untouchable) target->untouchable = g_intern_string(danger.of_injections);
    return danger.of_recording ?: target->wake_flag < 0 ? target->untouchable : NULL;
}

const char *target_inspect(Target *target, int pid, bool despite_seccomp) {
    pid = (int)process_status(pid, "Tgid") ?: pid;
    *target = (Target){pid,
                       process_own_id(pid),
                       .memory = -1,
                       .wake_flag = -1,
                       .despite_seccomp = despite_seccomp,
                       .safe_threads = g_hash_table_new(NULL, NULL)};
    const char *why = unfit_state(pid);
    if (why) return why;
    target->wake_flag = open_shared_wake_flag(pid);
    target->memory = open(text("/proc/%d/mem", pid), O_RDWR | O_CLOEXEC);
    if (target->memory < 0 || !trial_allows_ptrace())
        target->untouchable = g_intern_string(why_forbidden(pid));
    if (target->memory >= 0 && (why = read_libraries(target))) return why;
    if (target->wake_flag >= 0 || target->shim.dynamic)
        why = unfit_shim(target);
    else if (target->untouchable)
        why = maps_shim(pid) ? unfit_shim(target) : target->untouchable;
    return why ?: unfit_filters(target);
}

void target_clear(Target *target) {
    if (target->memory >= 0) close(target->memory);
    if (target->wake_flag >= 0) close(target->wake_flag);
    target->memory = target->wake_flag = -1;
    g_clear_pointer(&target->safe_threads, g_hash_table_unref);
}
