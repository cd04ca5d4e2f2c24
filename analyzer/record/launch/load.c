#include "record/launch/load.h"

#include "base/format.h"
#include "base/units.h"
#include "process/process.h"
#include "trace/outside_marks.h"
#include "trace_format.h"

#include <math.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Seconds: between polls until the client starts, and from SIGTERM to SIGKILL. */
#define POLL_EVERY 0.05
#define GRACE 30.0

static struct { char *limit, *client; } typed;

const GOptionEntry load_options[] = {
    TEXT_OPTION("for", &typed.limit, "TIME",
                "End the command with SIGTERM after TIME, such as 60s"),
    TEXT_OPTION("load", &typed.client, "'CLIENT'",
                "Run this shell command once the command has started up, and then end the command"),
    {0},
};

bool load_is_wanted(void) { return typed.limit || typed.client; }

Load load_plan(void) {
    if (typed.client && !*skip_blanks(typed.client)) fail("--load needs a shell command");
    return (Load){.client = typed.client,
                  .environment = typed.client ? g_get_environ() : NULL,
                  .limit = need_seconds("--for", typed.limit)};
}

static void note_moment(const Load *load, const char *label) {
    outside_marks_append(text("%s/" TRACE_LOAD_FILE, load->folder), label);
}

static void unblock_signals(G_GNUC_UNUSED void *unused) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void end_command(Load *load, int command) {
    if (load->ended_at) return;
    load->ended_at = seconds_now();
    load->tree = process_tree(command);
    FOR_EACH_VALUE (int, pid, load->tree) *pid = (int)syscall(SYS_pidfd_open, *pid, 0);
    kill(command, SIGTERM);
}

/* It gets the trace's folder, for `seep mark`. */
static void start_client(Load *load, int command) {
    load->environment = g_environ_setenv(load->environment, "SEEP_OUT", load->folder, true);
    note_moment(load, "start");
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async(NULL, (char *[]){"/bin/sh", "-c", (char *)load->client, NULL},
                       load->environment, G_SPAWN_DO_NOT_REAP_CHILD, unblock_signals, NULL,
                       &load->client_pid, &error)) {
        load->failure =
            intern_text(text("the client of --load could not start: %s", error->message), -1);
        end_command(load, command);
    }
    load->client = NULL;
}

static void stop_client(Load *load) {
    if (!load->client_pid) return;
    note_moment(load, "end");
    g_autoptr(GArray) tree = process_tree(load->client_pid);
    FOR_EACH_VALUE (int, pid, tree) kill(*pid, SIGTERM);
    load->client_pid = 0;
}

double load_poll(Load *load, int command) {
    double now = seconds_now();
    if (!load->start) load->start = now;
    if (load->ended_at) {
        if (now >= load->ended_at + GRACE && kill(command, SIGKILL) == 0)
            say("the command had not ended %.0f s after SIGTERM, so it was killed", GRACE);
        return now < load->ended_at + GRACE ? load->ended_at + GRACE - now : INFINITY;
    }
    if (now >= load->start + load->limit) {
        if (load->client)
            load->failure = "--for was over before the command had started up, so the client of "
                            "--load never ran";
        stop_client(load);
        end_command(load, command);
        return GRACE;
    }
    if (load->client && readiness_is_reached(&load->readiness, command))
        start_client(load, command);
    return fmin(load->client ? POLL_EVERY : INFINITY, load->start + load->limit - now);
}

void load_note_child(Load *load, int command, int pid, int status) {
    if (pid != load->client_pid) return;
    load->client_pid = 0;
    note_moment(load, "end");
    if (status)
        load->failure = g_intern_string(
            text("the client of --load failed with status %d",
                 WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)));
    end_command(load, command);
}

/* A shell that is ended leaves the server that it started. */
static void end_what_is_left(const Load *load) {
    FOR_EACH_VALUE (int, handle, load->tree) {
        syscall(SYS_pidfd_send_signal, *handle, SIGTERM, NULL, 0);
        close(*handle);
    }
}

bool load_finish(Load *load, int status) {
    if (!load->ended_at && (load->client || load->client_pid))
        load->failure = load->client ? "the command ended before the client of --load began; a "
                                       "server must stay in the foreground"
                                     : "the command ended while the client of --load still ran";
    stop_client(load);
    g_clear_pointer(&load->environment, g_strfreev);
    if (!load->ended_at) return false;
    end_what_is_left(load);
    g_clear_pointer(&load->tree, g_array_unref);
    /* A crash on the way out is the command's own. */
    return !WIFSIGNALED(status) || WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGKILL;
}
