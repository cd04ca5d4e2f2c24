/* A *listener* is a socket on which seep waits for one process. It needs no file that both can see,
 * so it reaches into a container, and descriptors pass through it. */
#pragma once

#include "record/attach/target.h"

typedef struct {
    int socket, pid;
    uint64_t address; /* for attach_address */
} Listener;

/* Returns NULL, or the cause and the remedy. */
const char *listener_open(Listener *listener, const Target *target);
void listener_close(Listener *listener);

/* Waits up to so many seconds. Returns the link to the process, or -1. Others are turned away. */
int listener_accept(const Listener *listener, double patience);

bool link_send(int link, const void *bytes, size_t size, const int *files, size_t count);
/* Returns whether a message of that size came in time. */
bool link_receive(int link, void *bytes, size_t size, double patience);
