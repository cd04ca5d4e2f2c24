/* Gets OpenCL loaders to load the shim as a layer, and warns at exit if one did not. */
#pragma once

/* Lists the shim in OPENCL_LAYERS, unless it is there already. */
void opencl_offer_layer(void);

/* dlsym is about to look `name` up for the code at `caller`. */
void opencl_notice_lookup(const char *name, const void *caller);
