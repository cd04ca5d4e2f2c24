/* The snapshots that wait to be read, for all processes of a watcher. One is read at a time, by a
 * *reader*: a process of its own, so that the watcher goes on meanwhile, and can end it. */
#pragma once

#include "record/snapshot/snapshot.h"

/* A process, as the queue knows it. It must stay until it has no jobs. */
typedef struct {
    const Image *image;
    const SnapshotCall *call; /* in the image's file, so always up to date */
    char *cgroups;            /* the text of its /proc/PID/cgroup */
    bool is_ending;           /* no later snapshot will come */
    double reads_from;        /* when it can afford another reading, on the clock of seconds_now */
    /* Seconds that it can spend on a reading that may not be needed. Only where it is thinned is
     * that not INFINITY: most of its heap came from imports, and is as slow to read as any. */
    double spare_seconds;
    const GArray *copied; /* as in a SnapshotOrder; it stays up to date */
    bool has_ended;
    bool cannot_clone; /* the queue sets it too, if a clone had to go or was of no use */

    /* The queue keeps these. */
    int jobs, readings;
    int jobs_in_place, pressing_jobs; /* of those: with no clone; and with `is_pressing` */
    double reading_seconds;           /* of CPU time */
} Client;

/* Whether it can spare the time to read a clone of this cost. */
bool client_can_spare(const Client *client, uint64_t cost);

/* Where it cannot, a clone is read only if a first look at the trace finds a use for it. That is
 * the work of a later stage (report/model/questions.h), which main.c puts here. */
extern GArray *(*queue_upcall_questions)(const char *path);

typedef struct Queue Queue;

/* With `is_asked`, the first failure is printed. */
Queue *queue_new(const Runtime *const *runtimes, bool is_asked);
void queue_free(Queue *queue);

bool queue_is_empty(const Queue *queue);
/* Whether there is memory for another clone of this cost (clones.h), beside those that wait. */
bool queue_has_room(const Queue *queue, const Client *client, uint64_t cost);
bool queue_is_full(const Queue *queue);

/* Takes over the order's threads and handle. A clone waits a while before it is read: a later one
 * may take its place, or its wish may lapse. */
void queue_add(Queue *queue, Client *client, SnapshotOrder order, uint64_t cost);
/* Starts and collects readers, and ends the clones that are of no use or take too much memory. */
void queue_poll(Queue *queue);

/* Notes beside the image why it has no snapshot. */
void queue_note_failure(Queue *queue, const Client *client, const char *why);
