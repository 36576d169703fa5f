/* Guards on starting and cancelling threads. While the CPU sampler or the heartbeat runs, a new
 * thread gets its timers and a signal stack before its start routine, and returns them as it ends.
 */
#pragma once

/* Before either first starts. */
void thread_guards_prepare(void);

/* Does the same for the calling thread, which runs already. */
void thread_guards_adopt(void);
