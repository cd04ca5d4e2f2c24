/* Builds a random graph of blocks with cycles, interior pointers and freed blocks that still hold
 * pointers, and prints how many bytes no root reaches. Usage: random_graph SEED
 *
 * The work is done on a thread that has ended by then, so no stack or register keeps a block. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { NODES = 3000, MOST_EDGES = 3, ROOTS = 40, STACK_SIZE = 1 << 20 };

typedef struct {
    uintptr_t hidden; /* the address, inverted */
    size_t size;
    int edges[MOST_EDGES], edge_count, freed, reached;
} Node;

static Node nodes[NODES];
static unsigned seed;
static size_t lost;
void *global_roots[ROOTS];
__thread void *thread_roots[ROOTS];

static int below(size_t limit) { return (int)(rand_r(&seed) % limit); }
static char *start_of(int node) { return (char *)~nodes[node].hidden; }

/* Not into the last word, which glibc's own pointers to the next chunk look like. */
static void *pointer_to(int node) {
    return start_of(node) + (below(3) ? 0 : below(nodes[node].size - 8));
}

static int living_node(void) {
    for (;;) {
        int node = below(NODES);
        if (!nodes[node].freed) return node;
    }
}

static void reach(int node) {
    if (nodes[node].reached++) return;
    for (int i = 0; i < nodes[node].edge_count; i++) reach(nodes[node].edges[i]);
}

static void *build(void *main_roots) {
    for (int i = 0; i < NODES; i++) {
        size_t size = 8 * MOST_EDGES + below(below(100) ? 300 : 300000);
        nodes[i] = (Node){~(uintptr_t)calloc(1, size), size, .freed = !below(5)};
    }
    int density = 2 + below(MOST_EDGES);
    for (int i = 0; i < NODES; i++) {
        Node *node = &nodes[i];
        size_t stride = node->size / 8 / MOST_EDGES;
        node->edge_count = below(density);
        for (int edge = 0; edge < node->edge_count; edge++)
            ((void **)start_of(i))[edge * stride + below(stride)] =
                pointer_to(node->edges[edge] = living_node());
    }
    for (int i = 0; i < 2 * ROOTS; i++) {
        int node = living_node();
        (i % 2 ? global_roots : (void **)main_roots)[i / 2] = pointer_to(node);
        reach(node);
    }
    for (int i = 0; i < NODES; i++)
        if (nodes[i].freed)
            free(start_of(i));
        else if (!nodes[i].reached)
            lost += nodes[i].size;
    return NULL;
}

int main(int argc, char **argv) {
    seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;
    void *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t builder;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    pthread_create(&builder, &attributes, build, thread_roots);
    pthread_join(builder, NULL);
    munmap(stack, STACK_SIZE);
    printf("%zu\n", lost);
    return fflush(stdout);
}
