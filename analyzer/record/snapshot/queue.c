#include "record/snapshot/queue.h"

#include "base/format.h"
#include "process/headroom.h"
#include "record/snapshot/clones.h"
#include "trace/snapshots.h"

#include <math.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Seconds: that a clone waits, and more if it may not be needed; between looks at the free memory;
 * and between the signals that keep a clone. */
#define HOLD 2.0
#define QUESTION_HOLD 8.0
#define ROOM_EVERY 0.02
#define RENEW_EVERY (CLONE_LEASE_SECONDS / 4.0)
enum { MOST_JOBS = 32 };
/* One part in so many of the limit on memory is left to the program, but at most so many bytes. A
 * reader goes at half of that. */
enum { RESERVE_PARTS = 16, MOST_RESERVE = 512 << 20 };
/* With less than so many reserves to spare, a clone does not wait: it may have to go soon. */
enum { HASTE_RESERVES = 6 };
/* A clone that shows less than this share of a rise is not enough for it. */
#define TELLING_SHARE 0.2
enum { ENDING_PATIENCE_MS = 100 };
enum { READER_FAILED = 1, READER_FOUND_CLONE_LACKING };

typedef struct {
    Client *client;
    SnapshotOrder order;
    uint64_t cost;
    double due;
    GArray *rises; /* of the wishes that it meets, until they lapse */
    int reader;    /* its pid, once it has begun */
    const char *why_ended;
    bool was_weighed; /* by end_needless, so it is needed if it is still there */
} Job;

struct Queue {
    const Runtime *const *runtimes;
    bool must_say_why;
    GArray *jobs;
    double next_renewal, next_room;
};

GArray *(*queue_upcall_questions)(const char *path);

static void clear_job(void *data) {
    Job *job = data;
    if (job->order.source == FROM_CLONE)
        clone_signal(job->order.handle, CLONE_END), close(job->order.handle);
    g_clear_pointer(&job->order.threads, g_array_unref);
    g_array_unref(job->rises);
    job->client->jobs--, job->client->jobs_in_place -= job->order.source != FROM_CLONE;
    job->client->pressing_jobs -= job->order.is_pressing;
}

Queue *queue_new(const Runtime *const *runtimes, bool is_asked) {
    Queue queue = {runtimes, is_asked, ARRAY_OF(Job)};
    g_array_set_clear_func(queue.jobs, clear_job);
    return g_memdup2(&queue, sizeof queue);
}

void queue_free(Queue *queue) {
    g_array_unref(queue->jobs);
    g_free(queue);
}

bool queue_is_empty(const Queue *queue) { return !queue->jobs->len; }

bool queue_is_full(const Queue *queue) { return queue->jobs->len >= MOST_JOBS; }

void queue_note_failure(Queue *queue, const Client *client, const char *why) {
    snapshot_note_failure(client->image, why);
    if (queue->must_say_why) say("%s", why);
    queue->must_say_why = false;
}

/* ---- Memory ---- */

static uint64_t reserve_of(Headroom room) { return MIN(room.limit / RESERVE_PARTS, MOST_RESERVE); }

/* The second reserve is for the reader. */
bool queue_has_room(const Queue *queue, const Client *client, uint64_t cost) {
    Headroom room = headroom_in(client->cgroups);
    FOR_EACH_VALUE (Job, job, queue->jobs) cost += job->cost;
    return room.free >= cost + 2 * reserve_of(room);
}

/* Clones go before readers do. Returns false if the job is to be dropped. */
static bool keep_room(Job *job, Headroom room) {
    bool is_clone = job->order.source == FROM_CLONE;
    if (room.free < job->cost + HASTE_RESERVES * reserve_of(room)) job->due = 0;
    if (room.free >= reserve_of(room) / (is_clone ? 1 : 2)) return true;
    job->client->cannot_clone |= is_clone;
    if (job->reader) {
        job->why_ended =
            "no holders, as reading them would have taken memory that the program needs";
        kill(job->reader, SIGKILL);
    }
    return job->reader;
}

/* ---- Which clones are needed ---- */

bool client_can_spare(const Client *client, uint64_t cost) {
    return (double)cost * READING_SECONDS_PER_BYTE <= client->spare_seconds;
}

static bool is_in_question(const Job *job) {
    return job->order.source == FROM_CLONE && !job->was_weighed && !job->order.is_pressing &&
           !client_can_spare(job->client, job->cost);
}

static uint64_t ticks_at(const Job *job) {
    return job->order.call.began_ticks - job->client->image->header.start_ticks;
}

static double age_at(const Job *job) {
    return (double)ticks_at(job) * job->client->image->header.ns_per_tick * 1e-9;
}

/* A clone from before the checkpoint cannot be read. Only a process that runs can stand in for it.
 */
static uint64_t first_of_use(const Client *client) {
    const char *why;
    Image *image = client->has_ended ? image_open(client->image->path, &why) : NULL;
    uint64_t ticks = image ? image->compacted_ticks : 0;
    if (image) image_free(image);
    return ticks;
}

static double share_shown(const Job *job, SnapshotNeed need) {
    if (!job) return -1;
    return isinf(need.start) ? 1 : (age_at(job) - need.start) / (need.end - need.start);
}

/* The last clone within the span meets a need. If that shows little, so does the next one. */
static void mark_needed(const Queue *queue, const Client *client, uint64_t first_ticks,
                        SnapshotNeed need, bool *is_needed) {
    const Job *first = (Job *)queue->jobs->data, *before = NULL, *last = NULL, *next = NULL;
    FOR_EACH_VALUE (Job, job, queue->jobs) {
        if (job->client != client || job->order.source != FROM_CLONE || ticks_at(job) < first_ticks)
            continue;
        if (age_at(job) <= need.end && (!job->order.at_exit || isinf(need.end)))
            before = last, last = job;
        else if (!next)
            next = job;
    }
    if (before && need.wants_two && share_shown(before, need) >= 0)
        is_needed[before - first] = true;
    if (last && share_shown(last, need) >= 0) is_needed[last - first] = true;
    if (next && !(share_shown(last, need) >= TELLING_SHARE)) is_needed[next - first] = true;
}

/* In a reader. Ends each clone of the job's process that is not needed, and returns whether the
 * job's own is. */
static bool end_needless(const Queue *queue, const Job *own) {
    g_autoptr(GArray) needs = queue_upcall_questions(own->client->image->path);
    if (!needs) return true;
    g_autofree bool *is_needed = g_new0(bool, queue->jobs->len);
    uint64_t first_ticks = first_of_use(own->client);
    FOR_EACH_VALUE (SnapshotNeed, need, needs)
        mark_needed(queue, own->client, first_ticks, *need, is_needed);
    const Job *first = (Job *)queue->jobs->data;
    FOR_EACH_VALUE (Job, job, queue->jobs)
        if (job->client == own->client && job->order.source == FROM_CLONE &&
            !is_needed[job - first] && !job->order.is_pressing &&
            clone_signal(job->order.handle, CLONE_END))
            poll(&(struct pollfd){job->order.handle, POLLIN}, 1, ENDING_PATIENCE_MS);
    return is_needed[own - first];
}

/* ---- Readers ---- */

static _Noreturn void be_reader(const Queue *queue, const Job *job, int watcher) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != watcher) _exit(0);
    if (is_in_question(job) && !end_needless(queue, job)) _exit(0);
    const char *why = NULL, *path = job->client->image->path;
    SnapshotOrder order = job->order, in_place = {FROM_RUNNING};
    order.copied = in_place.copied = job->client->copied;
    bool is_lacking = snapshot_take(path, order, queue->runtimes, &why) == SNAPSHOT_TAKEN_IN_PART;
    if (is_lacking) snapshot_take(path, in_place, queue->runtimes, &why);
    if (why && queue->must_say_why) say("%s", why);
    _exit(why ? READER_FAILED : is_lacking ? READER_FOUND_CLONE_LACKING : 0);
}

static bool start_reader(const Queue *queue, Job *job) {
    if (job->order.source == FROM_CLONE && !clone_signal(job->order.handle, 0)) return false;
    int watcher = getpid(), pid = fork();
    if (pid == 0) be_reader(queue, job, watcher);
    job->reader = MAX(pid, 0);
    bool weighs = job->reader && is_in_question(job);
    FOR_EACH_VALUE (Job, other, queue->jobs)
        other->was_weighed |= weighs && other->client == job->client;
    return job->reader;
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

/* Returns whether it has ended. */
static bool collect_reader(Queue *queue, const Job *job) {
    int status = 0;
    struct rusage used = {0};
    if (wait4(job->reader, &status, WNOHANG, &used) == 0) return false;
    job->client->readings++;
    job->client->reading_seconds += seconds_of(used.ru_utime) + seconds_of(used.ru_stime);
    if (WIFSIGNALED(status))
        queue_note_failure(queue, job->client,
                           job->why_ended
                               ?: text("no holders, as the process that read them died: %s",
                                       g_strsignal(WTERMSIG(status))));
    else if (WEXITSTATUS(status) == READER_FAILED)
        queue->must_say_why = false;
    else if (WEXITSTATUS(status) == READER_FOUND_CLONE_LACKING)
        job->client->cannot_clone = true;
    return true;
}

/* ---- The order of jobs ---- */

static bool has_long_rise(const Job *job) {
    FOR_EACH_VALUE (Rise, rise, job->rises)
        if (!rise->is_brief) return true;
    return false;
}

/* A later clone shows a rise as well as an earlier one does, unless that has been freed since. */
static void take_over_rises(Job *later, Job *earlier) {
    for (guint i = earlier->rises->len; i--;) {
        if (later->order.call.blocks < AT(Rise, earlier->rises, i).half_way) continue;
        g_array_append_val(later->rises, AT(Rise, earlier->rises, i));
        g_array_remove_index_fast(earlier->rises, i);
        later->due = MIN(later->due, earlier->due);
    }
}

/* New code may be a teardown, which moves or frees the holders. So the last clone of a long rise
 * stays beside one from another phase, and every clone beside one from the end. A clone that may
 * have to wait long stays beside the next in any case, as two show what gains. */
static void replace_earlier(Queue *queue, Job *later) {
    bool has_kept_one = false, is_long = has_long_rise(later);
    for (guint i = queue->jobs->len; i-- && !later->client->is_ending;) {
        Job *earlier = &AT(Job, queue->jobs, i);
        if (earlier->client != later->client || earlier->reader ||
            (earlier->order.is_pressing && !later->order.is_pressing))
            continue;
        if ((earlier->order.call.phase != later->order.call.phase || is_in_question(earlier)) &&
            has_long_rise(earlier) && !(has_kept_one && is_long))
            has_kept_one = true;
        else
            take_over_rises(later, earlier);
    }
}

void queue_add(Queue *queue, Client *client, SnapshotOrder order, uint64_t cost) {
    Job job = {client, order, cost,
               order.is_pressing ? 0 : seconds_now() + (order.source == FROM_CLONE ? HOLD : 0),
               ARRAY_OF(Rise)};
    g_array_append_val(job.rises, order.call.rise);
    if (order.source == FROM_CLONE) replace_earlier(queue, &job);
    client->jobs++, client->jobs_in_place += order.source != FROM_CLONE;
    client->pressing_jobs += order.is_pressing;
    g_array_append_val(queue->jobs, job);
}

/* Returns false if the job is over. */
static bool look_after(Queue *queue, Job *job, bool must_renew) {
    if (job->reader && collect_reader(queue, job)) return false;
    if (job->order.source != FROM_CLONE) return true;
    if (must_renew && !clone_signal(job->order.handle, CLONE_STAY) && !job->reader) return false;
    const SnapshotCall *now = job->client->call;
    for (guint i = job->rises->len; i--;)
        if (has_lapsed(AT(Rise, job->rises, i), now->work, now->blocks))
            g_array_remove_index_fast(job->rises, i);
    return job->reader || job->rises->len || job->order.is_pressing;
}

/* A compactor would take away the events that a clone needs. */
static bool can_wait_long(const Client *client) {
    return access(text("%s" TRACE_CHECKPOINT_SUFFIX, client->image->path), F_OK) != 0;
}

/* What a process frees as it exits says much of what is needed. */
static bool is_due(const Job *job) {
    const Client *client = job->client;
    bool waits = is_in_question(job);
    if ((waits ? client->has_ended : client->is_ending) || !job->due) return true;
    return seconds_now() >= MAX(job->due, client->reads_from) &&
           (!waits || seconds_now() >= job->due + QUESTION_HOLD || !can_wait_long(client));
}

void queue_poll(Queue *queue) {
    bool must_renew = seconds_now() > queue->next_renewal, is_reading = false;
    if (must_renew) queue->next_renewal = seconds_now() + RENEW_EVERY;
    bool must_look = queue->jobs->len && seconds_now() > queue->next_room;
    if (must_look) queue->next_room = seconds_now() + ROOM_EVERY;
    const char *cgroups = NULL;
    Headroom room = {0};
    for (guint i = queue->jobs->len; i--;) {
        Job *job = &AT(Job, queue->jobs, i);
        if (must_look && g_strcmp0(cgroups, job->client->cgroups))
            room = headroom_in(cgroups = job->client->cgroups);
        if (look_after(queue, job, must_renew) && (!must_look || keep_room(job, room)))
            is_reading |= job->reader != 0;
        else
            g_array_remove_index(queue->jobs, i);
    }
    /* A thread may be waiting for one that is no clone. */
    Job *next = NULL;
    FOR_EACH_VALUE (Job, job, queue->jobs)
        if (job->order.source != FROM_CLONE || (!next && is_due(job))) next = job;
    if (next && !is_reading && !start_reader(queue, next))
        g_array_remove_index(queue->jobs, next - (Job *)queue->jobs->data);
}
