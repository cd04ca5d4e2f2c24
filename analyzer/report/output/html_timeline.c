#include "report/output/html_timeline.h"

#include "base/format.h"
#include "report/output/call_tree.h"
#include "report/output/labels.h"

#include <inttypes.h>
#include <math.h>

enum { GROWING_BANDS = 6, BOUNDED_BANDS = 4 };
/* A stack that grows is kept before a bounded one this many times its size. */
enum { GROWTH_WEIGHT = 1000 };
/* A series of stacks is keyed by its node and these flags, as page/model.js expects. */
enum { KEY_MERGED = 1, KEY_GROWS = 2, KEYS_PER_NODE = 4 };

/* One colour of the timeline: the stacks of a domain that have the same verdict and summary. */
typedef struct {
    const char *domain, *label;
    bool grows;
    double size;
    guint index; /* among those drawn; lesser bands share one */
} Band;

/* A site that held something at a chart time. */
typedef struct {
    const Process *process;
    const Site *site;
    double most;
    CallNode *node;
    Band *band;
} Entry;

/* A process, and its entries. */
typedef struct {
    const Process *process;
    GArray *entries;
} Layer;

struct Timeline {
    const Report *report;
    GArray *layers; /* Layer, the most telling first */
    CallTree tree;
    guint *ranks; /* of each node, by its index */
    GHashTable *bands;
    json_t *drawn_bands;
};

typedef struct {
    double at[CHART_POINTS];
} Levels;

/* One process, or several summed, with the times that its chart points divide. */
typedef struct {
    const Layer *first, *past;
    double start, end;
} Lane;

/* ---- Gathering ---- */

static int by_interest(const void *a, const void *b, void *main_process) {
    const Process *first = ((Layer *)a)->process, *second = ((Layer *)b)->process;
    if (first == main_process || second == main_process) return first == main_process ? -1 : 1;
    if (first->has_findings != second->has_findings) return first->has_findings ? -1 : 1;
    return COMPARE(second->heap_peak, first->heap_peak);
}

/* Calls from one function or line share a box, whatever their addresses. */
static CallNode *place_stack(Timeline *timeline, const Stack *stack) {
    CallNode *node = timeline->tree.root;
    for (int i = stack->depth; i--;) {
        Frame frame = *stack->frames[i];
        if (frame.flags & IS_PLUMBING && !timeline->report->all_frames) continue;
        if (frame.function) frame.offset = 0;
        frame.flags &= ~IS_INLINED;
        node = call_tree_child(&timeline->tree, node, frame_intern(frame));
    }
    return node;
}

static Band *band_of(Timeline *timeline, const Site *site) {
    TEXT_SCOPE;
    Band wanted = {g_intern_string(site->usage->domain),
                   g_intern_string(stack_summary(site->stack)), site->verdict == VERDICT_GROWING, 0,
                   0};
    const char *key = g_intern_string(text("%d %p %p", wanted.grows, wanted.domain, wanted.label));
    Band *band = g_hash_table_lookup(timeline->bands, key);
    if (!band)
        g_hash_table_insert(timeline->bands, (void *)key, band = g_memdup2(&wanted, sizeof wanted));
    return band;
}

static void add_layer(Timeline *timeline, const Process *process) {
    Layer layer = {process, ARRAY_OF(Entry)};
    FOR_EACH (Site, site, process->sites) {
        Levels levels = {0};
        site_add_levels(site, site->chart, levels.at);
        double most = 0;
        for (int i = 0; i < CHART_POINTS; i++) most = fmax(most, levels.at[i]);
        if (most <= 0) continue;
        Band *band = band_of(timeline, site);
        band->size += most;
        APPEND(Entry, layer.entries, process, site, most, place_stack(timeline, site->stack), band);
    }
    g_array_append_val(timeline->layers, layer);
}

static int bands_in_order(const void *a, const void *b) {
    const Band *first = *(Band **)a, *second = *(Band **)b;
    if (first->domain != second->domain) return g_strcmp0(first->domain, second->domain);
    if (first->grows != second->grows) return COMPARE(first->grows, second->grows);
    if (first->size != second->size) return COMPARE(second->size, first->size);
    return g_strcmp0(first->label, second->label);
}

static void choose_bands(Timeline *timeline) {
    g_autoptr(GPtrArray) bands = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, timeline->bands);
    for (void *band; g_hash_table_iter_next(&each, NULL, &band);) g_ptr_array_add(bands, band);
    g_ptr_array_sort(bands, bands_in_order);
    const Band *last = NULL;
    int place = 0;
    FOR_EACH (Band, band, bands) {
        place = last && last->domain == band->domain && last->grows == band->grows ? place + 1 : 0;
        int named = band->grows ? GROWING_BANDS : BOUNDED_BANDS;
        if (place <= named)
            json_array_append_new(timeline->drawn_bands,
                                  json_pack("{s:o, s:b, s:i}", "label",
                                            page_text(place < named ? band->label
                                                      : band->grows ? "other growing stacks"
                                                                    : "other stacks"),
                                            "grows", band->grows, "place", place));
        band->index = json_array_size(timeline->drawn_bands) - 1;
        last = band;
    }
}

/* Each stack weighs its share of its own domain, so that bytes do not crowd out handles. */
static void rank_nodes(Timeline *timeline) {
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    FOR_EACH_VALUE (Layer, layer, timeline->layers)
        FOR_EACH_VALUE (Entry, entry, layer->entries) {
            void *domain = (void *)entry->band->domain;
            double *total = g_hash_table_lookup(totals, domain);
            if (!total) g_hash_table_insert(totals, domain, total = g_new0(double, 1));
            *total += entry->most;
        }
    FOR_EACH_VALUE (Layer, layer, timeline->layers)
        FOR_EACH_VALUE (Entry, entry, layer->entries)
            entry->node->amount += entry->most * (entry->band->grows ? GROWTH_WEIGHT : 1) /
                                   *(double *)g_hash_table_lookup(totals, entry->band->domain);
    call_tree_sum(&timeline->tree);
    GPtrArray *nodes = timeline->tree.nodes;
    g_ptr_array_sort(nodes, call_nodes_by_amount);
    timeline->ranks = g_new(guint, nodes->len);
    for (guint rank = 0; rank < nodes->len; rank++)
        timeline->ranks[((CallNode *)nodes->pdata[rank])->index] = rank;
}

Timeline *timeline_new(const Report *report) {
    Timeline *timeline = g_new(Timeline, 1);
    *timeline = (Timeline){.report = report,
                           .layers = ARRAY_OF(Layer),
                           .tree = call_tree_new(),
                           .bands = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           .drawn_bands = json_array()};
    FOR_EACH (Process, process, report->processes) add_layer(timeline, process);
    g_array_sort_with_data(timeline->layers, by_interest, (void *)report->main);
    choose_bands(timeline);
    rank_nodes(timeline);
    return timeline;
}

void timeline_free(Timeline *timeline) {
    FOR_EACH_VALUE (Layer, layer, timeline->layers) g_array_unref(layer->entries);
    g_array_unref(timeline->layers);
    call_tree_clear(&timeline->tree);
    g_free(timeline->ranks);
    g_hash_table_unref(timeline->bands);
    json_decref(timeline->drawn_bands);
    g_free(timeline);
}

/* ---- Writing ---- */

/* Adds a process's levels to its lane's. Its last level lasts until the lane's next point. */
static void add_to_lane(const Lane *lane, const Process *process, const double *own, Levels *sum) {
    double start = process->start, end = process->end;
    double step = (lane->end - lane->start) / CHART_POINTS;
    for (int i = 0; i < CHART_POINTS; i++) {
        double time = lane->start + (i + 1) * step;
        int passed = lane->past - lane->first == 1        ? i + 1
                     : time <= start || time - step > end ? 0
                     : time >= end                        ? CHART_POINTS
                                   : (int)((time - start) / (end - start) * CHART_POINTS);
        if (passed) sum->at[i] += own[passed - 1];
    }
}

/* Only the changes: how many points after the last one, and by how much. */
static json_t *json_of_levels(const Levels *levels) {
    g_autoptr(GString) changes = g_string_new(NULL);
    int64_t level = 0;
    for (int point = 1, last = 0; point <= CHART_POINTS; point++) {
        int64_t next = llround(levels->at[point - 1]);
        if (next == level) continue;
        g_string_append_printf(changes, "%s%d %" PRId64, last ? " " : "", point - last,
                               (int64_t)((uint64_t)next - (uint64_t)level));
        level = next, last = point;
    }
    return json_string(changes->str);
}

static json_t *json_of_resident(const Lane *lane) {
    Levels sum = {0};
    for (const Layer *layer = lane->first; layer < lane->past; layer++)
        add_to_lane(lane, layer->process, (double *)layer->process->resident_levels->data, &sum);
    return json_of_levels(&sum);
}

/* One of an entry's charts, and the series that it is summed into. */
typedef struct {
    const Entry *entry;
    const Series *chart;
    guint key;
} Keyed;

static int by_key(const void *a, const void *b) {
    const Keyed *first = a, *second = b;
    const char *one = first->entry->band->domain, *other = second->entry->band->domain;
    return one != other ? g_strcmp0(one, other) : COMPARE(first->key, second->key);
}

/* Sums the entries of each domain and key, into domains[NAME][field]. */
static void add_series(json_t *domains, const char *field, const Lane *lane, GArray *keyed) {
    g_array_sort(keyed, by_key);
    Levels sum = {0};
    for (guint i = 0; i < keyed->len; i++) {
        TEXT_SCOPE;
        const Keyed *item = &AT(Keyed, keyed, i);
        const Entry *entry = item->entry;
        Levels own = {0};
        site_add_levels(entry->site, item->chart, own.at);
        add_to_lane(lane, entry->process, own.at, &sum);
        if (i + 1 < keyed->len && by_key(item, item + 1) == 0) continue;
        const char *name = printable(entry->band->domain);
        json_t *domain = json_object_get(domains, name);
        if (!domain) {
            domain = json_pack("{s:b, s:[], s:[], s:[]}", "handles", entry->site->usage->handles,
                               "bands", "stacks", "young");
            json_object_set_new(domains, name, domain);
        }
        json_array_append_new(json_object_get(domain, field),
                              json_pack("[i, o]", item->key, json_of_levels(&sum)));
        sum = (Levels){0};
    }
}

static const char *lane_label(const Lane *lane) {
    if (lane->past - lane->first > 1)
        return format_plural((double)(lane->past - lane->first), "other process");
    const Process *process = lane->first->process;
    return text("pid %d: %s", process->name.pid, command_text(process, 50));
}

/* Adds to `merged` how many of the lane's stacks lose frames. */
static json_t *json_of_lane(const Timeline *timeline, const Layer *first, const Layer *past,
                            guint most_nodes, guint *merged) {
    Lane lane = {first, past, INFINITY, 0};
    g_autoptr(GArray) by_band = ARRAY_OF(Keyed), by_node = ARRAY_OF(Keyed), young = ARRAY_OF(Keyed);
    for (const Layer *layer = first; layer < past; layer++) {
        lane.start = fmin(lane.start, layer->process->start);
        lane.end = fmax(lane.end, layer->process->end);
        FOR_EACH_VALUE (Entry, entry, layer->entries) {
            const CallNode *kept = entry->node;
            while (timeline->ranks[kept->index] >= most_nodes) kept = kept->parent;
            bool is_merged = kept != entry->node;
            *merged += is_merged;
            guint key = KEYS_PER_NODE * timeline->ranks[kept->index] +
                        KEY_GROWS * entry->band->grows + KEY_MERGED * is_merged;
            const Site *site = entry->site;
            APPEND(Keyed, by_band, entry, site->chart, entry->band->index);
            APPEND(Keyed, by_node, entry, site->chart, key);
            if (site->young && entry->band->grows) APPEND(Keyed, young, entry, site->young, key);
        }
    }
    json_t *domains = json_object();
    add_series(domains, "bands", &lane, by_band);
    add_series(domains, "stacks", &lane, by_node);
    add_series(domains, "young", &lane, young);
    return json_pack("{s:o, s:f, s:f, s:o, s:o}", "label", page_text(lane_label(&lane)), "start",
                     lane.start, "end", lane.end, "resident", json_of_resident(&lane), "domains",
                     domains);
}

json_t *timeline_json(const Timeline *timeline, FrameTable *frames, guint most_nodes,
                      guint most_processes) {
    const GPtrArray *nodes = timeline->tree.nodes;
    json_t *parents = json_pack("[i]", -1), *node_frames = json_pack("[i]", -1);
    for (guint rank = 1; rank < MIN(most_nodes, nodes->len); rank++) {
        const CallNode *node = nodes->pdata[rank];
        json_array_append_new(parents, json_integer(timeline->ranks[node->parent->index]));
        json_array_append_new(node_frames, frame_table_add(frames, node->frame));
    }

    json_t *lanes = json_array();
    const Layer *layers = (Layer *)timeline->layers->data;
    guint count = timeline->layers->len, stacks = 0, merged = 0;
    for (guint i = 0; i < count; i++) stacks += layers[i].entries->len;
    for (guint i = 0; i < count && i <= most_processes; i++)
        json_array_append_new(lanes, json_of_lane(timeline, layers + i,
                                                  layers + (i < most_processes ? i + 1 : count),
                                                  most_nodes, &merged));
    return json_pack("{s:i, s:o, s:o, s:O, s:o, s:i, s:i, s:i}", "points", CHART_POINTS, "parents",
                     parents, "nodeFrames", node_frames, "bands", timeline->drawn_bands, "lanes",
                     lanes, "stacks", stacks, "mergedStacks", merged, "mergedProcesses",
                     count > most_processes + 1 ? count - most_processes : 0);
}
