/* A leak that is held through standard containers, so that each holder has a deep stack of
 * templates. Usage: containers [ITERATIONS] */
#include <seep.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unistd.h>
#include <vector>

struct Order {
    std::deque<std::vector<std::string>> pages;
};

static std::map<int, std::shared_ptr<Order>> orders;

__attribute__((noinline)) static void take_order(int number) {
    auto order = std::make_shared<Order>();
    order->pages.emplace_back().emplace_back(20000, 'x');
    orders[number] = order;
}

int main(int count, char **arguments) {
    long iterations = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 100;
    for (int number = 0; number < iterations; number++) {
        take_order(number);
        usleep(5000);
        seep_mark("order");
    }
}
