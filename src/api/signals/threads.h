/* Guards on starting and cancelling threads. While the CPU sampler runs, a new thread gets its
 * timers and a signal stack before its start routine, and gives them back as it ends. */
#pragma once

/* Once, before the sampler first starts. */
void thread_guards_prepare(void);

/* Does the same for the calling thread, which runs already. */
void thread_guards_adopt(void);
