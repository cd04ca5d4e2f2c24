/* A file that the shim keeps open, on a number that the program's own files are unlikely to reach.
 * Opening it for each use would fail after dropped privileges, and take the lowest free number from
 * under another thread. The program may close or replace it at any time, so each use checks it. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    int number;
    dev_t device;
    ino_t inode; /* 0 if it was never opened */
} Descriptor;

/* Returns a high descriptor, or minus the error number. */
long descriptor_open_high(const char *path, int flags);

/* Closes what `held` had, if it is still there, and opens `path` in its place. */
long descriptor_replace(Descriptor *held, const char *path, int flags);
/* The same with a descriptor that is open already, or an error. It gets a new number. */
long descriptor_adopt(Descriptor *held, long number);
void descriptor_close(Descriptor *held);

/* Whether `number` is open on the file of `held`. Fills `status`. */
bool descriptor_is(const Descriptor *held, long number, struct stat *status);

/* Whether `number`, whose file has `status`, is held by any Descriptor. */
bool descriptor_is_the_shims(int number, const struct stat *status);
