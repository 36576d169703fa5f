/* A process that gives up the right to its folder opens one file there first, the spool, and the
 * children that it forks afterwards keep their profiles in that. An open folder would not do: it
 * grants nothing to the new user, and is a way out of a chroot. base/spool_format.h has the layout.
 * For one thread at a time, on a side stack; safe in signal handlers. Failures return -errno. */
#pragma once

#include "process/files/family.h"

/* This process's two places in a spool. They take turns, so that a kill leaves one whole. */
struct spool_places {
    struct spool_place {
        int64_t offset, bytes; /* 0 bytes for none */
    } used, spare;
};

bool spool_path(char path[PATH_MAX], const struct family_name *name);
/* Returns a descriptor, for children to share. */
int spool_open(const struct family_name *name);
/* Leaves one that any process has open. */
void spool_remove_if_empty(const struct family_name *name);
bool spool_has_crash(const struct family_name *name);

/* The calls below need the lock, which also guards the shared position in the file. */
int spool_lock(int spool);
void spool_unlock(int spool);

/* A number from 2 on that is higher after each new record. */
unsigned spool_serial(int spool);
/* Stores a copy of an open file, in place of this process's last one. */
int spool_store(int spool, struct spool_places *places, int file, const char *name,
                enum stamp_state state);
/* The places stay this process's. */
void spool_remove(int spool, const struct spool_places *places);
/* As family_remove_surplus. */
void spool_remove_surplus(int spool, size_t kept);
