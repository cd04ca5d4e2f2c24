/* Finds a thread at a safe point (safe_point.h) while the loader is free, and gives it an
 * injection.
 */
#include "record/attach/internal.h"

#include "base/format.h"
#include "process/memory.h"
#include "record/attach/safe_point.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

#ifdef __x86_64__

enum { LOOK_AGAIN_US = 500, MOST_LOCK_DEPTH = 64 };
/* Seconds. Mappings are read again so often. Threads are watched for the second before any but one
 * that plainly waits is stopped, to learn which are in long transfers. */
#define AREAS_AGE 0.1
#define WATCHING_TIME 0.01
/* A thread may queue for a loader that has changed hands so often, and within so many seconds. One
 * that has not may be running a constructor that waits for that very thread. */
enum { LEAST_HANDOVERS = 10 };
#define LONGEST_TURN 0.02

typedef struct {
    const Target *target;
    FillInjection *fill;
    void *context;
    GArray *areas, *tids;
    GHashTable *spared; /* threads that a stop would disturb */
    RemoteSymbol loader_state;
    uint64_t loader_list;
    int loader_owner, handovers;
    double start, handed_over_at;
    bool has_begun;
    bool waits_for_loader; /* only that kept the last thread from serving */
} Search;

static bool is_other_thread(const Search *search, int own_id, int self) {
    FOR_EACH_VALUE (int, tid, search->tids)
        if (*tid != self && process_own_id(*tid) == own_id) return true;
    return false;
}

/* The loader's locks are the recursive mutexes in its state. Returns how many are held, and the
 * owner of the first, or -1 if they differ. */
static int loader_locks(const Search *search, int *owner) {
    size_t size = search->loader_state.size;
    g_autofree char *state = g_malloc0(size + sizeof(pthread_mutex_t));
    int held = !remote_read(search->target->memory, search->loader_state.address, state, size);
    *owner = 0;
    for (size_t at = 0; at < size; at += 8) {
        struct __pthread_mutex_s lock;
        memcpy(&lock, state + at, sizeof lock);
        if (lock.__kind == PTHREAD_MUTEX_RECURSIVE_NP && (unsigned)lock.__lock <= 2 &&
            lock.__count - 1 < MOST_LOCK_DEPTH && !lock.__spins && !lock.__list.__prev &&
            !lock.__list.__next)
            *owner = !held++ || *owner == lock.__owner ? lock.__owner : -1;
    }
    return held;
}

/* A lock that a fork has left behind has no thread, and would never open. */
static bool is_loader_free(Search *search, int self) {
    int owner, held = loader_locks(search, &owner);
    if (owner != search->loader_owner) search->handovers++, search->handed_over_at = seconds_now();
    search->loader_owner = owner;
    struct r_debug list;
    if (!held)
        return remote_read(search->target->memory, search->loader_list, &list, sizeof list) &&
               list.r_state == RT_CONSISTENT;
    return search->handovers >= LEAST_HANDOVERS &&
           seconds_now() - search->handed_over_at < LONGEST_TURN &&
           is_other_thread(search, owner, self);
}

static void try_thread(const GArray *threads, void *context) {
    Search *search = context;
    const FrozenThread *thread = &AT(FrozenThread, threads, 0);
    if (!safe_point_holds(search->target, search->areas, thread)) {
        if ((long)thread->registers.rax == -ERESTARTNOHAND) /* its timeout has started again */
            g_hash_table_add(search->spared, GINT_TO_POINTER(thread->tid));
    } else if (!(search->waits_for_loader = !is_loader_free(search, thread->tid))) {
        search->has_begun = injection_start(search->target, thread, search->fill, search->context);
    }
}

/* If seep were killed just as it stops a thread that waits fragilely, its call would fail. So none
 * is stopped, nor one that may be about to wait so, while one that plainly waits could still serve.
 */
static void try_each_thread(Search *search, double end) {
    int pid = search->target->pid;
    g_autoptr(GArray) tids = search->tids = process_threads(pid);
    Doing last = seconds_now() - search->start < WATCHING_TIME ? WAITS : WAITS_FRAGILELY;
    for (Doing wanted = WAITS; wanted <= last; wanted++)
        FOR_EACH_VALUE (int, tid, tids) {
            TEXT_SCOPE;
            SystemCall call = process_call(pid, *tid);
            if (freeze_would_cut(call)) g_hash_table_add(search->spared, GINT_TO_POINTER(*tid));
            Doing doing = safe_point_doing(search->target, search->areas, call);
            bool is_spared = g_hash_table_contains(search->spared, GINT_TO_POINTER(*tid));
            if (doing != wanted || (is_spared && doing != WAITS)) continue;
            search->waits_for_loader = !is_loader_free(search, *tid);
            if (!search->waits_for_loader) freeze_thread(pid, *tid, try_thread, search);
            if (search->has_begun || seconds_now() > end) return;
            if (doing == WAITS && search->waits_for_loader) last = WAITS;
        }
}

const char *borrow_thread(const Target *target, double patience, FillInjection *fill,
                          void *context) {
    if (strstr(process_field(target->pid, "x86_Thread_features"), "shstk"))
        return "it has a shadow stack, which seep cannot borrow; " START_LATER;
    g_autoptr(GHashTable) spared = g_hash_table_new(NULL, NULL);
    Search search = {target,
                     fill,
                     context,
                     .spared = spared,
                     .loader_state = remote_symbol(target->memory, &target->loader, "_rtld_global"),
                     .loader_list =
                         remote_symbol(target->memory, &target->loader, "_r_debug").address,
                     .start = seconds_now()};
    for (double end = search.start + patience; !search.has_begun && seconds_now() < end;) {
        if (!remote_read(target->memory, search.loader_list, &(char){0}, 1))
            return "it has ended, or has started another program; attach again if it still runs";
        g_autoptr(GArray) areas = memory_areas(target->pid);
        search.areas = areas;
        for (double stale = seconds_now() + AREAS_AGE;
             try_each_thread(&search, end), !search.has_begun && seconds_now() < stale;)
            g_usleep(LOOK_AGAIN_US);
    }
    return search.has_begun ? NULL
                            : text("no thread came to a safe point, outside malloc and the loader, "
                                   "in %s; try again, or " START_LATER,
                                   format_seconds(patience));
}

#else

const char *borrow_thread(const Target *target, double patience, FillInjection *fill,
                          void *context) {
    (void)target, (void)patience, (void)fill, (void)context;
    return "seep can load its shim into a running process only on x86-64; " START_LATER;
}

#endif
