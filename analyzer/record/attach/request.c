#include "record/attach/request.h"

#include "attach_protocol.h"
#include "base/format.h"
#include "process/process.h"
#include "secrets.h"
#include "trace/parts.h"
#include "words.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANSWER_PATIENCE 10.0 /* seconds */

/* A failure shows as a shim that does not come. */
static bool write_wake_flag(const Target *target, size_t offset, const void *bytes, size_t size) {
    return pwrite(target->wake_flag, bytes, size, (off_t)(target->wake_flag_offset + offset)) > 0;
}

void request_wake(const Target *target) {
    write_wake_flag(target, offsetof(WakeFlag, value), &(uint32_t){g_random_int()},
                    sizeof(uint32_t));
}

void request_post(const Target *target, const Listener *listener, uint64_t secret) {
    Request request = {target->own_pid, listener->address, secret};
    write_wake_flag(target,
                    offsetof(WakeFlag, requests) +
                        target->own_pid % WAKE_FLAG_REQUESTS * sizeof request,
                    &request, sizeof request);
    request_wake(target);
}

/* The watcher and the user know the process by these, whatever namespaces it is in. */
static void describe(TraceHeader *header, int pid) {
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    header->pid = pid, header->ppid = (int32_t)process_status(pid, "PPid");
    header->pid_namespace = namespace.st_ino;
    g_strlcpy(header->host, g_get_host_name(), sizeof header->host);
    g_autofree char *command = NULL;
    gsize size = 0;
    g_file_get_contents(text("/proc/%d/cmdline", pid), &command, &size, NULL);
    while (size && !command[size - 1]) size--; /* a program that sets its title pads it */
    header->command_size =
        secrets_copy_command(header->command, sizeof header->command, command ?: "", size + 1);
}

/* Who must be let in for snapshots, with its descendants; or 0. A process that has started seep by
 * itself may also start `seep snapshot`.  */
static int reader_for(const Target *target) {
    if (!g_getenv("SEEP_WATCHER") || !target_needs_leave(target)) return 0;
    return target->pid == getppid() ? target->pid : getpid();
}

static void add_settings(Setup *setup, const Target *target) {
    static const char *const names[] = {
        "SEEP_SAMPLE",         "SEEP_SAMPLE_SEED",  "SEEP_MAX_SIZE", "SEEP_KEEP",
        "SEEP_FOLD",           "SEEP_HOLDERS",      "SEEP_WATCHER",  "SEEP_INTERPRETER_FRAMES",
        "SEEP_PYTHON_OBJECTS", "SEEP_DEFAULT_KEEP", "SEEP_THIN"};
    char *at = setup->settings, *end = at + sizeof setup->settings - 1;
    for (size_t i = 0; i < G_N_ELEMENTS(names) && at < end; i++) {
        const char *value = g_getenv(names[i]);
        if (value) at += g_snprintf(at, end - at, "%s=%s", names[i], value) + 1;
    }
    int reader = reader_for(target);
    if (reader && at < end) g_snprintf(at, end - at, ATTACH_READER "=%d", reader);
}

/* Files are handed over, and never the folder, from which a container could reach the host's. */
static int send_setup(int link, const Setup *setup, const char *folder) {
    int opened[SETUP_FILES] = {open_own(setup->path, O_RDWR),
                               open_private(text("%s/" TRACE_SIZE_FILE, folder), O_RDWR),
                               open_own(text("%s/" TRACE_BOUND_FILE, folder), O_RDWR)};
    /* Without a bound the shim ignores the last, but something has to stand there. */
    bool has_bound = *skip_blanks(g_getenv("SEEP_KEEP") ?: "") || g_getenv("SEEP_DEFAULT_KEEP");
    int files[SETUP_FILES] = {opened[SETUP_TRACE], opened[SETUP_SIZE_FILE],
                              opened[has_bound ? SETUP_BOUND_FILE : SETUP_TRACE]},
        error = ETIMEDOUT;
    bool is_sent = link_send(link, setup, sizeof *setup, files, SETUP_FILES);
    for (int i = 0; i < SETUP_FILES; i++)
        if (opened[i] >= 0) close(opened[i]);
    if (is_sent) link_receive(link, &error, sizeof error, ANSWER_PATIENCE);
    return error;
}

const char *request_give_setup(const Target *target, int link, uint64_t secret, const char *folder,
                               OpenTrace *open_trace) {
    g_autofree Setup *setup = g_new0(Setup, 1);
    setup->secret = secret;
    describe(&setup->header, target->pid);
    add_settings(setup, target);
    g_autofree char *host = g_strdelimit(g_strdup(setup->header.host), "/", '_');
    g_snprintf(setup->path, sizeof setup->path, "%s/%s-%d-%ld" TRACE_SUFFIX, folder, host,
               target->pid, g_get_real_time() * 1000);
    int file = open_private(setup->path, O_RDWR | O_EXCL);
    if (file < 0) return text("cannot write to the folder %s: %s", folder, g_strerror(errno));
    struct flock lock = {.l_type = F_WRLCK, .l_start = LOCK_ATTACHED, .l_len = 1};
    int error = fcntl(file, F_OFD_SETLK, &lock) == 0 ? send_setup(link, setup, folder) : ENOLCK;
    if (!error) return *open_trace = (OpenTrace){g_intern_string(setup->path), file}, NULL;
    unlink(setup->path);
    close(file);
    if (error == EBUSY) return "seep is recording it already; end the other seep attach first";
    if (error == ENOLCK)
        return "the trace folder's file system has no locks; use -o on a local disk";
    return text("it could not begin a trace (%s); free a descriptor in it, or try another folder",
                g_strerror(error));
}
