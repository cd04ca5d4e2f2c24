/* Ways in which a service or a job leaks, besides those of phases.cpp.
 * Usage: services NAME leaky|healthy SEED */
#include "stage.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <string>

static void validation_in_each_epoch() {
    for (int epoch = between(12, 20); epoch; epoch--) {
        for (int i = 0; i < 400; i++) work<1>(10), mark("train");
        for (int i = 0; i < 40; i++) work<2>(6), keep_if_leaky(8000), mark("validate");
    }
}

static void second_of_three_labels() {
    for (int i = 0; i < 3000; i++) work<0>(8), mark("warm");
    for (int i = between(100, 300); i; i--) work<0>(8), keep_if_leaky(30000), mark("upload");
    for (int i = 0; i < 3000; i++) work<0>(8), mark("query");
}

static void reload_keeps_the_old_settings() {
    for (int reload = between(10, 16); reload; reload--) {
        for (int i = 0; i < 500; i++) keep_if_leaky(400);
        for (int i = 0; i < 500; i++) work<0>(12), usleep(100);
    }
}

static void after_a_long_load() {
    for (int i = 0; i < 6000; i++) work<1>(10), keep(2000), usleep(100);
    for (int i = between(4000, 6000); i; i--) work<2>(3), keep_if_leaky(100), usleep(1000);
}

static void few_lost_in_a_brief_storm() {
    for (int i = 0, first = between(5000, 12000); i < 20000; i++, i % 20 || usleep(1000))
        if (work<0>(25), i >= first && i < first + 300) lose_if_leaky(48);
}

static void one_in_a_thousand_of_a_busy_site() {
    std::deque<void *> sessions;
    for (int i = 0; i < 400000; i++, i % 400 || usleep(1000)) {
        void **session = (void **)take(between(100, 300));
        if (leaky && dice() % 1000 == 0)
            *session = kept, kept = session;
        else
            sessions.push_back(session);
        if (sessions.size() > 2000) free(sessions.front()), sessions.pop_front();
    }
}

static void thread_that_ends_first() {
    int passes = between(1500, 2500);
    std::thread importer([passes] {
        for (int i = 0; i < passes; i++) work<1>(4), keep_if_leaky(5000), usleep(200);
    });
    for (int i = 0; i < 5000; i++) work<0>(16), usleep(200);
    importer.join();
}

static void thread_for_each_request() {
    for (int i = between(1000, 2000); i; i--, usleep(200))
        std::thread([] { work<1>(8), keep_if_leaky(600); }).join();
}

static void reader_falls_behind() {
    std::deque<std::string> queue;
    std::mutex lock;
    std::atomic<bool> done{false};
    std::thread reader([&] {
        for (; !done; usleep(1000)) {
            std::lock_guard<std::mutex> held(lock);
            for (int i = leaky ? 4 : 1 << 30; i && !queue.empty(); i--) queue.pop_front();
        }
    });
    for (int i = between(1000, 1500); i; i--, usleep(1000)) {
        std::lock_guard<std::mutex> held(lock);
        for (int k = 0; k < 6; k++) queue.emplace_back(500, 'x');
    }
    done = true, reader.join();
}

static void grandchild_beside_a_busy_parent() {
    if (!fork()) {
        if (!fork()) {
            usleep(between(100, 400) * 1000);
            for (int i = 0; i < 400; i++) keep_if_leaky(20000), usleep(1000);
            exit(0);
        }
        wait(nullptr), exit(0);
    }
    for (int i = 0; i < 40000; i++) work<0>(16), i % 25 || usleep(1000);
    wait(nullptr);
}

static const Scene scenes[] = {
    SCENE(validation_in_each_epoch, fail),      SCENE(second_of_three_labels, fail),
    SCENE(reload_keeps_the_old_settings, fail), SCENE(after_a_long_load, fail),
    SCENE(few_lost_in_a_brief_storm, fail),     SCENE(one_in_a_thousand_of_a_busy_site, fail),
    SCENE(thread_that_ends_first, fail),        SCENE(thread_for_each_request, fail),
    SCENE(reader_falls_behind, fail),           SCENE(grandchild_beside_a_busy_parent, fail),
};

int main(int argc, char **argv) { return play(scenes, argc, argv); }
