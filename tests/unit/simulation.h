/* A simulated program: it allocates, marks and waits, and its events are then replayed and judged
 * as a trace's are. A tick is a microsecond. */
#pragma once

#include "images.h"
#include "replay/ledger.h"
#include "replay/stops.h"
#include "report/verdict/verdict.h"
#include "stacks.h"

enum { TICKS_PER_SECOND = 1000000, TICKS_PER_SAMPLE = 4000 };

typedef struct {
    MadeImage made;
    GArray *events, *threads; /* the second has the stream of each event */
    uint32_t thread;          /* that makes the next */
    Marks marks;
    GHashTable *sites; /* by interned stack */
    GPtrArray *stacks; /* by site */
    uint64_t ticks, sample_due, blocks;
    History *history;
    Verdicts verdicts;
} Simulation;

static inline Simulation *simulation_new(void) {
    Simulation *run = g_new(Simulation, 1);
    *run = (Simulation){.events = ARRAY_OF(Event),
                        .threads = ARRAY_OF(uint32_t),
                        .marks = marks_new(),
                        .sites = g_hash_table_new(NULL, NULL),
                        .stacks = g_ptr_array_new(),
                        .history = history_new()};
    image_make(&run->made);
    run->made.image.header.ns_per_tick = 1e9 / TICKS_PER_SECOND;
    run->made.image.resident = ARRAY_OF(ResidentSample);
    run->made.image.site_births = ARRAY_OF(double);
    run->made.image.observations = ARRAY_OF(Observation);
    return run;
}

static inline void simulation_free(Simulation *run) {
    verdicts_clear(&run->verdicts);
    history_free(run->history);
    g_array_unref(run->made.image.resident);
    g_array_unref(run->made.image.site_births);
    g_array_unref(run->made.image.observations);
    image_unmake(&run->made);
    g_ptr_array_unref(run->stacks);
    g_hash_table_unref(run->sites);
    marks_clear(&run->marks);
    g_array_unref(run->events);
    g_array_unref(run->threads);
    g_free(run);
}

static inline uint32_t site_for(Simulation *run, const Stack *stack) {
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(run->sites, stack));
    if (site) return site;
    uint32_t frame =
        define(&run->made, (Definition){.word = (uintptr_t)stack->frames[0], .kind = NOTE_FRAMES});
    site = define(&run->made, (Definition){.native = frame,
                                           .link = ORIGIN(DOMAIN_HEAP, CALL_MALLOC, -1),
                                           .kind = NOTE_SITE});
    g_hash_table_insert(run->sites, (void *)stack, GUINT_TO_POINTER(site));
    g_ptr_array_set_size(run->stacks, (int)site + 1);
    run->stacks->pdata[site] = (void *)stack;
    APPEND(double, run->made.image.site_births, (double)run->ticks);
    return site;
}

/* Returns the block. */
static inline uint64_t acquire(Simulation *run, const Stack *stack, uint64_t size) {
    if (++run->ticks >= run->sample_due) {
        APPEND(ResidentSample, run->made.image.resident, run->ticks);
        run->sample_due = run->ticks + TICKS_PER_SAMPLE;
    }
    APPEND(Event, run->events, run->ticks, 16 * ++run->blocks, size, site_for(run, stack),
           OP_ACQUIRE);
    g_array_append_val(run->threads, run->thread);
    return 16 * run->blocks;
}

static inline void release(Simulation *run, uint64_t block) {
    if (!block) return;
    APPEND(Event, run->events, ++run->ticks, block, 0, DOMAIN_HEAP, OP_RELEASE);
    g_array_append_val(run->threads, run->thread);
}

static inline void wait_for(Simulation *run, double seconds) {
    run->ticks += (uint64_t)(seconds * TICKS_PER_SECOND);
}

static inline void mark(Simulation *run, const char *label) {
    double time = image_seconds(&run->made.image, (double)++run->ticks);
    GArray *labels = run->marks.labels;
    label = g_intern_static_string(label);
    if (!labels->len || AT(MarkLabel, labels, labels->len - 1).text != label)
        APPEND(MarkLabel, labels, time, label);
    APPEND(double, run->marks.times, time);
    APPEND(double, run->marks.counts, run->marks.times->len);
}

static inline const Stack *simulated_stack(void *run, const Account *account) {
    return ((Simulation *)run)->stacks->pdata[account->site];
}

static inline guint is_called_suppressed(void *run, const Account *account) {
    return g_str_equal(simulated_stack(run, account)->frames[0]->function, "suppressed");
}

static inline void replay_simulation(Simulation *run) {
    Image *image = &run->made.image;
    History *history = run->history;
    image->last_ticks = run->ticks;
    history->end = image_end(image);
    stops_plan(history, image, &run->marks, 0, history->end);
    Ledger *ledger = ledger_new(image, history);
    guint played = 0;
    FOR_EACH_VALUE (Stop, stop, history->stops) {
        uint64_t until = image_ticks(image, stop->time);
        for (; played < run->events->len && AT(Event, run->events, played).ticks <= until; played++)
            ledger_apply(ledger, &AT(Event, run->events, played), 1,
                         AT(uint32_t, run->threads, played));
        bucket_end(&ledger->bucket, *stop);
        ledger->bucket.most_calls = run->blocks / 128 + 1;
    }
    ledger_free(ledger);
    stops_describe(history, image, &run->marks);
}

static inline GPtrArray *findings_of(Simulation *run) {
    if (run->verdicts.findings) return run->verdicts.findings; /* FOR_EACH asks several times */
    replay_simulation(run);
    run->verdicts = verdicts_on(run->history,
                                &(Question){.names = {simulated_stack, is_called_suppressed, run}});
    return run->verdicts.findings;
}
