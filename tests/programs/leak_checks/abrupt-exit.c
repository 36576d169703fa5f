/* A forked child ends by _exit, as it should, and then so does main. */
#include "../leaks/case.h"

#include <sys/wait.h>

int main(void)
{
    lose(malloc(40));
    if (fork() != 0)
        wait(NULL);
    _exit(0);
}
