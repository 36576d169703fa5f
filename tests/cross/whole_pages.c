/* Preloaded under `qemu -p`, which tells a program that pages are large but ends what it maps
 * itself, the program's data and the stack, at multiples of 4 KiB. It then leaves
 * those out of /proc/self/maps. This makes their pages whole, as a kernel's are. */
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_BYTES = 8 << 20 }; /* as `emulate` sets it */

static void complete_page_of(uintptr_t address)
{
    size_t page_bytes = (size_t)getpagesize();
    mprotect((void *)(address - address % page_bytes), page_bytes, PROT_READ | PROT_WRITE);
}

static int complete_data(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            complete_page_of(module->dlpi_addr + segment->p_vaddr + segment->p_memsz - 1);
    }
    return 0;
}

__attribute__((constructor)) static void complete_pages(void)
{
    dl_iterate_phdr(complete_data, NULL);
    uintptr_t stack_top = getauxval(AT_EXECFN);
    complete_page_of(stack_top);
    complete_page_of(stack_top - STACK_BYTES);
}
