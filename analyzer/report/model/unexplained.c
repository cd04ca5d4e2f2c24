/* Says where unexplained resident memory grew, what the likely cause is, and what to try next. */
#include "report/model/internal.h"

#include "base/area_names.h"
#include "base/format.h"
#include "heap/allocators/allocators.h"

#include <math.h>

/* A mapping is named if it has this share of the unexplained rate. */
#define WORTH_NAMING 0.1
/* The size of a mapping is no bound if it is over so many times what is in use. */
enum { FARTHEST_BOUND = 10 };

/* The mappings of one name that the ledger knows of, or those that it does not. The kernel joins
 * and splits mappings as it likes, so only such sums can be compared. */
typedef struct {
    const char *name;
    bool is_recorded;
    double gain;
    const AreaPoint *largest;            /* in the later list */
    double resident, size, earlier_size; /* the first two are of the later list */
} Place;

static void add_to_places(GArray *places, const AreaPoint *area, bool is_later) {
    Place *place = NULL;
    FOR_EACH_VALUE (Place, each, places)
        if (each->name == area->name && each->is_recorded == (area->account != 0)) place = each;
    if (!place) {
        APPEND(Place, places, area->name, area->account != 0);
        place = &AT(Place, places, places->len - 1);
    }
    place->gain += is_later ? area->bytes : -area->bytes;
    *(is_later ? &place->size : &place->earlier_size) += area->size;
    if (!is_later) return;
    place->resident += area->bytes;
    if (!place->largest || area->bytes > place->largest->bytes) place->largest = area;
}

static int by_gain(const void *a, const void *b) {
    return COMPARE(((Place *)b)->gain, ((Place *)a)->gain);
}

/* Compares the last list of mappings within the growth with the one nearest its middle.
 * Returns the seconds between them, or 0. */
static double compare_areas(const History *history, const Finding *finding, GArray *places) {
    double earlier = NAN, later = NAN;
    FOR_EACH_VALUE (AreaPoint, area, history->areas)
        if (area->time <= finding->end) later = area->time;
    FOR_EACH_VALUE (AreaPoint, area, history->areas)
        if (area->time < later &&
            (isnan(earlier) || area->time <= (finding->start + finding->end) / 2))
            earlier = area->time;
    if (isnan(earlier)) return 0;
    FOR_EACH_VALUE (AreaPoint, area, history->areas)
        if (area->time == earlier || area->time == later)
            add_to_places(places, area, area->time == later);
    FOR_EACH_VALUE (Place, place, places)
        if (g_str_equal(place->name, AREA_BREAK))
            place->gain -= fmax(history_resident_at(history, later).allocator_mapped -
                                    history_resident_at(history, earlier).allocator_mapped,
                                0);
    g_array_sort(places, by_gain);
    return later - earlier;
}

static const Stack *stack_of(const Recorded *recorded, uint32_t account) {
    return namer_stack(recorded->namer, AT(Account, recorded->history->accounts, account - 1).site,
                       recorded->options->all_frames);
}

/* As a database's workers fill the buffers that were mapped before they were forked. */
static bool is_bound(const History *history, const Place *place) {
    return history->has_older_heap && !history->was_attached && !place->is_recorded &&
           g_str_has_prefix(place->name, AREA_SHARED) && place->size == place->earlier_size &&
           place->resident <= place->size && place->size <= FARTHEST_BOUND * place->resident;
}

static void find_mappings(Finding *finding, const Recorded *recorded) {
    g_autoptr(GArray) places = ARRAY_OF(Place);
    double seconds = compare_areas(recorded->history, finding, places);
    Mapping *mapping = finding->mappings;
    FOR_EACH_VALUE (Place, place, places) {
        if (mapping == finding->mappings + MOST_MAPPINGS || place->gain <= 0 ||
            place->gain < WORTH_NAMING * seconds * finding->growth.per_second)
            break;
        *mapping++ = (Mapping){
            place->name, place->is_recorded ? stack_of(recorded, place->largest->account) : NULL,
            fmin(place->gain / seconds, finding->growth.per_second), place->resident};
    }
    if (mapping == finding->mappings + 1 && is_bound(recorded->history, (Place *)places->data))
        finding->evidence.bounded_share = 1;
}

/* With no list of mappings: the stack that has mapped the most, if that could hold all the growth.
 */
static const Stack *likely_mapper(const Finding *finding, const Recorded *recorded) {
    const History *history = recorded->history;
    const Account *most = NULL;
    FOR_EACH_VALUE (Account, account, history->accounts)
        if (account->domain == DOMAIN_MMAP &&
            (!most || account->now.allocated_bytes > most->now.allocated_bytes))
            most = account;
    double gain = finding->growth.per_second * (finding->end - finding->start);
    return most && history_resident_at(history, finding->end).mappings >= gain
               ? stack_of(recorded, most - (Account *)history->accounts->data + 1)
               : NULL;
}

static void explain(Finding *finding, const char *cause, const char *remedy) {
    finding->doubt = g_intern_string(cause);
    finding->remedy = g_intern_string(remedy);
}

#define UNTIL_FULL \
    "If it has a limit, run until it is full, or allow it with --max-growth resident=RATE."

/* ---- Allocators whose blocks are not recorded ---- */

/* The name of such an allocator in the module at `path`, which may be NULL; or NULL. */
static const char *unseen_allocator_in(const Recorded *recorded, const char *path) {
    const ModuleNote *note = path ? namer_module(recorded->namer, path) : NULL;
    if (!note || note->flags & (MODULE_HOOKED | MODULE_PYTHON)) return NULL;
    for (const Allocator *const *each = allocators; *each; each++)
        if ((*each)->message && namer_mentions(note, (*each)->message)) return (*each)->name;
    return NULL;
}

/* The stack that had `module` map most while the finding grew, from the first frame above that
 * module on. A reserve that was mapped long before says nothing of who fills it. */
static const Stack *caller_of_allocator(const Finding *finding, const Recorded *recorded,
                                        const char *module) {
    const History *history = recorded->history;
    const Stack *best = stack_intern(NULL, 0);
    int64_t most = 0;
    FOR_EACH_VALUE (Account, account, history->accounts) {
        int64_t before = 0, after = 0;
        for (SeriesReader reader = series_read(account->levels);
             account->domain == DOMAIN_MMAP && series_next(&reader);) {
            double time = AT(Bucket, history->buckets, reader.point.index).end;
            if (time <= (3 * finding->start + finding->end) / 4) before = reader.point.level;
            if (time <= finding->end) after = reader.point.level;
        }
        const Stack *stack =
            after - before > most ? namer_stack(recorded->namer, account->site, false) : NULL;
        if (stack && stack->depth && stack->frames[0]->module == module)
            best = stack, most = after - before;
    }
    int first = 0;
    while (first < best->depth && best->frames[first]->module == module) first++;
    return first < best->depth && stack_user_frame(best) >= first
               ? stack_intern(best->frames + first, best->depth - first)
               : best;
}

/* Returns false if no such allocator is the likely cause. */
static bool explain_unseen_heap(Finding *finding, const Recorded *recorded) {
    const char *module = finding->stack->depth ? finding->stack->frames[0]->module : NULL,
               *allocator = unseen_allocator_in(recorded, module), *area = finding->mappings->name;
    bool is_anonymous = !area || g_str_equal(area, AREA_ANONYMOUS) || g_str_equal(area, AREA_BREAK);
    if (allocator)
        explain(
            finding,
            text("%s has %s built in, and seep could not hook it", base_name(module), allocator),
            "A copy of that file that is not stripped would give the line. Otherwise look at "
            "what the loop keeps of that library's results.");
    else if (recorded->image->header.flags & TRACE_BYPASSED && is_anonymous)
        explain(finding, "the program has a malloc of its own, which seep could not hook",
                "To get the line, run a copy that is not stripped; or, if the allocator is "
                "preloaded, give it to --allocator instead.");
    else
        return false;
    finding->evidence.is_unseen_heap = true;
    finding->stack = finding->blamed = caller_of_allocator(finding, recorded, module);
    finding->shared_frames = finding->stack->depth;
    if (finding->mappings->stack) finding->mappings->stack = finding->stack;
    return true;
}

/* ---- Other causes ---- */

/* For growth in no mapping that tells its own cause. `name` is NULL if no mapping is known. */
static void explain_anonymous(Finding *finding, const History *history, const char *name) {
    if (history->was_attached)
        explain(finding,
                "older memory is still filling, or an allocator is called in a way that an attach "
                "cannot reach",
                "Record it from its start, or start it with SEEP_START=later.");
    else if (!name)
        explain(finding, "no recorded call accounts for it",
                history->areas->len ? "Run it for longer, to see in which mappings it grows."
                                    : "Record with seep run, to see in which mappings it grows.");
    else
        explain(finding,
                "raw system calls take it, or a managed heap such as Go's is still filling",
                UNTIL_FULL " strace -k -e trace=memory shows who makes the calls.");
}

void describe_unexplained(Finding *finding, const Recorded *recorded) {
    TEXT_SCOPE;
    find_mappings(finding, recorded);
    const char *name = finding->mappings[0].name, *kind = name ?: "";
    const Stack *stack = name ? finding->mappings[0].stack : likely_mapper(finding, recorded);
    finding->stack = finding->blamed = stack ? stack : stack_intern(NULL, 0);
    finding->shared_frames = finding->stack->depth;
    if (explain_unseen_heap(finding, recorded)) return;
    if (stack)
        explain(
            finding,
            "memory that was reserved earlier is still filling, as a managed heap or an arena does",
            UNTIL_FULL " seep_pool_alloc records the blocks of an arena.");
    else if (g_str_equal(kind, AREA_THREAD_STACKS))
        explain(finding, "detached threads pile up, or their stacks get deeper",
                "Count the entries of /proc/PID/task over time.");
    else if (g_str_equal(kind, AREA_MAIN_STACK))
        explain(finding, "a recursion gets deeper, or a loop calls alloca",
                "Look at the main thread's stack in a debugger.");
    else if (g_str_has_prefix(kind, AREA_STATIC))
        explain(finding, "a large static array is still filling",
                UNTIL_FULL " nm --size-sort lists such arrays.");
    else if (g_str_has_prefix(kind, AREA_SHARED))
        explain(finding,
                "shared memory that another process, or no recorded call, mapped is still filling",
                UNTIL_FULL);
    else
        explain_anonymous(finding, recorded->history, name);
}
