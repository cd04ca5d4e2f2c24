/* CPython, recorded with its objects. */
#pragma once

#include "snapshot/runtime.h"

extern const Runtime python_runtime;
