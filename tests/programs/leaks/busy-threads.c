// leaks: 0 bytes in 0 blocks
// Threads allocate, pass blocks on, print, take the loader's lock, start and end while the process exits.
#include "busy.h"

int main(void)
{
    start_busy_threads();
    usleep(30000);
    return 0;
}
