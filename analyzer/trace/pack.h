/* A pack holds the files of one machine's ended images, so that each costs no disk blocks of its
 * own. docs/trace-format.md has the layout. */
#pragma once

#include "trace/parts.h"

#define PACK_MAGIC "seeppak\n"

enum { PACK_VERSION = 1 };

/* The files that one image has. */
typedef enum { MEMBER_TRACE, MEMBER_CHECKPOINT, MEMBER_SAMPLES, MEMBER_HOLDERS, MEMBERS } Member;
/* What follows the trace file's name in each one's. */
extern const char *const member_suffixes[MEMBERS];

/* Ended images that were removed to keep a trace within its bound. */
typedef struct {
    uint64_t count;
    uint64_t unmatched; /* of them: those that did work, and whose command no kept image ran */
    uint64_t marking;   /* of them: those that made marks */
} Removed;

typedef struct {
    char magic[8];
    uint32_t version, checksum; /* of the fields below */
    uint64_t end;               /* of the last entry; what follows is not yet whole */
    Removed removed;
} PackHeader;

/* Its members follow, in order. */
typedef struct {
    uint32_t checksum, makes_marks;
    char name[128]; /* of the trace file */
    /* These say what to remove first: a hash of its command, its calls, and the most that it held,
     * in bytes and over all domains. */
    uint64_t command, calls, held;
    FilePart members[MEMBERS];
} PackHead;

typedef struct {
    const char *pack; /* its path, interned */
    uint64_t offset;  /* of the head */
    PackHead head;
} PackEntry;

typedef struct {
    PackHeader header;
    GArray *entries;   /* PackEntry */
    const char *fault; /* why some may be missing, or NULL */
} Pack;

/* A pack that does not exist is empty. */
Pack pack_read(const char *path);
void pack_clear(Pack *pack);

uint64_t pack_entry_size(const PackEntry *entry);
/* A file in memory with the member's bytes; or -1, with errno ENOENT if the image has none. */
int pack_open_member(const PackEntry *entry, Member member);

/* Appends an entry to `entries`. `head` needs no checksum or members; `members` may hold NULL. */
void pack_put_entry(GString *entries, PackHead head, GBytes *const members[MEMBERS]);
/* Both write through to the disk, and return false on failure. A kill leaves the pack as it was.
 * The first adds to the existing pack that has `header`. The second writes a new one. */
bool pack_append(const char *path, PackHeader header, const GString *entries);
bool pack_write(const char *path, const GArray *entries, Removed removed);
