/* The library's reader of ELF notes and symbol tables. */
#include "fuzz.h"

#include "profile/elf_image.h"
#include "profile/module_file.h"
#include "profile/symbols.h"

enum { ONLY_MODULE = 1, LOAD_ADDRESS = 0x10000, CODE_BYTES = 0x2000, STEP_BYTES = 61 };

static struct module module = {
    .bias = LOAD_ADDRESS,
    .code_start = LOAD_ADDRESS,
    .code_end = LOAD_ADDRESS + CODE_BYTES,
};

/* The linker puts this in place of module_get, which knows only what the loader has loaded. */
const struct module *__wrap_module_get(module_id id)
{
    REQUIRE(id == ONLY_MODULE || id == MODULE_NONE);
    return id == ONLY_MODULE ? &module : NULL;
}

static void check_notes(const uint8_t *data, size_t size, size_t alignment)
{
    size_t id_bytes = 0;
    const uint8_t *id = elf_find_build_id(data, size, alignment, &id_bytes);
    REQUIRE(!id || (id >= data && id + id_bytes <= data + size));
}

static void name_addresses(void)
{
    struct locations locations = {0};
    for (uintptr_t address = module.code_start; address < module.code_end; address += STEP_BYTES)
        locations_add(&locations, ONLY_MODULE, address);
    symbols_name_locations(&locations);
    for (location_id id = 1; id <= locations_count(&locations); id++) {
        function_id function = locations_get(&locations, id)->function;
        REQUIRE(function <= locations_function_count(&locations));
        REQUIRE(!function || *locations_function_name(&locations, function));
    }
    locations_free(&locations);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_notes(data, size, sizeof(Elf64_Word));
    check_notes(data, size, sizeof(Elf64_Xword));

    module.path = fuzz_file(data, size);
    module.version = file_version_at(module.path);
    module.build_id_bytes = 0;
    name_addresses();

    /* With a build ID, the file is known by its notes instead. */
    struct module_file file;
    module.build_id_bytes = sizeof(uint32_t);
    if (module_file_open(&file, &module) == 0)
        module_file_close(&file);
    return 0;
}
