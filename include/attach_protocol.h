/* How `seep attach` and a waiting shim talk. docs/architecture.md has the whole exchange.
 *
 * The *wake flag* is a page of the shim's, which seep can write. seep puts a *request* for one
 * process in it, and changes its value. At its next hook that process connects to the request's
 * socket, and gets a *setup* with the descriptor of its trace file. It answers with an int: 0, or
 * an error number. */
#pragma once

#include "trace_format.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

/* In the path of a shim that `seep attach` loads, so that it knows that it came late. */
#define ATTACH_LATE_MARK "/./././"
/* A preloaded shim keeps its wake flag in a memfd of this name, which seep can open without ptrace.
 */
#define ATTACH_WAKE_FLAG_FILE "seep-bell"

/* The setting that names a process which cannot read this one without its leave. */
#define ATTACH_READER "SEEP_READER"

enum { ATTACH_VERSION = 2, WAKE_FLAG_REQUESTS = 64 };

typedef struct {
    uint64_t pid;     /* as the process itself knows it */
    uint64_t address; /* names the socket, which any local user can list */
    uint64_t secret;  /* comes back in the setup */
} Request;

/* A family of forks may share one. */
typedef struct {
    uint32_t value;                       /* any change wakes the shim */
    uint32_t version;                     /* 0 in a shim that records from the start */
    Request requests[WAKE_FLAG_REQUESTS]; /* by pid, modulo their number */
} WakeFlag;

/* The descriptors that come with a setup: the image's, and those of the folder's two counts. */
enum { SETUP_TRACE, SETUP_SIZE_FILE, SETUP_BOUND_FILE, SETUP_FILES };

typedef struct {
    uint64_t secret;
    TraceHeader header; /* says who the process is, as seep sees it */
    char path[PATH_MAX];
    char settings[1024]; /* "SEEP_NAME=value", each ended by NUL, and then an empty one */
} Setup;

/* A name in the abstract namespace: it needs no file, and ends with its socket. */
static inline struct sockaddr_un attach_address(uint64_t number) {
    struct sockaddr_un address = {AF_UNIX, "\0seep-"};
    for (char *digit = address.sun_path + sizeof "seep-"; number; number >>= 4)
        *digit++ = "0123456789abcdef"[number & 15];
    return address;
}

/* A shim that came late cannot patch code that other threads may be running (shim/patch/patch.h).
 * It lists the patches under this name, and seep writes them while those threads are stopped. */
#define ATTACH_WAITING_PATCHES "seep_waiting_patches"

enum { PATCH_SIZE = 5, MOST_PATCH_LISTS = 16 };

typedef struct {
    uint64_t address;
    uint8_t before[PATCH_SIZE], after[PATCH_SIZE];
} Patch;

/* Those of one allocator, which needs all or none. */
typedef struct {
    uint64_t patches, count;
} PatchList;

typedef struct {
    uint64_t count;
    PatchList lists[MOST_PATCH_LISTS];
} WaitingPatches;
