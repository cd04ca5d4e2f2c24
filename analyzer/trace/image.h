/* One trace file: a process image. It may be damaged, or still being written. */
#pragma once

#include "base/sparse.h"
#include "kernel_memory.h"
#include "trace/instant.h"
#include "trace/pack.h"
#include "trace_format.h"

#include <zstd.h>

typedef struct {
    uint64_t offset; /* of the body */
    uint32_t sequence, notes_size, events_size, checksum;
} Chunk;

/* A range of the file. */
typedef struct {
    uint64_t start, end;
} Extent;

/* Notes are read twice: what places the image in time first, and the far larger rest on demand. A
 * third pass copies the definitions to a checkpoint. */
typedef enum { NOTES_TIMING, NOTES_DEFINITIONS, NOTES_COPIES, NOTES_PASSES } NotesPass;

typedef struct {
    uint32_t sequence, offset;
} NotesPosition;

typedef struct {
    GArray *chunks;          /* Chunk, by sequence */
    uint32_t first_sequence; /* earlier chunks are compacted into the checkpoint */
    uint64_t ring_offset, ring_size;

    /* The ring as it was at the last refresh, until image_rest. It overrides any chunk of its own
     * sequence, which may be half written. */
    bool has_ring;
    uint32_t ring_sequence, ring_count, ring_notes_size;
    TraceRecord *ring_records;
    uint8_t *ring_notes;
    uint64_t lost_events;

    NotesPosition notes_read[NOTES_PASSES], notes_compacted;
    uint64_t thread_id, thread_pointer; /* of its last thread, as of the checkpoint */

    /* Every `mark_stride`-th mark's ticks. The stride doubles to bound the memory. */
    GArray *marks;
    uint64_t mark_count, mark_stride, last_mark;
} Stream;

typedef struct {
    uint64_t ticks;
    KernelMemory memory;
    uint64_t allocator, own; /* what the allocator has mapped, and what the shim itself uses */
} ResidentSample;

/* A sample from outside. `age` is in seconds since the image began, and `cpu` too. */
typedef struct {
    double age, cpu;
    KernelMemory memory;
} Observation;

/* Why the pages that a process has copied may say nothing of what it does. */
enum { COPIES_BY_OTHERS = 1, COPIES_BESIDE_SWAP = 2, COPIES_WITHOUT_PAGEMAP = 4 };

/* A rarer sample from outside, for which the kernel looks at each page. Sizes are in bytes. */
typedef struct {
    double age;
    uint64_t proportional; /* its share of the files and the shared memory that it maps */
    uint64_t lazy;         /* freed, for the kernel to take when it needs to */
    /* Of a fork: what it still shares with its parent, and what it has its own copy of by now. */
    uint64_t inherited, copied, doubts;
} PageSample;

/* What is resident in one mapping; or, without addresses, in several small ones of one name. */
typedef struct {
    double age;
    uint64_t start, end, bytes;
    const char *name;
} AreaSample;

typedef struct {
    uint64_t ticks;
    const char *text;
} Label;

typedef struct {
    bool reaped; /* else spawned */
    int pid;
    int outcome; /* reaped: the signal that killed it; spawned: 1 if the exec failed */
    uint64_t ticks;
} Child;

typedef struct {
    const char *path;     /* the bytes as recorded, which may not be UTF-8 */
    const char *build_id; /* hexadecimal; "" for none */
    const char *copy;     /* where `seep attach` puts one, if it does; else NULL */
    uint64_t bias, size, mtime;
    unsigned flags;
    const char *names; /* where the trace stores those that it needs of this file, if it does */
} ModuleNote;

/* What an ID stands for. */
typedef struct {
    union {
        uint64_t word; /* a frame */
        struct {
            uint32_t native, python; /* a site's innermost frames */
        };
        const char **name_and_file; /* a Python function */
    };
    uint32_t link; /* a frame's caller, or a site's origin */
    uint32_t kind; /* enum trace_note; 0 if not defined */
} Definition;

/* The parts of a site's origin; see ORIGIN. */
static inline uint8_t site_domain(const Definition *site) { return (uint8_t)site->link; }
static inline uint8_t site_call(const Definition *site) { return (uint8_t)(site->link >> 8); }
static inline int site_device(const Definition *site) { return (int)(site->link >> 16) - 1; }

/* Ticks in an image count from its start. */
typedef struct {
    char *path;
    PackEntry *packed; /* NULL if it has files of its own */
    TraceHeader header;
    bool running;
    const char *damage; /* the first thing found wrong, or NULL */
    uint64_t size, last_ticks;
    uint64_t last_call_ticks; /* of the last record or note; `last_ticks` has outside samples too */
    double start;             /* seconds from the start of the trace */

    GPtrArray *streams; /* Stream, by number; may hold NULL */

    /* checkpoint.h */
    uint64_t compacted_ticks;    /* 0 without a checkpoint */
    bool is_all_compacted;       /* it has ended, and no event is left */
    GArray *dropped;             /* Extent: where compacted chunks were, in order */
    uint64_t resident_compacted; /* how many samples came before those in `resident` */

    /* NOTES_TIMING */
    GArray *resident, *labels, *children;
    GArray *site_births;          /* ticks, as doubles */
    GPtrArray *warnings, *gaps;   /* a gap says that something was not recorded */
    uint64_t last_collections[2]; /* the ticks of Ruby's last two, in order; or 0 */

    /* samples.h */
    GArray *observations, *areas, *page_samples;
    uint64_t samples_read; /* bytes */

    /* NOTES_DEFINITIONS */
    Sparse definitions, modules;
    Sparse first_calls;     /* by site: its ticks, as a float */
    Sparse thread_pointers; /* by thread ID */
    GPtrArray *functions;
    const char **domains; /* the name for each of TRACE_MAX_DOMAINS numbers */

    int file;
    uint64_t inode;   /* of its file or its pack, when it was opened */
    uint64_t scanned; /* 0 until the first refresh */
    GArray *holes;    /* Extent: ranges that held no block, and may yet */
    ZSTD_DCtx *decompressor;
} Image;

/* Reads the header. On failure returns NULL, and `why` names the cause. */
Image *image_open(const char *path, const char **why);
/* The same for an image in a pack. */
Image *image_open_packed(const PackEntry *entry, const char **why);
void image_free(Image *image);

/* Opens one of the image's files for reading. Returns -1 on failure. */
int image_open_member(const Image *image, Member member);
/* All of it; NULL if there is none. */
GBytes *image_read_member(Image *image, Member member);

/* Adds to its samples or its holders with one write, and notes that file's size in the header. */
bool image_append(const Image *image, Member member, const void *bytes, size_t size);
/* Marks the image as damaged if one of those two is smaller than it has been. */
void image_check_members(Image *image);

/* A process holds a lock on its image's first byte for as long as it runs. */
typedef enum { WRITER_GONE, WRITER_RUNNING, WRITER_UNKNOWN /* locks do not work there */ } Writer;
Writer image_writer(int file);

#define NO_LOCKS \
    "no holders, as the trace folder's file system has no locks; record to a local disk"

/* These two are for an image of this machine: the seconds since it began, and whether its pid means
 * the same here. */
double image_age(const Image *image);
bool image_shares_pids(const Image *image);

/* Reads it again, from the open `file`. Returns false, with the image marked as damaged, if it
 * cannot. */
bool image_read_header(Image *image);
/* Whether its file, or its pack, has been replaced or deleted since it was opened. */
bool image_has_moved(const Image *image);

/* The first frees what image_refresh (refresh.h) keeps, and the second what NOTES_DEFINITIONS has
 * read. */
void image_rest(Image *image);
void image_drop_definitions(Image *image);

void image_damaged(Image *image, const char *what);
void image_warn(Image *image, const char *sentence);
uint64_t image_lost_events(const Image *image);

static inline double image_seconds(const Image *image, double ticks) {
    return image->start + ticks * image->header.ns_per_tick * 1e-9;
}

static inline void image_saw_call(Image *image, uint64_t ticks) {
    image->last_call_ticks = MAX(image->last_call_ticks, ticks);
    image->last_ticks = MAX(image->last_ticks, ticks);
}

uint64_t image_ticks(const Image *image, double seconds);
static inline double image_end(const Image *image) {
    return image_seconds(image, (double)image->last_ticks);
}

/* NULL unless `id` is defined as a `kind`. */
static inline const Definition *image_definition(const Image *image, uint32_t id,
                                                 enum trace_note kind) {
    const Definition *found = sparse_find(&image->definitions, sizeof *found, id);
    return found && found->kind == kind ? found : NULL;
}

const ModuleNote *image_module(const Image *image, unsigned number);
/* Those of all its modules together. */
unsigned image_module_flags(const Image *image);
/* The one at `path`, or NULL. */
const ModuleNote *image_module_at(const Image *image, const char *path);

static inline uint64_t image_mark_count(const Image *image) {
    uint64_t count = 0;
    FOR_EACH (Stream, stream, image->streams) count += stream ? stream->mark_count : 0;
    return count;
}
