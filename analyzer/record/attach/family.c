#include "record/attach/family.h"

#include "base/format.h"
#include "process/process.h"
#include "snapshot_protocol.h"

#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    int pid, parent;
    bool is_kin, is_returned;
    double born_at; /* or when it last started a program */
} Member;

struct Family {
    GHashTable *all; /* a Member for each process of the machine, by pid */
};

static GHashTable *members_new(void) { return g_hash_table_new_full(NULL, NULL, NULL, g_free); }

static Member *member_of(const Family *family, int pid) {
    return g_hash_table_lookup(family->all, GINT_TO_POINTER(pid));
}

Family *family_new(int root) {
    Family family = {members_new()};
    g_hash_table_insert(family.all, GINT_TO_POINTER(root),
                        g_memdup2(&(Member){root, 0, true, true}, sizeof(Member)));
    return g_memdup2(&family, sizeof family);
}

void family_free(Family *family) {
    g_hash_table_unref(family->all);
    g_free(family);
}

/* In seconds; 0 if it is gone. */
static double age_of(int pid) {
    enum { START_TIME = 20 }; /* its place among the fields after the name */
    g_autofree char *line = NULL;
    g_file_get_contents(text("/proc/%d/stat", pid), &line, NULL, NULL);
    const char *at = line ? strrchr(line, ')') : NULL;
    for (int i = 0; at && i < START_TIME; i++) at = strchr(at + 1, ' ');
    struct timespec now;
    if (!at || clock_gettime(CLOCK_BOOTTIME, &now) != 0) return 0;
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9 -
           strtod(at, NULL) / (double)sysconf(_SC_CLK_TCK);
}

/* Returns the Members that are new. Only their status is read. */
static GPtrArray *look(Family *family) {
    GPtrArray *fresh = g_ptr_array_new();
    g_autoptr(GHashTable) before = family->all;
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    family->all = members_new();
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        TEXT_SCOPE;
        int pid = (int)strtol(name, NULL, 10);
        void *member;
        if (!pid || pid == getpid()) continue;
        if (!g_hash_table_steal_extended(before, GINT_TO_POINTER(pid), NULL, &member)) {
            Member made = {pid, (int)process_status(pid, "PPid"),
                           .born_at = seconds_now() - age_of(pid)};
            g_ptr_array_add(fresh, member = g_memdup2(&made, sizeof made));
        }
        g_hash_table_insert(family->all, GINT_TO_POINTER(pid), member);
    }
    return fresh;
}

/* The child of a vfork runs on its parent's stack. */
static bool is_ready(const Member *member) {
    return seconds_now() - member->born_at >= FAMILY_LEAST_AGE &&
           syscall(SYS_kcmp, member->pid, member->parent, KCMP_VM, 0, 0) != 0;
}

/* A clone for a snapshot descends from the process for a moment, as it is made. */
static bool is_clone(int pid) {
    char name[32] = "";
    read_small_file(text("/proc/%d/comm", pid), name, sizeof name);
    return g_str_equal(name, CLONE_NAME "\n");
}

GArray *family_newcomers(Family *family) {
    g_autoptr(GPtrArray) fresh = look(family);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        FOR_EACH (Member, member, fresh) {
            const Member *parent = member_of(family, member->parent);
            if (!member->is_kin && parent && parent->is_kin) has_grown = member->is_kin = true;
        }
    }
    GArray *pids = ARRAY_OF(int);
    g_autoptr(GList) members = g_hash_table_get_values(family->all);
    for (const GList *at = members; at; at = at->next) {
        Member *member = at->data;
        if (!member->is_kin || member->is_returned || !is_ready(member)) continue;
        member->is_returned = true;
        if (!is_clone(member->pid)) g_array_append_val(pids, member->pid);
    }
    return pids;
}

void family_recall(Family *family, int pid) {
    Member *member = member_of(family, pid);
    if (member) member->is_returned = false, member->born_at = seconds_now();
}

bool family_has_young(const Family *family) {
    g_autoptr(GList) members = g_hash_table_get_values(family->all);
    for (const GList *at = members; at; at = at->next)
        if (((Member *)at->data)->is_kin && !((Member *)at->data)->is_returned) return true;
    return false;
}
