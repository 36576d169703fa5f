/* hprof's pthread keys. Each libc in a process numbers its keys on its own, while a thread has one
 * array of values for them all. Any thread; it does not allocate. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

bool thread_key_create(pthread_key_t *key, void (*destructor)(void *value));
