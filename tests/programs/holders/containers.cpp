// Each make_ function's blocks are kept in another way. Usage: containers [ITERATIONS]
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <seep.h>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#define SITE __attribute__((noinline))

using Payload = std::unique_ptr<char[]>;
#define MAKER(name, size) \
    SITE Payload name() { return Payload(new char[size]()); }

MAKER(make_for_vector, 10000)
MAKER(make_for_map, 11000)
MAKER(make_for_hash, 12000)
MAKER(make_for_list, 13000)
MAKER(make_for_deque, 14000)
MAKER(make_for_thread, 15000)
MAKER(make_for_stack, 16000)
MAKER(make_for_cycle, 17000)

namespace app {
std::vector<Payload> in_vector;
std::map<int, Payload> in_map;
std::unordered_map<int, Payload> in_hash;
std::list<Payload> in_list;
std::deque<Payload> in_deque;
thread_local std::vector<Payload> in_thread;
} // namespace app

struct Peer {
    std::shared_ptr<Peer> other;
    Payload payload;
};

SITE void tie_peers() {
    auto first = std::make_shared<Peer>(), second = std::make_shared<Peer>();
    first->other = second;
    second->other = first;
    second->payload = make_for_cycle();
}

SITE void work(int iterations) {
    std::vector<Payload> on_stack;
    for (int i = 0; i < iterations; i++) {
        app::in_vector.push_back(make_for_vector());
        app::in_map[i] = make_for_map();
        app::in_hash[i] = make_for_hash();
        app::in_list.push_back(make_for_list());
        app::in_deque.push_back(make_for_deque());
        app::in_thread.push_back(make_for_thread());
        on_stack.push_back(make_for_stack());
        tie_peers();
        seep_mark("iteration");
    }
}

int main(int argc, char **argv) {
    std::thread(work, argc > 1 ? std::stoi(argv[1]) : 150).join();
    return 0;
}
