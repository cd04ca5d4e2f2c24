/* The snapshots of one image, kept beside its trace file. docs/trace-format.md has the layout.
 *
 * A snapshot is a tree of who keeps whom, by site. It holds no address and no block's contents. */
#pragma once

#include "base/loss.h"
#include "trace/image.h"

typedef enum { HELD_ROOT, HELD_LOST, HELD_SITE } HeldKind;

/* The names of roots that are variables without a symbol. */
#define UNNAMED_GLOBAL "static data"
#define UNNAMED_THREAD_LOCAL "a thread-local variable"

/* Of a container that declares how many entries it will hold. */
typedef enum { BOUND_NONE, BOUND_AHEAD, BOUND_REACHED } Bound;

typedef struct {
    uint32_t holder; /* an earlier node; its own index for a root, and for the lost */
    HeldKind kind;
    bool chain;         /* some of its blocks are held by others of its own */
    uint32_t site;      /* HELD_SITE; 0 for blocks that the trace lacks */
    const char *name;   /* a root's name, a Python type, or "" */
    const char *module; /* of a root that is a variable; else "" or NULL */
    uint64_t bytes, blocks;
    uint64_t copied; /* of its bytes: inherited, and on pages that the process has copied since */
    uint64_t
        place; /* of a root in a module's data: its offset there or in the TLS, plus one; else 0 */
    bool is_variable, is_thread_local; /* a variable is one of the program's, in any language */
    bool is_storage;                   /* to the language, its blocks are parts of their holders */
    Bound bound;
    /* How its holder refers to it, such as ".cache"; for the lost, their cycle. Else "" or NULL. */
    const char *via;
    LossKind loss; /* HELD_LOST, whose `name` is the type to blame */
} HeldNode;

/* The free but resident bytes that lie beside one site's blocks. */
typedef struct {
    uint32_t site;
    uint64_t bytes;
} Pin;

typedef enum {
    FRAGMENTED_GLIBC,
    FRAGMENTED_PYTHON,
    FRAGMENTED_OTHER,
    FRAGMENTED_HEAPS
} FragmentedHeap;

/* Less than this is not worth recording, of fragments or of copies. */
enum { LEAST_FRAGMENTS = 4 << 20 };

/* All 0 if there are few. */
typedef struct {
    uint64_t bytes, trim_bytes; /* the second is what malloc_trim would give back */
    FragmentedHeap heap;        /* that has most */
    GArray *pins;               /* the largest first */
} Fragments;

/* The pages that a fork has copied. All 0 if there are few. */
typedef struct {
    uint64_t bytes;
    bool are_collectors;
    /* Where the parent made most of the blocks on them, if `line` is not 0. */
    const char *function, *file;
    uint32_t line;
    bool is_python;
} Copies;

typedef struct {
    uint64_t ticks, pause_ns;
    const char *failure; /* why it could not be taken, or "" */
    GArray *nodes;       /* HeldNode */
    bool ran_on;         /* the process was read with no clone, and changed meanwhile */
    bool at_exit;        /* and nobody asked for it: destructors may have run */
    uint64_t unread;     /* bytes that could not be read; nothing is then called lost */
    Fragments fragments;
    Copies copies;
    GArray *gaps; /* heap/gaps.h; NULL unless an allocation has failed */
} Snapshot;

/* A span of an image's life of which a report would want a snapshot. One that begins at INFINITY
 * stands for the last that there is. */
typedef struct {
    double start, end;
    bool wants_two; /* only their difference can show what gains */
} SnapshotNeed;

void snapshot_clear(void *snapshot);

bool snapshots_append(const Image *image, const Snapshot *snapshot);
/* The Snapshots that are intact, earliest first. Marks the image as damaged if others are not. */
GArray *snapshots_read(Image *image);
