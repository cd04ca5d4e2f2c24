/* compare_walk FILE: walks the heap of an idle process that is recorded whole in FILE, and compares
 * the blocks with the trace's. tests/e2e/test_walks.py runs it. */
#include "base/format.h"
#include "heap/graph.h"
#include "heap/runtimes/runtimes.h"
#include "replay/replay.h"

#include <math.h>

int main(int argc, char **argv) {
    TEXT_SCOPE;
    const char *why;
    Image *image = argc == 2 ? image_open(argv[1], &why) : NULL;
    if (!image) return 2;
    Replay *replay = replay_new(image, history_of(image));
    replay_until(replay, INFINITY);

    /* As after an attach that has recorded nothing yet. */
    image->header.flags |= TRACE_ATTACHED;
    int pid = image->header.pid;
    Graph *graph = graph_new(space_of_process(pid, pid, ARRAY_OF(FrozenThread)),
                             ledger_new(image, history_of(image)), runtimes);
    const LiveBlocks *live = &replay->ledger->blocks[DOMAIN_HEAP];
    size_t found = 0;
    for (size_t slot = 0; slot < live->capacity; slot++) {
        LiveBlock block = live_block(&live->slots[slot]);
        uint32_t index = block.account ? graph_host_block(graph, block.address) : NO_BLOCK;
        const Block *walked = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
        found += walked && !block_is_guessed(walked) &&
                 block.address + block.size <= walked->start + walked->size;
    }
    printf("{\"recorded\": %zu, \"missed\": %zu, \"extra\": %ld, \"unread\": %lu}\n", live->count,
           live->count - found, (long)graph->host_count - (long)found, graph->unread);
    return 0;
}
