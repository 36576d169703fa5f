/* Loads the library by dlopen, unless it is preloaded. With every signal blocked, it then checks a
 * mapping that reaches past its file's end. */
#include "../leaks/case.h"

#include <dlfcn.h>
#include <hprof.h>
#include <signal.h>

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    __typeof__(hprof_check_leaks) *check = dlsym(dlopen(argv[1], RTLD_NOW), "hprof_check_leaks");
    int file = fileno(tmpfile());
    size_t page = (size_t)getpagesize();
    REQUIRE(check && ftruncate(file, (off_t)page) == 0);
    REQUIRE(mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0) != MAP_FAILED);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return check(&(struct hprof_leaks){0}) != 0;
}
