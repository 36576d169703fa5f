#include "profile/elf_image.h"
#include "profile/protobuf.h"
#include "sampler/stack/stack_names.h"
#include "sampler/stack/stack_profile.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static struct stack_profile *begin(int descriptor)
{
    static const struct profile_value_type type = {"samples", "count"};
    cr_assert_null(profile_writer_start());
    return stack_profile_begin(
        descriptor, &(struct profile_header){.sample_types = &type, .sample_type_count = 1});
}

Test(stack_profile, reports_a_full_disk)
{
    cr_assert_eq(stack_profile_finish(begin(open("/dev/full", O_WRONLY))), ENOSPC);
}

Test(stack_profile, does_not_write_to_a_descriptor_that_became_another_file)
{
    int descriptor = open("/dev/null", O_WRONLY), ends[2];
    struct stack_profile *profile = begin(descriptor);
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    dup2(ends[1], descriptor);
    cr_assert_eq(stack_profile_finish(profile), EBADF);
    char byte = 0;
    cr_assert_eq(read(ends[0], &byte, 1), -1);
}

static struct named_frame name_of(const void *address)
{
    stack_id stack = stack_table_push(STACK_TRUNCATED_ID, (uintptr_t)address);
    struct stack_names *names = stack_names_create();
    stack_names_add(names, stack);
    stack_names_resolve(names);
    struct named_frame frames[3];
    cr_assert_eq(stack_names_frames(names, stack, frames, 3), 2);
    cr_assert_str_eq(frames[1].function, "[truncated]");
    return frames[0];
}

Test(stack_names, prefers_the_alias_that_people_know)
{
    cr_assert_str_eq(name_of(dlsym(RTLD_NEXT, "read")).function, "read");
    cr_assert_str_eq(name_of(dlsym(RTLD_NEXT, "free")).function, "free");
}

Test(stack_names, names_the_vdso)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!vdso)
        cr_skip_test("there is no vDSO");
    void *function = dlsym(vdso, "__vdso_clock_getres");
    struct named_frame frame = name_of(function ? function : dlsym(vdso, "__kernel_clock_getres"));
    cr_assert_str_eq(frame.module, "[vdso]");
    cr_assert_not_null(strstr(frame.function, "clock_getres"));
}

Test(protobuf, puts_a_long_length_before_its_content)
{
    struct protobuf message = {0};
    size_t opened = protobuf_open(&message, 2);
    for (int i = 0; i < 150; i++)
        protobuf_varint(&message, 300);
    protobuf_close(&message, opened);
    cr_assert_eq(message.encoded.bytes, 303);
    cr_assert_arr_eq(message.encoded.data, "\x12\xac\x02\xac\x02", 5);
}

Test(elf_image, finds_no_build_id_in_a_note_that_is_cut_short)
{
    const struct {
        Elf64_Nhdr header;
        char name[4], id[4];
    } note = {{4, 4, NT_GNU_BUILD_ID}, "GNU", "abc"};
    size_t id_bytes = 0;
    cr_assert_eq(elf_find_build_id((const uint8_t *)&note, sizeof note, 4, &id_bytes),
                 (const uint8_t *)note.id);
    for (size_t bytes = 0; bytes < sizeof note; bytes++)
        cr_assert_null(elf_find_build_id((const uint8_t *)&note, bytes, 4, &id_bytes));
}
