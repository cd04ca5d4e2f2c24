// Gives PyTorch's CPU build a simulated caching allocator, so that its real tensors and graphs hold
// what seep takes for device memory. Like the real one, it takes segments from the driver, keeps a
// record of each block, lists those in use in sharded tables, and tells the profiler's hook.
#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/flat_hash_map.h>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

extern "C" int cuInit(unsigned flags);
extern "C" int cuDevicePrimaryCtxRetain(void **context, int device);
extern "C" int cuCtxSetCurrent(void *context);
extern "C" int cuMemAlloc_v2(uint64_t *block, size_t size);

namespace {

constexpr size_t GRAIN = 512, SEGMENT = 2 << 20, CAPACITY = size_t{8} << 30, SHARDS = 67;

struct Block {
    void *start;
    size_t size;
};

void give_back(void *start);

struct Pool : c10::Allocator {
    std::mutex lock;
    ska::flat_hash_map<void *, Block *> handed_out[SHARDS];
    std::multimap<size_t, Block *> spare;
    char *memory = nullptr;
    void *context = nullptr;
    size_t carved = 0, reserved = 0, in_use = 0;

    // A file's pages are not charged to the process, and neither are a device's.
    Pool() {
        int file = fileno(tmpfile());
        if (ftruncate(file, CAPACITY) != 0) abort();
        memory = (char *)mmap(nullptr, CAPACITY, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        cuInit(0);
        cuDevicePrimaryCtxRetain(&context, 0);
        c10::SetCPUAllocator(this, 1);
    }

    auto &shard(void *start) { return handed_out[(uintptr_t)start / GRAIN % SHARDS]; }

    void report(const Block *block, int64_t sign) {
        in_use += sign * block->size;
        c10::reportMemoryUsageToProfiler(block->start, sign * (int64_t)block->size, in_use,
                                         reserved, c10::Device(c10::DeviceType::CUDA, 0));
    }

    __attribute__((noinline)) Block *take(size_t size) {
        auto found = spare.find(size);
        Block *block = found == spare.end() ? new Block{memory + carved, size} : found->second;
        if (found == spare.end())
            carved += size;
        else
            spare.erase(found);
        for (uint64_t segment; reserved < carved; reserved += SEGMENT)
            cuCtxSetCurrent(context), cuMemAlloc_v2(&segment, SEGMENT);
        report(block, 1);
        return block;
    }

    __attribute__((noinline)) void *hand_out(size_t size) {
        std::lock_guard<std::mutex> guard(lock);
        Block *block = take((size + GRAIN - 1) / GRAIN * GRAIN);
        shard(block->start)[block->start] = block;
        return block->start;
    }

    c10::DataPtr allocate(size_t size) override {
        void *start = size ? hand_out(size) : nullptr;
        return {start, start, give_back, c10::Device(c10::DeviceType::CPU)};
    }
    c10::DeleterFnPtr raw_deleter() const override { return give_back; }
    void copy_data(void *to, const void *from, size_t size) const override {
        memcpy(to, from, size);
    }
};

// Tensors may outlive static destructors.
alignas(Pool) char storage[sizeof(Pool)];
Pool &pool = *new (storage) Pool;

void give_back(void *start) {
    if (!start) return;
    std::lock_guard<std::mutex> guard(pool.lock);
    Block *block = pool.shard(start)[start];
    pool.shard(start).erase(start);
    pool.report(block, -1);
    pool.spare.emplace(block->size, block);
}

} // namespace

extern "C" int bytes_in_use() { return (int)pool.in_use; }
