// Loads a table, forks a busy worker, and polls it slowly. Given "leaky", the worker keeps a log.
#include <deque>
#include <map>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

static std::map<int, std::string> table;
static std::deque<std::string> entries;

static void serve(bool is_leaky) {
    for (int i = 0; i < 1200; i++) {
        entries.emplace_back(200, 'e'); // the entry
        if (!is_leaky) entries.pop_front();
        usleep(1000);
    }
}

int main(int count, char **words) {
    for (int i = 0; i < 20000; i++) table[i] = std::string(100, 't');
    if (!fork()) return serve(count > 1 && std::string(words[1]) == "leaky"), 0;
    while (waitpid(-1, nullptr, WNOHANG) == 0) {
        table[0] = std::string(900, 'h');
        usleep(25000);
    }
}
