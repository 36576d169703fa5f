#include "sampler/cpu/tick_bias.h"

#include <stdlib.h>

enum {
    MAX_CYCLE_TICKS = 250,
    MAX_PLACES = 4,
    /* In a cycle of two ticks. Chance leaves so few at one place in 3 windows of a million. */
    MAX_STRAY_SAMPLES = 3,
    /* Samples of a thread that hardly pauses form a cycle of their own: the period's, in ticks. */
    MAX_BUSY_PERCENT = 85,
    /* Chance gives a count with a deviation of at most its square root. */
    MAX_DEVIATIONS = 5,
    /* Over long runs, the scheduler alone makes small differences that are no chance. */
    MAX_DIFFERENCE_PERCENT = 20,
};

/* The samples' number squared, divided by this, is how many places they are in effect spread over.
 */
static int sum_of_squares(const struct tick_window *window, unsigned cycle_ticks)
{
    uint8_t at_place[MAX_CYCLE_TICKS] = {0};
    int sum = 0;
    for (int i = 0; i < TICK_BIAS_WINDOW; i++)
        sum += 2 * at_place[window->ticks[i] % cycle_ticks]++ + 1;
    return sum;
}

bool tick_bias_in_cycle(const struct tick_window *window, int64_t cpu_ticks, int64_t waits)
{
    int64_t span_ticks = window->ticks[TICK_BIAS_WINDOW - 1];
    if (cpu_ticks * 100 > span_ticks * MAX_BUSY_PERCENT)
        return false;
    enum { IN_PLACE = TICK_BIAS_WINDOW - MAX_STRAY_SAMPLES };
    if (2 * waits * 2 >= span_ticks && sum_of_squares(window, 2) >= IN_PLACE * IN_PLACE)
        return true;
    /* In a short cycle, chance alone fills few places. There they must be half of it at most. */
    for (int cycle = 2 * 2; cycle <= MAX_CYCLE_TICKS; cycle++) {
        int places = cycle / 2 < MAX_PLACES ? cycle / 2 : MAX_PLACES;
        if (2 * waits * cycle >= span_ticks &&
            sum_of_squares(window, (unsigned)cycle) * places >= TICK_BIAS_WINDOW * TICK_BIAS_WINDOW)
            return true;
    }
    return false;
}

bool tick_bias_in_count(int64_t found_ticks, int64_t cpu_ticks)
{
    int64_t difference = llabs(found_ticks - cpu_ticks);
    return cpu_ticks >= TICK_BIAS_MIN_CPU_TICKS &&
           difference * 100 > cpu_ticks * MAX_DIFFERENCE_PERCENT &&
           difference * difference > cpu_ticks * MAX_DEVIATIONS * MAX_DEVIATIONS;
}
