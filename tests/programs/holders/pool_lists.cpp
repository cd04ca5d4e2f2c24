// A pool that lists the blocks it has handed out, in one of several ways. What keeps them is
// `history`, unless the tensors are dropped.  Usage: pool_lists nodes|shards|table|array [drop]
#include <cstdint>
#include <memory>
#include <seep.h>
#include <string>
#include <unistd.h>
#include <unordered_set>
#include <vector>

#define FRAME __attribute__((noinline))

constexpr size_t BLOCK = 1 << 20, MOST = 4096, SHARDS = 7;
constexpr uintptr_t FIRST = 0x6e0000000000;

std::string style;
std::unordered_set<uintptr_t> nodes, shards[SHARDS];
std::vector<uintptr_t> table;
uintptr_t array[MOST];
size_t taken;

FRAME static uintptr_t take() {
    size_t number = taken++;
    uintptr_t block = FIRST + number * BLOCK;
    if (style == "nodes") nodes.insert(block);
    if (style == "shards") shards[number % SHARDS].insert(block);
    if (style == "table") table[number] = block;
    if (style == "array") array[number] = block;
    seep_pool_alloc("device", (void *)block, BLOCK);
    return block;
}

FRAME static void give_back(uintptr_t block) {
    size_t number = (block - FIRST) / BLOCK;
    seep_pool_free("device", (void *)block);
    nodes.erase(block), shards[number % SHARDS].erase(block);
    table[number] = array[number] = 0;
}

struct Storage {
    uintptr_t data;
    ~Storage() { give_back(data); }
};

struct Tensor {
    std::unique_ptr<Storage> storage;
};

std::vector<std::unique_ptr<Tensor>> history;

int main(int count, char **arguments) {
    style = arguments[1];
    table.resize(MOST);
    for (size_t step = 0; step < MOST / 4; step++, usleep(1000)) {
        Tensor scratch{std::unique_ptr<Storage>(new Storage{take()})};
        auto *kept = new Tensor{std::unique_ptr<Storage>(new Storage{take()})};
        if (count == 2) history.emplace_back(kept);
    }
    _exit(0);
}
