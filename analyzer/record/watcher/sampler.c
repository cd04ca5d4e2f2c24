#include "record/watcher/sampler.h"

#include "base/format.h"
#include "kernel_files.h"
#include "process/process.h"
#include "record/watcher/areas.h"
#include "record/watcher/inheritance.h"
#include "trace/samples.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Seconds. Samples thin out with age, so that a run of any length has some hundreds in each half.
 */
#define FIRST_AGE 0.02
#define SHORTEST_WAIT 0.008
#define LONGEST_WAIT 5.0
#define WAIT_PER_AGE (1.0 / 400)
/* After some hours they thin out again, or an idle process's would fill any bound. */
#define LEAST_WAIT_PER_AGE (1.0 / 4000)
/* The kernel walks all of a process's pages to list its mappings. So that is done only when the
 * process's age has grown by this factor, its memory by so many bytes, and the last walk was brief
 * beside the time since. */
#define AREAS_AGE_GROWTH 1.4
#define AREAS_REST 100
enum { AREAS_LEAST_RISE = 256 << 10, LEAST_AREA_LISTS = 4 };
/* The kernel looks at each page for a PageSample too. So the wait after one is so many times what
 * it took, and less for a fork, whose copies are judged. A small process gets none. */
enum { PAGES_REST = 400, FORKS_PAGES_REST = 40, LEAST_FOR_PAGES = 4 << 20, PAGES_PER_AGE = 100 };

struct Sampler {
    const Image *image;
    int file;
    bool has_header;
    double next, next_areas_age;
    uint64_t charged_at_areas;
    unsigned area_lists;
    double next_pages_age;
    Inheritance *inheritance; /* NULL unless it is a fork */
    uint64_t copied;
};

Sampler *sampler_new(const Image *image, int file) {
    Sampler sampler = {image, file, .next = seconds_now() + FIRST_AGE - image_age(image),
                       .inheritance = inheritance_new(image)};
    return g_memdup2(&sampler, sizeof sampler);
}

void sampler_free(Sampler *sampler) {
    g_clear_pointer(&sampler->inheritance, inheritance_free);
    g_free(sampler);
}

const GArray *sampler_copied(const Sampler *sampler, uint64_t *bytes) {
    *bytes = sampler->copied;
    return sampler->inheritance ? inheritance_copied(sampler->inheritance) : NULL;
}

/* Under --max-size, all who write to the folder add to one count. */
static void count_against_cap(const Image *image, size_t size) {
    if (!g_getenv("SEEP_MAX_SIZE")) return;
    g_autofree char *folder = g_path_get_dirname(image->path);
    int file = open_own(text("%s/" TRACE_SIZE_FILE, folder), O_RDWR);
    if (file < 0) return;
    TraceCounts *counts = map_shared(file, sizeof *counts);
    close(file);
    if (!counts) return;
    __atomic_fetch_add(&counts->written, size, __ATOMIC_RELAXED);
    munmap(counts, sizeof *counts);
}

/* After a failed write the file may end inside a line, so nothing may follow. */
static bool append(const Image *image, const GString *lines) {
    count_against_cap(image, lines->len);
    return image_append(image, MEMBER_SAMPLES, lines->str, lines->len);
}

static bool is_recording(const Sampler *sampler) {
    uint64_t stopped = 0;
    return image_writer(sampler->file) == WRITER_RUNNING &&
           pread(sampler->file, &stopped, sizeof stopped, offsetof(TraceHeader, stopped_ticks)) >
               0 &&
           !stopped;
}

static void put_areas_if_due(Sampler *sampler, const Observation *seen, GString *lines) {
    uint64_t charged = kernel_charged(&seen->memory);
    sampler->charged_at_areas = MIN(sampler->charged_at_areas, charged);
    if (seen->age < sampler->next_areas_age ||
        charged < sampler->charged_at_areas + AREAS_LEAST_RISE)
        return;
    double before =
        process_cpu_seconds(getpid()); /* on a busy machine, the clock would count the waits */
    g_autoptr(GArray) areas = areas_of(sampler->image->header.pid, seen->age);
    FOR_EACH_VALUE (AreaSample, area, areas) samples_put_area(lines, area);
    sampler->charged_at_areas = charged;
    /* It takes a few lists to name a mapping, however long each took. */
    double rest = ++sampler->area_lists < LEAST_AREA_LISTS
                      ? 0
                      : AREAS_REST * (process_cpu_seconds(getpid()) - before);
    sampler->next_areas_age = fmax(seen->age * AREAS_AGE_GROWTH, seen->age + rest);
}

static void put_pages_if_due(Sampler *sampler, const Observation *seen, GString *lines) {
    if (seen->age < sampler->next_pages_age || kernel_charged(&seen->memory) < LEAST_FOR_PAGES)
        return;
    double before = process_cpu_seconds(getpid());
    char rollup[KERNEL_TEXT];
    if (!read_small_file(text("/proc/%d/smaps_rollup", sampler->image->header.pid), rollup,
                         sizeof rollup))
        return;
    PageSample sample = {seen->age,
                         kernel_bytes(rollup, "\nPss_File:") + kernel_bytes(rollup, "\nPss_Shmem:"),
                         kernel_bytes(rollup, "\nLazyFree:")};
    if (sampler->inheritance) inheritance_look(sampler->inheritance, rollup, &sample);
    /* It is ending, and has given its memory back. */
    if (!process_status(sampler->image->header.pid, "RssAnon")) return;
    samples_put_pages(lines, &sample);
    sampler->copied = sample.doubts ? 0 : sample.copied;
    double rest = (sampler->inheritance ? FORKS_PAGES_REST : PAGES_REST) *
                  (process_cpu_seconds(getpid()) - before);
    sampler->next_pages_age = seen->age + fmax(rest, seen->age / PAGES_PER_AGE);
}

double sampler_poll(Sampler *sampler) {
    if (seconds_now() < sampler->next) return sampler->next;
    int pid = sampler->image->header.pid;
    g_autofree char *status = NULL;
    g_file_get_contents(text("/proc/%d/status", pid), &status, NULL, NULL);
    Observation seen = {image_age(sampler->image), process_cpu_seconds(pid),
                        kernel_memory(status ? status : "")};
    sampler->next =
        seconds_now() + fmax(CLAMP(seen.age * WAIT_PER_AGE, SHORTEST_WAIT, LONGEST_WAIT),
                             seen.age * LEAST_WAIT_PER_AGE);
    if (!seen.memory.total) return sampler->next;

    g_autoptr(GString) lines = g_string_new(sampler->has_header ? "" : SAMPLES_FILE_HEADER);
    samples_put_observation(lines, &seen);
    put_areas_if_due(sampler, &seen, lines);
    put_pages_if_due(sampler, &seen, lines);
    /* After an exec, those were the next image's figures. */
    sampler->has_header = is_recording(sampler) && append(sampler->image, lines);
    if (!sampler->has_header) sampler->next = INFINITY;
    return sampler->next;
}
