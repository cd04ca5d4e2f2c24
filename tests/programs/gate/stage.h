/* What the scenes of phases.cpp and services.cpp are made of. */
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define SITE __attribute__((noinline, noipa)) static

extern "C" void seep_mark(const char *label) __attribute__((weak));

static bool leaky;
static std::mt19937 dice;
static void *volatile kept; /* a list through the first word of each block */

static int between(int low, int high) { return low + dice() % (high - low + 1); }
static void mark(const char *label = "step") {
    if (seep_mark) seep_mark(label);
}

SITE void *take(size_t size) {
    void *block = malloc(size);
    asm volatile("" : : "r"(memset(block, 1, size)) : "memory");
    return block;
}
SITE void keep(size_t size) {
    void **block = (void **)take(size);
    *block = kept, kept = block;
}
SITE void keep_if_leaky(size_t size) { leaky ? keep(size) : free(take(size)); }
SITE void lose_if_leaky(size_t size) {
    void *block = take(size);
    if (!leaky) free(block);
}
template <int KIND> SITE void work(int calls) {
    for (int i = 0; i < calls; i++) free(take(100 + KIND + i));
}

struct Scene {
    const char *name, *owed;
    void (*play)();
};
#define SCENE(name, owed) \
    { #name, #owed, name }

/* With no arguments, it lists each scene and what `seep check` owes its leaky run. */
template <size_t COUNT> static int play(const Scene (&scenes)[COUNT], int argc, char **argv) {
    for (const Scene &scene : scenes)
        if (argc < 4) {
            printf("%s %s\n", scene.name, scene.owed);
        } else if (!strcmp(argv[1], scene.name)) {
            leaky = !strcmp(argv[2], "leaky");
            dice.seed(atoi(argv[3]));
            scene.play();
            return 0;
        }
    return argc < 4 ? 0 : 2;
}
