#include "heapdump/leaks/check.h"

#include "base/message.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/settings.h"
#include "heapdump/leaks/bad_free.h"
#include "heapdump/leaks/baseline.h"
#include "heapdump/leaks/claims.h"
#include "heapdump/leaks/exempt.h"
#include "heapdump/leaks/find.h"
#include "heapdump/leaks/inherited.h"
#include "heapdump/leaks/report.h"
#include "heapdump/leaks/suppressions.h"
#include "heapdump/profiler.h"
#include "heapdump/resident.h"
#include "heapdump/scan/bit_set.h"
#include "heapdump/scan/roots.h"
#include "heapdump/scan/snapshot.h"
#include "heapdump/scan/stopped_heap.h"
#include "sampler/python/interpreter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Only the low byte of a status reaches the parent. */
enum { STATUS_MASK = 0xff };

static bool is_started, is_in_descendant, is_fork_child;
static const char *ruled_out_for;
static atomic_bool is_exit_check_cancelled, has_failed, has_own_root;

struct check {
    bool is_at_exit;
    bool may_allocate;
    struct scan_caller caller;
    const struct leak_baseline *baseline;

    bool is_done;
    struct leak_findings findings;
    struct leak_frames frames;
    struct leak_amount leaked;
};

void leak_check_track_every_block(void)
{
    if (!leak_check_is_exact())
        heap_observer_prepare_check(CHECKING_STACKS, leak_bad_free);
    leak_check_become_exact();
}

void leak_check_note_descendant(void)
{
    is_in_descendant = true;
}

void leak_check_note_chroot(void)
{
    has_own_root = true;
}

void leak_check_start(void)
{
    if (is_started || settings.heap_check == HEAP_CHECK_OFF)
        return;
    roots_start();
    leak_suppressions_start();
    leak_exempt_start();
    leak_inherited_start();
    is_started = true;
}

void leak_check_before_fork(void)
{
    leak_inherited_before_fork();
}

void leak_check_after_fork_in_child(void)
{
    is_fork_child = true;
    has_own_root = false;
    stopped_heap_after_fork_in_child();
    snapshot_after_fork_in_child();
    leak_inherited_after_fork_in_child();
    leak_bad_free_after_fork_in_child();
}

void leak_check_cancel_at_exit(void)
{
    is_exit_check_cancelled = true;
}

static void name_frames(const struct leak_findings *findings, struct leak_frames *frames)
{
    size_t count =
        leak_suppressions_exist() ? findings_count(findings) : findings_foremost_count(findings);
    for (size_t i = 0; i < count; i++)
        leak_frames_add(frames, findings_leaks(findings)[i].stack);
    leak_frames_resolve(frames);
}

/* Returns whether it added any stack. */
static bool suppress_more(const struct leak_findings *findings, const struct leak_frames *frames,
                          bool may_allocate, uint64_t **stacks)
{
    bool has_added = false;
    for (size_t i = 0; leak_suppressions_exist() && i < findings_count(findings); i++) {
        stack_id stack = findings_leaks(findings)[i].stack;
        if (leak_is_suppressed(frames, stack, may_allocate) &&
            (*stacks || (*stacks = bit_set_create(STACK_ID_LIMIT))))
            has_added |= bit_set_add(*stacks, stack);
    }
    return has_added;
}

/* Returns whether a relative counts any of the blocks. It claims only once. */
static bool yield_to_relatives(struct leak_findings *findings, struct own_array *claimed)
{
    if (claimed->bytes || !findings->shared.bytes || findings->unstopped_id)
        return false;
    leak_claims_make(&findings->shared);
    *claimed = findings->shared;
    findings->shared = (struct own_array){0};
    return claimed->bytes;
}

/* Names are looked up while the threads run. So what suppressed blocks hold takes a further scan,
 * with those blocks as roots. So does leaving out what relatives have claimed. */
static bool find_leaks(struct check *check)
{
    struct leak_findings *findings = &check->findings;
    struct leak_frames *frames = &check->frames;
    struct leak_request request = {
        .caller = check->caller,
        .is_fork_child = is_fork_child,
        .is_at_exit = check->is_at_exit,
        .has_no_roots = check->is_at_exit && settings.heap_check == HEAP_CHECK_DRACONIAN,
        .baseline = check->baseline,
    };
    uint64_t *suppressed = NULL;
    struct own_array claimed = {0};
    bool is_done = false;
    while ((is_done = leak_find(&request, findings))) {
        name_frames(findings, frames);
        if (suppress_more(findings, frames, check->may_allocate, &suppressed))
            request.suppressed_stacks = suppressed;
        else if (yield_to_relatives(findings, &claimed))
            request.claimed = &claimed;
        else
            break;
        findings_free(findings);
        leak_frames_free(frames);
    }
    own_memory_unmap(suppressed);
    own_array_free(&claimed);
    return is_done;
}

static bool are_certain(const struct leak_findings *findings)
{
    char holder[sizeof "its thread -2147483648 could not be stopped, and its registers"];
    if (!findings->total.blocks || !(findings->unstopped_id || leak_inherited_blocks_are_unknown()))
        return true;
    if (findings->unstopped_id)
        snprintf(holder, sizeof holder, "its thread %d could not be stopped, and its registers",
                 findings->unstopped_id);
    else
        snprintf(holder, sizeof holder, "the threads that vanished when it was forked");
    message_print("no leak check of process %d: %s may hold the %" PRIu64 " bytes in %" PRIu64
                  " blocks that nothing else does",
                  findings->process_id, holder, findings->total.bytes, findings->total.blocks);
    return false;
}

/* A server may fork thousands of children, and nobody asked for their verdicts. */
static bool is_quiet_at_exit(void)
{
    return !leak_check_is_exact() && leak_inherited_blocks_exist();
}

/* A parent may take any text on a child's standard error for a failure, as Tcl's exec does. */
static bool keeps_clean_verdict_to_itself(void)
{
    return is_quiet_at_exit() || (!leak_check_is_exact() && is_in_descendant);
}

static bool is_worth_printing(const struct check *check)
{
    return !check->is_at_exit || !keeps_clean_verdict_to_itself() || check->findings.total.blocks;
}

static void scan(void *context)
{
    struct check *check = context;
    check->is_done = find_leaks(check) && are_certain(&check->findings);
}

static void report(void *context)
{
    struct check *check = context;
    if (check->is_done && is_worth_printing(check)) {
        /* The interpreter may be installed, but what it runs is the user's. */
        if (python_is_loaded)
            message_insist();
        leak_report_print(&check->findings, &check->frames, leak_bad_free_count(),
                          check->may_allocate);
        check->leaked = check->findings.total;
    }
    findings_free(&check->findings);
    leak_frames_free(&check->frames);
}

static void check_and_report(void *check)
{
    scan(check);
    report(check);
}

static bool take_turn(void (*work)(void *context), void *context, bool may_wait)
{
    enum scan_turn turn = stopped_heap_take_turn(work, context, may_wait);
    if (turn != SCAN_TURN_HAD)
        message_print("no leak check: %s", stopped_heap_turn_text(turn));
    return turn == SCAN_TURN_HAD;
}

void leak_check_rule_out(const char *reason)
{
    ruled_out_for = reason;
}

static bool is_ruled_out(void)
{
    if (ruled_out_for)
        message_print("no leak check of %s (pid %d): %s", program_invocation_short_name,
                      os_process_id(), ruled_out_for);
    return ruled_out_for;
}

static bool can_check(void)
{
    if (is_ruled_out())
        return false;
    if (!is_started)
        message_print("no leak check: start the program with HEAPCHECK=local, HEAPCHECK=normal or "
                      "HEAPPROFILE");
    return is_started;
}

bool leak_check_is_due_at_exit(void)
{
    return is_started && !is_exit_check_cancelled && settings.heap_check != HEAP_CHECK_LOCAL &&
           (leak_check_is_exact() || heap_profiler_is_running());
}

static struct check at_exit;

static void scan_from_exit(void *check)
{
    ((struct check *)check)->caller = scan_caller_of_exit();
    resident_before_scan();
    scan(check);
}

struct heap_leaks leak_check_scan_at_exit(void)
{
    at_exit = (struct check){.is_at_exit = true, .may_allocate = true};
    /* The parent, in the same chroot or with the same malloc, says why for all its children. */
    bool skips = is_quiet_at_exit() &&
                 (ruled_out_for || (!has_own_root && file_access(OWN_MAPS_PATH, F_OK) != 0));
    if (leak_check_is_due_at_exit() && !skips && !is_ruled_out())
        take_turn(scan_from_exit, &at_exit, true);
    if (!at_exit.is_done)
        return (struct heap_leaks){0};
    return (struct heap_leaks){true, findings_leaks(&at_exit.findings),
                               findings_count(&at_exit.findings)};
}

bool leak_check_report_at_exit(void)
{
    if (at_exit.is_done)
        take_turn(report, &at_exit, true);
    /* A forked child's status is for its parent, which may have put it in a sandbox, as sshd does.
     * But from there it has no other way to tell `hprof run`. */
    bool is_excused = is_fork_child && !settings.run_folder;
    bool is_unchecked = leak_check_is_due_at_exit() && !at_exit.is_done && !is_excused;
    has_failed =
        leak_check_is_exact() && (at_exit.leaked.blocks || leak_bad_free_count() || is_unchecked);
    return at_exit.leaked.blocks != 0;
}

int leak_check_exit_status(int program_status)
{
    return has_failed && !(program_status & STATUS_MASK) ? (int)settings.leak_exit_status
                                                         : program_status;
}

void leak_check_note_abrupt_exit(void)
{
    if (leak_check_is_exact() && leak_check_is_due_at_exit())
        message_print("no leak check of %s (pid %d): it ends by _exit, without destructors",
                      program_invocation_short_name, os_process_id());
}

static void check_from_library(void *context)
{
    struct check *check = context;
    check->caller = scan_caller_of_library();
    resident_before_scan();
    if (!snapshot_run(check_and_report, check, sizeof *check)) {
        check->may_allocate = true;
        check_and_report(check);
    }
    resident_after_scan();
}

bool leak_check_now(const struct leak_baseline *baseline, struct leak_amount *leaked)
{
    struct check check = {.baseline = baseline};
    if (can_check())
        take_turn(check_from_library, &check, true);
    *leaked = check.leaked;
    return check.is_done;
}

static void check_and_answer(void *context)
{
    const struct leak_check_request *request = context;
    struct check check = {.caller = scan_caller_interrupted(request->interrupted)};
    check_and_report(&check);
    request->answer(!check.is_done        ? LEAK_VERDICT_NONE
                    : check.leaked.blocks ? LEAK_VERDICT_LEAKS
                                          : LEAK_VERDICT_CLEAN,
                    request->context);
}

static void serve_request(void *context)
{
    const struct leak_check_request *request = context;
    resident_before_scan();
    if (!snapshot_start(check_and_answer, context, request->descriptor))
        check_and_answer(context);
    resident_after_scan();
}

void leak_check_from_signal(struct leak_check_request request)
{
    if (!can_check() || !take_turn(serve_request, &request, false))
        request.answer(LEAK_VERDICT_NONE, request.context);
}

static void record_baseline(void *result)
{
    *(struct leak_baseline **)result = leak_baseline_record();
}

struct leak_baseline *leak_baseline_take(void)
{
    struct leak_baseline *baseline = NULL;
    if (can_check())
        take_turn(record_baseline, &baseline, true);
    return baseline;
}
