/* Samples a process's resident memory and CPU time, whether or not it calls malloc. While that
 * memory rises, it also notes now and then which mappings hold it. */
#pragma once

#include "trace/image.h"

typedef struct Sampler Sampler;

/* `image`, and `file` which is open on it, outlive the sampler. */
Sampler *sampler_new(const Image *image, int file);
void sampler_free(Sampler *sampler);

/* Takes what is due. Returns when the next is, on the clock of seconds_now. */
double sampler_poll(Sampler *sampler);

/* Of a fork: as inheritance_copied, with how many bytes of them a snapshot could explain. Else
 * NULL.
 */
const GArray *sampler_copied(const Sampler *sampler, uint64_t *bytes);
