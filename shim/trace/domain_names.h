/* The names of domains other than heap and mmap. Lock-free; a forked child keeps them. */
#pragma once

int domain_number(const char *prefix, const char *name);
/* "" for heap and mmap. */
const char *domain_name(int domain);
