/* How `seep attach` and a waiting shim talk. docs/architecture.md has the whole exchange.
 *
 * The *bell* is a page of the shim's, which seep can write. seep puts a *summons* for one process
 * in it, and rings. At its next hook that process connects to the summons's socket, and gets an
 * *order* with the descriptor of its trace file. It answers with an int: 0, or an error number. */
#pragma once

#include "trace_format.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

/* In the path of a shim that `seep attach` loads, so that it knows that it came late. */
#define ATTACH_LATE_MARK "/./././"
/* A preloaded shim keeps its bell in a memfd of this name, which seep can open without ptrace. */
#define ATTACH_BELL_FILE "seep-bell"

/* The setting that names a process which cannot read this one without its leave. */
#define ATTACH_READER "SEEP_READER"

enum { ATTACH_VERSION = 2, BELL_SUMMONSES = 64 };

typedef struct {
    uint64_t pid;     /* as the process itself knows it */
    uint64_t address; /* names the socket, which any local user can list */
    uint64_t secret;  /* comes back in the order */
} Summons;

/* A family of forks may share one. */
typedef struct {
    uint32_t rings;                    /* any change is a ring */
    uint32_t version;                  /* 0 in a shim that records from the start */
    Summons summonses[BELL_SUMMONSES]; /* by pid, modulo their number */
} Bell;

/* The descriptors that come with an order: the image's, and those of the folder's two counts. */
enum { ORDER_TRACE, ORDER_SIZE_FILE, ORDER_BOUND_FILE, ORDER_FILES };

typedef struct {
    uint64_t secret;
    TraceHeader header; /* says who the process is, as seep sees it */
    char path[PATH_MAX];
    char settings[1024]; /* "SEEP_NAME=value", each ended by NUL, and then an empty one */
} Order;

/* A name in the abstract namespace: it needs no file, and ends with its socket. */
static inline struct sockaddr_un attach_address(uint64_t number) {
    struct sockaddr_un address = {AF_UNIX, "\0seep-"};
    for (char *digit = address.sun_path + sizeof "seep-"; number; number >>= 4)
        *digit++ = "0123456789abcdef"[number & 15];
    return address;
}
