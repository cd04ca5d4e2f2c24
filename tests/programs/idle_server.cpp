// idle_server [grows|forks]: fills its containers, prints "ready", and waits for its input to end.
// `server->clients` has 20,000 Clients, `topics` 8,000 strings, and 10,000 Clients are lost.
#include <cstdio>
#include <cstring>
#include <list>
#include <memory>
#include <poll.h>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

struct Client {
    virtual ~Client() = default;
    std::string token = std::string(1000, 'x').replace(0, 12, "SECRET-VALUE");
};

struct Event {
    char text[1000];
};

struct Server {
    std::unordered_map<int, std::unique_ptr<Client>> clients;
    std::list<Event *> journal;
};

Server *server;
std::vector<std::string> topics;

int main(int count, char **arguments) {
    const char *mode = arguments[count - 1];
    server = new Server;
    std::vector<std::unique_ptr<Client>> gone;
    for (int i = 0; i < 40000; i++) {
        auto *client = new Client;
        asm volatile("" : : "r"(client) : "memory");
        if (i % 2) server->clients[i].reset(client);
        if (i % 4 == 0) gone.emplace_back(client);
        if (i % 5 == 0) topics.emplace_back(500, 't');
    }
    gone = decltype(gone)();
    bool forks = std::strcmp(mode, "forks") == 0, is_child = forks && fork() == 0;
    if (is_child)
        for (auto &topic : topics) topic[0] = 'c';
    if (is_child || !forks) std::puts("ready"), std::fflush(stdout);
    bool grows = std::strcmp(mode, "grows") == 0;
    for (pollfd input = {0, POLLIN, 0}; poll(&input, 1, grows ? 10 : -1) <= 0;)
        for (int i = 0; i < 10 * grows; i++) server->journal.push_back(new Event());
    _exit(0);
}
