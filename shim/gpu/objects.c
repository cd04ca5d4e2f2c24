#include "gpu/objects.h"

#include "gpu/pools.h"
#include "record/record.h"

#include <pthread.h>

/* The table's memory is the shim's own, and running out of it must not end the program. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) sys_image_memory(size)
#define uthash_free(memory, size) sys_free_image_memory(memory, size)
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

enum { NODES_PER_CHUNK = 1024 };

typedef struct {
    const Kind *family;
    uintptr_t key;
} Identity;

/* The trace knows an object by its node. A key would not do: arrays, backing and pointers share a
 * domain, and the value that one kind has just given up can come back at once as another. */
typedef struct Node {
    struct Node *next; /* among the spare or the doomed */
    Object object;
    int domain;
    Pool *pool; /* that took it from the driver, or NULL */
    Identity identity;
    UT_hash_handle hh;
} Node;

_Static_assert(offsetof(Node, object.key) == GPU_RECORD_KEY_OFFSET,
               "a snapshot reads the key there");

/* All zero is an empty table with its lock free, which is what a fork leaves. */
PER_PROCESS static struct {
    pthread_mutex_t lock;
    Moment now;
    Node *nodes, *spare;
    Node anchor; /* stays in `nodes`, or uthash would unmap its buckets whenever they emptied */
    bool warned;
} table;

Moment objects_now(void) { return LOAD(table.now); }

static Identity identity_of(const Kind *kind, uintptr_t key) {
    return (Identity){kind->family ? kind->family : kind, key};
}

static Node *find(const Kind *kind, uintptr_t key) {
    Identity identity = identity_of(kind, key);
    Node *node;
    HASH_FIND(hh, table.nodes, &identity, sizeof identity, node);
    return node;
}

static void push(Node **list, Node *node) {
    node->next = *list;
    *list = node;
}

static Node *pop(Node **list) {
    Node *node = *list;
    *list = node->next;
    return node;
}

static bool try_to_list(Node *node) {
    HASH_ADD(hh, table.nodes, identity, sizeof node->identity, node);
    return node->hh.tbl;
}

static bool list_node(Node *node) {
    if (!table.nodes && !try_to_list(&table.anchor)) return false;
    if (try_to_list(node)) return true;
    /* Without memory for more buckets, the chains get longer. */
    table.anchor.hh.tbl->noexpand = 1;
    bool listed = try_to_list(node);
    table.anchor.hh.tbl->noexpand = 0;
    return listed;
}

/* NULL if there is no memory for it. */
static Node *add_node(Object object, int domain, Pool *pool) {
    if (!table.spare) {
        /* A snapshot reads the keys from a clone. */
        Node *chunk = sys_listed_memory(NODES_PER_CHUNK * sizeof *chunk);
        if (!chunk) return NULL;
        for (int i = 0; i < NODES_PER_CHUNK; i++) push(&table.spare, &chunk[i]);
    }
    Node *node = pop(&table.spare);
    *node = (Node){.object = object,
                   .domain = domain,
                   .pool = pool,
                   .identity = identity_of(object.kind, object.key)};
    if (list_node(node)) return node;
    push(&table.spare, node);
    return NULL;
}

/* ---- Ending: objects move to a list first, because ending one can end others ---- */

typedef struct {
    uintptr_t owner;  /* if not 0, whatever this owns */
    const Kind *kind; /* if not NULL, these, with a key in the range */
    uintptr_t start;
    size_t length;
} Choice;

static void doom(Node *node, Node **doomed) {
    HASH_DEL(table.nodes, node);
    push(doomed, node);
}

static void doom_chosen(Choice choice, Moment before, Node **doomed) {
    for (Node *node = table.anchor.hh.next, *later; node; node = later) {
        later = node->hh.next;
        const Object *object = &node->object;
        bool chosen = (choice.owner && object->owner == choice.owner) ||
                      (object->kind == choice.kind && object->key - choice.start < choice.length);
        if (chosen && object->born <= before) doom(node, doomed);
    }
}

static void release(const Kind *kind, uintptr_t key, uint32_t count, Moment before, Node **doomed) {
    Node *node = find(kind, key);
    if (!node || node->object.born > before) return;
    if (count <= node->object.extra_references) {
        node->object.extra_references -= count;
        return;
    }
    doom(node, doomed);
}

/* Records under the lock, so that a release is stamped before the next acquire of its node. */
static void finish(Node *doomed, Moment before) {
    while (doomed) {
        Node *node = pop(&doomed);
        const Object *object = &node->object;
        record_release(node->domain, (uintptr_t)node);
        pool_give_back(node->pool);
        if (object->is_owner) doom_chosen((Choice){.owner = object->key}, before, &doomed);
        if (object->held_kind)
            release(object->held_kind, object->held_key, 1, object->born, &doomed);
        push(&table.spare, node);
    }
}

void object_release(const Kind *kind, uintptr_t key, uint32_t count, Moment before) {
    Node *doomed = NULL;
    pthread_mutex_lock(&table.lock);
    release(kind, key, count, before, &doomed);
    finish(doomed, before);
    pthread_mutex_unlock(&table.lock);
}

void object_end(const Kind *kind, uintptr_t key, Moment before) {
    object_release(kind, key, UINT32_MAX, before);
}

static void end_chosen(Choice choice, Moment before) {
    Node *doomed = NULL;
    pthread_mutex_lock(&table.lock);
    doom_chosen(choice, before, &doomed);
    finish(doomed, before);
    pthread_mutex_unlock(&table.lock);
}

void objects_end_owned(uintptr_t owner, Moment before) {
    end_chosen((Choice){.owner = owner}, before);
}

void objects_end_range(const Kind *kind, uintptr_t start, size_t length, Moment before) {
    end_chosen((Choice){.kind = kind, .start = start, .length = length}, before);
}

/* ---- Adding and finding ---- */

static void insert(Object object, bool shares, void *frame) {
    const Kind *kind = object.kind;
    int domain = kind->domain == NOT_RECORDED ? NO_DOMAIN : record_domain(kind->domain, "");
    Pool *pool = kind->domain == ROW_CUDA_DEVICE ? pool_taking(frame) : NULL;
    Node *doomed = NULL;
    pthread_mutex_lock(&table.lock);
    Node *known = shares ? find(kind, object.key) : NULL;
    if (known) {
        known->object.extra_references++;
        pthread_mutex_unlock(&table.lock);
        return;
    }
    object.born = FETCH_ADD(table.now, 1) + 1;
    /* The reference comes first: the object that is replaced may hold the only other one. */
    Node *held = object.held_kind ? find(object.held_kind, object.held_key) : NULL;
    if (held) held->object.extra_references++;
    release(kind, object.key, UINT32_MAX, object.born, &doomed);
    finish(doomed, object.born);
    Node *node = add_node(object, domain, pool);
    pthread_mutex_unlock(&table.lock);

    /* The program does not have the key yet, so its release cannot overtake this. */
    if (node) record_acquire(domain, object.device, (uintptr_t)node, object.size, frame);
    if (!node && SWAP_IF(table.warned, false, true))
        trace_warn(NOTE_GAP, "out of memory; some GPU objects are not recorded");
}

void object_add(Object object, void *frame) { insert(object, false, frame); }

void object_share(Object object, void *frame) { insert(object, true, frame); }

Object object_find(const Kind *kind, uintptr_t key) {
    pthread_mutex_lock(&table.lock);
    const Node *node = find(kind, key);
    Object object = node ? node->object : (Object){.device = -1};
    pthread_mutex_unlock(&table.lock);
    return object;
}

bool object_retain(const Kind *kind, uintptr_t key, uint32_t count) {
    pthread_mutex_lock(&table.lock);
    Node *node = find(kind, key);
    if (node) node->object.extra_references += count;
    pthread_mutex_unlock(&table.lock);
    return node;
}
