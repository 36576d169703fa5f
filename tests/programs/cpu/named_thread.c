/* Computes for a while, in a thread that has the argument as its name. */
#include <sys/prctl.h>
#include <time.h>

int main(int argc, char **argv)
{
    prctl(PR_SET_NAME, argv[argc - 1]);
    while (clock() < CLOCKS_PER_SEC / 8) {
        for (volatile int i = 0; i < 1000000; i++) {
        }
    }
}
