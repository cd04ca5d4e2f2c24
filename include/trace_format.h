/* The trace file: all that the shim and the analyzer share. docs/trace-format.md explains it.
 *
 * A file holds one process image: a header, then blocks in any order. Each thread writes one
 * stream. A stream is its chunks, numbered from zero, followed by what is still in its ring. */
#pragma once

#include "snapshot_protocol.h"

#include <stddef.h>
#include <stdint.h>

/* On Arm its default reads break the aliasing rules, and hash bytes that are not stored yet. */
#define XXH_FORCE_MEMORY_ACCESS 0
#define XXH_INLINE_ALL
#include <xxhash.h>

#define TRACE_MAGIC "seeptrc\n"
#define TRACE_SUFFIX ".seep"
#define TRACE_PERF_MAP_SUFFIX "-perf-map" /* these four follow a trace file's whole name */
#define TRACE_SAMPLES_SUFFIX "-samples"
#define TRACE_HOLDERS_SUFFIX "-holders"
#define TRACE_CHECKPOINT_SUFFIX "-checkpoint"
#define TRACE_MODULE_SUFFIX ".seep-module" /* a copy of a file that only its process could see */
#define TRACE_NAMES_SUFFIX ".seep-names"   /* what the trace needs of one file's names */
#define TRACE_PACK_SUFFIX ".seep-pack"
#define TRACE_DRAFT_SUFFIX ".seep-draft"   /* a file that is not yet whole */
#define TRACE_FAILED_SUFFIX ".seep-failed" /* beside a file whose header could not be written */
#define TRACE_WARNED_SUFFIX ".seep-warned"
#define TRACE_MARKS_FILE "outside.seep-marks"
#define TRACE_LOAD_FILE "load.seep-marks" /* when the client of --load began and ended */
#define TRACE_LOCK_FILE "snapshots.seep-lock"
#define TRACE_SIZE_FILE "total.seep-size"
#define TRACE_BOUND_FILE "keep.seep-bound"
#define TRACE_DEFAULT_FOLDER "seep.trace"

/* Private, as a core file is. The sticky bit tells a folder that seep has made. */
enum { TRACE_FILE_MODE = 0600, TRACE_FOLDER_MODE = 01700 };

enum {
    TRACE_VERSION = 3,
    TRACE_HEADER_SIZE = 4096,
    TRACE_MAX_DEPTH = 256,     /* native frames in a stack; Python frames have as many again */
    TRACE_MAX_IDS = 1 << 24,   /* frames, functions and sites in one image */
    TRACE_MAX_STREAMS = 16384, /* threads alive at once */
    TRACE_MAX_MODULES = 1 << 15,
    TRACE_MAX_DOMAINS = 256,
    TRACE_MAX_RECORDS = 4096,                  /* in a ring */
    TRACE_MAX_NOTES = 32768,                   /* bytes in a ring */
    TRACE_MAX_EVENTS = TRACE_MAX_RECORDS * 32, /* bytes in a chunk, before compression */
    TRACE_MAX_LABEL = 64,
    TRACE_BIRTH_SHIFT = 18, /* a site's first call is timed only this finely */
};

/* ---- Header ---- */

enum trace_end { END_UNKNOWN, END_EXIT, END_EXEC, END_SIGNAL, END_OOM, END_LET_GO };

enum trace_flag {
    TRACE_BYPASSED = 1,       /* another malloc comes before the shim's */
    TRACE_PYTHON_OBJECTS = 2, /* pymalloc's objects are recorded one by one */
    TRACE_HOLDERS = 4,
    TRACE_TSC = 8,              /* ticks are the TSC's, not CLOCK_MONOTONIC's */
    TRACE_UNASKED_HOLDERS = 16, /* `seep run` takes snapshots where that is harmless */
    TRACE_NO_LOCKS = 32,        /* its file system has no locks */
    TRACE_ATTACHED = 64,        /* it began in the middle of its process's life */
    TRACE_COUNTED = 128,        /* it is one of the `images` of its folder's TraceCounts */
    TRACE_THINNED = 256,        /* some of pymalloc's objects, if it has any, are only sampled */
    TRACE_OTHER_MALLOC = 512,   /* its malloc is not glibc's */
};

/* The process's CPython, for a snapshot to read. All 0 without one. */
typedef struct {
    uint64_t runtime; /* the address of _PyRuntime */
    uint32_t minor, is_free_threaded;
} TracePython;

/* The shim's own tables, which a snapshot must not take for the program's memory. */
enum { TRACE_MAX_OWN_RANGES = 1 << 15 };

typedef struct {
    uint64_t start, size; /* `size` is 0 for one that has been given back */
} TraceRange;

typedef struct {
    uint64_t count;
    TraceRange ranges[TRACE_MAX_OWN_RANGES];
} TraceOwnMemory;

/* The last allocation that failed. Sizes are in bytes, and 0 where they are unknown. */
typedef struct {
    uint64_t count, ticks, work; /* the last is as in a SnapshotCall */
    uint64_t resumed_ticks;      /* after its wait for a snapshot */
    uint64_t size;
    uint64_t limit,
        free; /* of the device; on the host, only the least of the process's own limits */
    uint32_t site, unused;
} TraceFailure;

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* of the fields from `pid` to `command`, and of the steady clock's */
    int32_t pid, ppid;
    uint32_t uid, flags;
    uint64_t pid_namespace;
    uint64_t start_ticks, start_realtime_ns;
    uint64_t fork_ticks;      /* just before the fork that began this image, if one did */
    uint64_t sample_interval; /* 0: every call is recorded */
    char host[72];
    char forked_from[128]; /* the parent image's file name, if this image began with a fork */
    uint32_t command_size, unused;
    char command[3072]; /* arguments, each ended by NUL; from version 3, with secrets masked */

    /* These change while the process runs, each by one aligned store. */
    double ns_per_tick;
    uint64_t end;           /* where the next block goes */
    uint64_t stopped_ticks; /* when recording failed, or 0 */
    uint64_t lost_events;   /* by threads that have no ring */
    uint64_t ended_ticks;
    uint32_t ended, end_code; /* enum trace_end; the exit status or signal */
    uint32_t stop_errno;      /* or one of the STOP_ codes */
    uint32_t streams;
    uint32_t untraced_forks; /* children that could not create a file */
    uint32_t past_limit;     /* 1 once calls are recorded without a stack, after TRACE_MAX_IDS */
    uint32_t unused_words[4];
    uint64_t
        sample_due; /* in ticks: the next sample of resident memory; the watcher may clear it */
    uint64_t unused_numbers[4];
    TracePython python;
    uint32_t is_dense;      /* 1 in a copy that has only the blocks which are still needed */
    uint16_t hidden_pools;  /* if attached: a bit for each of frameworks.h that had one by then */
    uint16_t misses_opencl; /* 1 while a loader runs without the shim's hooks */
    uint64_t own_memory_at; /* the address of the shim's TraceOwnMemory */

    /* From version 3. The first two never change: CLOCK_MONOTONIC at the start, and which one it
     * is. The others are how large the image's two files have been, so that a loss shows. */
    uint64_t start_steady_ns, steady_clock;
    uint64_t samples_size, holders_size;
    SnapshotCall snapshot;
    TraceFailure failure;
    /* The watcher's: the limit of the machine or the cgroup, once the process has come near it; and
     * 1 while its allocations are to wait for a snapshot. */
    uint64_t near_limit, must_wait;
} TraceHeader;

_Static_assert(sizeof(TraceHeader) <= TRACE_HEADER_SIZE, "the header must fit its room");

static inline int trace_is_thinned(const TraceHeader *header) {
    return header->flags & TRACE_THINNED && header->python.minor &&
           !header->python.is_free_threaded;
}

/* Why recording stopped, beside the kernel's errors. EDQUOT also stands for the user's size cap. */
enum {
    STOP_NO_COMPACTOR = 4096,
    STOP_COMPACTOR_BEHIND,
    STOP_NO_CLOCK,
    STOP_NO_ROOM,
    STOP_NO_MEMORY
};

/* The size file, which all processes map. Before version 3 it had only the first field. */
typedef struct {
    uint64_t written;    /* bytes, for the size cap */
    uint64_t used;       /* bytes, by the images that have no bound */
    uint64_t images;     /* that have made a file */
    uint64_t unrecorded; /* images that began when there was no room */
    uint64_t marks_size; /* how large the marks file has been */
    uint32_t calls;      /* counts the calls for a watcher, which waits on it */
    uint32_t unused;
} TraceCounts;

/* The bound file, which all processes map if there is a bound. A *compactor* holds the trace within
 * the bound, and has a lock on some byte of this file for as long as it runs. Sizes are in bytes.
 */
typedef struct {
    uint64_t bound;
    uint64_t used;       /* writers add to it, and the compactor corrects it */
    uint64_t ceiling;    /* recording stops here even with a compactor; it sets this and the next */
    uint64_t most_used;  /* at any time */
    uint64_t unrecorded; /* before version 3; now in TraceCounts */
    uint64_t is_default; /* from version 3: 1 if the user did not choose it */
} TraceBound;

enum { TRACE_LEAST_BOUND = 1000000 };

/* Bytes of an image's file that are locked: by its process, by whoever takes its snapshots or
 * its samples, and by the `seep attach` that wants it recorded. */
enum { LOCK_RUNNING, LOCK_SNAPSHOTS, LOCK_SAMPLES, LOCK_ATTACHED };

static inline uint32_t trace_checksum(const void *bytes, size_t size) {
    return (uint32_t)XXH3_64bits(bytes, size);
}

static inline uint32_t trace_header_checksum(const TraceHeader *header) {
    uint32_t sum = trace_checksum(&header->pid,
                                  offsetof(TraceHeader, ns_per_tick) - offsetof(TraceHeader, pid));
    return header->version < 3
               ? sum
               : sum ^ trace_checksum(&header->start_steady_ns, 2 * sizeof(uint64_t));
}

/* ---- Blocks ---- */

#define BLOCK_CHUNK 0x6b6863f5U
#define BLOCK_RING 0x676e72f5U

/* A chunk's body is two zstd frames: notes, then events. A ring's body is padding to a page
 * boundary, then a TraceRing. */
typedef struct {
    uint32_t kind, stream;
    uint32_t sequence;                /* chunks only */
    uint32_t first_size, second_size; /* of the body's two parts */
    uint32_t body_checksum;           /* chunks only */
    uint32_t checksum;                /* of the fields above */
} TraceBlock;

static inline uint32_t trace_block_checksum(const TraceBlock *block) {
    return trace_checksum(block, offsetof(TraceBlock, checksum));
}

/* ---- Events ---- */

enum trace_op {
    OP_ACQUIRE = 1,
    OP_RELEASE,
    OP_MOVE,    /* a release whose bytes count until the stream's next event: realloc */
    OP_UNDO,    /* the stream's last release in this domain failed */
    OP_MAP,     /* from here on, `size` is the length of a range of addresses */
    OP_RESERVE, /* mapped without access */
    OP_UNMAP,   /* with size 0: the whole of the range that starts here */
    OP_COMMIT,  /* reserved parts of the range became accessible */
    OP_DECOMMIT,
    OP_REMAP_FROM,
    OP_REMAP_TO,
    OP_BRIEF, /* chunks only: an acquire with its lifetime, and no address */
    OP_TALLY, /* chunks only: a site's folded calls and bytes */
    OP_MASK = 0x7f,
    OP_CREST = 0x80, /* rings only: the thread's heap was at a high point after this record */
};

enum { DOMAIN_HEAP, DOMAIN_MMAP, DOMAIN_FIRST_NAMED };

typedef struct {
    uint64_t ticks, address;
    uint64_t what;     /* size << 16 | check byte << 8 | op */
    uint32_t subject;  /* the site; for releases and OP_UNDO, the domain */
    uint32_t lifetime; /* 0, or ticks until its own thread freed it << 8 | check byte */
} TraceRecord;

/* In a chunk, an event is a 16-bit head and then these numbers, each without its high zero bytes.
 * The head holds the op in four bits, then each number's length in three; 7 stands for 8. */
enum trace_field {
    FIELD_TICKS, /* since the event before */
    FIELD_SUBJECT,
    FIELD_PLACE, /* the signed step from the last address; OP_BRIEF: lifetime; OP_TALLY: calls */
    FIELD_SIZE,
    FIELD_COUNT
};

#define TRACE_MAX_SIZE ((UINT64_C(1) << 48) - 1)
#define TRACE_MAX_TICKS (UINT64_C(1) << 62)
#define TRACE_MIXER UINT64_C(0x9e3779b97f4a7c15)

static inline uint8_t trace_check_byte(uint64_t value) { return (value * TRACE_MIXER) >> 56; }

static inline uint64_t trace_what(uint64_t ticks, uint64_t address, uint64_t size, unsigned op,
                                  uint32_t subject) {
    uint64_t what = size << 16 | op;
    return what | (uint64_t)trace_check_byte(ticks + address + what + subject) << 8;
}

static inline uint32_t trace_lifetime(uint32_t ticks) {
    return ticks << 8 | trace_check_byte(ticks);
}

/* Followed by `capacity` records, then `notes_capacity` bytes of notes. */
typedef struct {
    uint64_t state;       /* sequence << 32 | records written */
    uint64_t notes_state; /* running checksum << 32 | sequence, 16 bits << 16 | bytes written */
    uint64_t lost_events;
    uint32_t capacity, notes_capacity;
} TraceRing;

static inline uint32_t trace_notes_checksum(uint32_t sum, const uint8_t *bytes, size_t size) {
    while (size--) sum = sum * 33 + *bytes++;
    return sum;
}

/* ---- Notes: a kind byte, then varints (n) and length-prefixed bytes (s) ---- */

enum trace_note {
    NOTE_MODULE = 1, /* n id, n load bias, n flags, n file size, n mtime, s build ID, s path */
    NOTE_FRAMES,   /* n first id, n back to its caller or 0, n count, then 8-byte frames, outermost
                      first */
    NOTE_FUNCTION, /* n id, then for name and file: n bytes per character or 0 for UTF-8, s
                      characters */
    NOTE_SITE, /* n id, n birth, n origin, n back to its native frame or 0, n Python frame, s domain
                */
    NOTE_MARK, /* n ticks, s label */
    /* n ticks, n resident, n of which file-backed, n mapped by the allocator; from version 2:
     * n shared, n swapped, n peak, n the shim's own */
    NOTE_RESIDENT,
    NOTE_SPAWNED,   /* n pid, n ticks, n 1 if its exec failed after all */
    NOTE_REAPED,    /* n pid, n ticks, n the signal that killed it or 0 */
    NOTE_WARNING,   /* s text. From version 2 it never means that events are missing. */
    NOTE_GAP,       /* s text: something was not recorded */
    NOTE_THREAD,    /* n thread ID, n its thread pointer */
    NOTE_COLLECTED, /* n ticks: Ruby has begun a collection since the last. From version 3. */
};

enum {
    MODULE_SHIM = 1,
    MODULE_PYTHON = 2,
    MODULE_PROGRAM = 4,
    MODULE_LOADER = 8,
    MODULE_INSTALLED = 16, /* from version 2: in a conda environment */
    MODULE_HOOKED = 32,    /* from version 3: it has an allocator built in, which is recorded */
    /* From version 3: it holds that runtime. */
    MODULE_RUBY = 64,
    MODULE_V8 = 128,
    MODULE_JVM = 256,
    MODULE_GO = 512,
};

/* A native frame is module << 48 | return address; module 0 is generated code. A Python frame is
 * FRAME_PYTHON | function << 32 | line; function 0 is not shown. */
#define FRAME_PYTHON (UINT64_C(1) << 63)
#define FRAME_ENTRY (UINT64_C(1) << 62)   /* the outermost that one interpreter call runs */
#define FRAME_FOREIGN (UINT64_C(1) << 61) /* from version 3: it is in Ruby or JavaScript */
/* From version 3, an innermost Python frame that says that the rest are another thread's. */
#define FRAME_WAITING (FRAME_PYTHON | 1)
#define FRAME_CUT UINT64_C(1) /* stands for the frames past TRACE_MAX_DEPTH */
#define FRAME_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* Which function made a block. */
enum trace_call {
    CALL_OTHER,
    CALL_MALLOC,
    CALL_CALLOC,
    CALL_REALLOC,
    CALL_MEMALIGN,
    CALL_POSIX_MEMALIGN,
    CALL_ALIGNED_ALLOC,
    CALL_VALLOC,
    CALL_PVALLOC,
    CALL_NEW,
    CALL_MALLOCX,
    CALL_MMAP,
    CALL_MMAP_NORESERVE,
    CALL_MREMAP,
    CALL_MPROTECT,
    CALL_PYTHON_ARENA,
    CALL_PYTHON_OBJECT,
    CALL_HANDLE, /* the domain counts blocks, not bytes */
    /* Two views of the same memory, where Python's objects are recorded unasked. A reader counts
       the objects. */
    CALL_PYTHON_SMALL_OBJECT,
    CALL_PYTHON_SMALL_ARENA,
    CALL_PYTHON_RESIZED_OBJECT, /* a small object again, from realloc */
    CALL_DRIVER_BACKING,        /* a mapping that is resident, but counts as a GPU object's bytes */
    CALL_BUILT_IN,              /* of an allocator that is built into a file */
    CALL_COUNT
};

static inline int call_is_small_object(unsigned call) {
    return call == CALL_PYTHON_SMALL_OBJECT || call == CALL_PYTHON_RESIZED_OBJECT;
}

/* From version 3, a small object may be a *sample*, which also stands for others that were skipped.
 * Their number is then in its size. A sample at address 0 is no object: it only counts calls. */
enum { TRACE_SKIPPED_SHIFT = 16 };
/* On average it stands for one part in so many of its instruction's calls so far, and for at most
 * so many. A gap between two is up to twice that. */
enum { TRACE_SAMPLE_PARTS = 64, TRACE_LONGEST_STRIDE = 128 };

static inline uint64_t trace_sample_size(uint64_t size, unsigned skipped) {
    return size | (uint64_t)skipped << TRACE_SKIPPED_SHIFT;
}

static inline unsigned trace_sample_skipped(uint64_t size) {
    return (uint16_t)(size >> TRACE_SKIPPED_SHIFT);
}

static inline unsigned trace_sample_own_size(uint64_t size) { return (uint16_t)size; }

/* A site's origin. `device` is -1 for none. */
#define ORIGIN(domain, call, device) \
    ((uint32_t)(domain) | (uint32_t)(call) << 8 | (uint32_t)((device) + 1) << 16)

static inline uint8_t *trace_put_number(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = (uint8_t)value | 0x80;
    *out = (uint8_t)value;
    return out + 1;
}
