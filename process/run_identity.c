#include "process/run_identity.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "base/run_id.h"
#include "base/setting_value.h"
#include "base/settings.h"
#include "base/tool_protocol.h"
#include "profile/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { NUMBERS_BYTES = 64 };

static const char *const note_names[NOTE_COUNT] = {
    [NOTE_CPU_OWNER] = CPU_OWNER_VARIABLE,   [NOTE_HEAP_OWNER] = HEAP_OWNER_VARIABLE,
    [NOTE_LOG_OWNER] = LOG_OWNER_VARIABLE,   [NOTE_WARNED] = WARNED_VARIABLE,
    [NOTE_RUN_FOLDER] = RUN_FOLDER_VARIABLE, [NOTE_RUN_OUTPUT] = RUN_OUTPUT_VARIABLE,
};

static const char *const subjects[] = {
    [NOTE_CPU_OWNER] = "CPUPROFILE",
    [NOTE_HEAP_OWNER] = "HEAPPROFILE",
    [NOTE_LOG_OWNER] = "HPROF_LOG",
};

/* Whole NAME=VALUE entries, or empty. */
static char notes[NOTE_COUNT][PATH_MAX + 2 * NUMBERS_BYTES];
static char run_token[NUMBERS_BYTES], job_token[NUMBERS_BYTES];
static unsigned new_notes; /* a bit for each that the environment lacks */
static bool is_descendant;

static const char *value_if_named(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(entry, name, length) && entry[length] == '=' ? entry + length + 1 : NULL;
}

/* Not getenv: shells define their own, which works only once their main has run. */
static const char *look_up(char *const *environment, const char *name)
{
    const char *value = NULL;
    for (; *environment && !value; environment++)
        value = value_if_named(*environment, name);
    return value;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return text && !strncmp(text, prefix, strlen(prefix)) ? text + strlen(prefix) : NULL;
}

/* As gperftools names them. False if the job's processes can only be told apart by their PIDs. */
static bool find_rank(char suffix[NUMBERS_BYTES], char *const *environment)
{
    const char *rank = look_up(environment, "PMIX_RANK");
    const char *job = look_up(environment, "SLURM_JOB_ID");
    const char *task = look_up(environment, "SLURM_PROCID");
    if (!rank && !(job && task))
        rank = look_up(environment, "PMI_RANK");
    if (rank)
        snprintf(suffix, NUMBERS_BYTES, RANK_INFIX "%s", rank);
    else if (job && task)
        snprintf(suffix, NUMBERS_BYTES, TASK_INFIX "%s", task);
    return suffix[0] || !(job || look_up(environment, "OMPI_HOME"));
}

static bool has_mpi_rank(char *const *environment)
{
    return look_up(environment, "PMIX_RANK") || look_up(environment, "PMI_RANK");
}

/* From what all ranks of a job share. MPICH names no job, but a job of the same size leaves no
 * rank's files behind. Under mpirun, only the ranks on other nodes are in a step of Slurm's. */
static void name_job(char *const *environment)
{
    static const char *const names[] = {"PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                        "SLURM_JOB_ID"};
    const char *step = look_up(environment, "SLURM_STEP_ID");
    uint64_t sum = step && !has_mpi_rank(environment) ? text_hash(step) : 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sum = hash_mix(sum + text_hash(look_up(environment, names[i]) ?: ""));
    snprintf(job_token, sizeof job_token, "%" PRIx64, sum);
}

/* A note reads HASH:PID-TIME:PATTERN. The hash is of the value, so a descendant that sets another
 * value begins a run of its own. The first process and its start name the run. Returns the note
 * from its PID on if it was inherited, or else NULL. */
static const char *fix_path(char path[PATH_MAX], enum run_identity_note note, const char *value,
                            const char *suffix, char *const *environment)
{
    char hash[NUMBERS_BYTES];
    snprintf(hash, sizeof hash, "%x:", text_hash(value) + text_hash(suffix));
    const char *owner = after(look_up(environment, note_names[note]), hash);
    const char *inherited = owner ? strchr(owner, ':') : NULL;
    if (inherited) {
        name_make_pattern(path, inherited + 1, "");
        snprintf(notes[note], sizeof notes[note], "%s=%s%s", note_names[note], hash, owner);
        return owner;
    }
    if (name_make_pattern(path, value, suffix)) {
        snprintf(notes[note], sizeof notes[note], "%s=%s%d-%" PRId64 ":%s", note_names[note], hash,
                 os_process_id(), os_clock_ns(CLOCK_REALTIME), path);
        new_notes |= 1U << note;
    }
    return NULL;
}

/* From a note's PID-TIME. */
static void read_run(struct family_name *name, const char *owner)
{
    const char *time = strchr(owner, '-');
    name->run_start_ns = 0;
    for (time = time ? time + 1 : ""; *time >= '0' && *time <= '9'; time++)
        name->run_start_ns = (int64_t)((uint64_t)name->run_start_ns * 10 + (uint64_t)(*time - '0'));
    name->run = run_id_of_process((uint64_t)name->run_start_ns + text_hash(owner));
}

/* Returns what follows the hash, or an empty text. */
static const char *owner_in(enum run_identity_note note)
{
    const char *hash_end = strchr(notes[note], ':');
    return hash_end ? hash_end + 1 : "";
}

bool run_identity_name_log(char path[PATH_MAX], const char *value, char *const *environment)
{
    struct family_name name;
    bool is_first = !fix_path(name.pattern, NOTE_LOG_OWNER, value, "", environment);
    read_run(&name, owner_in(NOTE_LOG_OWNER));
    unsigned pid = name_has_pid(name.pattern) ? (unsigned)os_process_id() : 0;
    name_make_stem(path, name.pattern, (struct name_tag){.pid = pid}, name.run_start_ns);
    return is_first;
}

bool run_identity_is_new(enum run_identity_note note)
{
    return new_notes >> note & 1;
}

bool run_identity_needs_pid(char *const *environment)
{
    char rank[NUMBERS_BYTES] = "";
    return !find_rank(rank, environment);
}

bool run_identity_name_files(struct family_name *name, enum run_identity_note note,
                             const char *value, char *const *environment)
{
    char rank[NUMBERS_BYTES] = "", pid[NUMBERS_BYTES];
    find_rank(rank, environment);
    snprintf(pid, sizeof pid, "%d-", os_process_id());
    bool is_inherited = fix_path(name->pattern, note, value, rank, environment);
    const char *owner = owner_in(note);
    read_run(name, owner);
    /* Go hands its children the environment that it started with, which has no notes. */
    const char *records = look_up(environment, RUN_FOLDER_VARIABLE);
    /* Or such a child, or a rank, would take its finished siblings for an earlier run. */
    const char *output = look_up(environment, RUN_OUTPUT_VARIABLE);
    name->is_of_hprof_run = records && output && after(value, output);
    if (name->is_of_hprof_run) {
        name->run = run_id_of_records(records);
        snprintf(notes[NOTE_RUN_FOLDER], sizeof notes[0], RUN_FOLDER_VARIABLE "=%s", records);
        snprintf(notes[NOTE_RUN_OUTPUT], sizeof notes[0], RUN_OUTPUT_VARIABLE "=%s", output);
    }
    name->has_peers = has_mpi_rank(environment) || look_up(environment, "SLURM_STEP_ID");
    if (records)
        snprintf(run_token, sizeof run_token, "%x", text_hash(records));
    else if (note == NOTE_CPU_OWNER || !run_token[0])
        snprintf(run_token, sizeof run_token, "%.*s", (int)strcspn(owner, ":"), owner);
    if (rank[0])
        name_job(environment);
    profile_writer_set_origin(run_token[0] ? run_token : NULL, rank[0] ? job_token : NULL);
    bool is_child = is_inherited && !after(owner, pid);
    is_descendant |= is_child;
    return !is_child;
}

void run_identity_after_fork_in_child(void)
{
    is_descendant = true;
}

bool run_identity_is_first(void)
{
    return !is_descendant;
}

int run_identity_first_process(enum run_identity_note note)
{
    return (int)strtol(owner_in(note), NULL, 10);
}

bool run_identity_should_warn(uint32_t faults, char *const *environment)
{
    char hash[NUMBERS_BYTES];
    snprintf(hash, sizeof hash, "%x", faults);
    const char *warned = look_up(environment, note_names[NOTE_WARNED]);
    if (warned && !strcmp(warned, hash))
        return false;
    snprintf(notes[NOTE_WARNED], sizeof notes[0], "%s=%s", note_names[NOTE_WARNED], hash);
    new_notes |= 1U << NOTE_WARNED;
    return true;
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    return count;
}

static size_t copy_bytes(char *const *environment)
{
    return (count_entries(environment) + NOTE_COUNT + 1) * sizeof *environment;
}

static bool is_replaced(const char *entry, unsigned added)
{
    for (int note = 0; note < NOTE_COUNT; note++) {
        if ((added >> note & 1) && value_if_named(entry, note_names[note]))
            return true;
    }
    return false;
}

/* `added` has a bit for each note. The last entry stays last: programs that set their title take
 * all up to its end for their own. */
static char **copy_with_notes(char *const *environment, unsigned added, char **copy)
{
    char **next = copy;
    for (; *environment; environment++) {
        if (!is_replaced(*environment, added))
            *next++ = *environment;
    }
    char *last = next > copy ? *--next : NULL;
    for (int note = 0; note < NOTE_COUNT; note++) {
        if (added >> note & 1)
            *next++ = notes[note];
    }
    if (last)
        *next++ = last;
    *next = NULL;
    return copy;
}

/* For its title, vsftpd clears as many bytes as its arguments and variables have together. With the
 * notes, that passes the top of the stack, where the kernel has put the program's name. */
static void make_room_above_stack(void)
{
    const char *name = (const char *)getauxval(AT_EXECFN);
    size_t bytes = 0;
    for (int note = 0; note < NOTE_COUNT; note++)
        bytes += strlen(notes[note]) + 1;
    if (name)
        os_map_at(align_up((uintptr_t)name + strlen(name) + 1, os_page_bytes()),
                  align_up(bytes, os_page_bytes()));
}

void run_identity_publish(void)
{
    /* Not own_memory: putenv stores the program's pointers here, and the leak scan must see them.
     */
    char **copy = new_notes && environ ? os_map(copy_bytes(environ)) : NULL;
    if (!copy)
        return;
    environ = copy_with_notes(environ, new_notes, copy);
    make_room_above_stack();
}

/* `hprof run` answers for every program that writes under its names. */
static bool needs_note(char *const *environment, enum run_identity_note note)
{
    if (note != NOTE_RUN_FOLDER && note != NOTE_RUN_OUTPUT)
        return note < COUNT_OF(subjects) && look_up(environment, subjects[note]);
    const char *output = value_if_named(notes[NOTE_RUN_OUTPUT], RUN_OUTPUT_VARIABLE);
    return after(look_up(environment, subjects[NOTE_CPU_OWNER]), output) ||
           after(look_up(environment, subjects[NOTE_HEAP_OWNER]), output);
}

static unsigned missing_notes(char *const *environment)
{
    unsigned missing = 0;
    for (int note = 0; environment && note < NOTE_COUNT; note++) {
        if (notes[note][0] && needs_note(environment, note) &&
            !look_up(environment, note_names[note]))
            missing |= 1U << note;
    }
    return missing;
}

#define PRELOAD_SEPARATORS ": "

static const char *find_library(char *const *environment)
{
    const char *preloads = environment ? look_up(environment, "LD_PRELOAD") : NULL;
    const char *entry = preloads ? strstr(preloads, "libhprof") : NULL;
    while (entry && entry > preloads && !strchr(PRELOAD_SEPARATORS, entry[-1]))
        entry--;
    return entry;
}

bool run_identity_is_passed_on(enum run_identity_note note, char *const *environment)
{
    /* HPROF_PROGRAM may leave the next program out. */
    return !settings.program && find_library(environment) && look_up(environment, subjects[note]);
}

bool run_identity_library_is_readable(char *const *environment)
{
    const char *entry = find_library(environment) ?: "";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)strcspn(entry, PRELOAD_SEPARATORS), entry);
    /* The loader searches for a bare name, and expands $LIB. */
    return !strchr(path, '/') || strchr(path, '$') || file_access(path, R_OK) == 0;
}

size_t run_identity_completed_bytes(char *const *environment)
{
    return missing_notes(environment) ? copy_bytes(environment) : 0;
}

char *const *run_identity_complete(char *const *environment, char **copy)
{
    return copy_with_notes(environment, missing_notes(environment), copy);
}
