#include "trace/identity.h"

#include "base/clock.h"
#include "base/config.h"
#include "kernel_files.h"
#include "secrets.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* Until it has been measured. */
#define USUAL_NS_PER_TSC_TICK 0.4

void identity_command(TraceHeader *header) {
    MaskedCommand out = {header->command, header->command + sizeof header->command};
    for (char **argument = config.arguments; *argument && out.at < out.end; argument++)
        secrets_put_argument(&out, *argument);
    header->command_size = out.at - header->command;
}

/* A hardened service may have neither uname nor /proc/sys. */
static void find_host(char *host, size_t capacity) {
    struct utsname system = {0};
    const char *told = environment_get(config.variables, "SEEP_HOST");
    if (sys(uname, &system) < 0 &&
        !sys_read_file("/proc/sys/kernel/hostname", system.nodename, sizeof system.nodename)) {
        if (told)
            text_join(system.nodename, sizeof system.nodename, told, NULL);
        else
            sys_read_file("/etc/hostname", system.nodename, sizeof system.nodename);
    }
    system.nodename[strcspn(system.nodename, "\n")] = 0;
    text_join(host, capacity, system.nodename, NULL);
}

static long find_parent(void) {
    long pid = sys(getppid);
    char status[512] = "";
    if (pid < 0) sys_read_file("/proc/self/status", status, sizeof status);
    return pid < 0 ? (long)kernel_number(status, "\nPPid:") : pid;
}

void identity_process(TraceHeader *header) {
    struct stat namespace = {0};
    sys(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &namespace, 0);
    find_host(header->host, sizeof header->host);
    header->pid = (int32_t)sys(getpid);
    header->ppid = (int32_t)find_parent();
    header->pid_namespace = namespace.st_ino;
}

void identity_start(TraceHeader *header) {
    long user = sys(geteuid);
    header->uid = user < 0 ? getauxval(AT_EUID) : (uint64_t)user;
    header->flags = (header->flags & ~TRACE_TSC) | (clock_is_tsc ? TRACE_TSC : 0);
    header->ns_per_tick = clock_is_tsc ? USUAL_NS_PER_TSC_TICK : 1;
    /* A fork that has no /proc most likely has its parent's clock. */
    header->steady_clock = kernel_clock_id(sys_read_file) ?: header->steady_clock;
    header->start_realtime_ns = clock_realtime_ns();
    header->start_steady_ns = clock_monotonic_ns();
    header->start_ticks = clock_ticks();
}
