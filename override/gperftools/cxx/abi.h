/* What it takes to define gperftools' C++ classes without a C++ runtime: the layouts of the Itanium
 * ABI and of libstdc++, both of which are frozen. The classes are part of libhprof.so, so that one
 * file can stand for every soname, at link time and under LD_PRELOAD alike. Any thread. */
#pragma once

#include "base/compiler.h"

#include <stddef.h>

/* Exports a static function under a mangled name. */
#define EXPORT_AS(mangled, function) EXPORT __typeof__(function) mangled ALIAS_OF(function)

/* An object of a class with virtual functions and no data. */
struct cxx_object {
    void *const *slots;
};

/* A vtable begins with an offset and the type_info; objects point past them. */
enum { CXX_VTABLE_HEADER_WORDS = 2 };

/* std::type_info of a class that has no base. */
struct cxx_type_info {
    void *const *slots;
    const char *name;
};

/* The runtime's vtable for those. Only C++ programs follow the pointer, and they have it. */
extern EXPORT void *const _ZTVN10__cxxabiv117__class_type_infoE[] __attribute__((weak));

#define CXX_TYPE_INFO(mangled_class)                          \
    EXPORT const char _ZTS##mangled_class[] = #mangled_class; \
    EXPORT const struct cxx_type_info _ZTI##mangled_class = { \
        _ZTVN10__cxxabiv117__class_type_infoE + CXX_VTABLE_HEADER_WORDS, _ZTS##mangled_class}

/* The operators as the program binds them, since it frees what they allocate, and the reverse. */
EXPORT void *operator_new_nothrow(size_t size) __asm__("_ZnwmRKSt9nothrow_t");
EXPORT void operator_delete(void *block) __asm__("_ZdlPv");

/* Defines the two virtual destructors of a cxx_object, `destroy` and `destroy_and_delete`. */
#define CXX_DESTRUCTORS(mangled_class)                       \
    static void destroy(struct cxx_object *self)             \
    {                                                        \
        (void)self;                                          \
    }                                                        \
    static void destroy_and_delete(struct cxx_object *self)  \
    {                                                        \
        operator_delete(self);                               \
    }                                                        \
    EXPORT_AS(_ZN##mangled_class##D0Ev, destroy_and_delete); \
    EXPORT_AS(_ZN##mangled_class##D1Ev, destroy);            \
    EXPORT_AS(_ZN##mangled_class##D2Ev, destroy)

enum { CXX_STRING_LOCAL_BYTES = 16 };

/* std::__cxx11::string. */
struct cxx_string {
    char *bytes;
    size_t length;
    union {
        char local[CXX_STRING_LOCAL_BYTES];
        size_t capacity;
    };
};

/* std::vector of a plain struct. */
struct cxx_vector {
    char *begin, *end, *capacity_end;
};

/* Both leave the container as it was when out of memory. */
void cxx_string_append(struct cxx_string *string, const char *text);
void cxx_vector_assign(struct cxx_vector *vector, const void *items, size_t bytes);
