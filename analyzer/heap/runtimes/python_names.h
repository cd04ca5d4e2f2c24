/* Reads the names of Python's attributes and variables. */
#pragma once

#include "heap/runtimes/python_heap.h"

/* How an attribute is written whose name is not kept. */
#define SOME_ATTRIBUTE ".…"

/* A str's text, interned, if it could be the name of a variable, a function or a module. */
const char *python_name(const PythonHeap *heap, uint64_t string);
/* ".name" for a key that Python has interned, as it does the names in a program's source. Keys that
 * came from data give SOME_ATTRIBUTE. */
const char *python_attribute(const PythonHeap *heap, uint64_t key);
/* The same for the variables that a code object takes from enclosing functions. */
void python_add_free_variables(const PythonHeap *heap, uint64_t code, GPtrArray *names);
/* The slots of a frame's variables, such as " → train.<locals>.batch". */
const GPtrArray *python_locals(const PythonHeap *heap, uint64_t code);

/* The bytes of a str that come before its characters; very many if those lie elsewhere. */
uint64_t python_text_head(const PythonHeap *heap, uint64_t string);
