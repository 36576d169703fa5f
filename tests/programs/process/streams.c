/* Treats standard error as its argument says, and returns. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (!strcmp(how, "reuse")) {
        closefrom(STDERR_FILENO);
        return open("own.dat", O_WRONLY | O_CREAT, 0600) != STDERR_FILENO;
    }
    if (!strcmp(how, "dup2"))
        return dup2(open("log", O_WRONLY | O_CREAT, 0600), STDERR_FILENO) < 0;
    if (!strcmp(how, "freopen"))
        return !freopen("log", "a", stderr);
    if (!strcmp(how, "to-stdout"))
        return dup2(STDOUT_FILENO, STDERR_FILENO) < 0;
    if (!strcmp(how, "fclose"))
        return fclose(stderr);
    if (!strcmp(how, "daemon"))
        return fork() ? 0 : fclose(stderr) || getchar() != EOF;
    if (!strcmp(how, "detach")) {
        closefrom(STDOUT_FILENO);
        return getchar() != EOF;
    }
    int open_descriptors = 0;
    for (int descriptor = STDERR_FILENO + 1; descriptor < 1024; descriptor++)
        open_descriptors += fcntl(descriptor, F_GETFD) >= 0;
    printf("%d\n", open_descriptors);
    return 0;
}
