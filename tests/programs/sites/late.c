/* Loses 500 strings of 20 to 29 bytes amid 200 MB of short-lived blocks. */
#include <stdlib.h>
#include <string.h>

static void *volatile sink;

static void churn(void)
{
    for (int i = 0; i < 1000000; i++)
        free(sink = malloc(100));
    sink = NULL;
}

__attribute__((noinline)) static void lose(void)
{
    for (int i = 0; i < 500; i++)
        sink = strdup(&"password=\x1b[2J0123456789abcde"[i % 10]);
    sink = NULL;
}

int main(void)
{
    churn();
    lose();
    churn();
}
