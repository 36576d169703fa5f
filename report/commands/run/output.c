#include "report/commands/run/output.h"

#include "report/util/memory.h"
#include "report/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static char *make_new_folder(const char *parent, const char *command)
{
    char *folder = checked_format("%s/hprof-%.64s-XXXXXX", parent, path_base_name(command));
    if (mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

static bool is_writable_folder(const char *path)
{
    char *inside = checked_format("%s/.", path);
    bool is_writable = access(inside, W_OK) == 0;
    free(inside);
    return is_writable;
}

/* The ranks of a job have names of their own, and are meant to be added up. */
static bool is_rank(void)
{
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("SLURM_STEP_ID");
}

/* A folder takes only read locks, so runs that start together take turns to look for another's. The
 * lock lasts until the tool exits. */
static bool claim(const char *path)
{
    enum { TURN_WAIT_MS = 200, US_PER_MS = 1000 };
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int ms = 0; ms < TURN_WAIT_MS && flock(folder, LOCK_EX | LOCK_NB) && errno == EAGAIN; ms++)
        usleep(US_PER_MS);
    struct flock other = {.l_type = F_WRLCK};
    if (fcntl(folder, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK) {
        close(folder);
        return false;
    }
    fcntl(folder, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    flock(folder, LOCK_UN);
    return true;
}

static char *make_wanted_folder(const char *wanted, const char *command)
{
    if ((mkdir(wanted, ACCESSPERMS) != 0 && errno != EEXIST) || !is_writable_folder(wanted))
        return NULL;
    char *folder = checked_format("%s%s", wanted[0] == '-' ? "./" : "", wanted);
    if (is_rank() || claim(folder))
        return folder;
    char *inner = make_new_folder(folder, command);
    if (inner)
        notice("another hprof run is using %s, so this one writes to %s", folder, inner);
    free(folder);
    return inner;
}

char *output_make_folder(const char *wanted, const char *command, struct error *error)
{
    char *folder = wanted ? make_wanted_folder(wanted, command)
                          : make_new_folder(".", command)
                                ?: make_new_folder(getenv("TMPDIR") ?: P_tmpdir, command);
    if (!folder)
        error_format(error, "cannot make the folder %s: %s; name another with --output",
                     wanted ?: "for the profiles", strerror(errno));
    return folder;
}
