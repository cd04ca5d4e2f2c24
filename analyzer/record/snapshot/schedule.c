#include "record/snapshot/schedule.h"

#include "base/format.h"
#include "process/space.h"
#include "record/snapshot/clones.h"
#include "record/snapshot/limit.h"
#include "trace/parts.h"

#include <linux/futex.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

/* Clones may hold the process up for so many seconds, and beyond that for this share of its time.
 * The faults that follow one cost several times as much. Most brief rises are a part of an
 * iteration, so they get less. After each clone the process runs for at least so many times the
 * pause. */
#define FIRST_PAUSES 0.015
#define PAUSE_SHARE 0.02
#define BRIEF_PAUSE_SHARE 0.002
enum { REST_PER_PAUSE = 4 };
/* A thinned process gets one part in so many of those. */
enum { THINNED_PARTS = 3 };
/* Reading may take so many seconds before its share counts. */
#define FIRST_READINGS 0.1
/* A thinned process spends only this share on readings that may not be needed. */
#define SPARE_SHARE 0.02
/* A clone is made so many seconds before its reading can be afforded, as its phase may be over by
 * then. */
#define LONGEST_HOLD 30.0
/* Seconds. What a grant rests on may change, so it stands only for the first. A process that takes
 * up none for the second makes no calls, and is read as it is. */
#define GRANT_LIFE 0.1
#define GRANT_PATIENCE 2.0
/* Where there is no clone to hold, the wish must stand instead: for this share of the process's
 * age, but at most so many seconds. */
#define STANDING_SHARE 0.2
#define LONGEST_STANDING 2.0
/* Seconds: after a refusal, and between polls while something is under way. */
#define REFUSAL_REST 1.0
#define BUSY_POLL 0.005

struct Schedule {
    Client client;
    Queue *queue;
    TraceHeader *header;
    double share;
    /* Times are on the clock of seconds_now. */
    double born, rest_until, paused;
    double wished_at, granted_at; /* 0 for none */
    double first_granted_at;      /* of the grants in a row that have not been taken up */
    GArray *threads;              /* FrozenThread, as of the grant */
    uint64_t cost;                /* of the granted clone */
    int owed_readings; /* the client's count of readings once it has had one that was asked for */
    bool has_refused, is_finishing, is_owed_one;
    LimitWatch limit;
    uint64_t failures;        /* of allocations, as of the last poll */
    uint64_t cloned_failures; /* how many there were by the last clone */
    bool is_pressing;         /* the next one that is taken, as in a SnapshotOrder */
};

#define GET(field) __atomic_load_n(&schedule->header->snapshot.field, __ATOMIC_ACQUIRE)
#define SET(field, value) \
    __atomic_store_n(&schedule->header->snapshot.field, value, __ATOMIC_RELEASE)

Schedule *schedule_new(const Image *image, int file, Queue *queue, double share) {
    TraceHeader *header = map_shared(file, sizeof *header);
    if (!header) return NULL;
    Schedule schedule = {
        {image, &header->snapshot}, queue, header, share, seconds_now() - image_age(image)};
    if (!g_file_get_contents(text("/proc/%d/cgroup", image->header.pid), &schedule.client.cgroups,
                             NULL, NULL))
        schedule.client.cgroups = g_strdup("");
    return g_memdup2(&schedule, sizeof schedule);
}

void schedule_free(Schedule *schedule) {
    munmap(schedule->header, sizeof *schedule->header);
    g_clear_pointer(&schedule->threads, g_array_unref);
    g_free(schedule->client.cgroups);
    g_free(schedule);
}

static void answer(Schedule *schedule) {
    SET(answers, GET(answers) + 1);
    syscall(SYS_futex, &schedule->header->snapshot.answers, FUTEX_WAKE, INT_MAX);
}

static void set_resting(Schedule *schedule, bool is_resting) {
    if (GET(is_resting) == is_resting) return;
    SET(is_resting, is_resting);
    answer(schedule);
}

static bool change_step(Schedule *schedule, uint32_t from, uint32_t to) {
    return __sync_bool_compare_and_swap(&schedule->header->snapshot.step, from, to);
}

static bool is_exact(const Schedule *schedule) { return schedule->header->flags & TRACE_HOLDERS; }

/* ---- The three answers ---- */

static void decline(Schedule *schedule) {
    SET(wish, WISH_NONE);
    answer(schedule);
}

static void grant_clone(Schedule *schedule) {
    const Image *image = schedule->client.image;
    g_clear_pointer(&schedule->threads, g_array_unref);
    schedule->threads = space_running_threads(image->header.pid);
    if (seconds_now() > schedule->granted_at + 2 * GRANT_LIFE || !schedule->first_granted_at)
        schedule->first_granted_at = seconds_now();
    schedule->granted_at = seconds_now();
    SET(adopter, clone_adopter(image));
    SET(filters, process_status(image->header.pid, "Seccomp_filters"));
    SET(step, STEP_GRANTED);
    SET(is_resting, true);
    /* Each allocation checks whether a sample is due, and looks no further unless it is. */
    __atomic_store_n(&schedule->header->sample_due, 0, __ATOMIC_RELEASE);
    answer(schedule);
}

static void read_in_place(Schedule *schedule) {
    SET(step, STEP_READING);
    SET(is_resting, true);
    decline(schedule);
    queue_add(schedule->queue, &schedule->client,
              (SnapshotOrder){is_exact(schedule) ? FROM_STOPPED : FROM_RUNNING,
                              .is_pressing = schedule->is_pressing, .at_exit = GET(is_exiting)},
              0);
    schedule->is_pressing = false;
}

/* ---- Choosing ---- */

static bool is_affordable(const Schedule *schedule) {
    double now = seconds_now(), share = GET(rise.is_brief) ? BRIEF_PAUSE_SHARE : PAUSE_SHARE;
    double paused = schedule->paused * (trace_is_thinned(schedule->header) ? THINNED_PARTS : 1);
    return now >= schedule->rest_until && now + LONGEST_HOLD >= schedule->client.reads_from &&
           paused <= FIRST_PAUSES + share * (now - schedule->born);
}

static bool may_clone(Schedule *schedule) {
    if (is_exact(schedule) || schedule->client.cannot_clone) return false;
    schedule->cost = clone_cost(schedule->client.image->header.pid);
    return queue_has_room(schedule->queue, &schedule->client, schedule->cost) &&
           !(schedule->client.cannot_clone = !clone_is_safe(schedule->client.image));
}

static bool may_read_in_place(const Schedule *schedule) {
    if (!queue_is_empty(schedule->queue) || seconds_now() < schedule->client.reads_from)
        return false;
    if (is_exact(schedule)) return !freeze_would_cut_transfer(schedule->client.image->header.pid);
    double age = seconds_now() - schedule->born;
    return seconds_now() - schedule->wished_at >= fmin(STANDING_SHARE * age, LONGEST_STANDING);
}

static void meet(Schedule *schedule, bool is_urgent) {
    const char *refusal = snapshot_refusal(schedule->client.image);
    if (refusal) {
        if (!schedule->has_refused) queue_note_failure(schedule->queue, &schedule->client, refusal);
        schedule->has_refused = true, schedule->rest_until = seconds_now() + REFUSAL_REST;
        return decline(schedule);
    }
    schedule->has_refused = false;
    if (queue_is_full(schedule->queue) && !is_exact(schedule)) return decline(schedule);
    bool is_at_rest = GET(is_exiting) == EXITING_AT_REST;
    bool has_had_rise = schedule->client.jobs || schedule->client.readings;
    if (may_clone(schedule) &&
        (!is_at_rest || has_had_rise || client_can_spare(&schedule->client, schedule->cost)))
        grant_clone(schedule);
    else if (is_at_rest)
        decline(schedule);
    else if (is_urgent || may_read_in_place(schedule))
        read_in_place(schedule);
    else
        set_resting(schedule, true), schedule->rest_until = seconds_now() + GRANT_LIFE / 2;
}

static void collect_clone(Schedule *schedule) {
    SnapshotCall call = schedule->header->snapshot;
    double pause =
        (double)(call.end_ticks - call.began_ticks) * schedule->header->ns_per_tick * 1e-9;
    schedule->paused += pause, schedule->first_granted_at = 0;
    schedule->rest_until = seconds_now() + REST_PER_PAUSE * pause;
    schedule->client.cannot_clone |= !call.clone;
    /* If the watcher has been stopped for long, the pid may be another process's by now. */
    int handle = call.clone && schedule->threads &&
                         seconds_now() < schedule->granted_at + CLONE_LEASE_SECONDS + pause
                     ? clone_open(call.clone)
                     : -1;
    /* A failure may have taken a grant that was there already, and the program may be exiting by
     * now. Its clone is still of that moment. */
    TraceFailure failure = schedule->header->failure;
    bool is_of_failure = handle >= 0 && failure.count != schedule->cloned_failures &&
                         call.began_ticks >= failure.ticks;
    if (is_of_failure) schedule->cloned_failures = failure.count, schedule->is_pressing = true;
    bool at_exit = GET(is_exiting) && !(is_of_failure && call.began_ticks <= failure.resumed_ticks);
    if (handle >= 0)
        queue_add(schedule->queue, &schedule->client,
                  (SnapshotOrder){FROM_CLONE, call, handle, g_steal_pointer(&schedule->threads),
                                  .is_pressing = schedule->is_pressing, .at_exit = at_exit},
                  schedule->cost);
    schedule->is_pressing &= handle < 0;
    SET(step, STEP_IDLE);
}

/* Ends a step that is over. Returns whether none is under way now. */
static bool end_step(Schedule *schedule, bool is_running) {
    if (GET(step) == STEP_CLONED) collect_clone(schedule);
    if (GET(step) == STEP_READING && !schedule->client.jobs_in_place)
        SET(step, STEP_IDLE), answer(schedule);
    if (GET(step) == STEP_GRANTED && seconds_now() > schedule->granted_at + GRANT_LIFE &&
        change_step(schedule, STEP_GRANTED, STEP_IDLE) && is_running &&
        (schedule->is_finishing || schedule->header->must_wait ||
         (seconds_now() >= schedule->client.reads_from &&
          seconds_now() > schedule->first_granted_at + GRANT_PATIENCE)))
        read_in_place(schedule);
    if (!is_running)
        change_step(schedule, STEP_CLONING, STEP_IDLE),
            change_step(schedule, STEP_GRANTED, STEP_IDLE);
    return GET(step) == STEP_IDLE;
}

/* ---- Running out of memory ---- */

static void set_must_wait(Schedule *schedule, bool must_wait) {
    __atomic_store_n(&schedule->header->must_wait, must_wait, __ATOMIC_RELEASE);
    if (must_wait) __atomic_store_n(&schedule->header->sample_due, 0, __ATOMIC_RELEASE);
}

static void watch_for_the_end(Schedule *schedule) {
    TraceHeader *header = schedule->header;
    if (header->must_wait && !schedule->is_pressing && !schedule->client.pressing_jobs)
        set_must_wait(schedule, false);
    if (header->failure.count != schedule->failures && GET(wish) == WISH_NOW)
        schedule->failures = header->failure.count, schedule->is_pressing = true;
    LimitNews news = limit_look(&schedule->limit, header->pid, schedule->client.cgroups);
    /* A process that has been killed gives its memory back before it is seen to end. */
    if (schedule->limit.near_limit ||
        (header->near_limit && process_status(header->pid, "RssAnon")))
        header->near_limit = schedule->limit.near_limit;
    if (!news.needs_snapshot) return;
    header->snapshot.rise = RISE_FOR_GOOD;
    schedule->is_owed_one = schedule->is_pressing = true;
    if (news.is_racing && !snapshot_refusal(schedule->client.image)) set_must_wait(schedule, true);
}

/* ---- Polling ---- */

static double poll_wishes(Schedule *schedule, bool is_running) {
    schedule->client.is_ending |= !is_running || GET(is_exiting);
    schedule->client.has_ended = !is_running || schedule->is_finishing;
    schedule->client.reads_from =
        schedule->born + (schedule->client.reading_seconds - FIRST_READINGS) / schedule->share;
    schedule->client.spare_seconds =
        trace_is_thinned(schedule->header) && schedule->client.readings >= schedule->owed_readings
            ? SPARE_SHARE * (seconds_now() - schedule->born) - schedule->client.reading_seconds
            : INFINITY;
    if (!GET(answers)) answer(schedule);
    if (!end_step(schedule, is_running)) return BUSY_POLL;
    if (!is_running || schedule->header->stopped_ticks) return INFINITY;
    uint32_t wish = GET(wish);
    if (schedule->is_finishing && !schedule->is_owed_one) return decline(schedule), INFINITY;
    bool is_urgent = wish == WISH_NOW || schedule->is_owed_one;
    schedule->is_owed_one = false;
    schedule->wished_at = wish ? schedule->wished_at ?: seconds_now() : 0;
    if (is_urgent || (wish && is_affordable(schedule)))
        meet(schedule, is_urgent);
    else
        set_resting(schedule, !is_affordable(schedule));
    double rest = schedule->rest_until - seconds_now();
    return GET(step) ? BUSY_POLL : rest > 0 ? rest : INFINITY;
}

double schedule_poll(Schedule *schedule, bool is_running) {
    bool goes_on = is_running && !schedule->is_finishing && !schedule->header->stopped_ticks;
    if (goes_on)
        watch_for_the_end(schedule);
    else
        set_must_wait(schedule, false);
    double rest = poll_wishes(schedule, is_running);
    return schedule->header->must_wait ? BUSY_POLL
           : goes_on                   ? fmin(rest, schedule->limit.next_look - seconds_now())
                                       : rest;
}

void schedule_ask_for_copies(Schedule *schedule, const GArray *copied) {
    schedule->client.copied = copied, schedule->is_pressing = true;
    schedule->owed_readings = schedule->client.readings + 1;
    schedule->header->snapshot.rise = RISE_FOR_GOOD;
    __sync_bool_compare_and_swap(&schedule->header->snapshot.wish, WISH_NONE, WISH_SOON);
}

bool schedule_is_idle(const Schedule *schedule) {
    return !schedule->client.jobs && GET(step) == STEP_IDLE;
}

void schedule_finish(Schedule *schedule) {
    schedule->is_finishing = schedule->client.is_ending = true;
    bool has_none = !schedule->client.jobs && !schedule->client.readings;
    schedule->is_owed_one =
        schedule->header->flags & TRACE_ATTACHED && (has_none || is_exact(schedule));
    if (schedule->is_owed_one) schedule->header->snapshot.rise = RISE_FOR_GOOD;
    schedule->is_owed_one |= GET(wish) != WISH_NONE;
}
