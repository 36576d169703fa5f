#include "process/program.h"

#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/setting_value.h"
#include "base/tool_protocol.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

static bool has_name(const char *path, struct text name)
{
    const char *compared = memchr(name.start, '/', name.length) ? path : basename(path);
    return strlen(compared) == name.length && !memcmp(compared, name.start, name.length);
}

bool program_is_among(const char *names)
{
    /* The first may be a script or a link; the second is the binary behind it. */
    const char *as_started = (const char *)getauxval(AT_EXECFN);
    char binary[PATH_MAX] = "";
    OS_CALL(SYS_readlinkat, AT_FDCWD, OWN_PROGRAM_LINK, binary, sizeof binary - 1);
    while (*names) {
        struct text name = text_next_item(&names);
        if (name.length && ((as_started && has_name(as_started, name)) || has_name(binary, name)))
            return true;
    }
    return false;
}

static int look_for_tool_note(struct dl_phdr_info *program, size_t size, void *found)
{
    (void)size;
    static const struct tool_note note = TOOL_NOTE;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && segment->p_vaddr &&
            memmem((void *)(program->dlpi_addr + segment->p_vaddr), segment->p_memsz, &note,
                   sizeof note))
            *(bool *)found = true;
    }
    return 1; /* the program comes first */
}

bool program_is_tool(void)
{
    bool found = false;
    dl_iterate_phdr(look_for_tool_note, &found);
    return found;
}
