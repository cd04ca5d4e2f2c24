#include "gpu/objects.h"

#include "record/record.h"

#include <pthread.h>

enum { FIRST_BUCKETS = 1024, NODES_PER_CHUNK = 1024 };

/* The trace knows an object by its node. A key would not do: arrays, backing and pointers share a
 * domain, and the value that one kind has just given up can come back at once as another. */
typedef struct Node {
    struct Node *next;
    Object object;
    int domain;
} Node;

_Static_assert(offsetof(Node, object.key) == GPU_RECORD_KEY_OFFSET,
               "a snapshot reads the key there");

/* All zero is an empty table with its lock free, which is what a fork leaves. */
PER_IMAGE static struct {
    pthread_mutex_t lock;
    Moment now;
    Node **buckets, *spare;
    size_t bucket_count, count;
    bool warned;
} table;

Moment objects_now(void) { return LOAD(table.now); }

static const Kind *family_of(const Kind *kind) { return kind->family ? kind->family : kind; }

static Node **bucket_for(uintptr_t key) {
    return &table.buckets[key * TRACE_MIXER >> 32 & (table.bucket_count - 1)];
}

static Node *find(const Kind *kind, uintptr_t key) {
    Node *node = table.buckets ? *bucket_for(key) : NULL;
    while (node && (node->object.key != key || family_of(node->object.kind) != family_of(kind)))
        node = node->next;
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

/* Without memory for more buckets, the chains get longer. */
static void grow(void) {
    size_t old_count = table.bucket_count, count = old_count ? 2 * old_count : FIRST_BUCKETS;
    Node **old = table.buckets, **buckets = sys_image_memory(count * sizeof *buckets);
    if (!buckets) return;
    table.buckets = buckets;
    table.bucket_count = count;
    if (!old) return;
    for (size_t i = 0; i < old_count; i++)
        while (old[i]) {
            Node *node = pop(&old[i]);
            push(bucket_for(node->object.key), node);
        }
    sys(munmap, old, old_count * sizeof *old);
}

static Node *new_node(void) {
    if (table.count >= table.bucket_count) grow();
    if (!table.spare) {
        Node *chunk = sys_image_memory(NODES_PER_CHUNK * sizeof *chunk);
        for (int i = 0; chunk && i < NODES_PER_CHUNK; i++) push(&table.spare, &chunk[i]);
    }
    return table.buckets && table.spare ? pop(&table.spare) : NULL;
}

/* ---- Ending: objects move to a list first, because ending one can end others ---- */

typedef struct {
    uintptr_t owner;  /* if not 0, whatever this owns */
    const Kind *kind; /* if not NULL, these, with a key in the range */
    uintptr_t start;
    size_t length;
} Choice;

static void doom_chosen(Choice choice, Moment before, Node **doomed) {
    for (size_t i = 0; i < table.bucket_count; i++)
        for (Node **link = &table.buckets[i]; *link;) {
            const Object *object = &(*link)->object;
            bool chosen =
                (choice.owner && object->owner == choice.owner) ||
                (object->kind == choice.kind && object->key - choice.start < choice.length);
            if (chosen && object->born <= before)
                push(doomed, pop(link));
            else
                link = &(*link)->next;
        }
}

static void release(const Kind *kind, uintptr_t key, uint32_t count, Moment before, Node **doomed) {
    Node *node = find(kind, key);
    if (!node || node->object.born > before) return;
    if (count <= node->object.extra_references) {
        node->object.extra_references -= count;
        return;
    }
    Node **link = bucket_for(key);
    while (*link != node) link = &(*link)->next;
    push(doomed, pop(link));
}

/* Records under the lock, so that a release is stamped before the next acquire of its node. */
static void finish(Node *doomed, Moment before) {
    while (doomed) {
        Node *node = pop(&doomed);
        const Object *object = &node->object;
        record_release(node->domain, (uintptr_t)node);
        if (object->is_owner) doom_chosen((Choice){.owner = object->key}, before, &doomed);
        if (object->held_kind)
            release(object->held_kind, object->held_key, 1, object->born, &doomed);
        push(&table.spare, node);
        table.count--;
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
    Node *node = new_node();
    if (node) {
        *node = (Node){.object = object, .domain = domain};
        push(bucket_for(object.key), node);
        table.count++;
    }
    pthread_mutex_unlock(&table.lock);

    /* The program does not have the key yet, so its release cannot overtake this. */
    if (node) record_acquire(domain, object.device, (uintptr_t)node, object.size, frame);
    if (!node && SWAP_IF(table.warned, false, true))
        trace_warn("out of memory; some GPU objects are not recorded");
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
