#include "record/compactor/ended.h"

#include "base/format.h"
#include "replay/replay.h"
#include "trace/dense.h"
#include "trace/notes.h"
#include "trace/refresh.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* Entries are written once they have this many bytes. */
enum { BATCH_BYTES = 1 << 20 };
/* Under --keep a trace has at most so many, so that a report's memory has a bound too. When there
 * are more, it goes down to the second number. */
enum { MOST_ENTRIES = 2000, THINNED_ENTRIES = 1500 };
/* An image that made no marks, and had fewer calls and bytes than these, is the first to go. A
 * handle counts as the third number of bytes. */
enum { FEW_CALLS = 1000, FEW_BYTES = 1 << 20, HANDLE_BYTES = 32 << 10 };
/* So many runs of one command stay, however short of room the trace is. */
enum { LEAST_OF_COMMAND = 8 };

/* ---- Packing ---- */

static PackHead head_for(Image *image) {
    History *history = history_of(image);
    Replay *replay = replay_new(image, history);
    replay_until(replay, INFINITY);
    replay_free(replay);
    PackHead head = {.command = XXH3_64bits(image->header.command, image->header.command_size)};
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Domain *domain = history->domains[number];
        if (domain)
            head.held +=
                (uint64_t)domain_level(domain, domain->peak) * (domain->handles ? HANDLE_BYTES : 1);
    }
    FOR_EACH_VALUE (Account, account, history->accounts)
        head.calls += account->now.allocations / BLOCK_UNIT;
    history_free(history);
    image_refresh(image);
    notes_read(image, NOTES_TIMING);
    FOR_EACH (Stream, stream, image->streams) head.makes_marks |= stream && stream->mark_count;
    g_strlcpy(head.name, base_name(image->path), sizeof head.name);
    return head;
}

static bool put_image(GString *entries, const char *path) {
    const char *why;
    Image *image = image_open(path, &why);
    if (!image) return false;
    PackHead head = head_for(image);
    image_check_members(image);
    GString *dense = dense_copy(image);
    GBytes *members[MEMBERS] = {[MEMBER_TRACE] = dense ? g_string_free_to_bytes(dense) : NULL};
    for (Member i = MEMBER_TRACE + 1; i < MEMBERS; i++) members[i] = image_read_member(image, i);
    bool is_whole = dense && !image->damage && strcmp(head.name, base_name(path)) == 0;
    if (is_whole) pack_put_entry(entries, head, members);
    for (Member i = 0; i < MEMBERS; i++) g_bytes_unref(members[i]);
    image_free(image);
    return is_whole;
}

/* The trace file goes last, so that a later compactor finds whatever a kill has left. */
static void remove_files(const char *path) {
    TEXT_SCOPE;
    for (Member i = MEMBERS; i--;) unlink(text("%s%s", path, member_suffixes[i]));
}

/* A pack is never empty, so one that is has been damaged. */
static void begin_pack(Folder *folder) {
    const char *path = folder_pack(folder),
               *draft = folder_draft(folder, text("pack-%d", getpid()));
    if (access(path, F_OK) == 0) return;
    g_autoptr(GArray) none = ARRAY_OF(PackEntry);
    if (pack_write(draft, none, (Removed){0}) && rename(draft, path) != 0) unlink(draft);
}

/* Returns the index of the first path that is left for another batch. */
static guint pack_batch(Folder *folder, const GPtrArray *paths, guint next) {
    begin_pack(folder);
    Pack pack = pack_read(folder_pack(folder));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_VALUE (PackEntry, entry, pack.entries) g_hash_table_add(names, entry->head.name);
    g_autoptr(GString) entries = g_string_new(NULL);
    g_autoptr(GPtrArray) done = g_ptr_array_new();
    for (; !pack.fault && next < paths->len && entries->len < BATCH_BYTES; next++) {
        TEXT_SCOPE;
        char *path = paths->pdata[next];
        if (g_hash_table_contains(names, base_name(path)) || put_image(entries, path))
            g_ptr_array_add(done, path);
    }
    bool is_written = done->len && pack_append(folder_pack(folder), pack.header, entries);
    if (done->len && !is_written) folder_failed(folder, "pack the ended processes");
    if (is_written)
        FOR_EACH (char, path, done) remove_files(path);
    pack_clear(&pack);
    return is_written ? next : paths->len;
}

void ended_pack(Folder *folder, const GPtrArray *paths) {
    for (guint next = 0; next < paths->len && folder_begin_change(folder);
         folder_end_change(folder))
        next = pack_batch(folder, paths, next);
}

/* ---- Removing ---- */

typedef struct {
    PackEntry entry;
    guint rank; /* how many runs of its command held more */
} Ranked;

static bool did_little(const PackHead *head) {
    return !head->makes_marks && head->calls < FEW_CALLS && head->held < FEW_BYTES;
}

/* Most first; of equals, the later. */
static int by_held(const void *a, const void *b) {
    const PackEntry *first = a, *second = b;
    return COMPARE(second->head.held, first->head.held) ?: COMPARE(second->offset, first->offset);
}

static int by_worth(const void *a, const void *b) {
    const Ranked *first = a, *second = b;
    return COMPARE(did_little(&first->entry.head), did_little(&second->entry.head)) ?: COMPARE(first->rank, second->rank) ?: by_held(a, b);
}

/* Ranked, with those that are most worth keeping first. */
static GArray *rank_entries(GArray *entries) {
    GArray *ranked = ARRAY_OF(Ranked);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_array_sort(entries, by_held);
    FOR_EACH_VALUE (PackEntry, entry, entries) {
        guint rank = GPOINTER_TO_UINT(g_hash_table_lookup(counts, &entry->head.command));
        APPEND(Ranked, ranked, *entry, rank);
        if (!did_little(&entry->head))
            g_hash_table_insert(counts, &entry->head.command, GUINT_TO_POINTER(rank + 1));
    }
    g_array_sort(ranked, by_worth);
    return ranked;
}

static void replace(Folder *folder, const char *draft, const char *path) {
    folder_begin_change(folder);
    if (rename(draft, path) != 0) folder_failed(folder, "replace a file"), unlink(draft);
    folder_end_change(folder);
}

/* Leaves in the pack's `entries` those that stay, and counts the others in its header. */
static void choose_kept(Pack *pack, uint64_t bytes, bool is_count_bounded) {
    g_autoptr(GArray) ranked = rank_entries(pack->entries);
    guint count = ranked->len,
          most = is_count_bounded && count > MOST_ENTRIES ? THINNED_ENTRIES : count;
    for (uint64_t freed = 0; count; count--) {
        const Ranked *last = &AT(Ranked, ranked, count - 1);
        bool can_be_spared = did_little(&last->entry.head) || last->rank >= LEAST_OF_COMMAND;
        if (count <= most && (freed >= bytes || !can_be_spared)) break;
        freed += pack_entry_size(&last->entry);
        pack->header.removed.count++;
        pack->header.removed.marking += last->entry.head.makes_marks;
        pack->header.removed.unmatched += !did_little(&last->entry.head) && !last->rank;
    }
    g_array_set_size(pack->entries, count);
    for (guint i = 0; i < count; i++) AT(PackEntry, pack->entries, i) = AT(Ranked, ranked, i).entry;
}

void ended_thin(Folder *folder, uint64_t bytes) {
    if (!bytes && folder->bound->is_default) return;
    const char *path = folder_pack(folder), *draft = folder_draft(folder, "pack");
    Pack pack = pack_read(path);
    guint count = pack.entries->len;
    if (!pack.fault) choose_kept(&pack, bytes, !folder->bound->is_default);
    if (pack.entries->len < count) {
        if (pack_write(draft, pack.entries, pack.header.removed))
            replace(folder, draft, path);
        else
            folder_failed(folder, "rewrite the pack");
    }
    pack_clear(&pack);
}

void ended_close_up(Folder *folder, const char *path) {
    const char *why, *draft = folder_draft(folder, base_name(path));
    Image *image = image_open(path, &why);
    if (!image) return;
    g_autoptr(GString) dense = image->header.is_dense ? NULL : dense_copy(image);
    if (dense && write_durably(draft, dense)) replace(folder, draft, path);
    image_free(image);
}
